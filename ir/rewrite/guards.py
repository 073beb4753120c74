"""A choice between rows is a row of choices. The maps around and within it are then one nest."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from mapal.ir.analysis.effects import plan_effects
from mapal.ir.analysis.nests import closing_map
from mapal.ir.analysis.work import plan_work
from mapal.ir.nodes import Map, Node, Region, Switch, Value
from mapal.ir.poly import Poly
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.rebuild import each_function
from mapal.ir.rewrite.spelling import Speller, Values


def sink_guards(program: Program) -> Program:
    nodes = (node for function in program.callees_first() for node in function.body.walk())
    inside = (inner for node in nodes if isinstance(node, Map) for inner in node.body.nodes)
    found = [n for n in inside if isinstance(n, Switch) and any(v.is_array for v in n.results)]
    if not found:
        return program
    effects, work = plan_effects(program), plan_work(program)

    def can_sink(arm: Region) -> bool:
        before = arm.nodes[:-1] if closing_map(arm) else arm.nodes
        return work.of(*before).is_light and not effects.of(*before)

    guards: set[Node] = {guard for guard in found if all(map(can_sink, guard.regions))}

    def sunk(function: Function) -> Function:
        is_same = guards.isdisjoint(function.body.walk())
        return function if is_same else _Sinker(guards).function(function)

    return each_function(program, sunk)


class _Sinker(Speller):
    def __init__(self, guards: set[Node]) -> None:
        super().__init__()
        self._guards = guards

    def rebuild(self, node: Node) -> Sequence[Value]:
        if not (node in self._guards and isinstance(node, Switch)):
            return super().rebuild(node)
        # Results of one length share a map. An arm that ends in a map gives only that length.
        by_length: dict[tuple[Poly, ...], list[int]] = {}
        for place, value in enumerate(node.results):
            by_length.setdefault(value.type.shape[:1], []).append(place)
        results: dict[int, Value] = {}
        for length, places in by_length.items():
            choose = partial(self._choice, node, places)
            chosen = self.tabulate(length[0], choose) if length else choose()
            results |= zip(places, chosen, strict=True)
        return [results[place] for place in sorted(results)]

    def _choice(self, guard: Switch, places: Sequence[int], *at: Value) -> Values:
        """Some results of the guard, or their cells `at` an index."""

        def cells(arm: Region) -> Values:
            if rows := closing_map(arm):
                self.splice(Region((), arm.nodes[:-1], ()), ())
                return self.splice(rows.body, at)
            given = self.splice(Region((), arm.nodes, tuple(arm.results[k] for k in places)), ())
            return self.at(given, *at)

        arms = [self.body((), partial(cells, arm)) for arm in guard.regions]
        return self.out.switch(self.new(guard.inputs)[0], guard.labels, arms)
