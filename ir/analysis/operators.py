"""Which operators may be regrouped and reordered without changing a bit."""

from __future__ import annotations

from collections.abc import Sequence

from mapal.ir import tuning
from mapal.ir.nodes import Combining, Constant, Map, Node, Prim, Region, Value
from mapal.ir.types import Scalar


def is_exact(op: str, scalar: Scalar) -> bool:
    """Whether `op` is associative and commutative on this type, NaN and -0 included."""
    if scalar is Scalar.BOOL:
        return op in ("and", "or", "not_equal")
    return op in ("min", "max") or (scalar.is_integer and op in ("add", "mul", "and", "or", "xor"))


def exact_operators(combine: Region) -> tuple[str, ...] | None:
    """For a `combine` that applies one exact operation to each field, those operations."""
    definitions = {node.result: node for node in combine.nodes if isinstance(node, Prim)}
    width, found = len(combine.results), []
    for k, result in enumerate(combine.results):
        node = definitions.get(result)
        if node is None or set(node.inputs) != {combine.params[k], combine.params[width + k]}:
            return None
        if not is_exact(node.op, node.inputs[0].type.scalar):
            return None
        found.append(node.op)
    return tuple(found)


def padded_bytes(fields: Sequence[Value]) -> int:
    """At least the size of an element with these fields, however they are aligned."""
    return max((value.type.scalar.bytes for value in fields), default=0) * len(fields)


def has_many_fields(*nodes: Node) -> bool:
    """Whether some operator's element is too wide for threads to pass to one another."""
    operators = (node for node in nodes if isinstance(node, Map | Combining))
    return any(len(node.results) > tuning.MOST_FIELDS for node in operators)


def is_orderless(combine: Region) -> bool:
    """Whether any grouping and order give the same bits: exact operations, `argmin`, `argmax`."""
    return exact_operators(combine) is not None or _keeps_first_extreme(combine)


def _keeps_first_extreme(combine: Region) -> bool:
    """Of two `(position, key)`, the extreme key and the least position that attains it."""
    definitions = {node.result: node for node in combine.nodes if isinstance(node, Prim)}

    def spells(value: Value, term: object) -> bool:
        if not isinstance(term, tuple):
            return value == term
        node, (op, *operands) = definitions.get(value), term
        return node is not None and node.op == op and all(map(spells, node.inputs, operands))

    if len(combine.results) != 2:
        return False
    (i, a, j, b), (position, best), none = combine.params, combine.results, Constant(Scalar.I32, -1)
    held = [("cast", ("select", ("attains", key, best), at, none)) for at, key in ((i, a), (j, b))]
    is_extreme = spells(best, ("min", a, b)) or spells(best, ("max", a, b))
    return is_extreme and spells(position, ("cast", ("min", *held)))
