"""A nest of maps with a thread for each run of the innermost axis, which moves in one access."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from mapal.emit import expressions
from mapal.emit.body import Body
from mapal.emit.code import Declare, Let, call
from mapal.emit.kernels.elements import element_type, packed
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.kernels.nest import Addresses, Nest
from mapal.emit.kernels.sources import swept, taking_operands
from mapal.emit.kernels.sweeps import Sweep, find_sweeps
from mapal.ir import tuning
from mapal.ir.analysis.placement import Step
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.work import estimate
from mapal.ir.nodes import Index, Loop, walk


@dataclass(frozen=True, slots=True)
class Strips:
    nest: Nest
    length: int
    sweeps: Mapping[Index, Sweep]
    is_heavy: bool


def find_strips(nest: Nest, addresses: Addresses, plans: Plans) -> Strips | None:
    inner = nest.axes[-1]
    found = find_sweeps(nest.innermost, addresses, plans)
    sweeps = {read: sweep for read, sweep in found.items() if sweep.is_contiguous}
    moved = [*nest.arrays, *(sweep.array for sweep in sweeps.values())]
    if not nest.arrays or any(value.is_array for value in nest.body.results):
        return None
    length = tuning.WIDEST_ACCESS // max(value.type.scalar.bytes for value in moved)
    steps = plans.work.of(*inner.nodes).steps
    if is_heavy := steps > tuning.LIGHT_STEPS:  # it gains too, if it can spare the threads
        length *= tuning.HEAVY_STRIP_RUNS
        loops = any(isinstance(node, Loop) for node in walk(inner.nodes))
        is_few = estimate(nest.arrays[0].type.count) < tuning.UNKNOWN_EXTENT
        if not sweeps or loops or is_few or steps * length > tuning.STRIP_STEPS:
            return None
    return Strips(nest, length, sweeps, is_heavy) if estimate(inner.extent) >= length else None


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
