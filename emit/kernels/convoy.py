"""The kernel for a convoy: a block's first warp folds, and the others supply it."""

from __future__ import annotations

from mapal.emit import expressions
from mapal.emit.body import Body
from mapal.emit.code import bare, call
from mapal.emit.kernels.arms import compared
from mapal.emit.kernels.elements import advance_lambda, element_type, packed
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.kernels.lookahead import fold_over
from mapal.emit.kernels.pointwise import launch_or_fall_back
from mapal.emit.kernels.sources import Source, swept, taking_operands
from mapal.emit.schedules.convoy import LANES, Computing, Convoy, Copying
from mapal.emit.schedules.sweeps import Sweep
from mapal.ir import tuning
from mapal.ir.analysis.placement import Step
from mapal.ir.poly import Poly


def launch_convoy(host: Body, step: Step, convoy: Convoy) -> None:
    """Folds that turn out to be many or short get a thread each after all."""
    lanes, steps, suits = convoy.lanes, convoy.fold.extent, []
    if lanes.constant is None:
        suits.append(compared(host, lanes, "<=", convoy.most_lanes))
    if steps.constant is None:
        suits.append(compared(host, steps, ">=", tuning.CONVOY_LEAST_STEPS))
    launch_or_fall_back(host, step, convoy.nest, suits, lambda: _launch(host, step, convoy))


def _launch(host: Body, step: Step, convoy: Convoy) -> None:
    kernel, nest, fold = Kernel(host, step, "folds"), convoy.nest, convoy.fold
    (*batch, axis), at = nest.axes, nest.body.nodes.index(fold)
    cells, place = kernel.size(axis.extent), kernel.names.fresh("place")
    kernel.out.do(f"const ConvoyPlace {call(place, cells)}")
    kernel.locate(batch, f"{place}.batch", "batch")
    kernel.let(axis.index, f"{place}.index", "i")
    kernel.sequence([*(node for outer in batch for node in outer.nodes), *axis.nodes[:at]])
    kernel.quote(fold)
    if isinstance(convoy.supply, Copying):
        _fold_copied(kernel, convoy, convoy.supply, place)
        resident, how = tuning.CONVOY_COPYING_BLOCKS, "operands copied far ahead"
    else:
        _fold_computed(kernel, convoy, convoy.supply)
        resident, how = tuning.CONVOY_COMPUTING_BLOCKS, "its steps prepared by other warps"
    kernel.out.do(f"if (!{place}.has_result()) return")
    offsets = [f"{place}.cell"] * len(nest.arrays)
    kernel.element(nest.body, axis.nodes[at + 1 :], nest.arrays, offsets)
    sizes = [*(kernel.size(outer.extent) for outer in batch), call("ceil_div", cells, str(LANES))]
    blocks, threads = expressions.product(sizes), LANES * (1 + tuning.CONVOY_SUPPLYING_WARPS)
    kernel.launch(blocks, threads, resident, note=f"A lane for each fold, with {how}.")


def _fold_copied(kernel: Kernel, convoy: Convoy, supply: Copying, place: str) -> None:
    sources = {s: _in_ring(kernel, supply, s) for s in dict.fromkeys(convoy.sweeps.values())}
    opening = f"in_convoy<{supply.stages}>({place}.last_lane, "
    fold_over(kernel, convoy.fold, opening, {r: sources[s] for r, s in convoy.sweeps.items()})


def _in_ring(kernel: Kernel, supply: Copying, sweep: Sweep) -> Source:
    for node in sweep.needs:
        kernel.node(node)
    array, scalar = kernel.text(sweep.array), sweep.array.type.scalar.cxx
    pitch = supply.pitches.get(sweep)
    is_rows = pitch is not None and pitch != Poly() and sweep.is_contiguous
    layout = "shared" if pitch is None else "rows" if is_rows else "abreast"
    type_ = f"Convoyed<{scalar}, {supply.stages}, Lie::{layout}>"
    ring, name = kernel.names.fresh(f"{array}_ring"), kernel.names.fresh(f"{array}_ahead")
    start = bare(expressions.shifted(array, kernel.address(sweep.start)))
    steps = map(kernel.address, (sweep.stride, Poly() if pitch is None else pitch))
    kernel.out.do(f"__shared__ {type_}::Ring {ring}")
    kernel.out.do(f"const {type_} {name}{{{', '.join([ring, start, *steps])}}}")
    return Source(name, scalar)


def _fold_computed(kernel: Kernel, convoy: Convoy, supply: Computing) -> None:
    fold, plan = convoy.fold, supply.plan
    reads = {read: (swept(kernel, sweep), "{}") for read, sweep in convoy.sweeps.items()}
    advance = advance_lambda(kernel, fold, plan, kernel.state(fold))
    opening = f"in_computing_convoy<{supply.length}>({bare(kernel.size(fold.extent))}, {advance}, "
    with taking_operands(kernel, opening, fold.body.params[0], reads, element_type(plan.handed)):
        kernel.sequence(plan.ahead)
        kernel.out.do(f"return {packed(kernel, plan.handed)}")
