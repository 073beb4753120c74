"""A nest of maps with a thread for each element, or for each run of elements."""

from __future__ import annotations

from collections.abc import Sequence

from mapal.emit.body import Body
from mapal.emit.code import Assign, Declare, Let, bare, call
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.kernels.runs import each_in_run
from mapal.emit.kernels.schedule import Pointwise
from mapal.ir import tuning
from mapal.ir.analysis.placement import Step
from mapal.ir.nodes import Region
from mapal.ir.poly import Poly


def launch_pointwise(host: Body, step: Step, schedule: Pointwise) -> None:
    kernel, nest, length = Kernel(host, step, "map"), schedule.nest, schedule.runs.length
    *outer, inner = nest.axes
    extents = [axis.extent for axis in outer]
    extents.append((inner.extent + length - 1).quotient(length) if length > 1 else inner.extent)
    # An outer axis that can trap must run even if an inner one is empty.
    traps_above = bool(kernel.plans.effects.of(*(node for axis in outer for node in axis.nodes)))
    sizes = [
        call("at_least_one", kernel.size(extent))
        if traps_above and depth and not extent.constant
        else kernel.size(extent)
        for depth, extent in enumerate(extents)
    ]
    total = (
        " * ".join([f"int64_t({sizes[0]})", *sizes[1:]])
        if traps_above
        else bare(kernel.size(Poly.product(extents)))
    )
    cell = kernel.names.fresh("run" if length > 1 else "cell")
    note = f"A thread for every {length} elements." if length > 1 else "A thread for each element."

    # How threads find their elements depends on whether those need scratch, so they come first.
    with kernel.out.aside() as declarations:
        rows = [kernel.routine.storage.buffers[v] for v in nest.body.results if v.is_array]
        kernel.allocate(Region((), inner.nodes, ()), rows)
    with kernel.out.aside() as element:
        if length == 1:
            kernel.number_element(cell)
        _element(kernel, schedule, cell, sizes)

    threads = total
    if frame := kernel.frame.bytes:
        threads = call("threads_with_frames", total, frame)
        host.frame.lend(f"({frame}) * {threads}")
        count = kernel.parameter("int64_t", "threads", threads)
        kernel.out.do(f"if (thread_rank() >= {count}) return")
        kernel.out.do(f"arena.take({kernel.parameter('Bytes', 'frame', frame)} * thread_rank())")
        kernel.out.add(*declarations)
        with kernel.out.block(
            f"for (int64_t {cell} = thread_rank(); {cell} < {total}; {cell} += {count})"
        ):
            kernel.out.add(*element)
    else:
        kernel.out.add(Let("int64_t", cell, "thread_rank()"))
        kernel.out.do(f"if ({cell} >= {total}) return")
        kernel.out.add(*declarations, *element)
    blocks = call("ceil_div", threads, str(tuning.BLOCK_THREADS))
    kernel.launch(blocks, tuning.BLOCK_THREADS, note=note)


def coordinates(flat: str, sizes: Sequence[str]) -> list[str]:
    """The row-major indices of a position. Where a size is 0 there are no positions."""
    indices = []
    for size in reversed(sizes[1:]):
        divisor = "1" if size == "0" else size
        indices.append(f"{flat} % {divisor}")
        flat = f"{flat} / {divisor}"
    return [flat, *reversed(indices)] if sizes else []


def _element(kernel: Kernel, schedule: Pointwise, cell: str, sizes: Sequence[str]) -> None:
    nest, length = schedule.nest, schedule.runs.length
    indices = coordinates(cell, sizes)
    for depth, (axis, index) in enumerate(zip(nest.axes, indices, strict=True)):
        if sizes[depth].startswith("at_least_one"):
            kernel.out.do(f"if ({bare(kernel.size(axis.extent))} == 0) return")
        if axis is nest.axes[-1] and length > 1:
            _run(kernel, schedule, cell, index, f"{cell} / {sizes[-1]}" if depth else "")
            return
        kernel.let(axis.index, f"int32_t({index})", "ijk"[depth % 3])
        if axis is not nest.axes[-1]:
            kernel.sequence(axis.nodes)
    offsets = [
        f"{cell} * {kernel.size(value.type.count)}" if value.is_array else cell
        for value in nest.body.results
    ]
    kernel.element(nest.body, nest.axes[-1].nodes, nest.arrays, offsets)


def _run(kernel: Kernel, schedule: Pointwise, run: str, index: str, row: str) -> None:
    nest, length, axis = schedule.nest, schedule.runs.length, schedule.nest.axes[-1]
    first, count, extent = (
        kernel.names.fresh("first"),
        kernel.names.fresh("count"),
        kernel.size(axis.extent),
    )
    kernel.out.add(
        Let("int64_t", first, f"{index} * {length}"),
        Let("int", count, f"at_most({extent} - {first}, {length})"),
    )
    held = {array: kernel.names.fresh(f"{kernel.text(array)}_run") for array in nest.arrays}
    for array, name in held.items():
        kernel.out.add(Declare(f"Run<{array.type.scalar.cxx}, {length}>", name, "{}"))
    with each_in_run(kernel, axis, schedule.runs, first, count, f"{run} * {length}") as lane:
        for array, value in zip(nest.arrays, nest.body.results, strict=True):
            kernel.out.add(Assign(f"{held[array]}.at[{lane}]", kernel.text(value)))
    start = f"{row} * {extent} + {first}" if row else first
    for array, name in held.items():
        kernel.out.do(call("store_run", f"{kernel.text(array)} + {start}", name, count))
