"""What the outcome of a test says about the integers that it compares."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mapal.ir.nodes import Node, Prim, Value

# For a comparison that holds: which operand is the lesser, and whether they may be equal.
ORDERS = {
    "less": (0, False),
    "less_equal": (0, True),
    "greater": (1, False),
    "greater_equal": (1, True),
}


@dataclass(frozen=True, slots=True)
class Ordering:
    """`low < high`, or with `or_equal`, `low <= high`, between integers."""

    low: Value
    high: Value
    or_equal: bool


def comparisons(
    test: Value, truth: bool, definitions: Mapping[Value, Node]
) -> Iterator[tuple[Prim, bool]]:
    """The comparisons of integers whose outcome is known when the `bool` `test` equals `truth`."""
    pending = {(test, truth): None}
    seen = set()
    while pending:
        (test, truth), _ = pending.popitem()
        node = definitions.get(test)
        if not isinstance(node, Prim) or (test, truth) in seen:
            continue
        seen.add((test, truth))
        if node.op in ("not", "and" if truth else "or"):
            pending |= {(operand, truth != (node.op == "not")): None for operand in node.inputs}
        elif node.inputs[0].type.scalar.is_integer:
            yield node, truth


def orderings(test: Value, truth: bool, definitions: Mapping[Value, Node]) -> Iterator[Ordering]:
    """What those comparisons say of which integer is the lesser."""
    for node, holds in comparisons(test, truth, definitions):
        if node.op in ORDERS:
            lesser, or_equal = ORDERS[node.op]
            lesser = lesser if holds else 1 - lesser
            yield Ordering(node.inputs[lesser], node.inputs[1 - lesser], or_equal == holds)
        elif node.op == ("equal" if holds else "not_equal"):
            yield Ordering(node.inputs[0], node.inputs[1], or_equal=True)
            yield Ordering(node.inputs[1], node.inputs[0], or_equal=True)
