"""Finds the nests whose reads gain from shared memory, as they are reused or transposed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from math import prod

from mapal.emit.schedules.addresses import Access, Addresses
from mapal.emit.schedules.neighbours import Neighbour, Neighbourhood
from mapal.emit.schedules.nest import Axis, Nest, has_open_loop
from mapal.emit.schedules.patch_shapes import (
    Box,
    busy_share,
    narrow_boxes,
    possible_boxes,
    shared_bytes,
    usual_boxes,
)
from mapal.emit.schedules.planes import COLUMN, ROW, find_planes, last_digit
from mapal.emit.schedules.stages import Stage, find_stages, leading_fold
from mapal.emit.schedules.windows import Window, gather_read
from mapal.ir import tuning
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.work import estimate
from mapal.ir.nodes import Fold, Index, Node, Value, walk
from mapal.ir.poly import Poly, Symbol
from mapal.ir.types import MAX_DIMENSION

_ONE = Poly.of(1)


@dataclass(frozen=True, slots=True)
class Patched:
    """A block for each box of results. Each thread takes neighbours `along` one of its axes."""

    nest: Nest
    batch: tuple[Axis, ...]
    extents: tuple[Poly, ...]  # of up to three axes; the nest's last may be split or joined
    windows: tuple[Window, ...]
    boxes: tuple[Box, ...]  # the first that applies
    along: int
    is_unrolled: bool
    fold: Fold | None  # a long one, which all of a thread's cells take together in passes
    stages: tuple[Stage, ...]  # of that fold, if the windows are filled again as it goes

    @property
    def joins_channels(self) -> bool:
        return len(self.nest.axes) > len(self.batch) + len(self.extents)

    @property
    def may_idle(self) -> bool:
        """Whether some sizes give many results in planes that are much smaller than a patch."""
        sizes = [*map(estimate, (*self.extents, *(axis.extent for axis in self.batch)))]
        served = [] if self.batch else [box.narrow for box in self.boxes]
        return any(
            prod(sizes) // sizes[axis] * side > tuning.FEW_CELLS
            for axis, side in enumerate(self.boxes[-1].sides)
            if self.extents[axis].constant is None and axis not in served
        )

    @property
    def may_wait(self) -> bool:
        """Whether a thread has nothing else to ask for while it reads its share of a window."""
        return len(self.windows) == 1 and not (self.stages or self.windows[0].is_turned)

    @property
    def resident(self) -> int:
        """Unless told so, ptxas keeps every address of a filling in registers for the next."""
        state = self.fold.results if self.fold and self.stages else ()
        is_small = 0 < sum(value.type.scalar.bytes for value in state) <= 4
        return tuning.PATCH_RESIDENT_BLOCKS * is_small


@dataclass(frozen=True, slots=True)
class _View:
    batch: tuple[Axis, ...]
    axes: Mapping[Symbol, Poly]  # with their extents
    renaming: Mapping[Symbol, Poly]
    stages: tuple[Stage, ...] = ()


def find_patches(nest: Nest, addresses: Addresses, plans: Plans) -> Patched | None:
    nodes = nest.nodes
    if not nest.arrays or any(value.is_array for value in nest.body.results):
        return None
    if has_open_loop(nest, plans):
        return None
    if sum(isinstance(node, Index) for node in nest.body.walk()) > tuning.PATCH_MOST_READS:
        return None
    views, fold = list(_views(nest, addresses)), leading_fold(nodes)
    if estimate(nest.cells) < tuning.PATCH_LEAST_STAGED:
        fold = None
    staged = (
        replace(view, stages=stages)
        for view in views
        if fold is not None
        for stages in find_stages(fold, len(view.axes) == 1, plans)
    )
    found = (_patched(nest, view, addresses, plans) for view in chain(views, staged))
    return next(filter(None, found), None)


def _patched(nest: Nest, view: _View, addresses: Addresses, plans: Plans) -> Patched | None:
    nodes = nest.nodes
    extents, windows = tuple(view.axes.values()), _windows(nest, view, addresses)
    useful = [w for w in windows if w.is_turned or any(s.halo >= s.scale for s in w.sides)]
    by_axis = list(zip(*(w.sides for w in useful), strict=True))
    halos = [max(side.halo // side.scale for side in sides) for sides in by_axis]
    is_batch = len(halos) == 3 and not (halos[0] or any(w.order[-1] == 0 for w in useful))
    drifts = [{symbol for side in sides for symbol in side.drift.symbols} for sides in by_axis]
    sliding = [addresses.symbol(stage.level.index) for stage in view.stages if stage.span > 1]
    if not useful or is_batch or not set[Symbol]().union(*drifts).issuperset(sliding):
        return None
    is_turned = all(window.is_turned for window in useful)
    if is_turned and not any(halos) and _suits_strips(extents[-1], nest):
        return None
    least_share = tuning.PATCH_LEAST_TURNED_SHARE if is_turned else tuning.PATCH_LEAST_SHARE
    best, best_share = None, 0.0
    for box, along in usual_boxes(halos, useful):
        is_along_rows = along == len(box) - 1
        fold, held = leading_fold(nodes), tuple(windows if is_along_rows else useful)
        if not view.stages:
            fold = fold if fold and is_along_rows and _is_long(fold, plans) else None
        held += tuple(_coefficients(nest, view, addresses) if fold else ())
        usual = Box(box, least_share)
        choices = [
            each
            for each in (*narrow_boxes(halos, useful, along, extents), usual)
            if shared_bytes(held, each.sides, along, nest.arrays) <= tuning.PATCH_SHARED_BYTES
        ]
        if usual not in choices or not any(window.pays(box, nodes) for window in useful):
            continue
        boxes = possible_boxes(choices, extents)
        share = busy_share(boxes[-1].sides, extents)
        if share > max(boxes[-1].least_share, best_share * tuning.PATCH_BETTER_BOX):
            rest = plans.work.of(*(node for node in nodes if node is not fold))
            is_unrolled = rest.steps <= tuning.PATCH_UNROLLED_STEPS
            found = view.batch, extents, held, boxes, along, is_unrolled, fold, view.stages
            best, best_share = Patched(nest, *found), share
    return best


def _suits_strips(width: Poly, nest: Nest) -> bool:
    """Whether rows are so short that a warp's runs cover several, and so read whole sectors."""
    run = tuning.WIDEST_ACCESS // max(array.type.scalar.bytes for array in nest.arrays)
    return run <= (width.constant or 0) <= tuning.PATCH_NARROW_EXTENT


