"""Reductions that are the same for many elements of a map, and may be safe only where they are."""

from __future__ import annotations

from mapal.fuzz.generate.combining import combined
from mapal.fuzz.generate.expressions import accumulate, constant, expression, some_number
from mapal.fuzz.generate.indices import guarded_index, index
from mapal.fuzz.generate.scope import COLUMNS, DEPTH, ROWS, Scope, close_nest
from mapal.fuzz.types import Array
from mapal.ir.poly import Poly
from mapal.ir.types import Scalar


def invariant(scope: Scope) -> None:
    choose, scalar = scope.choose, some_number(scope)
    counters = [scope.counter(extent) for extent in choose.one(([ROWS], [ROWS, COLUMNS]))]
    scopes, extent = scope.nest(counters), choose.one(counters).extent
    cell, table = scopes[-1], scope.add_input(Array(scalar, extent))
    key = scope.add_input(Scalar.I32, extent + 3, least=-1).name
    own = cell.declare(scalar, expression(cell, scalar, 1))
    match choose.one(("guarded", "guarded", "shared", "by axis")):
        case "guarded":
            test, truth, at = guarded_index(scope, extent, lambda: key)
            arm = cell.block(Poly.of(1))
            total = _total(arm, scalar, f"{table.name}[{at}]")
            taken = arm.braced(f"{test} -> {{ -{str(truth).lower()}-> {{", total)
            total = cell.declare(scalar, *taken, f"-{str(not truth).lower()}-> {own}; }}")
        case "shared":
            total = _total(cell, scalar, f"{table.name}[{index(scope, extent, lambda: key)}]")
        case _:
            axis = next(counter for counter in counters if counter.extent == extent)
            total = _total(cell, scalar, f"{table.name}[{axis.name}]")
    close_nest(scopes, counters, scalar, accumulate(cell, scalar, own, total))


def _total(scope: Scope, scalar: Scalar, factor: str) -> str:
    source, step = scope.add_input(Array(scalar, DEPTH)), scope.counter(DEPTH)
    term = accumulate(scope, scalar, factor, f"{source.name}[{step.name}]")
    terms = scope.declare(Array(scalar, DEPTH), *scope.block(DEPTH, step).over(step, term))
    head = f"({constant(scope, scalar)}, {terms}) -> reduce"
    return scope.declare(scalar, *combined(scope, head, scalar, DEPTH, exact=0.3))
