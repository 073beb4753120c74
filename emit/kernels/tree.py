"""`reduce` in two launches: each block gives its tile's subtree, and one block joins them."""

from __future__ import annotations

from collections.abc import Sequence

from mapal.emit.body import Body
from mapal.emit.code import Assign, Declare, bare, call
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.kernels.nest import Axis
from mapal.emit.kernels.runs import each_in_run
from mapal.emit.kernels.schedule import Tree
from mapal.ir import tuning
from mapal.ir.analysis.placement import Step
from mapal.ir.nodes import Reduce, Value


def launch_tree(host: Body, step: Step, schedule: Tree) -> None:
    node, runs = schedule.node, schedule.runs
    state, extent = _state_type(node), bare(host.size(node.extent))
    tiles = call("ceil_div", extent, str(tuning.BLOCK_THREADS * schedule.rows * runs.length))
    host.frame.lend(call(f"bytes_of<{state}>", tiles))
    scratch = f"reinterpret_cast<{state}*>(arena.next)"

    def tile_type(threads: int) -> str:
        return f"TreeTile<{state}, {threads // 32}, {schedule.rows}, {runs.length}>"

    kernel = Kernel(host, step, "reduce")
    subtrees = kernel.parameter(f"{state}*", "subtrees", scratch)
    load = _load(kernel, schedule)
    tree = call(
        f"{tile_type(tuning.BLOCK_THREADS)}::reduce",
        "blockIdx.x",
        extent,
        load,
        _combine(kernel, node),
    )
    kernel.out.add(Declare("const auto", root := kernel.names.fresh("root"), tree))
    kernel.out.do(f"if (threadIdx.x == 0) {subtrees}[blockIdx.x] = {root}")
    kernel.launch(tiles, tuning.BLOCK_THREADS, note="A block for each tile of the tree.")

    kernel = Kernel(host, step, "reduce", suffix="root", follows_trap=kernel.has_traps)
    subtrees = kernel.parameter(f"{state}*", "subtrees", scratch)
    finish = f"finish_tree<{tile_type(tuning.TREE_ROOT_THREADS)}>"
    tree = call(finish, _state(kernel, node, node.inputs), subtrees, tiles, _combine(kernel, node))
    kernel.out.add(Declare("const auto", root := kernel.names.fresh("root"), tree))
    with kernel.out.block("if (threadIdx.x == 0)"):
        for result, field in zip(node.results, _fields(node, root), strict=True):
            kernel.store(kernel.cells[result], "0", field)
    kernel.launch("1", tuning.TREE_ROOT_THREADS, note="One block joins the tiles' subtrees.")


def _state_type(node: Reduce) -> str:
    types = [value.type.scalar.cxx for value in node.results]
    return types[0] if len(types) == 1 else f"Fields<{', '.join(types)}>"


def _state(kernel: Kernel, node: Reduce, values: Sequence[Value]) -> str:
    texts = [bare(kernel.text(value)) for value in values]
    return texts[0] if len(texts) == 1 else call("make_fields", *texts)


def _fields(node: Reduce, state: str) -> list[str]:
    if len(node.results) == 1:
        return [state]
    return [f"field_of<{k}>({state})" for k in range(len(node.results))]


def _load(kernel: Kernel, schedule: Tree) -> str:
    node, names = schedule.node, kernel.names
    load, first, count, run = map(names.fresh, ("load", "first", "count", "run"))
    axis = Axis(node.element.params[0], node.extent, node.element.nodes)
    head = f"const auto {load} = [&]([[maybe_unused]] int64_t {first}, int {count}, auto& {run})"
    kernel.give_up = "return"
    with (
        kernel.out.block(head, ";"),
        each_in_run(kernel, axis, schedule.runs, first, count, first) as lane,
    ):
        kernel.out.add(Assign(f"{run}.at[{lane}]", _state(kernel, node, node.element.results)))
    return load


def _combine(kernel: Kernel, node: Reduce) -> str:
    state, width = _state_type(node), len(node.results)
    combine, left, right = map(kernel.names.fresh, ("combine", "left", "right"))
    read = kernel.routine.uses.last_read[node.combine]
    sides = {left: node.combine.params[:width], right: node.combine.params[width:]}
    operands = [
        f"{state} {side}" if read.keys() & set(params) else state for side, params in sides.items()
    ]
    kernel.give_up, returns = "return {}", f" -> {state}" * kernel.has_traps
    with kernel.out.block(f"const auto {combine} = [&]({', '.join(operands)}){returns}", ";"):
        for side, params in sides.items():
            kernel.texts |= zip(params, _fields(node, side), strict=True)
        kernel.region(node.combine)
        kernel.out.do(f"return {_state(kernel, node, node.combine.results)}")
    return combine
