"""A nest of maps around a fold, with a block for each square of results."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mapal.emit import expressions
from mapal.emit.body import Body
from mapal.emit.code import Assign, Declare, bare, call
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.kernels.tiling import Panel, Tiled
from mapal.ir.analysis.placement import Step
from mapal.ir.nodes import Value
from mapal.ir.poly import Poly

_SIDE_THREADS = 16  # as `Tile` lays them out


def launch_tiled(host: Body, step: Step, schedule: Tiled) -> None:
    kernel = Kernel(host, step, "tiles")
    _TileWriter(kernel, schedule).write()
    side = _SIDE_THREADS * schedule.cells
    tiles = [(extent + side - 1).quotient(side) for extent in schedule.extents]
    blocks = expressions.product([*map(kernel.size, tiles + [a.extent for a in schedule.batch])])
    note = f"A block for each {side} x {side} tile of results."
    kernel.launch(blocks, _SIDE_THREADS**2, resident=2, note=note)


class _TileWriter:
    def __init__(self, kernel: Kernel, schedule: Tiled) -> None:
        self._kernel, self._schedule = kernel, schedule
        self._tile, self._cell = kernel.names.fresh("tile"), kernel.names.fresh("cell")
        self._type = f"Tile<{schedule.cells}>"
        nodes = [node for axis in schedule.nest.axes for node in axis.nodes]
        split = nodes.index(schedule.fold)
        self._before, self._after = nodes[:split], nodes[split + 1 :]

    def write(self) -> None:
        kernel, schedule, fold = self._kernel, self._schedule, self._schedule.fold
        kernel.out.do(f"const {self._type} {call(self._tile, *map(kernel.size, schedule.extents))}")
        sizes = [kernel.size(axis.extent) for axis in schedule.batch]
        for axis, index in zip(
            schedule.batch, expressions.coordinates(f"{self._tile}.batch", sizes), strict=True
        ):
            kernel.let(axis.index, f"int32_t({index})", "batch")
        panels = [self._panel(panel) for panel in schedule.panels]
        step, *carried = fold.body.params
        states = self._registers(carried)
        with self._for_cell(f"{self._tile}.each_cell("):
            self._put(states, fold.inputs)

        operands = [panel.access.node for panel in schedule.panels]
        kernel.staged |= {
            node: kernel.names.fresh(node.result.name or f"{p}_k")
            for node, p in zip(operands, panels, strict=True)
        }
        parameters = [f"{node.result.type.scalar.cxx} {kernel.staged[node]}" for node in operands]
        with self._for_cell(
            f"{self._tile}.fold({bare(kernel.size(fold.extent))}, ", parameters, panels
        ):
            kernel.let(step, f"{self._cell}.k", "k")
            self._get(states, carried)
            kernel.region(fold.body)
            self._put(states, fold.body.results)

        held = dict(zip(fold.results, states, strict=True))
        results = schedule.nest.body.results
        if any(value not in held for value in results):
            finals = self._registers(schedule.nest.arrays)
            with self._for_cell(f"{self._tile}.each_cell("):
                self._get(states, fold.results)
                kernel.sequence(self._after)
                self._put(finals, results)
            held = dict(zip(results, finals, strict=True))
        for array, value in zip(schedule.nest.arrays, results, strict=True):
            kernel.out.do(call(f"{self._tile}.store", kernel.text(array), held[value]))

    def _panel(self, panel: Panel) -> str:
        kernel, array = self._kernel, panel.access.array
        type_, name = array.type.scalar.cxx, kernel.names.fresh(f"{kernel.text(array)}_panel")
        shared = kernel.names.fresh(f"{kernel.text(array)}_staged")
        kernel.out.do(f"__shared__ {self._type}::Staged<{type_}> {shared}")
        along_step = "true" if panel.step_stride == Poly.of(1) else "false"
        base = expressions.shifted(kernel.text(array), kernel.address(panel.access.offset))
        strides = map(kernel.address, (panel.stride, panel.step_stride))
        kind = f"Panel<{type_}, {self._schedule.cells}, {panel.axis}, {along_step}>"
        kernel.out.do(f"const {kind} {call(name, self._tile, shared, base, *strides)}")
        return name

    def _registers(self, values: Sequence[Value]) -> list[str]:
        kernel, extents = self._kernel, f"[{self._schedule.cells}]" * 2
        names = [kernel.names.fresh(f"{value.name}_cells") for value in values]
        for value, name in zip(values, names, strict=True):
            kernel.out.add(Declare(value.type.scalar.cxx, name, suffix=extents))
        return names

    def _get(self, registers: Sequence[str], values: Sequence[Value]) -> None:
        for name, value in zip(registers, values, strict=True):
            self._kernel.let(value, f"{name}[{self._cell}.r][{self._cell}.c]")

    def _put(self, registers: Sequence[str], values: Sequence[Value]) -> None:
        for name, value in zip(registers, values, strict=True):
            target = f"{name}[{self._cell}.r][{self._cell}.c]"
            self._kernel.out.add(Assign(target, self._kernel.text(value)))

    @contextmanager
    def _for_cell(
        self, opening: str, parameters: Sequence[str] = (), arguments: Sequence[str] = ()
    ) -> Iterator[None]:
        """A lambda for one result, in which all that precedes the fold is known."""
        kernel, schedule, cell = self._kernel, self._schedule, self._cell
        head = f"{opening}[&]({', '.join([f'Cell {cell}', *parameters])})"
        with kernel.out.block(head, "".join(f", {argument}" for argument in arguments) + ");"):
            match schedule.nest.axes[len(schedule.batch) :]:
                case (row, column):
                    kernel.let(row.index, f"{cell}.i", "i")
                    kernel.let(column.index, f"{cell}.j", "j")
                case (flat,):
                    width = kernel.size(schedule.extents[1])
                    kernel.let(flat.index, f"int32_t({cell}.i * {width} + {cell}.j)")
            for node in self._before:
                kernel.node(node)
            yield
