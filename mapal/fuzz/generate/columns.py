"""Passes down the columns of a matrix that keep its layout, as a softmax or a normalisation has."""

from __future__ import annotations

from mapal.fuzz.generate.choices import Weighted
from mapal.fuzz.generate.combining import combined
from mapal.fuzz.generate.expressions import accumulate, constant, expression, some_number
from mapal.fuzz.generate.scope import COLUMNS, DEPTH, LONG, ROWS, Scope, close_nest
from mapal.fuzz.types import Array, Variable
from mapal.ir.poly import Poly
from mapal.ir.types import Scalar

_SHAPES = (
    (6, (ROWS, COLUMNS)),
    (1, (ROWS * DEPTH, Poly.of(17))),
    (1, (LONG, Poly.of(3))),
    (1, (Poly.of(3), LONG)),
)


def columns(scope: Scope, shapes: Weighted[tuple[Poly, Poly]] = _SHAPES) -> None:
    scalar, (height, width) = some_number(scope), scope.choose.weighted(shapes)
    matrix = _Matrix(scope, scalar, height, width)
    for _ in range(scope.choose.one((1, 2, 2, 3))):
        scope.choose.weighted([(3, matrix.normalise), (1, matrix.scan)])()


class _Matrix:
    """Each method declares the next from the last."""

    def __init__(self, scope: Scope, scalar: Scalar, height: Poly, width: Poly) -> None:
        self._scope, self._scalar, self._height, self._width = scope, scalar, height, width
        self._type = Array(Array(scalar, width), height)
        self._name = scope.add_input(self._type).name

    def normalise(self) -> None:
        scope, scalar = self._scope, self._scalar
        inner, head, column = self._each_column()
        wire = f"({constant(scope, scalar)}, {column}) -> reduce"
        tree = combined(inner, wire, scalar, self._height, exact=0.4)
        totals = scope.declare(Array(scalar, self._width), *inner.braced(head, *tree))
        i, j = counters = scope.counter(self._height), scope.counter(self._width)
        scopes = scope.nest(counters)
        total = scopes[-1].declare(scalar, f"{totals}[{j.name}]")
        own = scopes[-1].declare(scalar, f"{self._name}[{i.name}][{j.name}]")
        if scope.choose.chance(0.4):
            own = expression(scopes[-1], scalar, 1)
        close_nest(scopes, counters, scalar, accumulate(scope, scalar, own, total))
        self._name = scope.variables[-1].name

    def scan(self) -> None:
        inner, head, column = self._each_column()
        running = combined(inner, f"{column} -> scan", self._scalar, self._height, exact=0.3)
        *lines, last = inner.braced(head, *running)
        self._name = self._scope.declare(self._type, *lines, f"{last} -> transpose")

    def _each_column(self) -> tuple[Scope, str, str]:
        """The block of a map over the columns, its head, and what it calls the column."""
        scope, type_ = self._scope, Array(self._scalar, self._height)
        if scope.choose.chance(0.5):
            column = Variable(scope.draft.fresh("x"), type_)
            head = f"transpose({self._name}) -> map {{ {column.name} ->"
            return scope.block(self._width, column), head, column.name
        i, j = scope.counter(self._height), scope.counter(self._width)
        inner = scope.block(self._width, j)
        reads = inner.block(self._height, i).over(i, f"{self._name}[{i.name}][{j.name}]")
        return inner, f"[0..{self._width}] -> map {{ {j.name} ->", inner.declare(type_, *reads)
