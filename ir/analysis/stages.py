"""Which maps do better as several, each with a part of the body and a launch of its own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from mapal.ir import tuning
from mapal.ir.analysis.effects import EffectPlan
from mapal.ir.analysis.nests import (
    REPEATABLE,
    closing_map,
    covers,
    is_like_a_product,
    is_worth_storing,
)
from mapal.ir.analysis.products import is_large_product, product_levels
from mapal.ir.analysis.rows import is_spread, own_reads, suits_a_team
from mapal.ir.analysis.work import WorkPlan, estimated_bytes
from mapal.ir.nodes import (
    Map,
    Node,
    Reduce,
    Region,
    Value,
    walk,
)
from mapal.ir.poly import Poly
from mapal.ir.program import Program

# For a map and the maps in it that are split too, the nodes of each stage. All repeat the rest.
Stages: TypeAlias = Mapping[Node, Sequence[Sequence[Node]]]


def plan_stages(outer: Node, program: Program, effects: EffectPlan, work: WorkPlan) -> Stages:
    """Empty if one launch suits `outer`."""
    planner = _Planner(program, effects, work)
    planner.plan(outer)
    return planner.stages


def extra_elements(outer: Node, stages: Stages) -> Poly:
    """How much the stages store, in arrays larger than any that the map reads or gives."""

    def counts(node: Node, above: Poly) -> Iterator[Poly]:
        for inner in (inner for stage in stages.get(node, ()) for inner in stage):
            yield from (above * node.extent * value.type.count for value in inner.results)
            yield from counts(inner, above * node.extent)

    return sum((c for c in counts(outer, Poly.of(1)) if not covers(outer, c)), Poly())


class _Planner:
    def __init__(self, program: Program, effects: EffectPlan, work: WorkPlan) -> None:
        self._program, self._effects, self._work = program, effects, work
        self.stages: dict[Node, Sequence[Sequence[Node]]] = {}
        self._worth_storing: set[Node] = set()
        self._tiled: set[Node] = set()  # reductions along the rows of a product

    def plan(self, node: Node, *around: Node) -> bool:
        if not isinstance(node, Map) or node.is_over_stream:
            return False
        reductions = (inner for inner in node.body.nodes if isinstance(inner, Reduce))
        tiled = [inner for inner in reductions if is_like_a_product(node, inner)]
        if not (tiled or self._work.of(*node.body.nodes).makes_arrays):
            return False
        self._tiled.update(tiled)
        around = (*around, node)
        self._worth_storing.update(
            inner for inner in node.body.nodes if is_worth_storing(inner, around)
        )
        stages = self._cut(node.body)
        alone = [stage[0] for stage in stages if len(stage) == 1]
        if True in [self.plan(inner, *around) for inner in alone] or self._gains(
            node, stages, alone
        ):
            self.stages[node] = stages
        return node in self.stages

    def _gains(self, node: Node, stages: Sequence[Sequence[Node]], alone: Sequence[Node]) -> bool:
        if any(map(is_large_product, alone)):
            return len(product_levels(node)) == 1
        staged = {value for stage in stages for inner in stage for value in inner.results}
        if len(stages) + (not staged.issuperset(node.body.results)) < 2:
            return False
        if self._tiled.intersection(alone):
            return True
        if any(map(self._wants_a_launch, alone)):
            is_nest = closing_map(node.body, in_order=False) is not None  # it repeats light work
            return not (is_nest and self._work.of(*node.body.nodes[:-1]).is_light)
        body, makers = node.body, [n for n in node.body.nodes if self._work.of(n).makes_arrays]
        return (
            all(is_spread(maker, self._program) for maker in makers)
            and any(map(_is_large, makers))
            and not suits_a_team(body, self._program, self._effects, self._work)
        )

    def _wants_a_launch(self, node: Node) -> bool:
        """Whether it is a map with a schedule of its own: a nest, or one whose elements loop."""
        is_large_map = isinstance(node, Map) and (_is_large(node) or node in self._worth_storing)
        return is_large_map and not self._work.of(*node.body.nodes).is_light

    def _cut(self, body: Region) -> list[list[Node]]:
        """All that has an effect stays in one stage, which keeps the first trap first."""
        effectful = [node for node in body.nodes if self._effects.of(node)]
        stages: list[list[Node]] = [[]]
        makers: dict[Value, Node] = {}  # of the arrays of the last stage
        is_held = False
        for node in body.nodes:
            is_apart = self._wants_a_launch(node) or is_large_product(node) or node in self._tiled
            if not is_held and stages[-1] and (is_apart or self._strays(node, body, makers)):
                stages.append([])
                makers.clear()
            if node in effectful:
                is_held = node is not effectful[-1]
            if not isinstance(node, REPEATABLE):
                stages[-1].append(node)
                makers |= {value: node for value in node.results if value.is_array}
            if is_apart and not is_held:
                stages.append([])
                makers.clear()
        return [stage for stage in stages if stage]

    def _strays(self, node: Node, body: Region, makers: Mapping[Value, Node]) -> bool:
        """Whether `node` reads an array of the last stage as no team could."""
        is_shared = is_spread(node, self._program)
        allowed = own_reads(node, body) if is_shared else {}
        for inner in walk([node]):
            for maker in filter(None, map(makers.get, inner.inputs)):
                is_held = inner in allowed and not self._effects.of(maker)
                if not is_held and (is_shared or is_spread(maker, self._program)):
                    return True
        return False


def _is_large(node: Node) -> bool:
    """Whether its arrays would not stay in one thread's registers."""
    return sum(map(estimated_bytes, node.results)) > tuning.STAGE_LEAST_BYTES
