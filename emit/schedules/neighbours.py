"""Finds the reads that lie a few steps from their result, along each axis of a nest."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from mapal.emit.schedules.nest import Access, Addresses, Nest
from mapal.ir import tuning
from mapal.ir.analysis.work import estimate
from mapal.ir.nodes import Constant, Index, Prim, Value
from mapal.ir.poly import Poly, Symbol
from mapal.ir.scalar_ops import row_of


@dataclass(frozen=True, slots=True)
class Edge:
    """What becomes of a position: it is kept within limits, or taken modulo `period`."""

    least: Poly | None = None
    most: Poly | None = None
    period: Poly | None = None

    def is_ordered(self, extents: Iterable[Poly]) -> bool:
        """Whether its limits commute, given that those extents are positive."""
        least, most = self.least, self.most
        return (
            least is None
            or most is None
            or any(is_at_most(least + extent - 1, most) for extent in (Poly.of(1), *extents))
        )


def is_at_most(low: Poly, high: Poly) -> bool:
    gap = (high - low).constant
    return gap is not None and gap >= 0


@dataclass(frozen=True, slots=True)
class Coordinate:
    """`edge(index + shift) * stride`. Short loops take the shift from `low` to `high`."""

    stride: Poly
    shift: Poly
    low: int
    high: int
    edge: Edge


@dataclass(frozen=True, slots=True)
class Neighbour:
    node: Index
    array: Value
    base: Poly
    coordinates: tuple[Coordinate, ...]


class Neighbourhood:
    """`axes`, each with its extent, stand for the nest's indices after `renaming`."""

    def __init__(
        self,
        nest: Nest,
        addresses: Addresses,
        axes: Mapping[Symbol, Poly],
        renaming: Mapping[Symbol, Poly],
    ) -> None:
        self._addresses, self._axes, self._renaming = addresses, axes, renaming
        self._ranges: dict[Value, np.ndarray | None] = {a.index: None for a in nest.axes}

    def place(self, access: Access) -> Neighbour | None:
        rest, moves = access.offset.substitute(self._renaming), {}
        for symbol in rest.symbols:
            if (move := self._move(Poly.of(symbol))) is not None:
                line = rest.linear_in(symbol)
                if line is None or move[0] in moves or not self._addresses.is_size(line[0]):
                    return None
                moves[move[0]], rest = (line[0], *move[1:]), line[1]
        if len(moves) < len(self._axes):
            return None
        coordinates = {}
        for axis in sorted(moves, key=lambda axis: -abs(estimate(moves[axis][0]))):
            stride, shift, edge = moves[axis]
            if edge == Edge():
                shift = self._multiple(rest, stride)
                rest -= shift * stride
            if (limits := self._limits(shift)) is None:
                return None
            coordinates[axis] = Coordinate(stride, shift, *limits, edge)
        ordered = tuple(coordinates[axis] for axis in self._axes)
        return Neighbour(access.node, access.array, rest, ordered)

    def coefficient(self, access: Access) -> Neighbour | None:
        """A read that moves only with short loops, as one along an axis of its own."""
        offset = access.offset.substitute(self._renaming)
        shift = self._multiple(offset, Poly.of(1))
        limits = self._limits(shift)
        if limits is None or not set(self._axes).isdisjoint(offset.symbols):
            return None
        side = Coordinate(Poly.of(1), shift, *limits, Edge())
        return Neighbour(access.node, access.array, offset - shift, (side,))

    def _move(self, poly: Poly) -> tuple[Symbol, Poly, Edge] | None:
        """`poly` as `edge(axis + shift)`."""
        for axis in self._axes:
            if axis in poly.symbols:
                return axis, poly - Poly.of(axis), Edge()
        is_symbol = len(poly.symbols) == 1 and poly == Poly.of(poly.symbols[0])
        operation = self._addresses.operation(poly.symbols[0]) if is_symbol else None
        if operation is None:
            return None
        op, operands = operation
        moving, limit = (operand.substitute(self._renaming) for operand in operands)
        if op != "rem" and self._addresses.is_size(moving):
            moving, limit = limit, moving
        if not self._addresses.is_size(limit) or (inner := self._move(moving)) is None:
            return None
        axis, shift, edge = inner
        if op == "rem" and edge == Edge():
            return axis, shift - self._multiple(shift, limit) * limit, Edge(period=limit)
        if op == "max" and edge.least is None and edge.period is None:
            edge = replace(edge, least=limit)
        elif op == "min" and edge.most is None and edge.period is None:
            edge = replace(edge, most=limit)
        else:
            return None
        return (axis, shift, edge) if edge.is_ordered(self._axes.values()) else None

    def _multiple(self, poly: Poly, unit: Poly) -> Poly:
        """The nearest multiple of `unit` among those terms of `poly` that are short shifts."""
        total = Poly()
        for term in poly.terms:
            if unit.constant:
                times = round(term[1] / unit.constant)
                part: Poly | None = Poly.sum([(term[0], times)])
            else:
                part = Poly((term,)).divided_by(Poly(unit.terms[:1]))
            if part is not None and self._limits(part) is not None:
                total += part
        return total

    def _limits(self, shift: Poly) -> tuple[int, int] | None:
        low = high = 0
        for monomial, coefficient in shift.terms:
            numbers: np.ndarray | None = np.ones(1, int)
            if monomial:
                value = self._addresses.value_of(monomial[0]) if len(monomial) == 1 else None
                numbers = None if value is None else self._range(value)
            if numbers is None:
                return None
            ends = sorted(coefficient * int(end) for end in (numbers.min(), numbers.max()))
            low, high = low + ends[0], high + ends[1]
        return (low, high) if max(-low, high) <= tuning.PATCH_MOST_SHIFT else None

    def _range(self, value: Value) -> np.ndarray | None:
        """Every number that an integer can be, if it comes from the steps of short loops alone."""
        if value not in self._ranges:
            self._ranges[value] = self._enumerated(value)
        return self._ranges[value]

    def _enumerated(self, value: Value) -> np.ndarray | None:
        if isinstance(value, Constant):
            return np.array([value.number])
        if (loop := self._addresses.counted_by(value)) is not None:
            steps = estimate(loop.extent)
            return (
                np.arange(steps, dtype=np.int32) if 0 < steps <= tuning.PATCH_MOST_SHIFT else None
            )
        node = self._addresses.definition(value)
        if not isinstance(node, Prim) or len(node.inputs) > 2:
            return None
        operands = [numbers for v in node.inputs if (numbers := self._range(v)) is not None]
        if len(operands) < len(node.inputs):
            return None
        op = row_of(node)
        numbers = np.unique(op.evaluate(np.meshgrid(*operands), value.type.scalar))
        return numbers if len(numbers) <= tuning.PATCH_MOST_SHIFT else None
