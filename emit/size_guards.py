"""The arms that sizes alone choose. A call needs scratch only for the one that it will take."""

from __future__ import annotations

from collections.abc import Callable

from mapal.emit import expressions
from mapal.emit.code import call
from mapal.ir.analysis.storage import Buffer, StoragePlan
from mapal.ir.nodes import Constant, Prim, Region, Size, Switch, Value
from mapal.ir.poly import Poly
from mapal.ir.scalar_ops import row_of
from mapal.ir.types import BOOL

_LONGEST = 1000  # characters, as each operation may double a test


def guards_of_arms(body: Region, size: Callable[[Poly], str]) -> dict[Region, str]:
    """For each such arm, a C++ expression in the sizes that is true if it is taken."""
    if not (body.holds(Switch) and body.holds(Size)):
        return {}
    texts: dict[Value, str] = {}
    guards: dict[Region, str] = {}
    for node in body.walk():
        if isinstance(node, Switch) and node.selector.type == BOOL and node.selector in texts:
            test = texts[node.selector]
            guards |= zip(node.regions, (test, f"!{test}"), strict=True)
        elif isinstance(node, Size) and not node.is_over_stream:
            texts[node.result] = call("int32_t", size(node.extent))
        elif isinstance(node, Prim) and 0 < len(text := _operation(node, texts)) <= _LONGEST:
            texts[node.result] = text
    return guards


def _operation(node: Prim, texts: dict[Value, str]) -> str:
    is_known = all(value in texts or isinstance(value, Constant) for value in node.inputs)
    if not is_known or len(set(node.inputs)) < len(node.inputs):  # compilers warn of `n == n`
        return ""
    operands = [
        expressions.literal(v.type.scalar, v.number) if isinstance(v, Constant) else texts[v]
        for v in node.inputs
    ]
    op = row_of(node)
    return op.cxx.format(*operands, type=node.result.type.scalar.cxx)


def guards_of_buffers(arms: dict[Region, str], storage: StoragePlan) -> dict[Buffer, str]:
    """Those that hold nothing but values of one such arm."""
    within = {v: test for arm, test in arms.items() for n in arm.walk() for v in n.results}
    tests: dict[Buffer, set[str | None]] = {}
    for value, buffer in storage.buffers.items() if arms else ():
        tests.setdefault(buffer, set()).add(within.get(value))
    agreed = {buffer: found.pop() for buffer, found in tests.items() if len(found) == 1}
    return {buffer: test for buffer, test in agreed.items() if test}
