"""`scatter`: by atomics where order cannot matter, or else by a sort and a tree for each slot."""

from __future__ import annotations

from mapal.emit.body import Body
from mapal.emit.code import Declare, bare, call
from mapal.emit.kernels.elements import combine_lambda, element_of, element_type, fields, run_lambda
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.schedules.line import Line
from mapal.ir import tuning
from mapal.ir.analysis.operators import exact_operators
from mapal.ir.analysis.placement import Step
from mapal.ir.analysis.slices import array_read_for, sliced
from mapal.ir.nodes import Scatter

_ATOMICS = {
    "add": "AtomicAdd",
    "mul": "AtomicMul",
    "min": "AtomicMin",
    "max": "AtomicMax",
    "and": "AtomicAnd",
    "or": "AtomicOr",
    "xor": "AtomicXor",
}


def launch_scatter(host: Body, step: Step, node: Scatter, line: Line) -> None:
    if exact_operators(node.combine):
        _launch_atomics(host, step, node, line)
    else:
        _launch_trees(host, step, node)


def atomic_slots(kernel: Kernel, node: Scatter) -> list[str]:
    """Each array of a scatter whose operator is exact, as the runtime takes it."""
    return [
        f"ScatterSlots<{array.type.scalar.cxx}, {_ATOMICS[op]}>{{{kernel.text(array)}}}"
        for array, op in zip(node.results, exact_operators(node.combine) or (), strict=True)
    ]


def _launch_atomics(host: Body, step: Step, node: Scatter, line: Line) -> None:
    extent, length = bare(host.size(node.extent)), str(line.runs.length)
    slots = host.size(node.results[0].type.shape[0])
    bytes_ = str(sum(array.type.scalar.bytes for array in node.results))
    shape = host.names.fresh("shape")
    host.out.add(
        Declare("const auto", shape, call("ScatterShape::of", extent, length, slots, bytes_))
    )
    kernel = Kernel(host, step, "scatter")
    send, join = kernel.names.fresh("send"), kernel.names.fresh("join")
    with run_lambda(kernel, line, send, f"auto {join}"):
        kernel.out.do(call(join, *map(kernel.text, node.element.results)))
    arrays = atomic_slots(kernel, node)
    given = kernel.parameter("ScatterShape", "shape", shape)
    kernel.out.do(call(f"scatter_atomically<{length}>", given, extent, send, *arrays))
    note = "By atomics, gathered first in each block's shared memory."
    kernel.launch(f"{shape}.blocks", tuning.SCATTER_THREADS, note=note, shared=f"{shape}.bytes")


def _launch_trees(host: Body, step: Step, node: Scatter) -> None:
    slot, *sent = node.element.results
    targets, first = array_read_for(node.element, slot), node.results[0].type
    assert targets is not None, "spell_out_operators stores the slots"
    is_word = [value.type.shape or value.type.scalar.bytes for value in sent] == [4]
    words = array_read_for(node.element, sent[0]) if is_word else None
    type_, level = f"SlotTrees<{element_type(sent)}>", host.names.fresh("trees")
    sizes = [host.size(size) for size in (node.extent, first.shape[0], first.indexed().count)]
    host.frame.lend(call(f"{type_}::bytes", *sizes))
    arrays = host.text(targets), host.text(words) if words else "nullptr"
    host.out.add(Declare("auto", level, call(f"{type_}::start", "ctx", "arena", *arrays, *sizes)))
    with host.out.block(f"for (; {level}.is_open({level}.extent); {level}.climb())"):
        kernel = Kernel(host, step, "scatter")
        trees = kernel.parameter(type_, "trees", level)
        kernel.out.do(call(f"{trees}.grow", *_tree_lambdas(kernel, node, words is not None)))
        blocks = call("ceil_div", f"{level}.threads()", str(tuning.BLOCK_THREADS))
        note = "Sorted by slot, and then a thread for each part of a slot's tree."
        kernel.launch(blocks, tuning.BLOCK_THREADS, note=note)


def _tree_lambdas(kernel: Kernel, node: Scatter, is_carried: bool) -> tuple[str, str, str]:
    sent = node.element.results[1:]
    type_, element = element_type(sent), sliced(node.element, sent)
    load, item, cell = map(kernel.names.fresh, ("load", "item", "cell"))
    parameters = f"[[maybe_unused]] int32_t {item}, [[maybe_unused]] int64_t {cell}"
    kernel.give_up = "return {}"
    with kernel.out.block(f"const auto {load} = [&]({parameters}) -> {type_}", ";"):
        if is_carried:
            values = [f"carried_value<{type_}>({item})"]
        else:
            kernel.texts[element.params[0]] = item
            kernel.region(element)
            values = [f"({kernel.text(v)})[{cell}]" if v.is_array else kernel.text(v) for v in sent]
        kernel.out.do(f"return {element_of(values)}")
    combine = combine_lambda(kernel, node.combine)
    finish, slot, tree, joined = map(kernel.names.fresh, ("finish", "slot", "tree", "joined"))
    head = f"const auto {finish} = [&](int64_t {slot}, int64_t {cell}, {type_} {tree})"
    with kernel.out.block(head, ";"):
        at = f"{kernel.offset(node.results[0], [slot])} + {cell}"
        held = element_of([kernel.load(kernel.text(array), at) for array in node.results])
        kernel.out.add(Declare("const auto", joined, call(combine, held, tree)))
        for array, field in zip(node.results, fields(joined, len(sent)), strict=True):
            kernel.store(kernel.text(array), at, field)
    return load, combine, finish
