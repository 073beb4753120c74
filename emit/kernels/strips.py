"""The kernel for strips: each thread finds its run, and stores it as it is computed."""

from __future__ import annotations

from mapal.emit import expressions
from mapal.emit.body import Body
from mapal.emit.code import Declare, Let, call
from mapal.emit.kernels.elements import element_type, packed
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.kernels.sources import swept, taking_operands
from mapal.emit.schedules.strips import Strips
from mapal.ir import tuning
from mapal.ir.analysis.placement import Step


def launch_strips(host: Body, step: Step, schedule: Strips) -> None:
    kernel, nest, length = Kernel(host, step, "map"), schedule.nest, schedule.length
    *outer, inner = nest.axes
    extent, run = kernel.size(inner.extent), kernel.names.fresh("run")
    runs = (
        call(f"runs_in_row<{length}>", extent) if outer else call("ceil_div", extent, str(length))
    )
    sizes = [*(kernel.size(axis.extent) for axis in outer), runs]
    threads = expressions.product(sizes)
    kernel.out.add(Let("int64_t", run, "thread_rank()"))
    kernel.out.do(f"if ({run} >= {threads}) return")
    *indices, own = expressions.coordinates(run, sizes)
    for depth, (axis, index) in enumerate(zip(outer, indices, strict=True)):
        kernel.let(axis.index, f"int32_t({index})", "ijk"[depth % 3])
        kernel.sequence(axis.nodes)
    row = kernel.names.fresh("row_start") if outer else "0"
    if outer:
        kernel.out.add(Let("int64_t", row, f"{run} / {runs} * {extent}"))

    reads = {read: (swept(kernel, sweep), "{}") for read, sweep in schedule.sweeps.items()}
    elements, share = kernel.names.fresh("elements"), kernel.names.fresh("share")
    kernel.give_up, kernel.lanes = "return {}", inner.index
    opening = f"const auto {elements} = each_of("
    with taking_operands(kernel, opening, inner.index, reads, element_type(nest.body.results)):
        kernel.number_element(expressions.shifted(kernel.text(inner.index), row))
        kernel.sequence(inner.nodes)
        kernel.out.do(f"return {packed(kernel, nest.body.results)}")
    kind = f"{length}, true" if kernel.plans.effects.of(*inner.nodes) else length
    kernel.out.add(Declare("const auto", share, call(f"run_of_row<{kind}>", own, extent, row)))
    arrays = (expressions.shifted(kernel.text(array), row) for array in nest.arrays)
    if schedule.is_heavy:
        fits = " && ".join(dict.fromkeys(f"{s.text}.fits({share})" for s, _ in reads.values()))
        kernel.out.do(call("store_heavy_run", share, fits, elements, *arrays))
    else:
        kernel.out.do(call("store_values", share, f"{elements}({share})", *arrays))
    blocks = call("ceil_div", threads, str(tuning.BLOCK_THREADS))
    kernel.launch(blocks, tuning.BLOCK_THREADS, note=f"A thread for every {length} elements.")
