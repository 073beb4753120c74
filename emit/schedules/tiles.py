"""Finds the maps around folds or reductions whose operands are shared along rows and columns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from mapal.emit.schedules.addresses import Addresses
from mapal.emit.schedules.chains import Chain, find_chain
from mapal.emit.schedules.nest import Nest, has_open_loop
from mapal.emit.schedules.panels import Dependences, Panel
from mapal.emit.schedules.planes import Plane, find_abreast, find_merged, find_planes, find_stacks
from mapal.emit.schedules.tile_shapes import (
    Demand,
    Shape,
    count_parts,
    fitting_shapes,
    useful_shapes,
)
from mapal.ir import tuning
from mapal.ir.analysis.nests import fills_tiles
from mapal.ir.analysis.operators import is_orderless, padded_bytes
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.work import estimate
from mapal.ir.nodes import Fold, Node, Prim, Reduce, Switch, Value
from mapal.ir.poly import Poly
from mapal.ir.types import BOOL, MAX_DIMENSION, Scalar


@dataclass(frozen=True, slots=True)
class Guard:
    test: Value
    holds: bool


@dataclass(frozen=True, slots=True)
class Accumulation:
    """A fold or a reduction that all cells of a tile take step by step together."""

    node: Node
    panels: tuple[Panel, ...]
    guard: Guard | None  # all cells of a tile run it if any one passes this

    @property
    def is_tree(self) -> bool:
        return isinstance(self.node, Reduce) and not is_orderless(self.node.combine)

    @property
    def multiplies_doubles(self) -> bool:
        """Whether a step only adds a row's operand times a column's, as a tensor core would."""
        if not isinstance(self.node, Fold) or [panel.axis for panel in self.panels] != [0, 1]:
            return False
        body, operands = self.node.body, {panel.value for panel in self.panels}
        return any(
            isinstance(last, Prim)
            and (last.op, last.results, last.inputs[2:]) == ("fma", body.results, body.params[1:])
            and set(last.inputs[:2]) == operands
            and last.result.type.scalar is Scalar.F64
            for last in body.nodes[-1:]
        )


@dataclass(frozen=True, slots=True)
class Tiled:
    """A block for each tile of results. Of several shapes, the host picks one by the sizes."""

    nest: Nest
    plane: Plane
    dependences: Dependences
    accumulations: tuple[Accumulation, ...]
    shapes: tuple[Shape, ...]
    joining: Shape | None  # if blocks may share out a reduction, that of the kernel that joins them

    @property
    def cycles(self) -> int:
        """For a step of all results, with the shape that suits them best."""
        matrices = estimate(Poly.product(axis.extent for axis in self.plane.batch))
        sides = tuple(map(estimate, self.plane.extents))
        return min(shape.time(matrices, *sides) for shape in self.shapes)

    @property
    def products(self) -> list[list[Poly]]:
        """The extents that it counts through as one, where that may be too many for an `i32`."""
        bodies = (accumulation.node.regions[0] for accumulation in self.accumulations)
        merged = (*self.plane.merged, *map(self.dependences.levels, bodies))
        extents = ([axis.extent for axis in axes] for axes in merged if len(axes) > 1)
        return [each for each in extents if not _surely_fits(Poly.product(each))]


def _surely_fits(count: Poly) -> bool:
    return count.constant is not None and count.constant <= MAX_DIMENSION


def find_tiling(nest: Nest, addresses: Addresses, plans: Plans) -> Tiled | None:
    """The first, unless the sizes are known and a later one fills its tiles much better."""
    tilings = _tilings(nest, addresses, plans)
    best = next(tilings, None)
    if best and nest.arrays[0].type.count.constant:
        for other in tilings:
            best = other if other.cycles < tuning.TILE_BETTER_PLANE * best.cycles else best
    return best


def _tilings(nest: Nest, addresses: Addresses, plans: Plans) -> Iterator[Tiled]:
    """The nest as it is written, and then with its axes merged and its folds flattened."""
    loops = dict(_loops(nest))
    if not nest.arrays or not loops or has_open_loop(nest, plans):
        return
    chains = (find_chain(loop, plans) for loop in loops if isinstance(loop, Fold))
    nested = {each.folds[0]: each for each in chains if len(each.folds) > 1}
    plain = [*find_planes(nest, addresses), *find_stacks(nest, addresses)]
    merged = [*find_abreast(nest, addresses), *find_merged(nest, addresses)]
    merged += plain if nested else ()
    for plane, flat in [*((p, {}) for p in plain), *((p, nested) for p in merged)]:
        if _is_reduced(nest) and not plane.has_columns(nest.axes[-1]):
            continue
        steps = {loop: _count_steps(loop, flat) for loop in loops}
        long = {loop: loops[loop] for loop in loops if steps[loop] >= tuning.TILE_LEAST_EXTENT}
        if not 0 < len(long) <= tuning.TILE_MOST_ACCUMULATIONS:
            continue
        if not fills_tiles(*map(estimate, plane.extents), steps=max(steps.values())):
            continue
        dependences, found = Dependences(nest, plane, addresses), dict[Node, Accumulation]()
        for loop, guard in long.items():
            node = dependences.flatten(flat[loop]) if loop in flat else loop
            panels = dependences.panels(node)
            if panels and (guard is None or dependences.is_total(node, panels)):
                found[loop] = Accumulation(node, panels, guard)
        if tiled := _tiled(nest, plane, dependences, found, plans):
            yield tiled


def _is_reduced(nest: Nest) -> bool:
    """Whether each row of results is reduced, where it would otherwise be stored."""
    return isinstance(nest.innermost, Reduce)


def _count_steps(loop: Node, flat: Mapping[Node, Chain]) -> int:
    folds = flat[loop].folds if loop in flat else (loop,)
    return estimate(Poly.product(fold.extent for fold in folds))


def _loops(nest: Nest) -> Iterator[tuple[Node, Guard | None]]:
    """The folds and reductions of the nest, and those that open an arm of one of its guards."""
    for node in nest.nodes:
        places: list[tuple[Node, Guard | None]] = [(node, None)]
        if isinstance(node, Switch) and node.selector.type == BOOL:
            arms = zip(node.regions, (True, False), strict=True)
            firsts = ((arm.nodes[0], holds) for arm, holds in arms if arm.nodes)
            places = [
                (n, Guard(node.selector, holds)) for n, holds in firsts if len(n.results) == 1
            ]
        yield from ((loop, guard) for loop, guard in places if isinstance(loop, Fold | Reduce))


def _tiled(
    nest: Nest,
    plane: Plane,
    dependences: Dependences,
    together: Mapping[Node, Accumulation],
    plans: Plans,
) -> Tiled | None:
    found = tuple(together.values())
    if not any({panel.axis for panel in each.panels} == {0, 1} for each in found):
        return None
    rest = plans.work.of(*dependences.nodes).steps - plans.work.of(*together).steps
    given = {value for node in together for value in node.results}
    demands = [_demand(each, dependences, given, plans) for each in found]
    posted = padded_bytes(nest.body.results) * _is_reduced(nest)
    fitting = fitting_shapes(demands, rest, posted)
    if not fitting or rest > max(plans.work.of(*together).steps, tuning.LIGHT_STEPS):
        return None
    split, joining = None if posted else _shared_out(found, plane), None
    if split is not None:
        subtrees = replace(demands[0], operands=(), computed=frozenset(), is_tree=True)
        joining = next(reversed(fitting_shapes([subtrees], rest)), None)
    shapes = useful_shapes(fitting, plane, split if joining else None, is_frugal=bool(posted))
    return Tiled(nest, plane, dependences, found, shapes, joining)


def _shared_out(accumulations: Sequence[Accumulation], plane: Plane) -> Poly | None:
    """The extent of the only reduction, if there may be too few cells for one so long."""
    node = accumulations[0].node
    cells = Poly.product((*(axis.extent for axis in plane.batch), *plane.extents)).constant or 1
    may_split = len(accumulations) == 1 and isinstance(node, Reduce) and not accumulations[0].guard
    return node.extent if may_split and count_parts(cells, estimate(node.extent)) > 1 else None


def _demand(
    accumulation: Accumulation, dependences: Dependences, given: set[Value], plans: Plans
) -> Demand:
    node, panels = accumulation.node, accumulation.panels
    inside = [inner for region in node.regions for inner in region.nodes]
    results = [value for region in node.regions for value in region.results]
    staged = {panel.value for panel in panels}
    step = dependences.needed(results, [*dependences.nodes, *inside], given | staged)
    # A compiler takes light work out of the steps, but not a loop.
    repeated: Sequence[Node] = [n for n in step if n in inside or n.regions]
    return Demand(
        state=tuple(value.type.scalar.bytes for value in node.results),
        operands=tuple((panel.axis, panel.value.type.scalar.bytes) for panel in panels),
        computed=frozenset(panel.axis for panel in panels if not panel.is_copied),
        steps=max(plans.work.of(*repeated).steps, 1),
        is_tree=accumulation.is_tree,
        multiplies_doubles=accumulation.multiplies_doubles,
    )
