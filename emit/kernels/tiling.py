"""Finds the maps around a fold whose reads are shared along rows and along columns."""

from __future__ import annotations

from dataclasses import dataclass, replace

from mapal.emit.kernels.nest import Access, Addresses, Axis, Nest
from mapal.emit.kernels.planes import COLUMN, ROW, Plane, find_planes
from mapal.ir import tuning
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.work import estimate
from mapal.ir.nodes import Fold
from mapal.ir.poly import Poly


@dataclass(frozen=True, slots=True)
class Panel:
    """A read that a whole row or column of results shares, staged in shared memory."""

    access: Access  # its offset is that of the first row or column and the first step
    axis: int  # it moves with the row (0) or with the column (1)
    stride: Poly
    step_stride: Poly


@dataclass(frozen=True, slots=True)
class Tiled:
    """A block for each square of results, with `cells` by `cells` folds in each thread."""

    nest: Nest
    batch: tuple[Axis, ...]
    extents: tuple[Poly, Poly]  # the last two axes, or the last one split in two
    fold: Fold
    panels: tuple[Panel, ...]
    cells: int


def find_tiling(nest: Nest, addresses: Addresses, plans: Plans) -> Tiled | None:
    inner = nest.axes[-1]
    folds = [node for node in inner.nodes if isinstance(node, Fold)]
    if not folds or not nest.arrays:
        return None
    fold = max(folds, key=lambda node: plans.work.of(node).steps)
    others = [node for axis in nest.axes for node in axis.nodes if node is not fold]
    if (
        max(plans.work.of(*others).steps, plans.work.of(*fold.body.nodes).steps)
        > tuning.LIGHT_STEPS
    ):
        return None
    for plane in find_planes(nest, addresses):
        panels = _panels(fold, plane, addresses)
        is_large = min(map(estimate, (*plane.extents, fold.extent))) >= tuning.TILE_LEAST_EXTENT
        state = sum(value.type.scalar.bytes for value in fold.results)
        operands = sum(panel.access.array.type.scalar.bytes for panel in panels)
        is_shared_both_ways = {panel.axis for panel in panels} == {0, 1}
        if is_large and is_shared_both_ways and operands <= tuning.TILE_OPERAND_BYTES:
            cells = 8 if state <= 4 and operands <= 8 else 4
            return Tiled(nest, plane.batch, plane.extents, fold, panels, cells)
    return None


def _panels(fold: Fold, plane: Plane, addresses: Addresses) -> tuple[Panel, ...]:
    panels, step = [], addresses.symbol(fold.body.params[0])
    read = {value for node in fold.body.walk() for value in node.inputs}
    for access in addresses.of(fold.body.nodes):
        offset = access.offset.substitute(plane.renaming)
        for axis, moving in enumerate((ROW, COLUMN)):
            by_axis = offset.linear_in(moving)
            by_step = by_axis and by_axis[1].linear_in(step)
            if not (by_axis and by_step and access.node.result in read):
                continue
            parts = (by_axis[0], *by_step)
            is_affine = all(
                addresses.depends_only_on(part, (outer.index for outer in plane.batch))
                and not {ROW, COLUMN}.intersection(part.symbols)
                for part in parts
            )
            if is_affine and Poly() not in parts[:2]:
                panels.append(Panel(replace(access, offset=parts[2]), axis, *parts[:2]))
    return tuple(panels)
