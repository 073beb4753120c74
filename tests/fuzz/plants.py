"""Realistic bugs, each as a replacement in one file of the compiler."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Plant:
    path: str  # within the package
    right: str
    wrong: str
    backend: str = "emu"  # `oracle` is quicker, and enough for a bug in a rewrite


PLANTS = {
    "check-dropped-one-past-the-end": Plant(
        "ir/analysis/bounds.py", "between(p, 0, extent - 1)", "between(p, 0, extent)", "oracle"
    ),
    "proof-forgets-that-integers-wrap": Plant(
        "ir/analysis/bounds.py",
        " and self._facts.between(spelt, *value.type.scalar.limits)",
        "",
        "oracle",
    ),
    "fusion-reorders-traps": Plant(
        "ir/analysis/fusion.py", " and not self._has_effect(consumer)", "", "oracle"
    ),
    "multiply-and-add-fused": Plant(
        "ir/rewrite/simplify.py",
        "        for law in LAWS:\n",
        "        if getattr(node, 'op', '') == 'add' and node.result.type.scalar.is_float:\n"
        "            left = self._definitions.get(node.inputs[0])\n"
        "            if getattr(left, 'op', '') == 'mul':\n"
        "                node = replace(node, op='fma', inputs=(*left.inputs, node.inputs[1]))\n"
        "        for law in LAWS:\n",
        "oracle",
    ),
    "hoisted-past-its-guard": Plant("ir/rewrite/hoist.py", "if not failed:", "if True:", "oracle"),
    "live-array-updated-in-place": Plant(
        "ir/rewrite/explicit/ownership.py", "node.array in dying)", "node.array in owned)"
    ),
    "arena-slots-overlap": Plant("ir/analysis/arena.py", "[1] < start", "[1] <= start"),
    "swap-in-a-thread-is-a-copy": Plant("emit/serial.py", "if not move.is_exchange:", "if True:"),
    "barrier-missing-in-a-tree": Plant(
        "runtime_c/kernels/tree.cuh", "= own;\n    __syncthreads();", "= own;"
    ),
    "barrier-missing-in-a-tile": Plant(
        "runtime_c/kernels/tiles.cuh", "__syncthreads();\n    (panels.enter", "(panels.enter"
    ),
    "tile-skips-a-remainder-of-one": Plant(
        "runtime_c/kernels/tiles.cuh",
        "d < count % depth;",
        "d < count % depth && count % depth > 1;",
    ),
    "run-stores-past-its-remainder": Plant(
        "runtime_c/kernels/threads.cuh", "if (k < count) first[k]", "if (k <= count) first[k]"
    ),
    "soonest-trap-wins": Plant(
        "runtime_c/host/traps.cuh",
        "if (earlier_element_failed()) return;",
        "if (shared->launch == launch) return;",
    ),
    "empty-inner-map-hides-a-trap": Plant(
        "runtime_c/kernels/threads.cuh", "return count > 0 ? count : 1;", "return count;"
    ),
    "loop-is-a-map-whatever-its-positions": Plant(
        "ir/analysis/cells.py", "if len(layouts) == 1 else", "if layouts else", "oracle"
    ),
    "siblings-swap-their-traps": Plant(
        "ir/rewrite/launches/siblings.py",
        " and self._commute(group, after, before, node)",
        "",
        "oracle",
    ),
    "loop-writes-to-its-argument": Plant(
        "runtime_c/host/loops.cuh", "if (is_lent_) state_ = own_, is_lent_", "is_lent_"
    ),
}
