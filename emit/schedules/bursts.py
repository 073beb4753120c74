"""Finds the loops that do nothing but apply one stencil to a grid, again and again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mapal.emit.schedules.addresses import Access, Addresses
from mapal.emit.schedules.neighbours import Coordinate, Edge, Neighbourhood
from mapal.emit.schedules.nest import Nest, find_nest, has_open_loop
from mapal.ir import tuning
from mapal.ir.analysis.loops import Counter, carried, plan_loop, through
from mapal.ir.analysis.operators import padded_bytes
from mapal.ir.analysis.orderings import ORDERS
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.slices import sliced, values_read
from mapal.ir.nodes import Constant, Fold, Index, Loop, Map, Node, Prim, Region, Size, Value
from mapal.ir.poly import Poly
from mapal.ir.program import Function
from mapal.ir.types import Scalar


@dataclass(frozen=True, slots=True)
class Repetition:
    """A loop whose passes are all alike: `stencil` gives the next `state` from the last."""

    region: Region  # the loop's body, or the arm that goes on
    counter: Counter | None  # of a `Loop`; it runs by ones from its start to its limit
    sums: tuple[Node, ...]  # the scalars that the stencil needs, which never change
    stencil: Node
    state: Mapping[Value, Value]  # each array, with its next value


@dataclass(frozen=True, slots=True)
class Burst:
    """Several passes in each launch, on windows of `width` columns and `tall` rows a thread."""

    repetition: Repetition
    nest: Nest
    reads: Mapping[Node, tuple[Value, Sequence[Coordinate]]]  # of the state
    reach: int
    wraps: tuple[bool, ...]  # along each axis
    width: int
    tall: int


def find_burst(loop: Node, function: Function, plans: Plans) -> Burst | None:
    repetition = None if plans.effects.of(loop) else _repetition(loop)
    if repetition is None:
        return None
    nest, size = find_nest(repetition.stencil, plans), padded_bytes(list(repetition.state))
    body = Region((), nest.nodes, nest.body.results)
    work = plans.work.of(*body.nodes)
    shape = next((shape for most, shape in tuning.BURST_SHAPES.items() if size <= most), None)
    is_grid = len(nest.axes) == 2 and all(len(array.type.shape) == 2 for array in nest.arrays)
    if not (shape and is_grid and work.is_light):
        return None
    reads = _neighbours(repetition, nest, body, function, plans)
    if not reads or has_open_loop(nest, plans):
        return None
    by_axis = list(zip(*(sides for _, sides in reads.values()), strict=True))
    wraps = [_wraps(sides, axis.extent) for sides, axis in zip(by_axis, nest.axes, strict=True)]
    reach = max(max(-side.low, side.high, 1) for sides in by_axis for side in sides)
    if None in wraps or reach > tuning.BURST_MOST_REACH:
        return None
    read = {*function.body.results, *values_read(function.body.nodes)}
    if any(result in read and not result.is_array for result in loop.results):
        return None  # the counter is not kept
    return Burst(repetition, nest, reads, reach, tuple(map(bool, wraps)), *shape)


def _repetition(loop: Node) -> Repetition | None:
    assert isinstance(loop, Loop | Fold)
    region, counter, nexts = loop.body, None, loop.body.results
    if isinstance(loop, Loop):
        if (counted := _counted(loop)) is None:
            return None
        region, counter, nexts = counted
    pairs = zip(carried(loop), nexts, strict=True)
    state = {param: after for (_, param, _), after in pairs if param.is_array}
    if not state or len(state) + bool(counter) != len(loop.results):
        return None
    if not (needed := sliced(region, list(state.values())).nodes):
        return None
    *sums, stencil = needed
    given = values_read(needed).difference(state)
    changing = {
        *loop.body.params,
        *(v for n in loop.body.nodes if n not in needed for v in n.results),
    }
    is_plain = all(isinstance(node, Prim | Size) for node in region.nodes if node is not stencil)
    gives_state = isinstance(stencil, Map) and set(stencil.results) == set(state.values())
    if not (is_plain and gives_state and changing.isdisjoint(given)):
        return None
    return Repetition(region, counter, tuple(sums), stencil, state)


def _counted(loop: Loop) -> tuple[Region, Counter, tuple[Value, ...]] | None:
    """For `while (k < limit)` and nothing more: the arm that goes on, `k`, and the next state."""
    plan, body = plan_loop(loop), loop.body
    counter = next((c for c in plan.counters if c.limit and c.step == 1), None)
    test = body.nodes[0]
    if not (counter and plan.guard and len(body.nodes) == len(plan.guard.regions) == 2):
        return None
    if not (isinstance(test, Prim) and test.op in ORDERS and test.results == plan.guard.inputs):
        return None
    ways = {arm: through(plan.guard, arm, body.results) for arm in plan.guard.regions}
    staying, leaving = sorted(
        ways, key=lambda arm: ways[arm].results[0] != Constant(Scalar.BOOL, 1)
    )
    if leaving.nodes or ways[leaving].results[1:] != body.params or counter.limit in body.params:
        return None
    is_narrow = counter.param.type.scalar.bytes <= 4  # so the count fits in 64 bits
    return (staying, counter, ways[staying].results[1:]) if is_narrow else None


def _neighbours(
    repetition: Repetition, nest: Nest, body: Region, function: Function, plans: Plans
) -> dict[Node, tuple[Value, Sequence[Coordinate]]] | None:
    """Every read of the state, if each is a few steps from its result along both axes."""
    addresses = Addresses(repetition.stencil, function, plans)
    indices = plans.bounds[function.name].indices
    axes = [
        Neighbourhood(nest, addresses, {addresses.symbol(axis.index): axis.extent}, {})
        for axis in nest.axes
    ]
    paths: dict[Value, tuple[Value, tuple[Poly, ...]]] = {a: (a, ()) for a in repetition.state}
    reads: dict[Node, tuple[Value, Sequence[Coordinate]]] = {}
    for node in body.walk():
        if paths.keys().isdisjoint(node.inputs):
            continue
        if not isinstance(node, Index):
            return None
        array, path = paths[node.array]
        path += indices[node]
        if node.result.is_array:
            paths[node.result] = array, path
            continue
        placed = [axis.place(Access(node, array, at)) for axis, at in zip(axes, path, strict=True)]
        sides = [read.coordinates[0] for read in placed if read and read.base == Poly()]
        if [side.stride * side.scale for side in sides] != [Poly.of(1)] * 2:
            return None
        reads[node] = array, sides
    return reads


def _wraps(sides: Sequence[Coordinate], extent: Poly) -> bool | None:
    """Whether wrapping round, or else clamping, gives all these reads; None if neither does."""
    edges, last = {side.edge for side in sides}, extent - 1
    if edges <= {Edge(), Edge(least=Poly()), Edge(most=last), Edge(Poly(), last)}:
        return False
    return True if edges <= {Edge(), Edge(period=extent)} else None
