"""The lambdas through which a tile computes: each has one cell, and works out all that it needs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from types import MappingProxyType

from mapal.emit import expressions
from mapal.emit.code import Block, call, lambda_head
from mapal.emit.kernels.elements import fields
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.schedules.nest import Axis
from mapal.emit.schedules.planes import COLUMN, ROW
from mapal.emit.schedules.tiles import Tiled
from mapal.ir.nodes import Region, Value
from mapal.ir.poly import Poly

_NONE: Mapping[Value, str] = MappingProxyType({})


class CellLambdas:
    def __init__(self, kernel: Kernel, schedule: Tiled) -> None:
        self._kernel, self._schedule = kernel, schedule
        self._held: dict[Value, str] = {}
        self.cell = kernel.names.fresh("cell")
        self.first_step = ""  # where the block starts, if it takes only a part of the steps

    def hold(self, values: Sequence[Value], cells: str) -> None:
        """From now on these values are read from the registers `cells`."""
        self._held |= zip(values, fields(f"{cells}[{self.cell}]", len(values)), strict=True)

    @contextmanager
    def plain(self, opening: str, parameters: Mapping[str, str], ending: str) -> Iterator[None]:
        with self._kernel.out.aside() as statements:
            yield
        head = opening + lambda_head(parameters, statements)
        self._kernel.out.add(Block(head, statements, ending))

    @contextmanager
    def for_cell(
        self,
        opening: str,
        ending: str,
        wanted: Sequence[Value],
        body: Region | None = None,
        operands: Mapping[Value, str] = _NONE,
        known: Mapping[Value, str] = _NONE,
    ) -> Iterator[None]:
        """A lambda for a cell, or for a step of its `body`, at the point where it has `wanted`."""
        parameters = {name: value.type.scalar.cxx for value, name in operands.items()}
        with self.plain(opening, {self.cell: "Cell", **parameters}, ending):
            self.compute(wanted, body, operands, known)
            yield

    def compute(
        self,
        wanted: Sequence[Value],
        body: Region | None = None,
        operands: Mapping[Value, str] = _NONE,
        known: Mapping[Value, str] = _NONE,
        place: tuple[str, str, str] | None = None,
    ) -> None:
        """Writes all that the values take, at a row, a column and a step: by default the cell's."""
        kernel, dependences = self._kernel, self._schedule.dependences
        i, j, k = place or (f"{self.cell}.{member}" for member in "ijk")
        self._place(i, j)
        for value, name in operands.items():
            self._stage(value, name)
        if body is not None:
            step = f"{self.first_step} + {k}" if self.first_step else k
            self._spread(step, dependences.levels(body), "k")
        for value, text in {**self._held, **known}.items():
            kernel.let(value, text)
        for value in self._held:
            self._stage(value, kernel.text(value))
        nodes = (*dependences.nodes, *(body.nodes if body else ()))
        kernel.sequence(dependences.needed(wanted, nodes, {*self._held, *operands}))

    def _place(self, i: str, j: str) -> None:
        kernel, plane, known = self._kernel, self._schedule.plane, {ROW: i, COLUMN: j}
        for position, axes in zip((i, j), plane.merged, strict=True):
            self._spread(position, axes, "i")
        for value, poly in self._schedule.dependences.coordinates.items():
            text = expressions.size(
                poly, lambda s: known.get(s) or kernel.address(Poly.of(s)), kernel.routine.divisions
            )
            if all(value is not a.index for a in chain(plane.batch, *plane.merged)):
                kernel.let(value, text if text in (i, j) else call("int32_t", text), "i")
            self._stage(value, kernel.text(value))

    def _spread(self, position: str, axes: Sequence[Axis], wish: str) -> None:
        """Gives each axis its index, at a position that counts through them all."""
        kernel, indices = self._kernel, [position] * len(axes)
        if len(axes) > 1:
            sizes = [call("uint32_t", kernel.size(axis.extent)) for axis in axes]
            digits = expressions.coordinates(call("uint32_t", position), sizes)
            indices = [call("int32_t", digit) for digit in digits]
        for axis, index in zip(axes, indices, strict=True):
            kernel.let(axis.index, index, wish)

    def _stage(self, value: Value, text: str) -> None:
        """Also where its node stands inside another, which is written whole."""
        self._kernel.texts[value] = text
        node = self._kernel.addresses.definition(value)
        if node is not None and len(node.results) == 1:
            self._kernel.staged[node] = text
