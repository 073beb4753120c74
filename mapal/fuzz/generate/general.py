"""Steps of any type, with no schedule in mind."""

from __future__ import annotations

from collections.abc import Callable

from mapal.fuzz.generate.scope import COLUMNS, ROWS, Scope
from mapal.fuzz.generate.statements import Statements
from mapal.fuzz.generate.values import Values
from mapal.fuzz.types import Array, Type, Variable


def _element(scope: Scope) -> Type:
    return scope.some_record() if scope.choose.chance(0.25) else scope.some_scalar()


def chain(scope: Scope) -> None:
    """Maps that feed one another."""
    extent = scope.some_extent()
    for _ in range(scope.choose.one((1, 2, 2, 3))):
        Values(scope).mapped(Array(_element(scope), extent))


def nest(scope: Scope) -> None:
    inner = scope.choose.one((COLUMNS, COLUMNS, ROWS, scope.some_extent(200)))
    type_ = Array(_element(scope), inner)
    for _ in range(scope.choose.weighted([(5, 1), (1, 2)])):
        type_ = Array(type_, scope.some_extent(scope.draft.cells(type_)))
    Values(scope).mapped(type_)


def tree(scope: Scope) -> None:
    Values(scope).tree(_long_array(scope))


def _long_array(scope: Scope) -> Array:
    element = scope.some_array(1) if scope.choose.chance(0.15) else _element(scope)
    return Array(element, scope.long_extent(scope.draft.cells(element)))


def collective(scope: Scope) -> None:
    """At the top, or once for each element of a map."""
    if not scope.choose.chance(0.25):
        _named_collective(scope)
        return
    extent = scope.some_extent(200)
    counter = scope.counter(extent)
    inner = scope.block(extent, counter)
    made = _named_collective(inner)
    lines = inner.over(counter, made.name)
    scope.declare(Array(made.type, extent), *lines)


def _named_collective(scope: Scope) -> Variable:
    shapes: list[tuple[float, Callable[[], Type]]] = [
        (6, lambda: _long_array(scope)),
        (2, scope.some_array),
        (3, lambda: _element(scope)),
    ]
    Values(scope).collective(scope.choose.weighted(shapes)())
    return scope.variables[-1]


def construct(scope: Scope) -> None:
    type_ = scope.some_type()
    text = Values(scope).construct(type_)
    if not text.isidentifier():
        scope.declare(type_, text)


def imperative(scope: Scope) -> None:
    type_ = scope.some_array() if scope.choose.chance(0.7) else scope.some_record(2)
    if scope.choose.chance(0.25):
        type_ = Array(type_, scope.some_extent(20 * scope.draft.cells(type_)))
    for _ in range(scope.choose.one((1, 1, 2, 3))):
        Values(scope).mutable(type_)
    scope.draft.constructs += 1
    Statements(scope, Values).some(4)
