"""The kernels that reduce each row of tiled results, and that join the parts of a row."""

from __future__ import annotations

from mapal.emit import expressions
from mapal.emit.body import Body
from mapal.emit.code import Declare, call
from mapal.emit.kernels.accumulations import Accumulator
from mapal.emit.kernels.elements import combine_lambda, element_type, fields, packed
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.kernels.tiles import (
    each_shape,
    plan_parts,
    root_kernel,
    subtree_parameters,
    tile_kernel,
)
from mapal.emit.schedules.tile_rows import TiledRows
from mapal.emit.schedules.tile_shapes import Shape
from mapal.ir import tuning
from mapal.ir.analysis.placement import Step


def launch_tiled_rows(host: Body, step: Step, schedule: TiledRows) -> None:
    plane, reduce = schedule.elements.plane, schedule.reduce
    matrices = [host.size(axis.extent) for axis in plane.batch]
    rows = expressions.product([host.size(axis.extent) for axis in schedule.nest.axes])
    for shape in each_shape(host, schedule.elements, expressions.product(matrices)):
        parts = plan_parts(host, reduce, rows, str(shape.width), "TILE_PARTIAL_ROWS")
        kernel = tile_kernel(host, step, schedule.elements, shape)
        _write_parts(kernel, schedule, shape, parts)
        down = host.size((plane.extents[0] + shape.height - 1).quotient(shape.height))
        blocks = expressions.product([f"int64_t({parts}.count)", down, *matrices])
        note = f"A block reduces a part of its rows, in tiles of {shape.height} x {shape.width}."
        kernel.launch(blocks, shape.threads, shape.resident, note)
        with root_kernel(host, step, parts) as root:
            _launch_root(root, schedule, parts, rows)


def _write_parts(kernel: Kernel, schedule: TiledRows, shape: Shape, plan: str) -> None:
    reduce, type_ = schedule.reduce, element_type(schedule.reduce.results)
    parts, subtrees = subtree_parameters(kernel, reduce, plan)
    finish, row, tree, trees = map(kernel.names.fresh, ("finish", "row", "tree", "trees"))
    with kernel.out.block(f"const auto {finish} = [&](int64_t {row}, {type_} {tree})", ";"):
        _finish(kernel, schedule, row, tree, _enter(kernel, schedule, row))

    writer = Accumulator(kernel, schedule.elements, shape, span=f"{parts}.span")
    kernel.locate(schedule.elements.plane.batch, f"{writer.tile}.batch", "batch")
    kernel.out.add(Declare(f"RowTrees<{type_}, {writer.type}>", trees))
    with kernel.out.block("while (true)"):
        for accumulation in schedule.elements.accumulations:
            writer.accumulate(accumulation)
        values = writer.computed(reduce.element.results)
        arguments = writer.tile, f"{parts}.span", values, writer.combine(reduce.combine)
        kernel.out.do(f"if (!{call(f'{trees}.add', *arguments)}) break")
    kernel.out.do(call(f"{trees}.end", writer.tile, parts, subtrees, finish))


def _launch_root(kernel: Kernel, schedule: TiledRows, plan: str, rows: str) -> None:
    parts, subtrees = subtree_parameters(kernel, schedule.reduce, plan)
    joiners, tree = map(kernel.names.fresh, ("joiners", "tree"))
    kernel.out.do(f"const RowJoiners {call(joiners, parts, rows)}")
    combine = _enter(kernel, schedule, f"{joiners}.row")
    kernel.out.add(Declare("const auto", tree, call(f"{joiners}.tree", subtrees, combine)))
    kernel.out.do(f"if (!{joiners}.leads) return")
    _finish(kernel, schedule, f"{joiners}.row", tree, combine)
    threads = expressions.product([f"int64_t(RowJoiners::lanes_for({plan}))", rows])
    blocks = call("ceil_div", threads, str(tuning.BLOCK_THREADS))
    kernel.launch(blocks, tuning.BLOCK_THREADS, note="Some lanes join the subtrees of each row.")


def _enter(kernel: Kernel, schedule: TiledRows, row: str) -> str:
    """Writes what comes before the row's reduction, and gives the name of its operator."""
    kernel.locate(schedule.nest.axes, row, "i")
    kernel.sequence(schedule.elements.nest.outer_nodes)
    return combine_lambda(kernel, schedule.reduce.combine)


def _finish(kernel: Kernel, schedule: TiledRows, row: str, tree: str, combine: str) -> None:
    nest, reduce, total = schedule.nest, schedule.reduce, kernel.names.fresh("total")
    kernel.out.add(Declare("const auto", total, call(combine, packed(kernel, reduce.inputs), tree)))
    kernel.texts |= zip(reduce.results, fields(total, len(reduce.results)), strict=True)
    kernel.finish_cell(nest, schedule.after, row)
