"""Which operators may be regrouped and reordered without changing a bit."""

from __future__ import annotations

from mapal.ir.nodes import Prim, Region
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
