"""Which maps are computed where they are read, and so never stored.

The law is `map(f)[i] = f(i)`. It always keeps values; the plan applies it where it also keeps the
first trap, moves no work across `time`, and costs less than memory would.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from itertools import dropwhile

from mapal.ir import tuning
from mapal.ir.analysis.effects import Effect, EffectPlan
from mapal.ir.analysis.links import plan_links
from mapal.ir.analysis.nests import (
    REPEATABLE,
    closing_map,
    is_like_a_product,
    is_worth_storing,
    levels_of,
)
from mapal.ir.analysis.reads import Read, Reads
from mapal.ir.analysis.work import WorkPlan, estimate, is_view
from mapal.ir.nodes import (
    Combining,
    Fold,
    Index,
    Loop,
    Map,
    Node,
    Prim,
    Reduce,
    Region,
    Size,
    Switch,
    walk,
)
from mapal.ir.poly import Poly
from mapal.ir.program import Function


@dataclass(frozen=True, slots=True)
class FusionPlan:
    fused: frozenset[Node]  # every `Index` of their results becomes their body
    leaves_rows: bool  # some are nests, whose inner maps then stand at each read, to be fused next


def plan_fusion(function: Function, effects: EffectPlan, work: WorkPlan) -> FusionPlan:
    planner = _Planner(function, effects, work)
    for node in function.body.walk():
        if isinstance(node, Map):
            planner.decide(node)
    return FusionPlan(frozenset(planner.fused), planner.leaves_rows)


def is_free(node: Node) -> bool:
    """Whether a map is `iota`, a range or a `fill` of such, whose elements are no work."""
    steps = [inner for inner in node.body.nodes if not isinstance(inner, Size)]
    if len(steps) == 1 and isinstance(steps[0], Map):
        return is_free(steps[0])
    return len(steps) <= 1 and all(
        isinstance(step, Prim) and step.op == "add" and step.result.type.scalar.is_integer
        for step in steps
    )


def _is_elementwise(producer: Map) -> bool:
    """Whether it has no loop, and so no schedule that needs its own axes."""
    cell = levels_of(producer, REPEATABLE, in_order=False)[-1].body
    return all(isinstance(node, Switch) or not node.regions for node in cell.walk())


def _are_in_one_nest(reads: list[Read]) -> bool:
    nest, *others = {read.around for read in reads}
    return not others and all(isinstance(node, Map) for node in nest)


@dataclass(frozen=True, slots=True)
class _Position:
    effects_before: int  # how many earlier nodes of the region have an effect
    clocks_before: int


class _Planner:
    def __init__(self, function: Function, effects: EffectPlan, work: WorkPlan) -> None:
        self.fused: set[Node] = set()
        self.leaves_rows = False
        self._effects, self._work = effects, work
        self._positions: dict[Node, _Position] = {}
        self._links = plan_links(function.body)
        self._reads = Reads(function.body, self._links)
        # What consumers have taken over from the maps already fused into them.
        self._gained_steps: dict[Node, int] = defaultdict(int)
        self._gained_effect: set[Node] = set()
        for region in (function.body, *self._links.owners):
            self._survey(region)

    def _survey(self, region: Region) -> None:
        effects = clocks = 0
        for node in region.nodes:
            self._positions[node] = _Position(effects, clocks)
            effects += bool(self._effects.of(node))
            clocks += Effect.CLOCK in self._effects.of(node)

    def decide(self, producer: Map) -> None:
        if is_free(producer):
            self.fused.add(producer)
            return
        steps = self._steps_per_cell(producer)
        if steps is None or not (reads := self._reads.of(producer)):
            return
        if not self._is_cheaper_fused(producer, reads, steps):
            return
        has_effect = self._has_effect(producer)
        if all(self._may_move(producer, read, has_effect) for read in reads):
            self.fused.add(producer)
            self.leaves_rows |= any(value.is_array for value in producer.body.results)
            for read in {read.indices: read for read in reads}.values():
                self._gained_steps[read.node] += steps
                self._gained_effect.update(read.around if has_effect else ())

    def _is_cheaper_fused(self, producer: Map, reads: list[Read], steps: int) -> bool:
        """Whether computing it at each read costs less than storing it."""
        is_operand = steps <= tuning.TILE_OPERAND_STEPS and not self._has_effect(producer)
        if is_operand and all(map(self._is_shared_in_a_tile, reads)):
            return True
        if self._is_thin(producer, steps):
            return self._are_few(producer, reads)
        is_plain = steps <= tuning.LIGHT_STEPS and _is_elementwise(producer)
        are_single = all(read.is_one_pass if is_plain else read.is_bounded for read in reads)
        return are_single and self._pays(producer, reads, steps)

    def _is_shared_in_a_tile(self, read: Read) -> bool:
        """Whether it is an operand of a matrix product, which a row or a column computes once."""
        match self._links.around(read.node):
            case (*outer, Map() as rows, Map() as columns, Fold() | Reduce() as steps):
                nest = (*outer, rows, columns, steps)
            case _:
                return False
        if not all(isinstance(node, Map) for node in outer) or self._has_effect(nest[0]):
            return False
        *_, row, column, step = counters = [node.regions[0].params[0] for node in nest]
        return (
            step in read.indices
            and set(read.indices) <= set(counters)
            and not {row, column} <= set(read.indices)
            and min(estimate(node.extent) for node in nest[-3:]) >= tuning.TILE_LEAST_EXTENT
        )

    def _is_thin(self, producer: Map, steps: int) -> bool:
        """Whether an element is one read and hardly more, so that it costs what a read would."""
        reads = [n for n in producer.body.walk() if isinstance(n, Index) and not is_view(n)]
        is_light = steps <= tuning.THIN_STEPS and not self._has_effect(producer)
        return is_light and len(reads) == len(producer.results) == 1

    def _are_few(self, producer: Map, reads: list[Read]) -> bool:
        """Whether they take each element no more often than a stencil does."""
        total = 0
        for read in reads:
            if any(isinstance(node, Loop) for node in read.around):
                return False
            total += estimate(Poly.product(n.extent for n in read.around if n.sizes))
        return total <= tuning.THIN_READS * estimate(producer.result.type.count)

    def _steps_per_cell(self, producer: Node) -> int | None:
        """None unless the elements are scalars, or a nest of maps whose outer levels are light."""
        body = producer.body
        if not any(value.is_array for value in body.results):
            return self._steps(*body.nodes)
        inner = closing_map(body, in_order=False)
        if inner is None or self._has_effect(producer):
            return None
        above, below = self._steps(*body.nodes[:-1]), self._steps_per_cell(inner)
        return None if below is None or above > tuning.LIGHT_STEPS else above + below

    def _steps(self, *nodes: Node) -> int:
        return self._work.of(*nodes).steps + sum(self._gained_steps.get(n, 0) for n in walk(nodes))

    def _has_effect(self, node: Node) -> bool:
        return bool(self._effects.of(node)) or node in self._gained_effect

    def _pays(self, producer: Map, reads: list[Read], steps: int) -> bool:
        sites = {(read.around, read.indices, self._links.regions[read.node]) for read in reads}
        repeats = len(sites) - 1
        is_stencil = _is_elementwise(producer) and _are_in_one_nest(reads)
        most = tuning.RECOMPUTE_STENCIL_STEPS if is_stencil else tuning.RECOMPUTE_STEPS
        if repeats and (steps * repeats > most or self._has_effect(producer)):
            return False
        enclosing = self._links.around(producer)
        outside = [*dropwhile(lambda node: not isinstance(node, Map | Combining), enclosing)]
        if outside and not is_worth_storing(producer, outside):
            return True  # one thread does all of it either way
        around = [node for read in reads for node in read.around]
        is_reduced = reads[0].in_order and all(isinstance(node, Reduce) for node in around)
        if outside and is_reduced and self._is_tiled_by_rows(producer, outside):
            return True
        if any(isinstance(node, Fold) for node in around):
            return steps <= tuning.RECOMPUTE_STEPS  # fusing makes parallel work serial
        if steps <= tuning.LIGHT_STEPS:
            return True
        # A heavy map needs a schedule of its own, to which a consumer may only add a light end.
        (read, *_) = reads
        return (
            read.in_order
            and all(isinstance(node, Map) for node in around)
            and self._steps(*read.around[-1].body.nodes) <= tuning.LIGHT_STEPS
        )

    def _is_tiled_by_rows(self, producer: Map, outside: list[Node]) -> bool:
        """Whether tiles can reduce its rows as they go, and have enough cells to fill the GPU."""
        cells = estimate(Poly.product(node.extent for node in (*outside, producer) if node.sizes))
        is_regular = cells >= tuning.TILE_LEAST_REDUCED_CELLS and not self._has_effect(producer)
        return is_regular and is_like_a_product(outside[-1], producer)

    def _may_move(self, producer: Map, read: Read, has_effect: bool) -> bool:
        consumer = read.around[0] if read.around else read.node
        start, end = self._positions[producer], self._positions[consumer]
        if start.clocks_before != end.clocks_before or Effect.CLOCK in self._effects.of(consumer):
            return False
        between = end.effects_before - start.effects_before - bool(self._effects.of(producer))
        return not has_effect or (read.in_order and not between and not self._has_effect(consumer))