def _is_long(fold: Fold, plans: Plans) -> bool:
    """Whether it has a few passes or more, of light steps."""
    is_light = plans.work.of(*fold.body.nodes).steps <= tuning.PATCH_STEP_STEPS
    return is_light and (fold.extent.constant or 0) >= 2 * tuning.PATCH_PASS_STEPS


def _coefficients(nest: Nest, view: _View, addresses: Addresses) -> Iterator[Window]:
    for window in _windows(nest, view, addresses, Neighbourhood.coefficient):
        if window.sides[-1].halo >= tuning.PATCH_PASS_STEPS:
            yield replace(window, is_fixed=True)


def _windows(
    nest: Nest,
    view: _View,
    addresses: Addresses,
    place: Callable[[Neighbourhood, Access], Neighbour | None] = Neighbourhood.place,
) -> list[Window]:
    nodes = nest.nodes
    around = Neighbourhood(nest, addresses, view.axes, view.renaming, view.stages)
    stepped = [node for stage in view.stages for node in stage.level.nodes]
    sliding = {addresses.symbol(s.level.index): Poly() for s in view.stages if s.span > 1}
    moving = {*(axis.index for axis in nest.axes[len(view.batch) :]), *_nested_values(nodes)}
    moving -= {value for node in stepped for value in node.results}
    moving -= {stage.level.index for stage in view.stages if stage.span == 1}
    windows: list[Window] = []
    accesses = addresses.of(walk(stepped or nodes))
    for read in filter(None, (place(around, access) for access in accesses)):
        drifts = (side.drift.substitute(sliding) for side in read.coordinates)
        needs = addresses.derivation([read.base, *drifts], (*nodes, *stepped), moving)
        if needs is not None and _ONE in (side.stride for side in read.coordinates):
            gather_read(windows, read, needs, tuple(view.axes.values()))
    return windows


def _nested_values(nodes: Sequence[Node]) -> Iterator[Value]:
    for region in (r for node in walk(nodes) for r in node.regions):
        yield from region.params
        yield from (value for node in region.nodes for value in node.results)


def _views(nest: Nest, addresses: Addresses) -> Iterator[_View]:
    """The nest's last three axes, two, or one. A pixel's few channels may be part of its row."""
    *outer, inner = nest.axes
    if outer and 0 < (inner.extent.constant or 0) <= tuning.PATCH_MOST_SCALE:
        line = outer[-1], inner
        if ((width := outer[-1].extent * inner.extent).constant or 0) <= MAX_DIMENSION:
            rows = {addresses.symbol(axis.index): axis.extent for axis in outer[-2:-1]}
            renaming = last_digit(COLUMN, line, addresses)
            yield _View(tuple(outer[:-2]), {**rows, COLUMN: width}, renaming)
    planes = list(find_planes(nest, addresses))
    for plane in planes:
        axes = dict(zip((ROW, COLUMN), plane.extents, strict=True))
        if plane.batch:
            *batch, layers = plane.batch
            yield _View(
                tuple(batch),
                {addresses.symbol(layers.index): layers.extent, **axes},
                plane.renaming,
            )
        yield _View(plane.batch, axes, plane.renaming)
    if not planes:
        yield _View(tuple(outer), {addresses.symbol(inner.index): inner.extent}, {})
