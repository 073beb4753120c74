"""Composition: a call is its callee's body. Fusion and bounds proofs then reach through it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from mapal.ir import tuning
from mapal.ir.analysis.effects import Effect, plan_effects
from mapal.ir.analysis.work import plan_work
from mapal.ir.nodes import STREAM_LENGTH, Call, Mma, Node, Reduce, Region, Value
from mapal.ir.program import Program
from mapal.ir.rewrite.rebuild import Rebuilder

_MOST_DEPTH = 32  # C++ compilers limit how deeply blocks nest


def inline_calls(program: Program) -> Program:
    if not program.holds(Call):
        return program
    roots = {entry.function for entry in program.entries}
    chosen = _worth_inlining(program, roots)
    functions = {
        function.name: _Inliner(program, chosen).function(function)
        for function in program.callees_first()
        if function.name in roots or function.name not in chosen
    }
    return replace(program, functions=functions)


def _worth_inlining(program: Program, roots: set[str]) -> set[str]:
    """Functions on arrays, with checks, or that may compute an index. The rest read best apart."""
    effects, work = plan_effects(program), plan_work(program)
    calls = Counter(callee for caller in program.functions.values() for callee in caller.callees())
    chosen: dict[str, tuple[int, int]] = {}
    multiplying: set[str] = set()  # called from a map, these would never reach the tensor cores
    for function in program.callees_first():
        name = function.name
        size, depth = _measure(function.body, chosen)
        has_product = any(isinstance(node, Mma) for node in function.body.walk())
        if has_product or multiplying.intersection(function.callees()):
            multiplying.add(name)
        is_shared = calls[name] + (name in roots) > 1 and name not in multiplying
        limit = tuning.INLINE_SHARED_NODES if is_shared else tuning.INLINE_SINGLE_NODES
        helps = (
            work.functions[name].uses_arrays
            or Effect.TRAP in effects.functions[name]
            or not all(value.type.scalar.is_float for value in function.body.results)
        )
        is_stream = STREAM_LENGTH in function.sizes  # its length becomes a size only by a call
        if helps and not is_stream and size <= limit and depth <= _MOST_DEPTH:
            chosen[name] = size, depth
    return set(chosen)


def _measure(region: Region, inlined: dict[str, tuple[int, int]]) -> tuple[int, int]:
    """The number of nodes and the depth of nesting, after inlining."""
    size = depth = 0
    for node in region.nodes:
        parts = [(n, d + 1) for n, d in (_measure(inner, inlined) for inner in node.regions)]
        if isinstance(node, Call) and node.callee in inlined:
            parts.append(inlined[node.callee])
        copies = 2 if isinstance(node, Reduce) else 1  # its block may be written out twice
        size += 1 + copies * sum(n for n, _ in parts)
        depth = max([depth, *(d for _, d in parts)])
    return size, depth


class _Inliner(Rebuilder):
    def __init__(self, program: Program, chosen: set[str]) -> None:
        super().__init__()
        self._program, self._chosen = program, chosen

    def rebuild(self, node: Node) -> Sequence[Value]:
        if not (isinstance(node, Call) and node.callee in self._chosen):
            return super().rebuild(node)
        callee = self._program.functions[node.callee]
        given = (size.substitute(self.sizes) for size in node.sizes)
        outer, self.sizes = self.sizes, dict(zip(callee.sizes, given, strict=True))
        results = self.splice(callee.body, self.new(node.inputs))
        self.sizes = outer
        return results
