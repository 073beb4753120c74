"""Finds the reads that lie a few steps from their result, along each axis of a nest."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mapal.emit.schedules.addresses import Access, Addresses
from mapal.emit.schedules.nest import Nest
from mapal.emit.schedules.stages import Stage
from mapal.ir import tuning
from mapal.ir.analysis.work import estimate
from mapal.ir.nodes import Constant, Index, Prim, Value
from mapal.ir.poly import Poly, Symbol
from mapal.ir.scalar_ops import row_of

_ZERO = Poly()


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
    """`edge(index * scale + drift + shift) * stride`. Short loops take `shift` from low to high."""

    stride: Poly
    shift: Poly
    low: int
    high: int
    edge: Edge
    drift: Poly = _ZERO  # the same for the whole block; it may slide with the steps of a stage
    spread: int = 0  # and how far
    scale: int = 1  # more for pixels with several channels, or for taps that skip

    @property
    def halo(self) -> int:
        return self.high - self.low + self.spread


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
        stages: Sequence[Stage] = (),
    ) -> None:
        self._addresses, self._axes, self._renaming = addresses, axes, renaming
        self._spans = {addresses.symbol(stage.level.index): stage.span for stage in stages}
        self._sliding = [symbol for symbol, span in self._spans.items() if span > 1]
        unbounded = (*nest.axes, *(stage.level for stage in stages))
        self._ranges: dict[Value, np.ndarray | None] = {a.index: None for a in unbounded}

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
        coordinates, finest = {}, min(abs(estimate(move[0])) for move in moves.values())
        for axis in sorted(moves, key=lambda axis: -abs(estimate(moves[axis][0]))):
            (stride, shift, edge), scale = moves[axis], 1
            if edge == Edge():
                is_last = axis == [*self._axes][-1]
                if is_last and 0 < finest == stride.constant and finest <= tuning.PATCH_MOST_SCALE:
                    stride, scale = Poly.of(1), finest
                shift = self._multiple(rest, stride)
                rest -= shift * stride
            if (side := self._coordinate(stride, shift, edge)) is None:
                return None
            coordinates[axis] = replace(side, scale=scale)
        ordered = tuple(coordinates[axis] for axis in self._axes)
        return Neighbour(access.node, access.array, rest, ordered)

    def coefficient(self, access: Access) -> Neighbour | None:
        """A read that moves only with short loops, along axes of its own."""
        offset = access.offset.substitute(self._renaming)
        if not set(self._axes).isdisjoint(offset.symbols):
            return None
        rows = []
        for symbol in self._sliding[:-1]:
            if (line := offset.linear_in(symbol)) and self._addresses.is_size(line[0]):
                rows.append(self._coordinate(line[0], Poly.of(symbol), Edge()))
                offset = line[1]
        shift = self._multiple(offset, Poly.of(1))
        sides = (*rows, self._coordinate(Poly.of(1), shift, Edge()))
        if None in sides:
            return None
        return Neighbour(access.node, access.array, offset - shift, tuple(filter(None, sides)))

    def _coordinate(self, stride: Poly, whole: Poly, edge: Edge) -> Coordinate | None:
        drift, spread, moving = Poly(), 0, {*self._axes, *self._sliding}
        for term in (Poly((term,)) for term in whole.terms if self._spans):
            if slide := self._slide(term):
                drift, spread = drift + term, spread + slide
            elif self._limits(term) is None and moving.isdisjoint(term.symbols):
                drift += term
        limits = self._limits(whole - drift)
        return limits and Coordinate(stride, whole - drift, *limits, edge, drift, spread)

    def _slide(self, term: Poly) -> int:
        """How far a small multiple of a stage's index goes within the stage, or else 0."""
        for symbol, span in self._spans.items():
            factor = term.divided_by(Poly.of(symbol))
            distance = abs((factor and factor.constant) or 0) * (span - 1)
            if 0 < distance <= tuning.PATCH_MOST_SHIFT:
                return distance
        return 0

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
            if part is not None and (self._limits(part) or self._slide(part)):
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
