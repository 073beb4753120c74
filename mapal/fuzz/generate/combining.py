"""The blocks of `reduce`, `scan` and `scatter`, which must be total."""

from __future__ import annotations

from mapal.fuzz.generate.expressions import accumulate
from mapal.fuzz.generate.scope import Scope
from mapal.fuzz.types import Array, Record, Type
from mapal.ir.poly import Poly
from mapal.ir.scalar_ops import NUMBERS
from mapal.ir.types import Scalar

_CHOICES = ("min({}, {})", "max({}, {})")
_EXACT_ON_INTEGERS = (*["({} + {})"] * 4, *(f"({{}} {o} {{}})" for o in "*&|^"), *_CHOICES)
_EXACT_ON_BOOLS = ("({} && {})", "({} || {})", "({} != {})")


def combined(scope: Scope, head: str, element: Type, extent: Poly, exact: float) -> list[str]:
    """The lines of `head` with a block that runs `extent` times, and is exact by that chance."""
    left, right = scope.draft.fresh("l"), scope.draft.fresh("r")
    inner = scope.block(extent)
    tail = merged(inner, element, left, right, is_exact=scope.choose.chance(exact))
    return inner.braced(f"{head} {{ {left}, {right} ->", tail)


def merged(scope: Scope, type_: Type, left: str, right: str, *, is_exact: bool) -> str:
    """An exact operator is associative and commutative, and any other seldom is."""
    match type_:
        case Record((key, *_)) if key in NUMBERS and not is_exact and scope.choose.chance(0.3):
            test = f"{type_.project(right, 0)} > {type_.project(left, 0)}"
            return scope.declare(type_, f"{test} -> {{ -true-> {right}; -false-> {left}; }}")
        case Record(fields):
            order = range(len(fields)) if is_exact else shuffled(scope, type_)
            pairs = [(type_.project(left, k), type_.project(right, j)) for k, j in enumerate(order)]
            return type_.construct(
                [
                    merged(scope, field, *pair, is_exact=is_exact)
                    for field, pair in zip(fields, pairs, strict=True)
                ]
            )
        case Array(element, extent):
            inner, pair = scope.block(extent), scope.draft.fresh("p")
            tail = merged(inner, element, f"{pair}.0", f"{pair}.1", is_exact=is_exact)
            head = f"zip({left}, {right}) -> map {{ {pair} ->"
            return scope.declare(type_, *inner.braced(head, tail))
    if not is_exact or type_.is_half:
        return accumulate(scope, type_, left, right)
    operands = (right, left) if scope.choose.chance(0.2) else (left, right)
    return scope.choose.one(_exact_forms(type_)).format(*operands)


def _exact_forms(scalar: Scalar) -> tuple[str, ...]:
    if scalar is Scalar.BOOL:
        return _EXACT_ON_BOOLS
    return _EXACT_ON_INTEGERS if scalar.is_integer else _CHOICES


def shuffled(scope: Scope, record: Record) -> list[int]:
    """For each field, one of the same type."""
    order = list(range(len(record.fields)))
    if len(set(record.fields)) == 1 and scope.choose.chance(0.5):
        return [*order[1:], 0]
    return order
