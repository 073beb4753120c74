"""An array of a few scalars is their product: within a long fold, short vectors are written out.

The fold then carries scalars and reads its operands at even steps, as if the program had spelt
each coordinate by itself.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

from mapal.ir import tuning
from mapal.ir.analysis.nests import outermost_maps
from mapal.ir.analysis.work import WorkPlan, estimate, plan_work
from mapal.ir.nodes import Constant, Fold, Map, Node, Reduce, Value
from mapal.ir.poly import Poly
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.rebuild import each_function
from mapal.ir.rewrite.spelling import Speller, Values
from mapal.ir.types import Scalar


def write_out_vectors(program: Program) -> Program:
    if not (program.holds(Map) and program.holds(Fold)):
        return program
    work = plan_work(program)

    def written_out(function: Function) -> Function:
        chosen = {node for outer in outermost_maps(function.body) for node in _chosen(outer, work)}
        return _Writer(chosen).function(function) if chosen else function

    return each_function(program, written_out)


def _chosen(outer: Node, work: WorkPlan) -> Iterator[Node]:
    """Long, light folds that carry vectors, and the short operators in any long, light fold."""
    for fold in outer.body.walk():
        if not isinstance(fold, Fold) or estimate(fold.extent) < tuning.LONG_FOLD_STEPS:
            continue
        if work.of(*fold.body.nodes).steps > tuning.LAUNCH_STEPS:
            continue
        if any(map(_length, fold.results)):
            yield fold
            makers = (n for n in outer.body.walk() if not set(n.results).isdisjoint(fold.inputs))
            yield from (
                n for n in makers if _is_short(n) and work.of(n).steps <= tuning.LIGHT_STEPS
            )
        yield from filter(_is_short, fold.body.nodes)


def _length(value: Value) -> int:
    """Or 0, if it is no short vector."""
    return _few(value.type.shape[0]) if len(value.type.shape) == 1 else 0


def _few(extent: Poly) -> int:
    count = extent.constant or 0
    return count if 0 < count <= tuning.VECTOR_LENGTH else 0


def _is_short(node: Node) -> bool:
    if not isinstance(node, Map | Reduce) or not _few(node.extent):
        return False
    return not any(value.is_array for value in node.regions[0].results)


class _Writer(Speller):
    def __init__(self, chosen: set[Node]) -> None:
        super().__init__()
        self._chosen = chosen

    def rebuild(self, node: Node) -> Sequence[Value]:
        if node not in self._chosen:
            return super().rebuild(node)
        if isinstance(node, Fold):
            return self._fold(node)
        places = range(_few(node.extent))
        elements: list[Values] = [self.splice(node.regions[0], [_at(k)]) for k in places]
        if isinstance(node, Reduce):
            return self.splice(node.combine, [*self.new(node.inputs), *self._tree(node, elements)])
        return [self.out.pack(*field) for field in zip(*elements, strict=True)]

    def _tree(self, node: Reduce, trees: list[Values]) -> Values:
        while len(trees) > 1:
            pairs = zip(trees[::2], trees[1::2], strict=False)
            joined = [self.splice(node.combine, [*left, *right]) for left, right in pairs]
            trees = [*joined, *trees[2 * len(joined) :]]
        return trees[0]

    def _fold(self, node: Fold) -> Values:
        def step(k: Value, state: Values) -> Values:
            return self._apart(self.splice(node.body, [k, *self._together(state, node.results)]))

        finals = self.repeat(node.extent, self._apart(self.new(node.inputs)), step)
        return self._together(finals, node.results)

    def _apart(self, values: Values) -> list[Value]:
        parts = ([self.out.index(v, _at(k)) for k in range(_length(v))] or [v] for v in values)
        return [part for some in parts for part in some]

    def _together(self, parts: Values, models: Values) -> list[Value]:
        rest = iter(parts)
        return [self.out.pack(*islice(rest, n)) if n else next(rest) for n in map(_length, models)]


def _at(place: int) -> Constant:
    return Constant(Scalar.I32, place)
