"""`mma`: alone, batched or in serial code, on rearranged factors, with maps over its results."""

from __future__ import annotations

from collections.abc import Sequence

from mapal.fuzz.generate.expressions import convert, expression
from mapal.fuzz.generate.scope import COLUMNS, DEPTH, ROWS, Scope
from mapal.fuzz.generate.values import Values
from mapal.fuzz.types import Array, Type, Variable
from mapal.ir.poly import Poly
from mapal.ir.types import Scalar

_FACTORS = (Scalar.BF16, Scalar.F16, Scalar.I8)
_BATCH = 2


def tensor_product(scope: Scope) -> None:
    _batched(scope, [], scope.choose.weighted([(5, 0), (4, 1), (1, 2)]))
    if scope.draft.strays(0.3):
        _epilogue(scope, scope.variables[-1], scope.some_scalar())


def _batched(scope: Scope, batch: Sequence[Variable], levels: int) -> Variable:
    if not levels:
        return _product(scope, batch)
    extent = Poly.of(_BATCH)
    counter = scope.counter(extent)
    inner = scope.block(extent, counter)
    made = _batched(inner, [*batch, counter], levels - 1)
    tail = made.name
    if scope.draft.strays(0.15):  # a guard keeps the product in one thread
        guarded = scope.block(extent, counter)
        other = Values(guarded).simple(made.type)
        arm = inner.braced("-true-> {", made.name)
        guarded.lines += [f"{counter.name} > 0 -> {{", *arm, f"-false-> {other};"]
        inner, tail = guarded, "}"
    scope.declare(Array(made.type, extent), *inner.over(counter, tail))
    return scope.variables[-1]


def _product(scope: Scope, batch: Sequence[Variable]) -> Variable:
    choose, scalar = scope.choose, scope.choose.one(_FACTORS)
    depth = choose.weighted([(4, DEPTH), (1, DEPTH * 8), (1, COLUMNS)])
    left = _factor(scope, batch, scalar, ROWS, depth)
    made = _multiplied(scope, left, _factor(scope, batch, scalar, depth, COLUMNS), scalar, COLUMNS)
    if choose.chance(0.2):
        left = _epilogue(scope, made, scalar).name
        right = _factor(scope, batch, scalar, COLUMNS, DEPTH)
        made = _multiplied(scope, left, right, scalar, DEPTH)
    return _epilogue(scope, made, scope.some_scalar()) if scope.draft.strays(0.4) else made


def _multiplied(scope: Scope, a: str, b: str, scalar: Scalar, columns: Poly) -> Variable:
    assert scalar.mma_total is not None
    text = f"({a}, {b}) -> mma" if scope.choose.chance(0.3) else f"mma({a}, {b})"
    scope.declare(Array(Array(scalar.mma_total, columns), ROWS), text)
    return scope.variables[-1]


def _factor(
    scope: Scope, batch: Sequence[Variable], scalar: Scalar, rows: Poly, width: Poly
) -> str:
    choose, type_ = scope.choose, Array(Array(scalar, width), rows)
    if choose.chance(0.3):
        return f"transpose({_factor(scope, batch, scalar, width, rows)})"
    if choose.chance(0.15):
        return Values(scope).operand(type_)
    if choose.chance(0.25):
        margin = choose.one((1, 16))
        whole = scope.declare(
            Array(Array(scalar, width + margin), rows),
            _factor(scope, batch, scalar, rows, width + margin),
        )
        row = choose.weighted([(3, "i"), (1, f"{rows} - 1 - i")])
        element = f"{whole}[{row}][j + {margin}]"
        return scope.declare(
            type_, f"[0..{rows}] -> map {{ i -> [0..{width}] -> map {{ j -> {element} }} }}"
        )
    indices = [counter.name for counter in batch if choose.chance(0.7)]
    stored: Type = type_
    for _ in indices:
        stored = Array(stored, Poly.of(_BATCH))
    places = (f"[{index}{' + 1' * scope.draft.slips()}]" for index in indices)
    return scope.add_input(stored).name + "".join(places)


def _epilogue(scope: Scope, source: Variable, scalar: Scalar) -> Variable:
    """A map over every element of `source`."""
    assert isinstance(source.type, Array)
    extent = source.type.extent
    counter, item = scope.counter(extent), Variable(scope.draft.fresh("x"), source.type.element)
    inner = scope.block(extent, counter, item)
    if isinstance(item.type, Scalar):
        is_cast = scope.choose.chance(0.5)
        tail = convert(item.name, item.type, scalar) if is_cast else expression(inner, scalar)
        made = Variable(tail, scalar)
    else:
        made = _epilogue(inner, item, scalar)
    head = f"enumerate({source.name}) -> map {{ ({counter.name}, {item.name}) ->"
    scope.declare(Array(made.type, extent), *inner.braced(head, made.name))
    return scope.variables[-1]
