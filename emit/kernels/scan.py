"""`scan` in one pass: each block looks back at the subtrees that earlier blocks publish."""

from __future__ import annotations

from mapal.emit.body import Body
from mapal.emit.code import bare, call
from mapal.emit.kernels.elements import combine_lambda, element_type, load_lambda
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.kernels.schedule import Line
from mapal.ir import tuning
from mapal.ir.analysis.placement import Step
from mapal.ir.nodes import Scan


def launch_scan(host: Body, step: Step, node: Scan, line: Line) -> None:
    type_, extent = element_type(node.results), bare(host.size(node.extent))
    tiles = call("ceil_div", extent, str(line.tile))
    host.frame.lend(board := call(f"ScanBoard<{type_}>::bytes", tiles))
    host.out.do(call("clear_on_device", "ctx", "arena.next", board))

    kernel = Kernel(host, step, "scan")
    published = kernel.parameter(
        f"ScanBoard<{type_}>", "board", f"ScanBoard<{type_}>{{arena.next}}"
    )
    load = load_lambda(kernel, line, node.element.results)
    combine = combine_lambda(kernel, node.combine)
    store, first, count, run = map(kernel.names.fresh, ("store", "first", "count", "run"))
    head = f"const auto {store} = [&](int64_t {first}, int {count}, const auto& {run})"
    with kernel.out.block(head, ";"):
        for k, array in enumerate(node.results):
            field = run if len(node.results) == 1 else f"run_of_field<{k}>({run})"
            kernel.out.do(call("store_run", f"{kernel.text(array)} + {first}", field, count))
    scan = f"scan_tile<{tuning.BLOCK_THREADS // 32}, {line.rows}, {line.runs.length}>"
    kernel.out.do(call(scan, published, extent, load, combine, store))
    kernel.launch(tiles, tuning.BLOCK_THREADS, note="A block for each tile, in one pass.")
