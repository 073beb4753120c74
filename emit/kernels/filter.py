"""`filter` in one pass: each block packs its tile, and looks back to learn where it goes."""

from __future__ import annotations

from mapal.emit.body import Body
from mapal.emit.code import Assign, Declare, bare, call
from mapal.emit.kernels.elements import element_type, packed, run_lambda, store_lambda
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.kernels.scan import open_board
from mapal.emit.schedules.line import Line
from mapal.ir.analysis.placement import Step
from mapal.ir.nodes import Filter


def launch_filter(host: Body, step: Step, node: Filter, line: Line) -> None:
    (test, *values), (total, *arrays) = node.element.results, node.results
    type_, extent = element_type(values), bare(host.size(node.extent))
    tiles = call("at_least_one", call("ceil_div", extent, str(line.tile)))
    kernel = Kernel(host, step, "filter")
    board = open_board(kernel, line, "int", tiles)
    load, run, kept = map(kernel.names.fresh, ("load", "run", "kept"))
    with run_lambda(kernel, line, load, f"auto& {run}", f"uint32_t& {kept}") as lane:
        kernel.out.add(Assign(f"{run}.at[{lane}]", packed(kernel, values)))
        kernel.out.do(f"{kept} |= {call('uint32_t', kernel.text(test))} << {lane}")
    store = store_lambda(kernel, line, arrays)
    tile, passed = kernel.names.fresh("tile"), kernel.names.fresh("passed")
    pack = f"filter_tile<{type_}, {line.threads // 32}, {line.rows}, {line.runs.length}>"
    kernel.out.add(
        Declare("const int", tile, f"{board}.take_tile()"),
        Declare("const int", passed, call(pack, board, tile, extent, load, store)),
    )
    with kernel.out.block(f"if ({tile} + 1u == gridDim.x && threadIdx.x + 1 == blockDim.x)"):
        kernel.store(kernel.cells[total], "0", passed)
    kernel.launch(tiles, line.threads, note="A block packs each tile, in one pass.")
