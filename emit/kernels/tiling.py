"""Finds the maps around folds or reductions whose operands are shared along rows and columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mapal.emit.kernels.nest import Addresses, Nest
from mapal.emit.kernels.panels import Dependences, Panel
from mapal.emit.kernels.planes import Plane, find_planes
from mapal.emit.kernels.tile_shapes import Demand, Shape, count_parts, fitting_shapes, useful_shapes
from mapal.ir import tuning
from mapal.ir.analysis.operators import is_orderless
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.work import estimate
from mapal.ir.nodes import Fold, Node, Reduce, Value
from mapal.ir.poly import Poly


@dataclass(frozen=True, slots=True)
class Accumulation:
    """A fold or a reduction that all cells of a tile take step by step together."""

    node: Fold | Reduce
    panels: tuple[Panel, ...]

    @property
    def is_tree(self) -> bool:
        return isinstance(self.node, Reduce) and not is_orderless(self.node.combine)


@dataclass(frozen=True, slots=True)
class Tiled:
    """A block for each tile of results. Of several shapes, the host picks one by the sizes."""

    nest: Nest
    plane: Plane
    dependences: Dependences
    accumulations: tuple[Accumulation, ...]
    shapes: tuple[Shape, ...]
    joining: Shape | None  # if blocks may share out a reduction, that of the kernel that joins them


def find_tiling(nest: Nest, addresses: Addresses, plans: Plans) -> Tiled | None:
    long = [
        node
        for axis in nest.axes
        for node in axis.nodes
        if isinstance(node, Fold | Reduce) and estimate(node.extent) >= tuning.TILE_LEAST_EXTENT
    ]
    if not nest.arrays or not 0 < len(long) <= tuning.TILE_MOST_ACCUMULATIONS:
        return None
    for plane in find_planes(nest, addresses):
        if min(map(estimate, plane.extents)) >= tuning.TILE_LEAST_EXTENT:
            dependences = Dependences(nest, plane, addresses)
            found = (Accumulation(node, dependences.panels(node.regions[0])) for node in long)
            shared = tuple(each for each in found if each.panels)
            if tiled := _tiled(nest, plane, dependences, shared, plans):
                return tiled
    return None


def _tiled(
    nest: Nest, plane: Plane, dependences: Dependences, found: Sequence[Accumulation], plans: Plans
) -> Tiled | None:
    if not any({panel.axis for panel in each.panels} == {0, 1} for each in found):
        return None
    together = {each.node for each in found}
    rest = plans.work.of(*(node for node in dependences.nodes if node not in together)).steps
    given = {value for node in together for value in node.results}
    demands = [_demand(each, dependences, given, plans) for each in found]
    fitting = fitting_shapes(demands, rest)
    if not fitting or rest > max(plans.work.of(*together).steps, tuning.LIGHT_STEPS):
        return None
    split, joining = _shared_out(found, plane), None
    if split is not None:
        subtrees = replace(demands[0], operands=(), is_tree=True)
        joining = next(reversed(fitting_shapes([subtrees], rest)), None)
    shapes = useful_shapes(fitting, plane, split if joining else None)
    return Tiled(nest, plane, dependences, tuple(found), shapes, joining)


def _shared_out(accumulations: Sequence[Accumulation], plane: Plane) -> Poly | None:
    """The extent of the only reduction, if there may be too few cells for one so long."""
    node = accumulations[0].node
    cells = Poly.product((*(axis.extent for axis in plane.batch), *plane.extents)).constant or 1
    may_split = len(accumulations) == 1 and isinstance(node, Reduce)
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
        steps=max(plans.work.of(*repeated).steps, 1),
        is_tree=accumulation.is_tree,
    )
