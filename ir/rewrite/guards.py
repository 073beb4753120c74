"""A choice between rows is a row of choices. The maps around and within it are then one nest."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from mapal.ir.analysis.effects import plan_effects
from mapal.ir.analysis.nests import closing_map
from mapal.ir.analysis.work import plan_work
from mapal.ir.nodes import Map, Node, Region, Switch, Value
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.rebuild import each_function
from mapal.ir.rewrite.spelling import Speller, Values


def sink_guards(program: Program) -> Program:
    nodes = (node for function in program.callees_first() for node in function.body.walk())
    found = [node.body.nodes[-1] for node in nodes if _ends_in_a_choice_of_rows(node)]
    if not found:
        return program
    effects, work = plan_effects(program), plan_work(program)

    def can_sink(arm: Region) -> bool:
        before = arm.nodes[:-1] if _makes_its_rows(arm) else arm.nodes
        return work.of(*before).is_light and not effects.of(*before)

    guards = {guard for guard in found if all(map(can_sink, guard.regions))}

    def sunk(function: Function) -> Function:
        is_same = guards.isdisjoint(function.body.walk())
        return function if is_same else _Sinker(guards).function(function)

    return each_function(program, sunk)


def _ends_in_a_choice_of_rows(node: Node) -> bool:
    last = node.body.nodes[-1] if isinstance(node, Map) and node.body.nodes else None
    return (
        isinstance(last, Switch)
        and set(last.results) == set(node.body.results)
        and any(map(_makes_its_rows, last.regions))
    )


def _makes_its_rows(arm: Region) -> bool:
    return bool(arm.results and closing_map(arm))


class _Sinker(Speller):
    def __init__(self, guards: set[Node]) -> None:
        super().__init__()
        self._guards = guards

    def rebuild(self, node: Node) -> Sequence[Value]:
        if not (node in self._guards and isinstance(node, Switch)):
            return super().rebuild(node)

        def cell(j: Value) -> Values:
            arms = [self.body((), partial(self._cell_of, arm, j)) for arm in node.regions]
            return self.out.switch(self.new(node.inputs)[0], node.labels, arms)

        return self.tabulate(node.results[0].type.shape[0], cell)

    def _cell_of(self, arm: Region, j: Value) -> Values:
        if not _makes_its_rows(arm):
            return self.at(self.splice(arm, ()), j)
        self.splice(Region((), arm.nodes[:-1], ()), ())
        return self.splice(arm.nodes[-1].body, [j])
