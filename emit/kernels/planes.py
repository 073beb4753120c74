"""The results of a nest seen as matrices, whether it has two axes or one that it divides."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mapal.emit.kernels.nest import Addresses, Axis, Nest
from mapal.ir.analysis.work import estimate
from mapal.ir.nodes import Prim, Region
from mapal.ir.poly import Poly, Symbol

ROW, COLUMN = Symbol("row", -1), Symbol("column", -2)


@dataclass(frozen=True, slots=True)
class Plane:
    batch: tuple[Axis, ...]
    extents: tuple[Poly, Poly]  # the last two axes, or the last one split in two
    renaming: Mapping[Symbol, Poly]  # the nest's indices in terms of `ROW` and `COLUMN`


def find_planes(nest: Nest, addresses: Addresses) -> Iterator[Plane]:
    *outer, inner = nest.axes
    row, column, last = Poly.of(ROW), Poly.of(COLUMN), addresses.symbol(inner.index)
    if outer:
        renaming = {addresses.symbol(outer[-1].index): row, last: column}
        yield Plane(tuple(outer[:-1]), (outer[-1].extent, inner.extent), renaming)
    # With `t = row * width + column`, `t / width` is the row and `t % width` the column.
    divisions: dict[Poly, dict[Symbol, Poly]] = {}
    for node in Region((), inner.nodes, ()).walk():
        if isinstance(node, Prim) and node.op in ("div", "rem") and node.inputs[0] is inner.index:
            width = addresses.size_of(node.inputs[1])
            if width is not None and estimate(width) > 0:
                renaming = divisions.setdefault(width, {last: row * width + column})
                renaming[addresses.symbol(node.result)] = row if node.op == "div" else column
    for width, renaming in divisions.items():
        if (height := inner.extent.divided_by(width)) is not None:
            yield Plane(tuple(outer), (height, width), renaming)
