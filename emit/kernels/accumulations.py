"""The folds and reductions that all cells of a tile take together, and their panels."""

from __future__ import annotations

from collections.abc import Sequence

from mapal.emit import expressions
from mapal.emit.code import Assign, Declare, Let, bare, call
from mapal.emit.kernels.cells import CellLambdas
from mapal.emit.kernels.elements import element_of, element_type, fields, packed
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.schedules.panels import Panel
from mapal.emit.schedules.tile_shapes import Shape
from mapal.emit.schedules.tiles import Accumulation, Tiled
from mapal.ir.analysis.operators import exact_operators
from mapal.ir.nodes import Node, Region, Value
from mapal.ir.poly import Poly

_UNITS = {"add": 0, "xor": 0, "not_equal": 0, "mul": 1}


class Accumulator:
    """Declares the block's tile. With a `span` of columns, the tile moves along them."""

    def __init__(self, kernel: Kernel, schedule: Tiled, shape: Shape, span: str = "") -> None:
        self._kernel, self.lambdas = kernel, CellLambdas(kernel, schedule)
        self.type, self.tile = map(kernel.names.fresh, ("Shape", "tile"))
        self._cell, self._held = self.lambdas.cell, dict[tuple[Value, ...], str]()
        self._parts = self._first = ""
        numbers = [shape.height, shape.width, shape.rows, shape.columns]
        numbers += [shape.run, shape.depth, shape.stages]
        numbers += [True] * any(each.multiplies_doubles for each in schedule.accumulations)
        tile = call(self.tile, *map(kernel.size, schedule.plane.extents), *filter(None, [span]))
        kernel.out.do(f"using {self.type} = Tile<{', '.join(map(str, numbers)).lower()}>")
        kernel.out.do(f"{'' if span else 'const '}{self.type} {tile}")

    def take_part(self, parts: str) -> None:
        """From now on the block has only its own of the `parts` of the steps."""
        self._parts, self._first = parts, self._kernel.names.fresh("first")
        self.lambdas.first_step = self._first
        self._kernel.out.add(Let("int32_t", self._first, f"{parts}.start({self.tile}.batch)"))

    def start(self, node: Node, units: Sequence[str | None] = ()) -> str:
        """Registers with the first values. Of several parts, each starts from any `units`."""
        kernel, cells = self._kernel, self._cells(node.results)
        with self.lambdas.for_cell(f"{self.tile}.each_cell(", ");", node.inputs):
            firsts = [bare(kernel.text(value)) for value in node.inputs]
            for k, unit in enumerate(units):
                if unit not in (None, firsts[k]):
                    firsts[k] = f"{self._parts}.count > 1 ? {unit} : {firsts[k]}"
            kernel.out.add(Assign(f"{cells}[{self._cell}]", element_of(firsts)))
        return cells

    def accumulate(self, accumulation: Accumulation) -> str:
        """Gives the name of the registers that hold its results."""
        kernel, node, tile, parts = self._kernel, accumulation.node, self.tile, self._parts
        body, last, count = node.regions[0], node.regions[-1], self._count(accumulation)
        panels = [self._panel(panel, body) for panel in accumulation.panels]
        ending = "".join(f", {panel}" for panel in panels) + ");"
        operands = {
            panel.value: kernel.names.fresh(panel.value.name or f"{name}_k")
            for panel, name in zip(accumulation.panels, panels, strict=True)
        }
        if accumulation.is_tree:
            cells, combine = self.start(node), self.combine(last)
            is_whole = f"{parts}.count == 1" if parts else "true"
            opening = f"reduce_in_tile({tile}, {count}, {cells}, {is_whole}, {combine}, "
            with self.lambdas.for_cell(opening, ending, body.results, body, operands):
                kernel.out.do(f"return {packed(kernel, body.results)}")
        else:
            cells, width = self.start(node, _units(node) if parts else ()), len(node.results)
            own, opening = f"{cells}[{self._cell}]", f"{tile}.fold({count}, "
            if accumulation.multiplies_doubles:
                opening = f"multiply_in_tile({tile}, {count}, {cells}, "
            carried = body.params[1:] if last is body else last.params[:width]
            known = dict(zip(carried, fields(own, width), strict=True))
            wanted = [*body.results, *(() if last is body else self._captured(last))]
            with self.lambdas.for_cell(opening, ending, wanted, body, operands, known):
                if last is not body:
                    for param, value in zip(last.params[width:], body.results, strict=True):
                        kernel.let(param, kernel.text(value))
                    kernel.region(last)
                kernel.out.add(Assign(own, packed(kernel, last.results)))
        self.hold(node, cells)
        return cells

    def computed(self, values: Sequence[Value]) -> str:
        """Gives the name of registers with an element of these values for each cell."""
        if (cells := self._held.get(tuple(values))) is None:
            cells = self._cells(values)
            with self.lambdas.for_cell(f"{self.tile}.each_cell(", ");", values):
                self._kernel.out.add(Assign(f"{cells}[{self._cell}]", packed(self._kernel, values)))
        return cells

    def each_computed(self, values: tuple[Value, ...]) -> list[str]:
        """The same, with registers for each value."""
        if len(values) == 1:
            return [self.computed(values)]
        names = [self._cells([value]) for value in values]
        with self.lambdas.for_cell(f"{self.tile}.each_cell(", ");", values):
            for name, value in zip(names, values, strict=True):
                self._kernel.out.add(Assign(f"{name}[{self._cell}]", self._kernel.text(value)))
        return names

    def hold(self, node: Node, cells: str) -> None:
        self._held[node.results] = cells
        self.lambdas.hold(node.results, cells)

    def combine(self, region: Region) -> str:
        kernel, width = self._kernel, len(region.results)
        name, left, right = map(kernel.names.fresh, ("combine", "left", "right"))
        known = dict(zip(region.params, fields(left, width) + fields(right, width), strict=True))
        sides = dict.fromkeys((left, right), element_type(region.results))
        with self.lambdas.plain(f"const auto {name} = ", {self._cell: "Cell", **sides}, ";"):
            self.lambdas.compute(self._captured(region), known=known)
            kernel.region(region)
            kernel.out.do(f"return {packed(kernel, region.results)}")
        return name

    def _panel(self, panel: Panel, body: Region) -> str:
        kernel, scalar, read = self._kernel, panel.value.type.scalar, panel.strided
        wish = kernel.text(read.array) if read else panel.value.name or "operand"
        name, staged = (kernel.names.fresh(f"{wish}_{part}") for part in ("panel", "staged"))
        kernel.out.do(f"__shared__ Staged<{scalar.cxx}, {self.type}, {panel.axis}> {staged}")
        opening = f"_panel<{str(panel.along_steps).lower()}>({self.tile}, {staged}, "
        if read:
            strides = [kernel.address(stride) for stride in (read.x_stride, read.k_stride)]
            skipped = f"int64_t({self._first}) * {strides[1]}" if self._first else "0"
            base = expressions.shifted(kernel.text(read.array), kernel.address(read.start), skipped)
            arguments = ", ".join(map(bare, (base, *strides)))
            kernel.out.do(f"const auto {name} = strided{opening}{arguments})")
            return name
        x, k = kernel.names.fresh("x"), kernel.names.fresh("step")
        if split := panel.separable:
            by_x = self._offset(split.by_x, body, x, ("0", x, "0") if panel.axis else (x, "0", "0"))
            by_step = self._offset(split.by_step, body, k, ("0", "0", k))
            array = kernel.text(split.array)
            kernel.out.do(f"const auto {name} = separable{opening}{array}, {by_x}, {by_step})")
            return name
        parameters = dict.fromkeys((x, k), "int32_t")
        with self.lambdas.plain(f"const auto {name} = computed{opening}", parameters, ");"):
            place = ("0", x, k) if panel.axis else (x, "0", k)  # any other gives the same value
            self.lambdas.compute([panel.value], body, place=place)
            kernel.out.do(f"return {bare(kernel.text(panel.value))}")
        return name

    def _offset(self, offset: Poly, body: Region, at: str, place: tuple[str, str, str]) -> str:
        kernel, name = self._kernel, self._kernel.names.fresh(f"by_{at}")
        with self.lambdas.plain(f"const auto {name} = ", {at: "int32_t"}, ";"):
            self.lambdas.compute(kernel.addresses.unknowns(offset), body, place=place)
            kernel.out.do(f"return {bare(kernel.address(offset))}")
        return name

    def _count(self, accumulation: Accumulation) -> str:
        """The steps that this block takes."""
        kernel, guard = self._kernel, accumulation.guard
        count = bare(kernel.size(accumulation.node.extent))
        if guard is None:
            return f"at_most({count} - {self._first}, {self._parts}.span)" if self._parts else count
        name = kernel.names.fresh("is_wanted")
        opening = f"const bool {name} = {self.tile}.any_cell("
        with self.lambdas.for_cell(opening, ");", [guard.test]):
            kernel.out.do(f"return {'' if guard.holds else '!'}{kernel.text(guard.test)}")
        return f"{name} ? {count} : 0"

    def _cells(self, values: Sequence[Value]) -> str:
        name = self._kernel.names.fresh(f"{values[0].name}_cells")
        self._kernel.out.add(Declare(f"{self.type}::Cells<{element_type(values)}>", name))
        return name

    def _captured(self, region: Region) -> Sequence[Value]:
        return self._kernel.routine.uses.captures[region]


def _units(node: Node) -> list[str | None]:
    """For each field of an orderless operator, its unit, unless a value may be joined twice."""
    ops = exact_operators(node.regions[1]) or ()
    scalars = [value.type.scalar for value in node.results]
    return [
        expressions.literal(scalar, _UNITS[op]) if op in _UNITS else None
        for op, scalar in zip(ops, scalars, strict=False)
    ]
