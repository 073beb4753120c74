"""The kernel for bundles: a cell is written once, for rows in registers or in memory."""

from __future__ import annotations

from mapal.emit import expressions
from mapal.emit.body import Body
from mapal.emit.code import Block, call, lambda_head
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.schedules.bundles import Bundles
from mapal.ir import tuning
from mapal.ir.analysis.placement import Step
from mapal.ir.nodes import Value


def launch_bundles(host: Body, step: Step, schedule: Bundles) -> None:
    kernel, nest, cells = Kernel(host, step, "map"), schedule.nest, schedule.cells
    kernel.unrolled_steps = tuning.UNROLLED_STEPS
    cell, bundles = kernel.names.fresh("cell"), list[str]()
    parameters = {cell: "int64_t"}

    def bundled(array: Value, row: Value, is_written: bool) -> str:
        type_ = kernel.pointer_type(row.type.scalar, is_written)
        numbers = f"{cells}, {kernel.size(row.type.count)}, {type_.removesuffix('*')}"
        bundles.append(f"Bundle<{numbers}>{{{kernel.text(array)}}}")
        parameters[name := kernel.names.fresh(row.name or f"{kernel.text(array)}_row")] = type_
        return name

    for read, array in schedule.rows.items():
        name = bundled(array, read.result, is_written=False)
        kernel.staged[read] = name if read.result.is_array else f"{name}[0]"
    results = zip(nest.arrays, nest.body.results, strict=True)
    kernel.texts |= {array: bundled(array, row, is_written=True) for array, row in results}
    with kernel.out.aside() as body:
        kernel.locate(nest.axes, cell, "i")
        kernel.sequence(nest.outer_nodes)
        kernel.allocate_cell(nest)
        kernel.element(nest.body, nest.body.nodes, nest.arrays, ["0"] * len(nest.arrays))
    count = expressions.product([kernel.size(axis.extent) for axis in nest.axes])
    opening = f"in_bundle<{cells}>({count}, {lambda_head(parameters, body)}"
    kernel.out.add(Block(opening, body, f", {', '.join(bundles)});"))
    blocks = call("ceil_div", count, str(cells * tuning.BLOCK_THREADS))
    kernel.launch(blocks, tuning.BLOCK_THREADS, note=f"A thread for every {cells} rows.")
