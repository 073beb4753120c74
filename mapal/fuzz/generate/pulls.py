"""A few long folds over the rows of a shared table, as in the forces among bodies."""

from __future__ import annotations

from mapal.fuzz.generate.expressions import accumulate, constant, expression, some_number
from mapal.fuzz.generate.scope import DEPTH, ROWS, Scope, close_nest
from mapal.fuzz.types import Array, Type
from mapal.ir.poly import Poly

_STEPS = (Poly.of(256), Poly.of(301), DEPTH + 250)
_WORK = 14  # operations on each step's operands: enough for lanes to share them out


def pulls(scope: Scope) -> None:
    choose, scalar = scope.choose, some_number(scope)
    width, steps = Poly.of(choose.one((1, 2, 3, 4))), choose.one(_STEPS)
    table = scope.add_input(Array(Array(scalar, width), steps))
    own = scope.add_input(Array(scalar, ROWS))
    cell, step, part = scope.counter(ROWS), scope.counter(steps), scope.counter(width)
    scopes = scope.nest([cell])
    body = scopes[-1].block(steps, step, is_serial=True)
    pull = body.declare(scalar, f"{own.name}[{cell.name}] + {expression(body, scalar, 1)}")
    for k in range(_WORK):
        operand = f"{table.name}[{step.name}][{k} % {width}]"
        pull = body.declare(scalar, f"{pull} * {operand} {choose.one('+-')} {operand}")

    state = scope.draft.fresh("s")
    type_: Type = scalar if choose.chance(0.5) else Array(scalar, width)
    if type_ is scalar:
        first, tail = constant(scope, scalar), accumulate(body, scalar, state, pull)
    else:
        first, inner = f"[{constant(scope, scalar)}; {width}]", body.block(width, part)
        each = accumulate(inner, scalar, f"{state}[{part.name}]", pull)
        tail = body.declare(type_, *inner.over(part, each))
    head = f"({first}, [0..{steps}]) -> fold {{ {state}, {step.name} ->"
    close_nest(scopes, [cell], type_, scopes[-1].declare(type_, *body.braced(head, tail)))
