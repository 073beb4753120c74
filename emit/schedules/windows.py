"""The boxes of arrays that a patch reads. Reads that lie near each other share one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod

from mapal.emit.schedules.neighbours import Coordinate, Edge, Neighbour, is_at_most
from mapal.ir import tuning
from mapal.ir.nodes import Index, Node, Switch, Value
from mapal.ir.poly import Poly

_ONE = Poly.of(1)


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

    def pays(self, box: Sequence[int], cell: Sequence[Node]) -> bool:
        """Whether it is transposed, or its elements are read more often than they are copied."""
        taps = {read.node: prod(side.halo + 1 for side in read.coordinates) for read in self.reads}
        reuse = _most_taps(cell, taps) * prod(box) / prod(self.shape(box))
        return self.is_turned or reuse > tuning.PATCH_LEAST_REUSE


def _most_taps(nodes: Sequence[Node], taps: Mapping[Index, int]) -> int:
    """Of a guard's arms only one counts."""
    total = 0
    for node in nodes:
        inside = [_most_taps(region.nodes, taps) for region in node.regions]
        total += taps.get(node, 0) if isinstance(node, Index) else 0
        total += max(inside) if isinstance(node, Switch) else sum(inside)
    return total


def gather_read(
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
