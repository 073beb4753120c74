"""`map(g after f)` is `map(g)` after `map(f)`: a nest of maps is split into stages.

Each stage then runs for the whole batch in one launch, where one thread would have done all the
stages of an element. What passes between them is stored for the whole batch.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from mapal.ir import tuning
from mapal.ir.analysis.effects import EffectPlan, plan_effects
from mapal.ir.analysis.nests import REPEATABLE, outermost_maps
from mapal.ir.analysis.products import is_large_product
from mapal.ir.analysis.stages import Stages, extra_elements, plan_stages
from mapal.ir.analysis.work import plan_work
from mapal.ir.nodes import Call, Map, Node, Prim, Region, Size, Table, Value
from mapal.ir.poly import Poly
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.rebuild import each_function
from mapal.ir.rewrite.spelling import Speller, Values


def distribute_maps(program: Program) -> Program:
    def nests(function: Function) -> list[Node]:
        maps = outermost_maps(function.body)
        return [node for node in maps if len(node.body.nodes) <= tuning.STAGE_MOST_NODES]

    if not program.holds(Map):
        return program
    effects, work = plan_effects(program), plan_work(program)

    def distributed(function: Function) -> Function:
        plans = {node: plan_stages(node, program, effects, work) for node in nests(function)}
        plans = {node: stages for node, stages in plans.items() if stages}
        return _Distributor(plans, effects).function(function) if plans else function

    return each_function(program, distributed)


class _Distributor(Speller):
    def __init__(self, plans: dict[Node, Stages], effects: EffectPlan) -> None:
        super().__init__()
        self._plans, self._effects = plans, effects
        self._stored: dict[Value, tuple[Value, int]] = {}  # in an array, under so many indices
        self._hoisted: set[Node] = set()

    def rebuild(self, node: Node) -> Sequence[Value]:
        if node not in self._plans:
            return super().rebuild(node)
        stages, whole = self._plans[node], partial(super().rebuild, node)
        split, extra = partial(self._split, stages, [node]), extra_elements(node, stages)
        # Tensor cores are worth any memory. Other stages fall back on the whole for lack of it.
        if any(map(is_large_product, node.body.walk())):
            return split()
        return self.by_sizes(extra, Poly.of(tuning.STAGE_MOST_ELEMENTS), split, whole)

    def _split(self, stages: Stages, levels: list[Node]) -> Values:
        """The results of the last of `levels`, for all elements of the others."""
        body, depth = levels[-1].body, len(levels)
        if depth == 1:
            self._stored = {}
            self._hoist(body)
        for stage in stages[levels[-1]]:
            if self._hoisted.issuperset(stage):
                continue
            given = [v for node in stage if node not in self._hoisted for v in node.results]
            self.out.span = stage[-1].span
            if len(stage) == 1 and stage[0] in stages:
                arrays = self._split(stages, [*levels, *stage])
            else:
                arrays = self._stage(levels, stage, given, [])
            for value, array in zip(given, arrays, strict=True):
                self._stored[value], array.name = (array, depth), value.name
        results = {v: array for v, (array, at) in self._stored.items() if at == depth}
        if rest := [value for value in body.results if value not in results]:
            self.out.span = levels[-1].span
            results |= zip(rest, self._stage(levels, (), rest, []), strict=True)
        for value in [v for v, (_, at) in self._stored.items() if at == depth]:
            del self._stored[value]
        return [results[value] for value in body.results]

    def _hoist(self, body: Region) -> None:
        """Computes once the tables and scalars that are the same for all elements.

        That happens even if there is no element, so they include no read and no integer division.
        """
        varying, shared = set(body.params), []
        for node in body.nodes:
            is_free = isinstance(node, Table | Size | Prim | Call) and not self._effects.of(node)
            divides = isinstance(node, Prim) and node.is_integer_division
            if is_free and not divides and not any(v in varying or v.is_array for v in node.inputs):
                shared.append(node)
            else:
                varying.update(node.results)
        self._hoisted = set(shared)
        self.splice(Region((), tuple(shared), ()), ())

    def _stage(
        self, levels: list[Node], stage: Sequence[Node], given: Values, outer: list[Value]
    ) -> Values:
        """It reads all that is stored and repeats all that it may. Most of that will be dead."""
        level, *deeper = levels[len(outer) :]

        def element(index: Value) -> Values:
            indices, nodes = [*outer, index], level.body.nodes
            for value, (array, depth) in self._stored.items():
                if depth == len(indices):
                    self.bind([value], self.at([array], *indices))
            last = deeper[0] if deeper else stage[-1] if stage else None
            before = nodes[: nodes.index(last) + 1] if last else nodes
            own = (node for node in before if node not in self._hoisted)
            kept = (node for node in own if node in stage or isinstance(node, REPEATABLE))
            self.splice(Region(level.body.params, tuple(kept), ()), [index])
            return self._stage(levels, stage, given, indices) if deeper else self.new(given)

        return self.tabulate(level.extent, element)
