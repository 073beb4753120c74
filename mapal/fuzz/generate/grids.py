"""A stencil applied to a grid again and again, which can make several passes in a launch."""

from __future__ import annotations

from mapal.fuzz.generate.expressions import accumulate, expression, some_number
from mapal.fuzz.generate.scope import COLUMNS, ROWS, Scope
from mapal.fuzz.generate.values import Values
from mapal.fuzz.types import Array, Variable
from mapal.ir.poly import Poly

# How an index is moved by `d` and kept below `n`.
_CLAMPED = ("max({i} - {d}, 0)", "min({i} + {d}, {n} - 1)", "{i}")
_WRAPPED = ("({i} + {d}) % {n}", "{i}")


def repeated_stencil(scope: Scope) -> None:
    choose, scalar = scope.choose, some_number(scope)
    grid, passes = Array(Array(scalar, COLUMNS), ROWS), Poly.of(choose.one((3, 1, 9, 17)))
    first = scope.add_input(grid).name if scope.has_inputs else Values(scope).simple(grid)
    held, row, column = scope.draft.fresh("s"), scope.counter(ROWS), scope.counter(COLUMNS)
    each_pass = scope.block(passes, is_serial=True)
    each_row = each_pass.block(ROWS, row)
    each_cell = each_row.block(COLUMNS, column)
    edges = {axis.name: choose.one((_CLAMPED, _CLAMPED, _WRAPPED)) for axis in (row, column)}

    def moved(axis: Variable) -> str:
        form = choose.one(edges[axis.name])
        return form.format(i=axis.name, n=axis.below, d=choose.one((1, 1, 2)))

    total = f"({expression(each_cell, scalar, 0)})"
    for _ in range(choose.one((2, 3, 4))):
        read = f"{held}[{moved(row)}][{moved(column)}]"
        total = each_cell.declare(scalar, accumulate(each_cell, scalar, read, total))
    cells = each_cell.over(column, total)
    rows = each_row.over(row, *cells)
    head = f"({first}, [0..{passes}]) -> fold {{ {held}, {scope.draft.fresh('n')} ->"
    scope.declare(grid, *each_pass.braced(head, *rows))
