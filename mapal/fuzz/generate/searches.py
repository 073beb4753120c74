"""Loops within an element whose length is data, and which would never end on padding."""

from __future__ import annotations

from mapal.fuzz.generate.scope import Scope
from mapal.fuzz.types import Type, Variable
from mapal.ir.poly import Poly
from mapal.ir.types import Scalar

_BELOW = Poly.of(40)
# Each changes `y`, and ends if it is positive. All but the last go on for ever from zero.
_LOOPS = (
    "loop {{ {y} & 1 -> {{ -0-> {{ {y} >> 1 -> {y}; -> loop; }} -_-> {{}} }} }}",
    "loop {{ {y} < 50 -> {{ -true-> {{ {y} * 3 -> {y}; -> loop; }} -false-> {{}} }} }}",
    "loop {{ {y} > 5 -> {{ -true-> {{ {y} - 6 -> {y}; -> loop; }} -false-> {{}} }} }}",
)


def positive_input(scope: Scope, type_: Type) -> Variable:
    """Small numbers of any type, none of which is zero."""
    return scope.add_input(type_, _BELOW, least=1)


def searched(scope: Scope, positive: str, scalar: Scalar) -> str:
    """A number that a loop makes from one of those."""
    y = scope.declare(Scalar.I32, f"{positive} as i32", is_mutable=True)
    scope.lines.append(scope.choose.one(_LOOPS).format(y=y))
    if scope.draft.slips():
        return scope.declare(scalar, f"(99 / ({y} - 3)) as {scalar}")
    return scope.declare(scalar, f"{y} as {scalar}")
