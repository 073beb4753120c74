"""Finds the nests whose reads gain from shared memory, as they are reused or transposed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod

from mapal.emit.kernels.neighbours import Coordinate, Edge, Neighbour, Neighbourhood, is_at_most
from mapal.emit.kernels.nest import Addresses, Axis, Nest
from mapal.emit.kernels.planes import COLUMN, ROW, find_planes
from mapal.ir import tuning
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.work import estimate
from mapal.ir.nodes import Node, Region, Value
from mapal.ir.poly import Poly, Symbol

_ONE = Poly.of(1)


@dataclass(frozen=True, slots=True)
class Window:
    """The box of an array that a patch reads. Its sides have no shifts of their own."""

    array: Value
    base: Poly
    needs: tuple[Node, ...]  # for `base`
    sides: tuple[Coordinate, ...]
    reads: tuple[Neighbour, ...]

    @property
    def order(self) -> list[int]:
        """Its axes as they lie in memory, the contiguous one last."""
        return sorted(range(len(self.sides)), key=lambda axis: self.sides[axis].stride == _ONE)

    @property
    def is_turned(self) -> bool:
        return self.sides[-1].stride != _ONE

    def shape(self, box: Sequence[int]) -> list[int]:
        return [box[axis] + self.sides[axis].high - self.sides[axis].low for axis in self.order]


@dataclass(frozen=True, slots=True)
class Patched:
    """A block for each `box` of results. Each thread takes neighbours `along` one of its axes."""

    nest: Nest
    batch: tuple[Axis, ...]
    extents: tuple[Poly, ...]  # of up to three axes; the nest's last may be split in two
    windows: tuple[Window, ...]
    box: tuple[int, ...]
    along: int
    is_unrolled: bool


@dataclass(frozen=True, slots=True)
class _View:
    batch: tuple[Axis, ...]
    axes: Mapping[Symbol, Poly]  # with their extents
    renaming: Mapping[Symbol, Poly]


def find_patches(nest: Nest, addresses: Addresses, plans: Plans) -> Patched | None:
    nodes = [node for axis in nest.axes for node in axis.nodes]
    accesses = addresses.of(Region((), tuple(nodes), ()).walk())
    steps = plans.work.of(*nodes).steps
    if not (nest.arrays and accesses) or any(v.is_array for v in nest.body.results):
        return None
    for view in _views(nest, addresses):
        extents = tuple(view.axes.values())
        least = tuning.PATCH_LEAST_EXTENT if len(extents) > 1 else tuning.BLOCK_THREADS
        if min(map(estimate, extents[-2:])) < least:
            continue
        around = Neighbourhood(nest, addresses, view.axes, view.renaming)
        moving = [axis.index for axis in nest.axes[len(view.batch) :]]
        moving += _nested_values(nodes)
        windows: list[Window] = []
        for read in filter(None, map(around.place, accesses)):
            needs = addresses.derivation([read.base], nodes, moving)
            if needs is not None and _ONE in (side.stride for side in read.coordinates):
                _gather(windows, read, needs, extents)
        halos = [
            max((w.sides[k].high - w.sides[k].low for w in windows), default=0)
            for k in range(len(extents))
        ]
        if (
            len(extents) == 3
            and not halos[0]
            and not any(w.sides[0].stride == _ONE for w in windows)
        ):
            continue  # the first axis is just a batch
        useful = [w for w in windows if w.is_turned or any(s.high > s.low for s in w.sides)]
        for box, along in _boxes(halos, useful) if useful else ():
            staged = windows if along == len(box) - 1 else useful
            if _shared_bytes(staged, box, along, nest.arrays) <= tuning.PATCH_SHARED_BYTES:
                is_unrolled = steps <= tuning.PATCH_UNROLLED_STEPS
                return Patched(nest, view.batch, extents, tuple(staged), box, along, is_unrolled)
    return None


def _nested_values(nodes: Sequence[Node]) -> Iterator[Value]:
    for region in (r for node in Region((), tuple(nodes), ()).walk() for r in node.regions):
        yield from region.params
        yield from (value for node in region.nodes for value in node.results)


def _views(nest: Nest, addresses: Addresses) -> Iterator[_View]:
    """The nest's last three axes, two, or one."""
    *outer, inner = nest.axes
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
    if a.stride != b.stride or not is_common:
        return None
    return Coordinate(a.stride, Poly(), min(a.low, b.low), max(a.high, b.high), edge)


def _limits(side: Coordinate) -> tuple[Poly | None, ...]:
    return side.edge.least, side.edge.most, side.edge.period


def _obeys(side: Coordinate, edge: Edge, extent: Poly) -> bool:
    own, first, last = side.edge, Poly.of(side.low), extent + (side.high - 1)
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
            yield (cells, threads // 32, 32), 0
        elif halos[1] > tuning.PATCH_LONG_HALO + halos[0]:
            yield (32, threads // 32 * cells), 1
        else:
            is_square = any(window.is_turned for window in windows) or cells < max(
                tuning.PATCH_CELLS
            )
            columns = 64 if is_square else tuning.PATCH_COLUMNS
            yield (threads // columns * cells, columns), 0


def _shared_bytes(
    windows: Sequence[Window], box: Sequence[int], along: int, results: Sequence[Value]
) -> int:
    total = 0
    for window in windows:
        *lines, width = window.shape(box)
        if len(box) > 1 and width < 32:
            return tuning.PATCH_SHARED_BYTES + 1  # a warp could not copy a row
        total += prod(lines) * (width * window.array.type.scalar.bytes + 8)
    turned = results if along == len(box) - 1 else ()
    return total + sum(value.type.scalar.bytes for value in turned) * prod(box) * 33 // 32
