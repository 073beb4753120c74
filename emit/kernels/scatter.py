"""`scatter` where order cannot matter: plain stores to distinct slots, or else atomics."""

from __future__ import annotations

from mapal.emit.body import Body
from mapal.emit.code import bare, call
from mapal.emit.kernels.elements import run_lambda
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.kernels.schedule import Line
from mapal.ir import tuning
from mapal.ir.analysis.operators import exact_operators
from mapal.ir.analysis.placement import Step
from mapal.ir.nodes import Scatter

_ATOMICS = {
    "add": "AtomicAdd",
    "mul": "AtomicMul",
    "min": "AtomicMin",
    "max": "AtomicMax",
    "and": "AtomicAnd",
    "or": "AtomicOr",
    "xor": "AtomicXor",
}


def launch_scatter(host: Body, step: Step, node: Scatter, line: Line) -> None:
    kernel, extent = Kernel(host, step, "scatter"), bare(host.size(node.extent))
    operators = exact_operators(node.combine) if node.regions[1:] else None
    targets = _atomic_targets(kernel, node, operators, line) if operators else []
    slot, *sent = node.element.results
    with run_lambda(kernel, line, send := kernel.names.fresh("send")):
        at = kernel.atom(slot)
        for k, (array, value) in enumerate(zip(node.results, sent, strict=True)):
            if targets:
                kernel.out.do(call(f"{targets[k]}.join", at, kernel.text(value)))
            else:
                kernel.put(kernel.text(array), kernel.offset(array, [at]), value)
    kernel.out.do(call(f"each_run_of_tile<{line.rows}, {line.runs.length}>", extent, send))
    for target in targets:
        kernel.out.do(f"{target}.merge()")
    note = "By atomics, in shared memory if the slots fit." if targets else "The slots all differ."
    kernel.launch(call("ceil_div", extent, str(line.tile)), tuning.BLOCK_THREADS, note=note)


def _atomic_targets(
    kernel: Kernel, node: Scatter, operators: tuple[str, ...], line: Line
) -> list[str]:
    """Private slots pay only if a block sends more values than there are slots to merge."""
    slots, names = node.results[0].type.shape[0], []
    fitting = tuning.SCATTER_SHARED_BYTES // sum(a.type.scalar.bytes for a in node.results)
    capacity = max(min(fitting, line.tile, slots.constant or fitting), 1)
    for array, op in zip(node.results, operators, strict=True):
        type_, pointer = array.type.scalar.cxx, kernel.text(array)
        shared, name = (kernel.names.fresh(f"{pointer}_{part}") for part in ("shared", "slots"))
        kernel.out.do(f"__shared__ {type_} {shared}[{capacity}]")
        target = call(name, pointer, kernel.size(slots), shared, str(capacity))
        kernel.out.do(f"const ScatterSlots<{type_}, {_ATOMICS[op]}> {target}")
        names.append(name)
    return names
