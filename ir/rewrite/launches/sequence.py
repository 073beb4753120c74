"""A map is a fold that fills its results in order, which suits a few large elements.

No launch can share out an element that sorts, scatters or loops over arrays. The host can: it takes
one element at a time, with the whole GPU for each.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from mapal.ir import tuning
from mapal.ir.analysis.nests import REPEATABLE, levels_of, outermost_maps
from mapal.ir.analysis.rows import is_spread
from mapal.ir.analysis.work import estimate, is_mostly_parallel, plan_work
from mapal.ir.nodes import Combining, Map, Node, Value
from mapal.ir.poly import Poly
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.rebuild import each_function
from mapal.ir.rewrite.spelling import Speller, Values


def sequence_large_elements(program: Program) -> Program:
    if not program.holds(Map):
        return program
    work = plan_work(program)

    def suits(outer: Node) -> bool:
        body = levels_of(outer, REPEATABLE)[-1].body
        makers = (node for node in body.nodes if work.of(node).makes_arrays)
        is_serial = any(not (isinstance(n, Map) or is_spread(n, program)) for n in makers)
        is_wide = work.of(*body.nodes).is_wide and is_mostly_parallel(body, work)
        return is_serial and is_wide and not outer.is_over_stream

    def sequenced(function: Function) -> Function:
        chosen = set(filter(suits, outermost_maps(function.body)))
        return _Sequencer(chosen).function(function) if chosen else function

    return each_function(program, sequenced)


class _Sequencer(Speller):
    def __init__(self, chosen: set[Node]) -> None:
        super().__init__()
        self._chosen, self._in_turn = chosen, set[Node]()

    def rebuild(self, node: Node) -> Sequence[Value]:
        if node in self._in_turn:
            return self._one_by_one(node)
        if node not in self._chosen:
            return super().rebuild(node)
        levels, at_once = levels_of(node, REPEATABLE), partial(super().rebuild, node)

        def in_turn() -> Values:
            self._in_turn = set(levels)
            results = self._one_by_one(node)
            self._in_turn = set()
            return results

        # A thread takes a step for each value in an element, and the host a launch for each.
        inside = list(levels[-1].body.walk())
        counts = [v.type.count for inner in inside for v in inner.results]
        counts += (inner.extent for inner in inside if isinstance(inner, Combining))
        values = max(counts, key=estimate)
        launches = Poly.product(level.extent for level in levels) * tuning.LAUNCH_STEPS
        return self.by_sizes(launches, values, in_turn, at_once)

    def _one_by_one(self, node: Node) -> Values:
        def step(i: Value, arrays: Values) -> Values:
            pairs = zip(arrays, self.splice(node.body, [i]), strict=True)
            return [self.out.update(array, [i], element) for array, element in pairs]

        return self.repeat(node.extent, [self.out.blank(v.type) for v in node.results], step)
