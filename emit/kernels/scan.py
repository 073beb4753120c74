"""`scan` in one pass: each block looks back at the subtrees that earlier blocks publish."""

from __future__ import annotations

from collections.abc import Sequence

from mapal.emit import expressions
from mapal.emit.body import Body
from mapal.emit.code import Assign, Declare, bare, call
from mapal.emit.kernels.elements import combine_lambda, element_type, fields, load_lambda
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.kernels.line import Line, schedule_sequel
from mapal.emit.kernels.runs import each_in_run
from mapal.ir import tuning
from mapal.ir.analysis.placement import Step
from mapal.ir.nodes import Index, Node, Scan, Value


def launch_scan(host: Body, step: Step, node: Scan, line: Line) -> None:
    type_, extent = element_type(node.results), bare(host.size(node.extent))
    tiles = call("ceil_div", extent, str(line.tile))
    kernel = Kernel(host, step, "scan")
    board = open_board(kernel, line, type_, tiles)
    load = load_lambda(kernel, line, node.element.results)
    combine = combine_lambda(kernel, node.combine)
    store, first, count, run = map(kernel.names.fresh, ("store", "first", "count", "run"))
    head = f"const auto {store} = [&](int64_t {first}, int {count}, const auto& {run})"
    with kernel.out.block(head, ";"):
        runs = [f"run_of_field<{k}>({run})" for k in range(len(node.results))]
        runs = runs if len(runs) > 1 else [run]
        for sequel in step.nodes[1:]:
            runs = _map_after(kernel, line, node.results, sequel, first, count, run)
        for array, values in zip(step.nodes[-1].results, runs, strict=True):
            kernel.out.do(call("store_run", f"{kernel.text(array)} + {first}", values, count))
    scan = f"scan_tile<{tuning.BLOCK_THREADS // 32}, {line.rows}, {line.runs.length}>"
    kernel.out.do(call(scan, board, extent, load, combine, store))
    kernel.launch(tiles, tuning.BLOCK_THREADS, note="A block for each tile, in one pass.")


def open_board(kernel: Kernel, line: Line, type_: str, tiles: str) -> str:
    """Gives the kernel an empty board, and has it ask for its tile's memory at once."""
    host, board = kernel.host, f"ScanBoard<{type_}>"
    host.frame.lend(bytes_ := call(f"{board}::bytes", tiles))
    host.out.do(call("clear_on_device", "ctx", "arena.next", bytes_))
    for load in line.runs.loads:
        start = expressions.shifted(kernel.text(load.array), bare(kernel.address(load.offset)))
        kernel.out.do(call(f"prefetch_tile<{line.tile}>", start, kernel.size(line.axis.extent)))
    return kernel.parameter(board, "board", f"{board}{{arena.next}}")


def _map_after(
    kernel: Kernel, line: Line, scanned: Sequence[Value], node: Node, *place: str
) -> list[str]:
    """Computes a run of the map that reads the prefixes, and gives a run for each result."""
    first, count, run = place
    sequel = schedule_sequel(node, line, scanned, kernel.routine.function, kernel.plans)
    held = [kernel.names.fresh(f"{kernel.text(array)}_run") for array in node.results]
    for array, name in zip(node.results, held, strict=True):
        kernel.out.add(Declare(f"Run<{array.type.scalar.cxx}, {line.runs.length}>", name, "{}"))

    def prefixes(lane: str) -> dict[Node, str]:
        texts = dict(zip(scanned, fields(f"{run}.at[{lane}]", len(scanned)), strict=True))
        reads = (read for read in node.body.walk() if isinstance(read, Index))
        return {read: texts[read.array] for read in reads if read.array in texts}

    kernel.give_up = "return"
    with each_in_run(kernel, sequel.axis, sequel.runs, first, count, first, prefixes) as lane:
        for name, value in zip(held, node.body.results, strict=True):
            kernel.out.add(Assign(f"{name}.at[{lane}]", kernel.text(value)))
    return held
