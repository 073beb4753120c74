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
from mapal.ir.analysis.nests import closing_map, is_like_a_product, is_worth_storing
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
    Value,
    walk,
)
from mapal.ir.poly import Poly
from mapal.ir.program import Function


@dataclass(frozen=True, slots=True)
class FusionPlan:
    fused: frozenset[Node]  # every `Index` of their results becomes their body


def plan_fusion(function: Function, effects: EffectPlan, work: WorkPlan) -> FusionPlan:
    planner = _Planner(function, effects, work)
    for node in function.body.walk():
        if isinstance(node, Map):
            planner.decide(node)
    return FusionPlan(frozenset(planner.fused))


def is_free(node: Node) -> bool:
    """Whether a map is `iota`, a range or a `fill` of such, whose elements are no work."""
    steps = [inner for inner in node.body.nodes if not isinstance(inner, Size)]
    if len(steps) == 1 and isinstance(steps[0], Map):
        return is_free(steps[0])
    return len(steps) <= 1 and all(
        isinstance(step, Prim) and step.op == "add" and step.result.type.scalar.is_integer
        for step in steps
    )


@dataclass(frozen=True, slots=True)
class _Position:
    effects_before: int  # how many earlier nodes of the region have an effect
    clocks_before: int


@dataclass(frozen=True, slots=True)
class _Read:
    """A read of one scalar, followed through the subarrays that lead to it."""

    node: Index
    indices: tuple[Value, ...]
    around: tuple[Node, ...]  # the nodes that enclose it but not the map, outermost first
    in_order: bool  # it visits every element exactly once, by rising index


class _Planner:
    def __init__(self, function: Function, effects: EffectPlan, work: WorkPlan) -> None:
        self.fused: set[Node] = set()
        self._effects, self._work = effects, work
        self._positions: dict[Node, _Position] = {}
        self._links = plan_links(function.body)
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
        if steps is None or not (reads := self._paying_reads(producer, steps)):
            return
        has_effect = self._has_effect(producer)
        if all(self._may_move(producer, read, has_effect) for read in reads):
            self.fused.add(producer)
            for read in {read.indices: read for read in reads}.values():
                self._gained_steps[read.node] += steps
                self._gained_effect.update(read.around if has_effect else ())

    def _paying_reads(self, producer: Map, steps: int) -> list[_Read] | None:
        """All of its reads, if computing it at each costs less than storing it."""
        if steps <= tuning.TILE_OPERAND_STEPS and not self._has_effect(producer):
            reads = self._reads(producer, may_repeat=True)
            if reads and all(map(self._is_shared_in_a_tile, reads)):
                return reads
        is_thin = self._is_thin(producer, steps)
        if not (reads := self._reads(producer, may_repeat=is_thin)):
            return None
        pays = self._are_few(producer, reads) if is_thin else self._pays(producer, reads, steps)
        return reads if pays else None

    def _is_shared_in_a_tile(self, read: _Read) -> bool:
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

    def _are_few(self, producer: Map, reads: list[_Read]) -> bool:
        """Whether they take each element no more often than a stencil does."""
        total = 0
        for read in reads:
            if any(isinstance(node, Loop) for node in read.around):
                return False
            total += estimate(Poly.product(n.extent for n in read.around if n.sizes))
        return total <= tuning.THIN_READS * estimate(producer.result.type.count)

    def _reads(self, source: Node, may_repeat: bool) -> list[_Read] | None:
        """All reads of `source`'s arrays, unless any reads more elements than there are."""
        reads = []
        for array in source.results:
            for user in self._links.users[array]:
                if not isinstance(user, Index) or len(user.indices) != 1:
                    return None
                around = self._links.around(user, self._links.regions[source])
                itself = [_Read(user, (), (), True)]
                deeper = self._reads(user, may_repeat) if is_view(user) else itself
                if deeper is None or not (may_repeat or _at_most(around, array.type.shape[0])):
                    return None
                in_order = _visits_all(around, user)
                for read in deeper:
                    indices, path = user.indices + read.indices, around + read.around
                    reads.append(_Read(read.node, indices, path, in_order and read.in_order))
        return reads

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

    def _pays(self, producer: Map, reads: list[_Read], steps: int) -> bool:
        sites = {(read.around, read.indices, self._links.regions[read.node]) for read in reads}
        repeats = len(sites) - 1
        if repeats and (steps * repeats > tuning.RECOMPUTE_STEPS or self._has_effect(producer)):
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

    def _may_move(self, producer: Map, read: _Read, has_effect: bool) -> bool:
        consumer = read.around[0] if read.around else read.node
        start, end = self._positions[producer], self._positions[consumer]
        if start.clocks_before != end.clocks_before or Effect.CLOCK in self._effects.of(consumer):
            return False
        between = end.effects_before - start.effects_before - bool(self._effects.of(producer))
        return not has_effect or (read.in_order and not between and not self._has_effect(consumer))


def _at_most(around: tuple[Node, ...], extent: Poly) -> bool:
    """Whether code inside these nodes runs no more than `extent` times."""
    if any(isinstance(node, Loop) for node in around):
        return False
    extents = [node.extent for node in around if not isinstance(node, Switch)]
    spare = (extent - Poly.product(extents)).constant
    return not extents or (spare is not None and spare >= 0)


def _visits_all(around: tuple[Node, ...], read: Index) -> bool:
    if len(around) != 1 or isinstance(around[0], Switch | Loop):
        return False
    (consumer,) = around
    index = consumer.regions[0].params[0]
    return read.indices == (index,) and consumer.extent == read.array.type.shape[0]
