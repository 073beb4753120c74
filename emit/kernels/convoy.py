"""The kernel for a convoy: a block's first warp folds, and the others supply it."""

from __future__ import annotations

from mapal.emit import expressions
from mapal.emit.body import Body
from mapal.emit.code import bare, call
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.kernels.lookahead import fold_over
from mapal.emit.kernels.sources import Source
from mapal.emit.schedules.convoy import LANES, Convoy
from mapal.emit.schedules.sweeps import Sweep
from mapal.ir import tuning
from mapal.ir.analysis.placement import Step
from mapal.ir.poly import Poly


def launch_convoy(host: Body, step: Step, convoy: Convoy) -> None:
    kernel, nest, fold = Kernel(host, step, "folds"), convoy.nest, convoy.fold
    (*batch, axis), at = nest.axes, nest.body.nodes.index(fold)
    cells, place = kernel.size(axis.extent), kernel.names.fresh("place")
    kernel.out.do(f"const ConvoyPlace {call(place, cells)}")
    kernel.locate(batch, f"{place}.batch", "batch")
    kernel.let(axis.index, f"{place}.index", "i")
    kernel.sequence([*nest.outer_nodes, *axis.nodes[:at]])
    kernel.quote(fold)
    sources = {s: _in_ring(kernel, convoy, s) for s in dict.fromkeys(convoy.sweeps.values())}
    opening = f"in_convoy<{convoy.stages}>({place}.last_lane, "
    fold_over(kernel, fold, opening, {read: sources[s] for read, s in convoy.sweeps.items()})
    kernel.out.do(f"if (!{place}.has_result()) return")
    kernel.finish_cell(nest, axis.nodes[at + 1 :], f"{place}.cell")
    sizes = [*(kernel.size(outer.extent) for outer in batch), call("ceil_div", cells, str(LANES))]
    blocks, threads = expressions.product(sizes), LANES * (1 + tuning.CONVOY_SUPPLYING_WARPS)
    note = "A lane for each fold, with operands copied far ahead."
    kernel.launch(blocks, threads, tuning.CONVOY_RESIDENT_BLOCKS, note)


def _in_ring(kernel: Kernel, convoy: Convoy, sweep: Sweep) -> Source:
    for node in sweep.needs:
        kernel.node(node)
    array, scalar = kernel.text(sweep.array), sweep.array.type.scalar.cxx
    pitch = convoy.pitches.get(sweep)
    is_rows = pitch is not None and pitch != Poly() and sweep.is_contiguous
    layout = "shared" if pitch is None else "rows" if is_rows else "abreast"
    type_ = f"Convoyed<{scalar}, {convoy.stages}, Lie::{layout}>"
    ring, name = kernel.names.fresh(f"{array}_ring"), kernel.names.fresh(f"{array}_ahead")
    start = bare(expressions.shifted(array, kernel.address(sweep.start)))
    steps = map(kernel.address, (sweep.stride, Poly() if pitch is None else pitch))
    kernel.out.do(f"__shared__ {type_}::Ring {ring}")
    kernel.out.do(f"const {type_} {name}{{{', '.join([ring, start, *steps])}}}")
    return Source(name, scalar)
