"""A nest of maps around folds or reductions, with a block for each tile of results."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from mapal.emit import expressions
from mapal.emit.body import Body
from mapal.emit.code import Assign, Declare, Let, bare, call
from mapal.emit.kernels.cells import CellLambdas
from mapal.emit.kernels.elements import element_of, element_type, fields, packed
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.schedules.panels import Panel
from mapal.emit.schedules.planes import Plane
from mapal.emit.schedules.tile_shapes import Shape
from mapal.emit.schedules.tiles import Accumulation, Tiled
from mapal.ir.analysis.operators import exact_operators
from mapal.ir.analysis.placement import Step
from mapal.ir.nodes import Node, Region, Value
from mapal.ir.poly import Poly

_UNITS = {"add": 0, "xor": 0, "not_equal": 0, "mul": 1}


def launch_tiled(host: Body, step: Step, schedule: Tiled) -> None:
    plane, parts = schedule.plane, _plan_parts(host, schedule) if schedule.joining else ""
    matrices = [host.size(axis.extent) for axis in plane.batch]
    batch = [*matrices, f"{parts}.count"] if parts else matrices
    for shape in _each_choice(host, schedule, expressions.product(batch)):
        size, is_alone = f"{shape.height} x {shape.width}", len(schedule.shapes) == 1
        kernel = Kernel(host, step, "tiles", suffix="" if is_alone else size.replace(" ", ""))
        _TileWriter(kernel, schedule, shape, parts).write()
        _launch(kernel, plane, shape, batch, f"A block for each {size} tile of results.")
    if schedule.joining:
        when = "blocks shared out a few long reductions"
        with host.out.block(f"if ({parts}.count > 1)"), host.account.only_if(when):
            kernel = Kernel(host, step, "tiles", suffix="root")
            _TileWriter(kernel, schedule, schedule.joining, parts).write_joining()
            _launch(kernel, plane, schedule.joining, matrices, "It joins the blocks' subtrees.")


def _plan_parts(host: Body, schedule: Tiled) -> str:
    plane, node = schedule.plane, schedule.accumulations[0].node
    extents = (*(axis.extent for axis in plane.batch), *plane.extents)
    plan = call("Parts", expressions.product([*map(host.size, extents)]), host.size(node.extent))
    host.frame.lend(call(f"bytes_of<{element_type(node.results)}>", f"{plan}.subtrees"))
    host.out.add(Let("Parts", name := host.names.fresh("parts"), plan))
    return name


def _each_choice(host: Body, schedule: Tiled, batch: str) -> Iterator[Shape]:
    """Each shape in turn, inside the branch that the host takes when it is the fastest."""
    shapes = schedule.shapes
    if len(shapes) == 1:
        yield shapes[0]
        return
    costs = ", ".join(f"{{{s.height}, {s.width}, {s.cycles}, {s.idle}}}" for s in shapes)
    fastest = call("fastest_tile", batch, *map(host.size, schedule.plane.extents), f"{{{costs}}}")
    host.out.add(Let("int", choice := host.names.fresh("shape"), fastest))
    tests = [f"{'else ' * bool(n)}if ({choice} == {n})" for n in range(len(shapes) - 1)]
    for head, shape in zip([*tests, "else"], shapes, strict=True):
        example = " x ".join(map(str, shape.best_at if schedule.plane.batch else shape.best_at[1:]))
        when = f"no other tile is quicker, as for {example} results on an H100"
        with host.out.block(head), host.account.only_if(when):
            yield shape


def _launch(kernel: Kernel, plane: Plane, shape: Shape, batch: Sequence[str], note: str) -> None:
    sides = zip(plane.extents, (shape.height, shape.width), strict=True)
    tiles = [kernel.size((extent + side - 1).quotient(side)) for extent, side in sides]
    kernel.launch(expressions.product([*tiles, *batch]), shape.threads, shape.resident, note)


class _TileWriter:
    def __init__(self, kernel: Kernel, schedule: Tiled, shape: Shape, parts: str) -> None:
        self._kernel, self._schedule = kernel, schedule
        self._type, self._tile = map(kernel.names.fresh, ("Shape", "tile"))
        self._lambdas = CellLambdas(kernel, schedule)
        self._cell = self._lambdas.cell
        self._parts = self._subtrees = self._first = ""
        if parts:
            type_ = element_type(schedule.accumulations[0].node.results)
            scratch = f"reinterpret_cast<{type_}*>(arena.next)"
            self._parts = kernel.parameter("Parts", "parts", parts)
            self._subtrees = kernel.parameter(f"{type_}*", "subtrees", scratch)
        numbers = [shape.height, shape.width, shape.rows, shape.columns]
        numbers += [shape.run, shape.depth, shape.stages]
        numbers += [True] * any(each.multiplies_doubles for each in schedule.accumulations)
        extents = map(kernel.size, schedule.plane.extents)
        kernel.out.do(f"using {self._type} = Tile<{', '.join(map(str, numbers)).lower()}>")
        kernel.out.do(f"const {self._type} {call(self._tile, *extents)}")

    def write(self) -> None:
        kernel, parts, tile = self._kernel, self._parts, self._tile
        matrix = f"{tile}.batch / {parts}.count" if parts else f"{tile}.batch"
        kernel.locate(self._schedule.plane.batch, matrix, "batch")
        if parts:
            self._first = self._lambdas.first_step = kernel.names.fresh("first")
            kernel.out.add(Let("int32_t", self._first, f"{parts}.start({tile}.batch)"))
        for accumulation in self._schedule.accumulations:
            cells = self._accumulate(accumulation)
        if parts:
            kernel.out.do(f"if ({parts}.count > 1) return {tile}.store({self._subtrees}, {cells})")
        self._finish(cells)

    def write_joining(self) -> None:
        parts, tile, cell = self._parts, self._tile, self._cell
        node = self._schedule.accumulations[0].node
        self._kernel.locate(self._schedule.plane.batch, f"{tile}.batch", "batch")
        cells, combine = self._start(node), self._combine(node.regions[1])
        opening = f"reduce_in_tile({tile}, {parts}.count, {cells}, true, {combine}, "
        with self._lambdas.plain(opening, {cell: "Cell"}, ");"):
            at = f"{tile}.position({tile}.batch * {parts}.count + {cell}.k, {cell}.i, {cell}.j)"
            self._kernel.out.do(f"return {self._subtrees}[{at}]")
        self._lambdas.hold(node.results, cells)
        self._finish(cells)

    def _start(self, node: Node, units: Sequence[str | None] = ()) -> str:
        """Registers with the first values. Of several parts, each starts from any `units`."""
        kernel, cells = self._kernel, self._cells(node.results)
        with self._lambdas.for_cell(f"{self._tile}.each_cell(", ");", node.inputs):
            firsts = [bare(kernel.text(value)) for value in node.inputs]
            for k, unit in enumerate(units):
                if unit not in (None, firsts[k]):
                    firsts[k] = f"{self._parts}.count > 1 ? {unit} : {firsts[k]}"
            kernel.out.add(Assign(f"{cells}[{self._cell}]", element_of(firsts)))
        return cells

    def _accumulate(self, accumulation: Accumulation) -> str:
        """Gives the name of the registers that hold its results."""
        kernel, node, tile, parts = self._kernel, accumulation.node, self._tile, self._parts
        body, last, count = node.regions[0], node.regions[-1], self._count(accumulation)
        panels = [self._panel(panel, body) for panel in accumulation.panels]
        ending = "".join(f", {panel}" for panel in panels) + ");"
        operands = {
            panel.value: kernel.names.fresh(panel.value.name or f"{name}_k")
            for panel, name in zip(accumulation.panels, panels, strict=True)
        }
        if accumulation.is_tree:
            cells, combine = self._start(node), self._combine(last)
            is_whole = f"{parts}.count == 1" if parts else "true"
            opening = f"reduce_in_tile({tile}, {count}, {cells}, {is_whole}, {combine}, "
            with self._lambdas.for_cell(opening, ending, body.results, body, operands):
                kernel.out.do(f"return {packed(kernel, body.results)}")
        else:
            cells, width = self._start(node, _units(node) if parts else ()), len(node.results)
            own, opening = f"{cells}[{self._cell}]", f"{tile}.fold({count}, "
            if accumulation.multiplies_doubles:
                opening = f"multiply_in_tile({tile}, {count}, {cells}, "
            carried = body.params[1:] if last is body else last.params[:width]
            known = dict(zip(carried, fields(own, width), strict=True))
            wanted = [*body.results, *(() if last is body else self._captured(last))]
            with self._lambdas.for_cell(opening, ending, wanted, body, operands, known):
                if last is not body:
                    for param, value in zip(last.params[width:], body.results, strict=True):
                        kernel.let(param, kernel.text(value))
                    kernel.region(last)
                kernel.out.add(Assign(own, packed(kernel, last.results)))
        self._lambdas.hold(node.results, cells)
        return cells

    def _finish(self, last: str) -> None:
        """Computes and stores the results. `last` holds those of the last accumulation."""
        kernel, nest, finals = self._kernel, self._schedule.nest, [last]
        results = nest.body.results
        if len(results) > 1 or results != self._schedule.accumulations[-1].node.results:
            finals = [self._cells([array]) for array in nest.arrays]
            with self._lambdas.for_cell(f"{self._tile}.each_cell(", ");", results):
                for name, value in zip(finals, results, strict=True):
                    kernel.out.add(Assign(f"{name}[{self._cell}]", kernel.text(value)))
        for array, name in zip(nest.arrays, finals, strict=True):
            kernel.out.do(call(f"{self._tile}.store", kernel.text(array), name))

    def _combine(self, region: Region) -> str:
        kernel, width = self._kernel, len(region.results)
        name, left, right = map(kernel.names.fresh, ("combine", "left", "right"))
        known = dict(zip(region.params, fields(left, width) + fields(right, width), strict=True))
        sides = dict.fromkeys((left, right), element_type(region.results))
        with self._lambdas.plain(f"const auto {name} = ", {self._cell: "Cell", **sides}, ";"):
            self._lambdas.compute(self._captured(region), known=known)
            kernel.region(region)
            kernel.out.do(f"return {packed(kernel, region.results)}")
        return name

    def _panel(self, panel: Panel, body: Region) -> str:
        kernel, scalar, read = self._kernel, panel.value.type.scalar, panel.strided
        wish = kernel.text(read.array) if read else panel.value.name or "operand"
        name, staged = (kernel.names.fresh(f"{wish}_{part}") for part in ("panel", "staged"))
        kernel.out.do(f"__shared__ Staged<{scalar.cxx}, {self._type}, {panel.axis}> {staged}")
        opening = f"_panel<{str(panel.along_steps).lower()}>({self._tile}, {staged}, "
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
        with self._lambdas.plain(f"const auto {name} = computed{opening}", parameters, ");"):
            place = ("0", x, k) if panel.axis else (x, "0", k)  # any other gives the same value
            self._lambdas.compute([panel.value], body, place=place)
            kernel.out.do(f"return {bare(kernel.text(panel.value))}")
        return name

    def _offset(self, offset: Poly, body: Region, at: str, place: tuple[str, str, str]) -> str:
        kernel, name = self._kernel, self._kernel.names.fresh(f"by_{at}")
        with self._lambdas.plain(f"const auto {name} = ", {at: "int32_t"}, ";"):
            self._lambdas.compute(kernel.addresses.unknowns(offset), body, place=place)
            kernel.out.do(f"return {bare(kernel.address(offset))}")
        return name

    def _count(self, accumulation: Accumulation) -> str:
        """The steps that this block takes."""
        kernel, guard = self._kernel, accumulation.guard
        count = bare(kernel.size(accumulation.node.extent))
        if guard is None:
            return f"at_most({count} - {self._first}, {self._parts}.span)" if self._parts else count
        name = kernel.names.fresh("is_wanted")
        opening = f"const bool {name} = {self._tile}.any_cell("
        with self._lambdas.for_cell(opening, ");", [guard.test]):
            kernel.out.do(f"return {'' if guard.holds else '!'}{kernel.text(guard.test)}")
        return f"{name} ? {count} : 0"

    def _cells(self, values: Sequence[Value]) -> str:
        name = self._kernel.names.fresh(f"{values[0].name}_cells")
        self._kernel.out.add(Declare(f"{self._type}::Cells<{element_type(values)}>", name))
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
