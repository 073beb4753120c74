"""The kernel for a convoy, with a ring in shared memory for each operand."""

from __future__ import annotations

from mapal.emit import expressions
from mapal.emit.body import Body
from mapal.emit.code import Let, bare, call
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.kernels.pointwise import launch_pointwise
from mapal.emit.kernels.sources import Source, taking_operands
from mapal.emit.schedules.convoy import LANES, Convoy
from mapal.emit.schedules.sweeps import Sweep
from mapal.ir import tuning
from mapal.ir.analysis.placement import Step
from mapal.ir.poly import Poly


def launch_convoy(host: Body, step: Step, convoy: Convoy) -> None:
    """Folds that turn out to be many or short get a thread each after all."""
    limits = (
        (convoy.nest.axes[0].extent, "<=", ">", tuning.CONVOY_MOST_CELLS),
        (convoy.fold.extent, ">=", "<", tuning.CONVOY_LEAST_STEPS),
    )
    open_ = [limit for limit in limits if limit[0].constant is None]
    if not open_:
        _launch(host, step, convoy)
        return
    test = " && ".join(f"{host.size(size)} {sign} {limit}" for size, sign, _, limit in open_)
    holds = " && ".join(f"{size} {sign} {limit}" for size, sign, _, limit in open_)
    fails = " || ".join(f"{size} {sign} {limit}" for size, _, sign, limit in open_)
    with host.out.block(f"if ({test})"), host.account.only_if(holds):
        _launch(host, step, convoy)
    with host.out.block("else"), host.account.only_if(fails):
        launch_pointwise(host, step, convoy.nest)


def _launch(host: Body, step: Step, convoy: Convoy) -> None:
    kernel, nest, fold = Kernel(host, step, "folds"), convoy.nest, convoy.fold
    (axis,), at = nest.axes, nest.body.nodes.index(fold)
    cells, rank = bare(kernel.size(axis.extent)), kernel.names.fresh("rank")
    kernel.out.add(Let("int64_t", rank, "blockIdx.x * int64_t(32) + threadIdx.x % 32"))
    kernel.let(axis.index, f"int32_t({rank} < {cells} ? {rank} : {cells} - 1)", "i")
    kernel.sequence(axis.nodes[:at])
    kernel.quote(fold)
    sources = {s: _operand(kernel, convoy, s) for s in dict.fromkeys(convoy.sweeps.values())}
    reads = {read: (sources[sweep], "{}") for read, sweep in convoy.sweeps.items()}
    state = kernel.state(fold)
    opening = f"in_convoy<{convoy.stages}>({cells}, {bare(kernel.size(fold.extent))}, "
    with taking_operands(kernel, opening, fold.body.params[0], reads):
        kernel.region(fold.body)
        kernel.assign(state, fold.body.results)
    kernel.out.do(f"if (threadIdx.x >= 32 || {rank} >= {cells}) return")
    offsets = [kernel.text(axis.index)] * len(nest.arrays)
    kernel.element(nest.body, axis.nodes[at + 1 :], nest.arrays, offsets)
    note = "A lane for each fold, with operands copied far ahead."
    threads = LANES * (1 + tuning.CONVOY_COPYING_WARPS)
    kernel.launch(call("ceil_div", cells, str(LANES)), threads, resident=5, note=note)


def _operand(kernel: Kernel, convoy: Convoy, sweep: Sweep) -> Source:
    for node in sweep.needs:
        kernel.node(node)
    array, scalar = kernel.text(sweep.array), sweep.array.type.scalar.cxx
    type_ = f"Convoyed<{scalar}, {convoy.stages}, {LANES if sweep in convoy.pitches else 1}>"
    ring, name = kernel.names.fresh(f"{array}_ring"), kernel.names.fresh(f"{array}_ahead")
    start = bare(expressions.shifted(array, kernel.address(sweep.start)))
    steps = map(kernel.address, (sweep.stride, convoy.pitches.get(sweep, Poly())))
    kernel.out.do(f"__shared__ {type_}::Ring {ring}")
    kernel.out.do(f"const {type_} {name}{{{', '.join([ring, start, *steps])}}}")
    return Source(name, scalar)
