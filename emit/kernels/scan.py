"""`scan` in one pass: each block looks back at the subtrees that earlier blocks publish."""

from __future__ import annotations

from mapal.emit import expressions
from mapal.emit.body import Body
from mapal.emit.code import bare, call
from mapal.emit.kernels.elements import combine_lambda, element_type, load_lambda, store_lambda
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.schedules.line import Line
from mapal.ir.analysis.placement import Step
from mapal.ir.nodes import Scan


def launch_scan(host: Body, step: Step, node: Scan, line: Line) -> None:
    type_, extent = element_type(node.results), bare(host.size(node.extent))
    tiles = call("ceil_div", extent, str(line.tile))
    kernel = Kernel(host, step, "scan")
    board = open_board(kernel, line, type_, tiles)
    load = load_lambda(kernel, line, node.element.results)
    combine = combine_lambda(kernel, node.combine)
    store = store_lambda(kernel, line, node.results)
    scan = f"scan_tile<{line.threads // 32}, {line.rows}, {line.runs.length}>"
    kernel.out.do(call(scan, board, extent, load, combine, store))
    kernel.launch(tiles, line.threads, note="A block for each tile, in one pass.")


def open_board(kernel: Kernel, line: Line, type_: str, tiles: str) -> str:
    """Gives the kernel an empty board, and has it ask for its tile's memory at once."""
    host, board = kernel.host, f"ScanBoard<{type_}>"
    host.frame.lend(bytes_ := call(f"{board}::bytes", tiles))
    host.out.do(call("clear_on_device", "ctx", "arena.next", bytes_))
    for load in line.runs.loads:
        start = expressions.shifted(kernel.text(load.array), bare(kernel.address(load.offset)))
        kernel.out.do(call(f"prefetch_tile<{line.tile}>", start, kernel.size(line.axis.extent)))
    return kernel.parameter(board, "board", f"{board}{{arena.next}}")
