"""A map of a few long folds, each in one lane, whose operands other warps copy far ahead."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from mapal.emit import expressions
from mapal.emit.body import Body
from mapal.emit.code import Let, bare, call
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.kernels.nest import Addresses, Nest
from mapal.emit.kernels.pointwise import launch_pointwise
from mapal.emit.kernels.sources import Source, taking_operands
from mapal.emit.kernels.sweeps import Sweep, bytes_per_step, find_sweeps
from mapal.ir import tuning
from mapal.ir.analysis.placement import Step
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.work import estimate
from mapal.ir.nodes import Fold, Index
from mapal.ir.poly import Poly

_LANES = 32


@dataclass(frozen=True, slots=True)
class Convoy:
    nest: Nest
    fold: Fold
    sweeps: Mapping[Index, Sweep]
    # For each that differs among cells, how far apart their rows lie, or 0 if those are not rows.
    pitches: Mapping[Sweep, Poly]
    stages: int


def find_convoy(nest: Nest, addresses: Addresses, plans: Plans) -> Convoy | None:
    """It suits only folds that are few and long, which `launch_convoy` tests if it must."""
    folds = [node for node in nest.body.nodes if isinstance(node, Fold)]
    if len(nest.axes) > 1 or not (folds and nest.arrays):
        return None
    fold = max(folds, key=lambda node: plans.work.of(node).steps)
    (axis,), sweeps = nest.axes, find_sweeps(fold, addresses, plans)
    sweeps = {read: sweep for read, sweep in sweeps.items() if sweep.array.type.scalar.bytes >= 4}
    cell, pitches = addresses.symbol(axis.index), {}
    for sweep in sweeps.values():
        if addresses.moves_with(sweep.start, cell):
            pitch, rest = sweep.start.linear_in(cell) or (Poly(), sweep.start)
            is_even = addresses.is_size(pitch) and not addresses.moves_with(rest, cell)
            pitches[sweep] = pitch if is_even and sweep.is_contiguous else Poly()
        elif addresses.moves_with(sweep.stride, cell):
            pitches[sweep] = Poly()
    room = tuning.CONVOY_SHARED_BYTES // (_LANES + 1)
    stages = room // max(_LANES * bytes_per_step(pitches) + bytes_per_step(sweeps.values()), 1)
    suits = (
        any(pitch != Poly.of(1) for pitch in pitches.values())  # or the cache serves them well
        and stages >= 3
        and plans.work.of(*fold.body.nodes).steps <= tuning.LIGHT_STEPS
        and (axis.extent.constant or 0) <= tuning.CONVOY_MOST_CELLS
        and estimate(fold.extent) >= tuning.CONVOY_LEAST_STEPS
    )
    return Convoy(nest, fold, sweeps, pitches, stages) if suits else None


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
    threads = _LANES * (1 + tuning.CONVOY_COPYING_WARPS)
    kernel.launch(call("ceil_div", cells, str(_LANES)), threads, resident=5, note=note)


def _operand(kernel: Kernel, convoy: Convoy, sweep: Sweep) -> Source:
    for node in sweep.needs:
        kernel.node(node)
    array, scalar = kernel.text(sweep.array), sweep.array.type.scalar.cxx
    type_ = f"Convoyed<{scalar}, {convoy.stages}, {_LANES if sweep in convoy.pitches else 1}>"
    ring, name = kernel.names.fresh(f"{array}_ring"), kernel.names.fresh(f"{array}_ahead")
    start = bare(expressions.shifted(array, kernel.address(sweep.start)))
    steps = map(kernel.address, (sweep.stride, convoy.pitches.get(sweep, Poly())))
    kernel.out.do(f"__shared__ {type_}::Ring {ring}")
    kernel.out.do(f"const {type_} {name}{{{', '.join([ring, start, *steps])}}}")
    return Source(name, scalar)
