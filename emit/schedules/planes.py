"""The results of a nest seen as matrices, from two axes, from one that it divides, or from many."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise, product
from typing import TypeAlias

from mapal.emit.schedules.addresses import Addresses
from mapal.emit.schedules.nest import Axis, Nest
from mapal.ir.analysis.work import estimate
from mapal.ir.nodes import Prim, Value, walk
from mapal.ir.poly import Poly, Symbol

ROW, COLUMN = Symbol("row", -1), Symbol("column", -2)
_MATRIX = Symbol("matrix", -3)
_MOST_DIVISORS = 6  # all pairs of them are tried
_MOST_MERGED = 5  # axes in all, as for a batch of volumes with channels
_Axes: TypeAlias = tuple[Axis, ...]
_Digits: TypeAlias = tuple[tuple[Symbol, Poly], ...]  # each with its base, the lowest last


@dataclass(frozen=True, slots=True)
class Plane:
    batch: tuple[Axis, ...]
    extents: tuple[Poly, Poly]  # the last two axes, or the last one split in two
    renaming: Mapping[Symbol, Poly]  # the nest's indices in terms of `ROW` and `COLUMN`
    merged: tuple[_Axes, ...] = ((), ())  # or the axes that make up each of the two
    matrix_width: Poly | None = None  # if the columns run on through a batch of matrices

    def has_columns(self, axis: Axis) -> bool:
        return self.merged[1] == (axis,)


def find_planes(nest: Nest, addresses: Addresses) -> Iterator[Plane]:
    *outer, inner = nest.axes
    if outer:
        yield _merged(tuple(outer[:-1]), (outer[-1],), (inner,), addresses)
    for width in _divisors(inner, addresses, depth=1):
        if (height := inner.extent.divided_by(width)) is not None:
            digits = _digits(inner, ((ROW, height), (COLUMN, width)), addresses)
            yield Plane(tuple(outer), (height, width), _renaming(digits, addresses))


def find_stacks(nest: Nest, addresses: Addresses) -> Iterator[Plane]:
    """The last axis split in three. The quotient that counts its matrices joins the batch."""
    *outer, inner = nest.axes
    divisors = _divisors(inner, addresses, depth=2)[:_MOST_DIVISORS]
    for width, other in product(divisors, repeat=2):
        for height in filter(None, (other, other.divided_by(width))):
            if (count := inner.extent.divided_by(height * width)) is None:
                continue
            digits = _digits(inner, ((_MATRIX, count), (ROW, height), (COLUMN, width)), addresses)
            if matrix := next((v for v in digits if digits[v] == ((_MATRIX, count),)), None):
                named = {_MATRIX: Poly.of(addresses.symbol(matrix))}
                renaming = {s: p.substitute(named) for s, p in _renaming(digits, addresses).items()}
                yield Plane((*outer, Axis(matrix, count, ())), (height, width), renaming)


def find_merged(nest: Nest, addresses: Addresses) -> Iterator[Plane]:
    """Rows or columns that run over several neighbouring axes, those with the most first."""
    for batch, rows, columns in _cuts(nest.axes):
        if len(rows) + len(columns) > 2:
            yield _merged(batch, rows, columns, addresses)


def find_abreast(nest: Nest, addresses: Addresses) -> Iterator[Plane]:
    """A batch of matrices side by side, which suits those whose rows have the same operands."""
    for batch, rows, columns in _cuts(nest.axes):
        if batch:
            yield replace(
                _merged((), rows, batch + columns, addresses), matrix_width=_size(columns)
            )


def _cuts(axes: _Axes) -> Iterator[tuple[_Axes, _Axes, _Axes]]:
    for first, cut in combinations(range(max(len(axes) - _MOST_MERGED, 0), len(axes)), 2):
        yield axes[:first], axes[first:cut], axes[cut:]


def _merged(batch: _Axes, rows: _Axes, columns: _Axes, addresses: Addresses) -> Plane:
    renaming = last_digit(ROW, rows, addresses) | last_digit(COLUMN, columns, addresses)
    return Plane(batch, (_size(rows), _size(columns)), renaming, (rows, columns))


def _size(axes: _Axes) -> Poly:
    return Poly.product(axis.extent for axis in axes)


def last_digit(whole: Symbol, axes: Sequence[Axis], addresses: Addresses) -> dict[Symbol, Poly]:
    """The last index, from the others and the position among all. They cancel in a flat read."""
    before = Poly()
    for axis, following in pairwise(axes):
        before = (before + Poly.of(addresses.symbol(axis.index))) * following.extent
    return {addresses.symbol(axes[-1].index): Poly.of(whole) - before}


def _divisions(axis: Axis, addresses: Addresses) -> Iterator[tuple[Prim, Poly]]:
    for node in walk(axis.nodes):
        if isinstance(node, Prim) and node.op in ("div", "rem"):
            divisor = addresses.size_of(node.inputs[1])
            if divisor is not None and estimate(divisor) > 0:
                yield node, divisor


def _divisors(axis: Axis, addresses: Addresses, depth: int) -> list[Poly]:
    """The sizes that divide the index, or to that `depth` its quotients and remainders."""
    depths, found = {axis.index: 0}, []
    for node, divisor in _divisions(axis, addresses):
        if (above := depths.get(node.inputs[0], depth)) < depth:
            depths[node.result] = above + 1
            found.append(divisor)
    return list(dict.fromkeys(found))


def _digits(axis: Axis, whole: _Digits, addresses: Addresses) -> dict[Value, _Digits]:
    """With `t = row * width + column`, `t / width` is the row and `t % width` the column."""
    known = {axis.index: whole}
    for node, divisor in _divisions(axis, addresses):
        digits = known.get(node.inputs[0], ())
        for cut in range(1, len(digits)):
            if Poly.product(base for _, base in digits[cut:]) == divisor:
                known[node.result] = digits[:cut] if node.op == "div" else digits[cut:]
    return known


def _renaming(digits: Mapping[Value, _Digits], addresses: Addresses) -> dict[Symbol, Poly]:
    renaming = {}
    for value, own in digits.items():
        number = Poly()
        for digit, base in own:
            number = number * base + Poly.of(digit)
        renaming[addresses.symbol(value)] = number
    return renaming
