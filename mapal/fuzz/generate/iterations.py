"""Operators in the company that changes how they run: beside others, and in the host's loops."""

from __future__ import annotations

from mapal.fuzz.generate.combining import combined
from mapal.fuzz.generate.expressions import accumulate, convert, some_number
from mapal.fuzz.generate.scope import DEPTH, Scope
from mapal.fuzz.generate.values import Values
from mapal.fuzz.types import Array, Record, Variable
from mapal.ir.poly import Poly
from mapal.ir.types import Scalar

_PASSES = (3, 2, 1, 0, 66)  # the last is enough for a batch of launches to come again


def siblings(scope: Scope) -> None:
    """Reductions, scans and maps over one extent, which often can share a kernel."""
    extent, values = scope.long_extent(), Values(scope)
    for zero in reversed(range(scope.choose.one((2, 3, 4)))):
        array = Array(scope.some_scalar(), extent)
        if scope.draft.may_slip and scope.choose.chance(0.7):  # each traps sooner than the last
            at = scope.counter(extent).name
            quotients = f"[0..{extent}] -> map {{ {at} -> 60 / ({at} - {zero}) }}"
            integers = Array(Scalar.I32, extent)
            values.tree(integers, scope.declare(integers, quotients))
            continue
        kind = scope.choose.one(("reduce", "scan", "map"))
        if kind == "reduce":
            values.tree(array)
            continue
        if kind == "scan":
            head = f"{values.operand(array)} -> scan"
            scope.declare(array, *combined(scope, head, array.element, extent, exact=0.3))
        source = scope.variables[-1] if kind == "scan" else None
        values.mapped(Array(scope.some_scalar(), extent), source)


def self_scaled_scatter(scope: Scope) -> None:
    """Its operator reads the array that it starts from, which nothing needs afterwards."""
    choose, scalar, count = scope.choose, some_number(scope), scope.long_extent()
    length = choose.one((4, 1, 33))
    type_ = Array(scalar, Poly.of(length))
    given = scope.add_input(type_).name
    head = choose.one((f"{given} -> scan {{ l, r -> l - r }}", f"{given} -> reverse"))
    slots, left, right = (scope.draft.fresh(prefix) for prefix in "vlr")
    scope.lines.append(f"{head} -> {slots};")
    at, sent = scope.add_input(Array(Scalar.I32, count), type_.extent), Array(scalar, count)
    wire = f"({slots}, {at.name}, {Values(scope).operand(sent)})"
    tail = accumulate(scope, scalar, left, f"({right} * {slots}[{choose.one((0, length - 1))}])")
    scope.declare(type_, f"{wire} -> scatter {{ {left}, {right} -> {tail} }}")


def iteration(scope: Scope) -> None:
    """A fold that carries an array, and a scalar that comes from reducing it."""
    choose, scalar = scope.choose, some_number(scope)
    array, passes = Array(some_number(scope), DEPTH), Poly.of(choose.one(_PASSES))
    is_lent = scope.has_inputs and choose.chance(0.7)
    first = scope.add_input(array).name if is_lent else Values(scope).operand(array)
    held, total = Variable(scope.draft.fresh("s"), array), Variable(scope.draft.fresh("s"), scalar)
    step = scope.counter(passes)
    seen = [held, total, step] if choose.chance(0.3) else [held, total]
    inner = scope.block(passes, *seen, is_serial=True)
    new = Values(inner).mapped(array, held)
    assert isinstance(array.element, Scalar)
    reduced = convert(Values(inner).tree(array, new), array.element, scalar)
    tail = f"({new}, {accumulate(inner, scalar, total.name, f'({reduced})')})"
    wire = f"(({first}, {Values(scope).simple(scalar)}), [0..{passes}])"
    head = f"{wire} -> fold {{ ({held.name}, {total.name}), {step.name} ->"
    scope.declare(Record((array, scalar)), *inner.braced(head, tail))
