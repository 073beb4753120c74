"""The lambdas through which a tile computes: each has one cell, and works out all that it needs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import MappingProxyType

from mapal.emit.code import Block, names_used
from mapal.emit.kernels.elements import fields
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.kernels.tiling import Tiled
from mapal.ir.nodes import Region, Value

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
        """`parameters` gives the type of each name. Those that are not read go unnamed."""
        with self._kernel.out.aside() as statements:
            yield
        used = names_used(statements)
        listed = (
            f"{type_} {name}" if name in used else type_ for name, type_ in parameters.items()
        )
        self._kernel.out.add(Block(f"{opening}[&]({', '.join(listed)})", statements, ending))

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
        kernel, plane, dependences = self._kernel, self._schedule.plane, self._schedule.dependences
        i, j, k = place or (f"{self.cell}.{member}" for member in "ijk")
        match self._schedule.nest.axes[len(plane.batch) :]:
            case (row, column):
                kernel.let(row.index, i, "i")
                kernel.let(column.index, j, "j")
            case (flat,):
                kernel.let(flat.index, f"int32_t({i} * {kernel.size(plane.extents[1])} + {j})")
        kernel.staged |= {node: (i, j)[axis] for node, axis in dependences.coordinates.items()}
        kernel.texts |= operands
        if body is not None:
            kernel.let(body.params[0], f"{self.first_step} + {k}" if self.first_step else k, "k")
        for value, text in {**self._held, **known}.items():
            kernel.let(value, text)
        nodes = (*dependences.nodes, *(body.nodes if body else ()))
        kernel.sequence(dependences.needed(wanted, nodes, {*self._held, *operands}))
