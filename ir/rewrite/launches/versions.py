"""A map is either of two copies of itself, and in one of them no size is near the limit of `i32`.

Sizes left to run time may be so large that `i + 2` or `i + n` wraps, so a stencil's indices cannot
be proved in range. In the copy for all sizes of use, they can.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

from mapal.ir import tuning
from mapal.ir.analysis.bounds import plan_bounds
from mapal.ir.analysis.nests import outermost_maps
from mapal.ir.nodes import (
    STREAM_LENGTH,
    CheckIndex,
    Fold,
    Loop,
    Node,
    Prim,
    Size,
    Switch,
    Value,
    walk,
)
from mapal.ir.poly import Poly
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.rebuild import each_function
from mapal.ir.rewrite.spelling import Speller


def version_by_size(program: Program) -> Program:
    if not any(function.sizes for function in program.functions.values()):
        return program

    def versioned(function: Function) -> Function:
        maps = [node for node in outermost_maps(function.body) if _may_gain(node)]
        if not maps or not function.sizes or STREAM_LENGTH in function.sizes:
            return function
        always, moderate = plan_bounds(function), plan_bounds(function, tuning.MODERATE_SIZE)
        gains = set(moderate.proved - always.proved)
        gains.update(n for n, exact in moderate.operands.items() if exact != always.operands.get(n))
        chosen = {node for node in maps if gains.intersection(node.body.walk())}
        loops = {node for node in function.body.outside_maps() if _only_repeats(node, chosen)}
        chosen = chosen.difference(walk(loops)) | loops
        return _Versioner(chosen).function(function) if chosen else function

    return each_function(program, versioned)


def _only_repeats(node: Node, maps: set[Node]) -> bool:
    """Such a loop is copied whole, so that one launch can make several of its passes."""
    if not isinstance(node, Fold | Loop):
        return False
    work = [
        inner for inner in node.body.outside_maps() if not isinstance(inner, Prim | Size | Switch)
    ]
    return len(work) == 1 and work[0] in maps


def _dimensions(node: Node) -> list[Poly]:
    """Those of its operators and of the arrays that they read, where they are not constants."""
    nodes = list(walk([node]))
    found = [size for inner in nodes for size in inner.sizes]
    found += (size for inner in nodes for value in inner.inputs for size in value.type.shape)
    return [size for size in dict.fromkeys(found) if size.constant is None]


def _may_gain(node: Node) -> bool:
    inside = list(node.body.walk())
    return (
        len(inside) <= tuning.INLINE_SINGLE_NODES
        and any(isinstance(n, CheckIndex) or _is_limit(n) for n in inside)
        and bool(_dimensions(node))
    )


def _is_limit(node: Node) -> bool:
    is_choice = isinstance(node, Prim) and node.op in ("min", "max", "rem")
    return is_choice and node.result.type.scalar.is_integer


class _Versioner(Speller):
    def __init__(self, chosen: set[Node]) -> None:
        super().__init__()
        self._chosen = chosen

    def rebuild(self, node: Node) -> Sequence[Value]:
        if node not in self._chosen:
            return super().rebuild(node)
        sizes = map(self.out.size, _dimensions(node))
        tests = [self.op("less_equal", size, tuning.MODERATE_SIZE) for size in sizes]
        copy = partial(super().rebuild, node)
        return self.choose(reduce(partial(self.op, "and"), tests), copy, copy)
