"""Bounds on what a short program can make the compiler build, far above what real ones need."""

from __future__ import annotations

from mapal.check import types
from mapal.diagnostics import SourceError
from mapal.ir.nodes import Span
from mapal.ir.poly import Division, Poly
from mapal.ir.types import MAX_DIMENSION

MAX_LEAVES = 4096
MAX_RANK = 32
MAX_REDUCTIONS = 8  # one in the block of another; each can double the code inside it
MAX_SIZE_WEIGHT = 200
MAX_INSTANCES = 10_000
MAX_SHAPES = 100_000


def require_modest_type(span: Span, type_: types.Type) -> None:
    if types.leaf_count(type_) > MAX_LEAVES:
        message = f"this value has more fields than the limit of {MAX_LEAVES}"
        raise SourceError(span, message, "use an array")
    if types.rank(type_) > MAX_RANK:
        raise SourceError(span, f"this array has more dimensions than the limit of {MAX_RANK}")


def is_modest_size(size: Poly) -> bool:
    return _weight(size) <= MAX_SIZE_WEIGHT


def _weight(size: Poly) -> int:
    """Roughly, the length of the expanded polynomial in factors."""
    return sum(
        1
        + coefficient.bit_length() // 32
        + sum(4 + _weight(atom.dividend) if isinstance(atom, Division) else 1 for atom in monomial)
        for monomial, coefficient in size.terms
    )


def is_out_of_range(dimension: Poly) -> bool:
    return dimension.constant is not None and not 0 <= dimension.constant <= MAX_DIMENSION
