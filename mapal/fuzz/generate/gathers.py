"""Maps that do little but index, to try the bounds proofs and the order of traps."""

from __future__ import annotations

from mapal.fuzz.generate.expressions import accumulate, read, some_number
from mapal.fuzz.generate.scope import COLUMNS, ROWS, Scope
from mapal.fuzz.generate.values import Values
from mapal.fuzz.types import Array, Variable
from mapal.ir.poly import Poly
from mapal.ir.types import Scalar


def gather(scope: Scope) -> None:
    scalar = some_number(scope)
    if scope.choose.chance(0.35):
        _nested(scope, scalar)
        return
    extent = scope.some_extent()
    made = _level(scope, scalar, extent, None)
    if scope.choose.chance(0.7):
        made = _level(scope, scalar, extent, made)
    if scope.choose.chance(0.2):
        Values(scope).tree(Array(scalar, extent), made.name)


def _level(scope: Scope, scalar: Scalar, extent: Poly, before: Variable | None) -> Variable:
    """A map that reads an argument, and each element of the map before it once."""
    counter = scope.counter(extent)
    inner = scope.block(extent, counter)
    tail = _reads(inner, scalar, extent)
    if before:
        tail = accumulate(inner, scalar, tail, f"{before.name}[{counter.name}]")
    scope.declare(Array(scalar, extent), *inner.over(counter, tail))
    return scope.variables[-1]


def _nested(scope: Scope, scalar: Scalar) -> None:
    """The outer level reads too, and must trap even if the inner one is empty."""
    row, column = scope.counter(ROWS), scope.counter(COLUMNS)
    outer = scope.block(ROWS, row)
    first = outer.declare(scalar, _reads(outer, scalar, scope.choose.one((ROWS, COLUMNS))))
    inner = outer.block(COLUMNS, column)
    extent = scope.choose.one((ROWS, COLUMNS, ROWS * COLUMNS))
    tail = accumulate(inner, scalar, first, _reads(inner, scalar, extent))
    type_ = Array(scalar, COLUMNS)
    rows = outer.declare(type_, *inner.over(column, tail))
    scope.declare(Array(type_, ROWS), *outer.over(row, rows))


def _reads(scope: Scope, scalar: Scalar, extent: Poly) -> str:
    source = scope.add_input(Array(scalar, extent + scope.choose.one((0, 0, 0, 2))))
    first = read(scope, source, scalar)
    if scope.choose.chance(0.5):
        return accumulate(scope, scalar, first, read(scope, source, scalar))
    return first
