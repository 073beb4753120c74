"""The kernel for shelves: fill them, compute a cell in each thread, and empty them."""

from __future__ import annotations

from mapal.emit import expressions
from mapal.emit.body import Body
from mapal.emit.code import Let, call
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.schedules.shelves import Shelves, pitch
from mapal.ir import tuning
from mapal.ir.analysis.placement import Step
from mapal.ir.nodes import Value


def launch_shelves(host: Body, step: Step, schedule: Shelves) -> None:
    kernel, nest = Kernel(host, step, "map"), schedule.nest
    kernel.unrolled_steps = tuning.SHELF_MOST_WIDTH
    count = expressions.product([kernel.size(axis.extent) for axis in nest.axes])
    for read, array in schedule.rows.items():
        shelf = _shelf(kernel, array, read.result)
        kernel.out.do(call(f"{shelf}.fill", kernel.text(array), count))
        kernel.staged[read] = f"{shelf}.row()" if read.result.is_array else f"{shelf}.row()[0]"
    results, emptyings = nest.body.results, []
    for array, row in zip(nest.arrays, results, strict=True):
        if row.is_array:
            shelf = _shelf(kernel, array, row)
            emptyings.append(call(f"{shelf}.empty", kernel.text(array), count))
            kernel.texts[array] = f"{shelf}.row()"
    kernel.out.do("await_block_copies()")

    kernel.out.add(Let("int64_t", cell := kernel.names.fresh("cell"), "thread_rank()"))
    with kernel.out.block(f"if ({cell} < {count}) [&]", "();"):  # a trap returns to the barrier
        kernel.number_element(cell)
        kernel.locate(nest.axes, cell, "i")
        kernel.sequence(nest.outer_nodes)
        kernel.allocate_cell(nest)
        offsets = ["0" if value.is_array else cell for value in results]
        kernel.element(nest.body, nest.body.nodes, nest.arrays, offsets)
    if emptyings:
        kernel.out.do("__syncthreads()")
    for emptying in emptyings:
        kernel.out.do(emptying)
    blocks = call("ceil_div", count, str(tuning.SHELF_THREADS))
    kernel.launch(blocks, tuning.SHELF_THREADS, note="A thread for each row, in shared memory.")


def _shelf(kernel: Kernel, array: Value, row: Value) -> str:
    name = kernel.names.fresh(f"{kernel.text(array)}_shelf")
    kernel.out.do(f"__shared__ Shelf<{row.type.scalar.cxx}, {row.type.count}, {pitch(row)}> {name}")
    return name
