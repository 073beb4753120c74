"""The kernel for a rota: the lanes of a fold prepare its steps, and pass its state round."""

from __future__ import annotations

from mapal.emit import expressions
from mapal.emit.body import Body
from mapal.emit.code import Assign, Let, bare, call
from mapal.emit.kernels.elements import advance_lambda, element_type, packed
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.kernels.sources import swept, taking_operands
from mapal.emit.schedules.nest import cannot_fail
from mapal.emit.schedules.rotas import Rota
from mapal.ir import tuning
from mapal.ir.analysis.placement import Step


def launch_rota(host: Body, step: Step, rota: Rota) -> None:
    nest, plan = rota.nest, host.names.fresh("rota")
    cells = expressions.product([host.size(axis.extent) for axis in nest.axes])
    host.out.add(Let("Rota", plan, call("Rota", cells, str(rota.ahead), str(rota.chain))))
    kernel, at = Kernel(host, step, "folds"), nest.body.nodes.index(rota.fold)
    place = kernel.names.fresh("place")
    kernel.out.do(f"const RotaPlace {call(place, kernel.parameter('Rota', 'rota', plan))}")
    kernel.locate(nest.axes, f"{place}.cell", "i")
    kernel.sequence(nest.outer_nodes)
    kernel.sequence(nest.body.nodes[:at])
    _fold(kernel, rota, place)
    kernel.out.do(f"if (!{place}.has_result) return")
    kernel.finish_cell(nest, nest.body.nodes[at + 1 :], f"{place}.cell")
    note = "Some lanes for each fold, which prepare its steps together and take them in turn."
    kernel.launch(f"{plan}.blocks()", tuning.ROTA_THREADS, tuning.ROTA_RESIDENT_BLOCKS, note)


def _fold(kernel: Kernel, rota: Rota, place: str) -> None:
    fold, plan = rota.fold, rota.plan
    kernel.quote(fold)
    reads = {read: (swept(kernel, sweep), "{}") for read, sweep in rota.sweeps.items()}
    state, (copy_from, lane) = kernel.state(fold), map(kernel.names.fresh, ("copy_from", "lane"))
    with kernel.out.block(f"const auto {copy_from} = [&](int {lane})", ";"):
        kernel.out.add(*(Assign(name, call("from_lane", name, lane)) for name in state))
    advance, extent = advance_lambda(kernel, fold, plan, state), bare(kernel.size(fold.extent))
    is_harmless = str(all(map(cannot_fail, plan.chain))).lower()
    opening = f"in_rota<{rota.length}, {is_harmless}>({place}, {extent}, {copy_from}, {advance}, "
    with taking_operands(kernel, opening, fold.body.params[0], reads, element_type(plan.handed)):
        kernel.sequence(plan.ahead)
        kernel.out.do(f"return {packed(kernel, plan.handed)}")
