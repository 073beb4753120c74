"""Finds the nests whose reads gain from shared memory, as they are reused or transposed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from math import prod
from typing import TypeAlias

from mapal.emit.schedules.addresses import Access, Addresses
from mapal.emit.schedules.neighbours import Coordinate, Edge, Neighbour, Neighbourhood, is_at_most
from mapal.emit.schedules.nest import Axis, Nest, has_open_loop
from mapal.emit.schedules.planes import COLUMN, ROW, find_planes, last_digit
from mapal.emit.schedules.stages import Stage, find_stages, leading_fold
from mapal.ir import tuning
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.work import estimate
from mapal.ir.nodes import Fold, Index, Node, Value, walk
from mapal.ir.poly import Poly, Symbol
from mapal.ir.types import MAX_DIMENSION

_ONE = Poly.of(1)
# A box of results, for when the extent of that axis is narrow, or with `None` for all other sizes.
Choice: TypeAlias = tuple[int | None, tuple[int, ...]]


@dataclass(frozen=True, slots=True)
class Window:
    """The box of an array that a patch reads. Its sides have no shifts of their own."""

    array: Value
    base: Poly
    needs: tuple[Node, ...]  # for `base` and the drifts
    sides: tuple[Coordinate, ...]
    reads: tuple[Neighbour, ...]
    is_fixed: bool = False  # it holds coefficients, which are the same for all results

    @property
    def order(self) -> list[int]:
        """Its axes as they lie in memory, the contiguous one last."""
        return sorted(range(len(self.sides)), key=lambda axis: self.sides[axis].stride == _ONE)

    @property
    def is_turned(self) -> bool:
        return self.sides[-1].stride != _ONE

    def shape(self, box: Sequence[int]) -> list[int]:
        box = [1] * len(self.sides) if self.is_fixed else box
        return [(box[a] - 1) * self.sides[a].scale + 1 + self.sides[a].halo for a in self.order]

    def pays(self, box: Sequence[int]) -> bool:
        """Whether it is transposed, or its elements are read more often than they are copied."""
        reads = sum(prod(side.halo + 1 for side in read.coordinates) for read in self.reads)
        reuse = reads * prod(box) / prod(self.shape(box))
        return self.is_turned or reuse > tuning.PATCH_LEAST_REUSE


@dataclass(frozen=True, slots=True)
class Patched:
    """A block for each box of results. Each thread takes neighbours `along` one of its axes."""

    nest: Nest
    batch: tuple[Axis, ...]
    extents: tuple[Poly, ...]  # of up to three axes; the nest's last may be split or joined
    windows: tuple[Window, ...]
    boxes: tuple[Choice, ...]  # the first that applies
    along: int
    is_unrolled: bool
    fold: Fold | None  # a long one, which all of a thread's cells take together in passes
    stages: tuple[Stage, ...]  # of that fold, if the windows are filled again as it goes

    @property
    def joins_channels(self) -> bool:
        return len(self.nest.axes) > len(self.batch) + len(self.extents)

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
    best, best_share = None, 0.0
    for box, along in _boxes(halos, useful):
        is_along_rows = along == len(box) - 1
        fold, held = leading_fold(nodes), tuple(windows if is_along_rows else useful)
        if not view.stages:
            fold = fold if fold and is_along_rows and _is_long(fold, plans) else None
        held += tuple(_coefficients(nest, view, addresses) if fold else ())
        choices = [
            (narrow, shape)
            for narrow, shape in (*_narrow_boxes(halos, useful, along), (None, box))
            if _shared_bytes(held, shape, along, nest.arrays) <= tuning.PATCH_SHARED_BYTES
        ]
        if (None, box) not in choices or not any(window.pays(box) for window in useful):
            continue
        boxes = _possible(choices, extents)
        share = _busy_share(boxes[-1][1], extents)
        turns_a_square = boxes[-1][1] == box and all(window.is_turned for window in useful)
        least = tuning.PATCH_LEAST_TURNED_SHARE if turns_a_square else tuning.PATCH_LEAST_SHARE
        if share > max(least, best_share * tuning.PATCH_BETTER_BOX):
            rest = plans.work.of(*(node for node in nodes if node is not fold))
            is_unrolled = rest.steps <= tuning.PATCH_UNROLLED_STEPS
            found = view.batch, extents, held, boxes, along, is_unrolled, fold, view.stages
            best, best_share = Patched(nest, *found), share
    return best


def _busy_share(box: Sequence[int], extents: Sequence[Poly]) -> float:
    """Of the threads of all patches."""
    sizes = (max(estimate(extent), 1) for extent in extents)
    return prod(n / (-(-n // side) * side) for n, side in zip(sizes, box, strict=True))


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
            _gather(windows, read, needs, tuple(view.axes.values()))
    return windows


def _possible(choices: Sequence[Choice], extents: Sequence[Poly]) -> tuple[Choice, ...]:
    """Those that constant extents leave."""
    possible: list[Choice] = []
    for narrow, box in choices:
        known = None if narrow is None else extents[narrow].constant
        if narrow is not None and known is None:
            possible.append((narrow, box))
        elif known is None or known <= tuning.PATCH_NARROW_EXTENT:
            possible.append((None, box))
            break
    return tuple(possible)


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


def _gather(
    windows: list[Window], read: Neighbour, needs: tuple[Node, ...], extents: Sequence[Poly]
) -> None:
    """Widens a window to hold `read` too, or adds one for it."""
    for k, window in enumerate(windows):
        if (window.array, window.base) == (read.array, read.base):
            sides = list(map(_merged, window.sides, read.coordinates, extents))
            if None not in sides:
                merged = tuple(filter(None, sides))
                windows[k] = replace(window, sides=merged, reads=(*window.reads, read))
                return
    windows.append(Window(read.array, read.base, needs, read.coordinates, (read,)))


def _merged(a: Coordinate, b: Coordinate, extent: Poly) -> Coordinate | None:
    """One edge can serve both if the side that lacks a limit never comes to it."""
    edge = Edge(*(x if x is not None else y for x, y in zip(_limits(a), _limits(b), strict=True)))
    is_common = edge.is_ordered([extent]) and _obeys(a, edge, extent) and _obeys(b, edge, extent)
    if (a.stride, a.drift, a.scale) != (b.stride, b.drift, b.scale) or not is_common:
        return None
    return replace(a, shift=Poly(), low=min(a.low, b.low), high=max(a.high, b.high), edge=edge)


def _limits(side: Coordinate) -> tuple[Poly | None, ...]:
    return side.edge.least, side.edge.most, side.edge.period


def _obeys(side: Coordinate, edge: Edge, extent: Poly) -> bool:
    own, first, last = side.edge, Poly.of(side.low), extent + (side.high - 1)
    if side.drift.terms:
        return own == edge
    if edge.period is not None:
        is_inside = own == Edge() and side.low >= 0 and is_at_most(last, edge.period - 1)
        return edge == Edge(period=edge.period) and (own == edge or is_inside)
    return (
        own.least == edge.least or (own.least is None and is_at_most(edge.least or first, first))
    ) and (own.most == edge.most or (own.most is None and is_at_most(last, edge.most or last)))


def _boxes(
    halos: Sequence[int], windows: Sequence[Window]
) -> Iterator[tuple[tuple[int, ...], int]]:
    """Shapes of a patch, the best first, each with the axis on which a thread reuses the most."""
    threads = tuning.BLOCK_THREADS
    for cells in tuning.PATCH_CELLS:
        if len(halos) == 1:
            yield (threads * (cells - 1),), 0  # an odd count keeps lanes on different banks
        elif len(halos) == 3 and any(window.sides[0].stride == _ONE for window in windows):
            yield (32, cells // 4, 32), 0
        elif len(halos) == 3:
            yield (min(cells, tuning.PATCH_LAYERS), threads // 32, 32), 0
        elif halos[1] > tuning.PATCH_LONG_HALO + halos[0]:
            yield (32, threads // 32 * cells), 1
        else:
            is_wide = cells == tuning.PATCH_CELLS[0] and not any(w.is_turned for w in windows)
            for columns in (tuning.PATCH_COLUMNS, 64, 32)[not is_wide :]:
                yield (threads // columns * cells, columns), 0


def _narrow_boxes(halos: Sequence[int], windows: Sequence[Window], along: int) -> Iterator[Choice]:
    """For a few long rows that do not read each other, and for transposing many short ones."""
    if len(halos) == 2 and not halos[0]:
        cells, threads = tuning.PATCH_CELLS, tuning.BLOCK_THREADS
        yield 0, (1, threads * (cells[0] - 1)) if along else (cells[1], threads)
        if not along and any(window.is_turned for window in windows):
            yield 1, (threads, cells[1])


def _shared_bytes(
    windows: Sequence[Window], box: Sequence[int], along: int, results: Sequence[Value]
) -> int:
    total = 0
    for window in windows:
        *lines, width = window.shape(box)
        total += prod(lines) * (width * window.array.type.scalar.bytes + 8)
    turned = results if along == len(box) - 1 else ()
    return total + sum(value.type.scalar.bytes for value in turned) * prod(box) * 33 // 32
