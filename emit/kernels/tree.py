"""`reduce` in two launches: each block gives its tile's subtree, and one block joins them."""

from __future__ import annotations

from mapal.emit.body import Body
from mapal.emit.code import Declare, bare, call
from mapal.emit.kernels.elements import combine_lambda, element_type, fields, load_lambda, packed
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.schedules.line import Line, schedule_root
from mapal.ir import tuning
from mapal.ir.analysis.placement import Step
from mapal.ir.nodes import Reduce, Region


def launch_tree(host: Body, step: Step, node: Reduce, line: Line) -> None:
    type_, extent = element_type(node.results), bare(host.size(node.extent))
    host.frame.lend(call(f"bytes_of<{type_}>", tiles := call("ceil_div", extent, str(line.tile))))
    scratch = f"reinterpret_cast<{type_}*>(arena.next)"

    def tile_type(shape: Line) -> str:
        return f"TreeTile<{type_}, {shape.threads // 32}, {shape.rows}, {shape.runs.length}>"

    kernel = Kernel(host, step, "reduce")
    subtrees = kernel.parameter(f"{type_}*", "subtrees", scratch)
    lambdas = load_lambda(kernel, line, node.element.results), combine_lambda(kernel, node.combine)
    tree = call(f"{tile_type(line)}::reduce", "blockIdx.x", extent, *lambdas)
    kernel.out.add(Declare("const auto", root := kernel.names.fresh("root"), tree))
    kernel.out.do(f"if (threadIdx.x == 0) {subtrees}[blockIdx.x] = {root}")
    kernel.launch(tiles, line.threads, note="A block for each tile of the tree.")

    kernel = Kernel(host, step, "reduce", suffix="root", follows_trap=kernel.has_traps)
    subtrees = kernel.parameter(f"{type_}*", "subtrees", scratch)
    finish = f"finish_tree<{tile_type(schedule_root(node, line))}>"
    combine = combine_lambda(kernel, node.combine)
    tree = call(finish, packed(kernel, node.inputs), subtrees, tiles, combine)
    kernel.out.add(Declare("const auto", root := kernel.names.fresh("root"), tree))
    kernel.texts |= zip(node.results, fields(root, len(node.results)), strict=True)
    with kernel.out.block("if (threadIdx.x == 0)"):
        sequel = step.nodes[step.nodes.index(node) + 1 :]
        kernel.allocate(Region((), sequel, ()))
        kernel.sequence(sequel)
        for value, cell in kernel.cells.items():
            kernel.store(cell, "0", kernel.text(value))
    if kernel.frame.bytes:
        host.frame.lend(kernel.frame.bytes)
    kernel.launch("1", tuning.TREE_ROOT_THREADS, note="One block joins the tiles' subtrees.")
