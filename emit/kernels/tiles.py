"""A nest of maps around folds or reductions, with a block for each tile of results."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mapal.emit import expressions
from mapal.emit.body import Body
from mapal.emit.code import Let, call
from mapal.emit.kernels.accumulations import Accumulator
from mapal.emit.kernels.elements import element_type
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.schedules.planes import Plane
from mapal.emit.schedules.tile_shapes import Shape
from mapal.emit.schedules.tiles import Tiled
from mapal.ir.analysis.placement import Step
from mapal.ir.nodes import Node


def launch_tiled(host: Body, step: Step, schedule: Tiled) -> None:
    plane, parts = schedule.plane, ""
    matrices = [host.size(axis.extent) for axis in plane.batch]
    if schedule.joining:
        cells = expressions.product([*matrices, *map(host.size, plane.extents)])
        limits = "TILE_LEAST_SPAN", "TILE_PARTIAL_CELLS"
        parts = plan_parts(host, schedule.accumulations[0].node, cells, *limits)
    batch = [*matrices, f"{parts}.count"] if parts else matrices
    for shape in each_shape(host, schedule, expressions.product(batch)):
        kernel = tile_kernel(host, step, schedule, shape)
        _write_tile(kernel, schedule, shape, parts)
        note = f"A block for each {shape.height} x {shape.width} tile of results."
        _launch(kernel, plane, shape, batch, note)
    if schedule.joining:
        with root_kernel(host, step, parts) as kernel:
            _write_root(kernel, schedule, schedule.joining, parts)
            _launch(kernel, plane, schedule.joining, matrices, "It joins the blocks' subtrees.")


def tile_kernel(host: Body, step: Step, schedule: Tiled, shape: Shape) -> Kernel:
    suffix = f"{shape.height}x{shape.width}" if len(schedule.shapes) > 1 else ""
    return Kernel(host, step, "tiles", suffix)


@contextmanager
def root_kernel(host: Body, step: Step, parts: str) -> Iterator[Kernel]:
    when = "blocks shared out a few long reductions"
    with host.out.block(f"if ({parts}.count > 1)"), host.account.only_if(when):
        yield Kernel(host, step, "tiles", suffix="root")


def plan_parts(host: Body, reduce: Node, cells: str, least_span: str, most_subtrees: str) -> str:
    plan = call("Parts", cells, host.size(reduce.extent), least_span, most_subtrees)
    host.frame.lend(call(f"bytes_of<{element_type(reduce.results)}>", f"{plan}.subtrees"))
    host.out.add(Let("Parts", name := host.names.fresh("parts"), plan))
    return name


def subtree_parameters(kernel: Kernel, reduce: Node, parts: str) -> tuple[str, str]:
    """The kernel's names for the host's `parts`, and for the memory where their subtrees wait."""
    type_ = f"{element_type(reduce.results)}*"
    return (
        kernel.parameter("Parts", "parts", parts),
        kernel.parameter(type_, "subtrees", f"reinterpret_cast<{type_}>(arena.next)"),
    )


def each_shape(host: Body, schedule: Tiled, batch: str) -> Iterator[Shape]:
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


def _write_tile(kernel: Kernel, schedule: Tiled, shape: Shape, plan: str) -> None:
    writer, node = Accumulator(kernel, schedule, shape), schedule.accumulations[0].node
    parts, subtrees = subtree_parameters(kernel, node, plan) if plan else ("", "")
    matrix = f"{writer.tile}.batch / {parts}.count" if parts else f"{writer.tile}.batch"
    kernel.locate(schedule.plane.batch, matrix, "batch")
    if parts:
        writer.take_part(parts)
    for accumulation in schedule.accumulations:
        cells = writer.accumulate(accumulation)
    if parts:
        kernel.out.do(f"if ({parts}.count > 1) return {writer.tile}.store({subtrees}, {cells})")
    _store(kernel, schedule, writer)


def _write_root(kernel: Kernel, schedule: Tiled, shape: Shape, plan: str) -> None:
    writer, node = Accumulator(kernel, schedule, shape), schedule.accumulations[0].node
    (parts, subtrees), tile = subtree_parameters(kernel, node, plan), writer.tile
    kernel.locate(schedule.plane.batch, f"{tile}.batch", "batch")
    cells, combine, cell = writer.start(node), writer.combine(node.regions[1]), writer.lambdas.cell
    opening = f"reduce_in_tile({tile}, {parts}.count, {cells}, true, {combine}, "
    with writer.lambdas.plain(opening, {cell: "Cell"}, ");"):
        at = f"{tile}.position({tile}.batch * {parts}.count + {cell}.k, {cell}.i, {cell}.j)"
        kernel.out.do(f"return {subtrees}[{at}]")
    writer.hold(node, cells)
    _store(kernel, schedule, writer)


def _store(kernel: Kernel, schedule: Tiled, writer: Accumulator) -> None:
    nest, width = schedule.nest, schedule.plane.matrix_width
    for array, cells in zip(nest.arrays, writer.each_computed(nest.body.results), strict=True):
        if width is None:
            kernel.out.do(call(f"{writer.tile}.store", kernel.text(array), cells))
        else:
            arguments = writer.tile, kernel.text(array), kernel.size(width), cells
            kernel.out.do(call("store_abreast", *arguments))
