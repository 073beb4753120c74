"""Matrices that are computed cell by cell, laid out anew, and then read by something else."""

from __future__ import annotations

from mapal.fuzz.generate.combining import combined
from mapal.fuzz.generate.expressions import accumulate, constant, some_number
from mapal.fuzz.generate.indices import index
from mapal.fuzz.generate.scope import COLUMNS, ROWS, Scope, close_nest
from mapal.fuzz.types import Array
from mapal.ir.poly import Poly
from mapal.ir.types import Scalar


def layouts(scope: Scope) -> None:
    choose, scalar = scope.choose, some_number(scope)
    height, width = ROWS, COLUMNS
    matrix = scope.add_input(_matrix(scalar, height, width)).name
    for _ in range(choose.one((1, 2, 2, 3))):
        matrix = _joined(scope, scalar, height, width, matrix)
        match choose.one(("turned", "stacked", "reversed", "same")):
            case "turned":
                height, width, matrix = width, height, f"transpose({matrix})"
            case "stacked" if scope.affords(_matrix(scalar, height * 2, width)):
                other = scope.add_input(_matrix(scalar, height, width)).name
                height, matrix = height * 2, f"concat({matrix}, {other})"
            case "reversed":
                matrix = f"reverse({matrix})"
        matrix = scope.declare(_matrix(scalar, height, width), matrix)
    if choose.chance(0.6):
        flat = scope.declare(Array(scalar, height * width), f"flatten({matrix})")
        head = f"({constant(scope, scalar)}, {flat}) -> reduce"
        scope.declare(scalar, *combined(scope, head, scalar, height * width, exact=0.3))


def _matrix(scalar: Scalar, height: Poly, width: Poly) -> Array:
    return Array(Array(scalar, width), height)


def _joined(scope: Scope, scalar: Scalar, height: Poly, width: Poly, matrix: str) -> str:
    """Each cell of a new input, with one or two of `matrix`, most often from the same place."""
    counters = row, column = scope.counter(height), scope.counter(width)
    scopes, other = scope.nest(counters), scope.add_input(_matrix(scalar, height, width))
    cell, total = scopes[-1], f"{other.name}[{row.name}][{column.name}]"
    for _ in range(scope.choose.one((1, 1, 2))):
        i, j = (index(cell, extent, lambda: column.name) for extent in (height, width))
        total = cell.declare(scalar, accumulate(cell, scalar, f"{matrix}[{i}][{j}]", total))
    close_nest(scopes, counters, scalar, total)
    return scope.variables[-1].name
