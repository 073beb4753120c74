"""Maps of folds or trees whose reads are shared along rows and columns, as in a matrix product."""

from __future__ import annotations

from collections.abc import Sequence

from mapal.fuzz.generate.combining import combined
from mapal.fuzz.generate.expressions import accumulate, convert, expression, some_number
from mapal.fuzz.generate.scope import COLUMNS, DEPTH, ROWS, Scope, close_nest
from mapal.fuzz.generate.values import Values
from mapal.fuzz.types import Array, Record, Type, Variable
from mapal.ir.poly import Poly
from mapal.ir.types import Scalar

_BATCH = Poly.of(2)
_LARGE = ROWS + 240, Poly.of(120), DEPTH + 16  # on the emulator this takes the largest tile
_FEW_AND_LONG = ((9, 17, 224), (17, 8, 513), (8, 9, 1600))  # blocks share out the longer ones


def product(scope: Scope) -> None:
    choose = scope.choose
    height, width, depth = ROWS, ROWS if choose.chance(0.15) else COLUMNS, DEPTH
    is_tree = choose.chance(0.4)
    if is_tree and scope.draft.most_cells > 100_000 and choose.chance(0.4):
        height, width, depth = map(Poly.of, choose.one(_FEW_AND_LONG))
    elif scope.draft.most_cells > 100_000 and choose.chance(0.15):
        height, width, depth = _LARGE
    shaped_product(scope, (height, width, depth), is_tree, reduced=0.35)


def shaped_product(scope: Scope, extents: Sequence[Poly], is_tree: bool, reduced: float) -> None:
    """From its rows, columns and steps. Each row of results is `reduced` by that chance."""
    choose, (height, width, depth) = scope.choose, extents
    row, column = scope.counter(height), scope.counter(width)
    batch = [scope.counter(_BATCH)] if choose.chance(0.2) else []
    axes = [*batch, row, column]
    merged = axes[-choose.one((2, 3)) :] if reduced < 1 and choose.chance(0.3) else []
    if merged:
        axes[-len(merged) :] = [scope.counter(Poly.product(axis.extent for axis in merged))]
    scopes = scope.nest(axes)
    inner = scopes[-1]
    if merged:
        _split(inner, axes[-1], merged)
    arm = inner.block(Poly.of(1)) if scope.draft.strays(0.15) else inner
    result = (_tree if is_tree else _fold)(arm, batch, row, column, depth)
    if arm is not inner:
        head = f"{row.name} {choose.one(('<', '>=', '=='))} {column.name} -> {{ -true-> {{"
        otherwise = f"-false-> {Values(inner).simple(result.type)}; }}"
        inner.declare(result.type, *arm.braced(head, result.name), otherwise)
        result = inner.variables[-1]
    if choose.chance(0.1):
        _fold(inner, batch, row, column, DEPTH)
    tail, type_ = result.name, result.type
    if scope.draft.strays(0.4):
        type_ = some_number(inner)
        tail = expression(inner, type_)
    if not merged and choose.chance(reduced):
        tail = _reduced(scopes[-2], scopes.pop(), axes.pop(), type_, tail)
    close_nest(scopes, axes, type_, tail)


def _reduced(scope: Scope, body: Scope, counter: Variable, type_: Type, tail: str) -> str:
    """Reduces the map of `body`, whose array is no variable, so that nothing else reads it."""
    first, terms = Values(scope).simple(type_), scope.draft.fresh("v")
    *lines, last = body.over(counter, tail)
    scope.lines += [*lines, f"{last} -> {terms};"]
    head = f"({first}, {terms}) -> reduce"
    return scope.declare(type_, *combined(scope, head, type_, counter.extent, 0.4))


def _split(scope: Scope, flat: Variable, digits: list[Variable]) -> None:
    rest = flat.name
    for digit in reversed(digits[1:]):
        scope.lines.append(f"{rest} % ({digit.below}) -> {digit.name};")
        rest = f"{rest} / ({digit.below})"
    scope.lines.append(f"{rest} -> {digits[0].name};")
    scope.variables += digits


def _fold(
    scope: Scope, batch: list[Variable], row: Variable, column: Variable, depth: Poly
) -> Variable:
    choose, scalar = scope.choose, some_number(scope)
    type_: Type = Record((scalar, some_number(scope))) if choose.chance(0.2) else scalar
    step, state = scope.counter(depth), scope.draft.fresh("s")
    first = Values(scope).simple(type_)
    body, x, y = _step(scope, scalar, batch, (row, column), step, is_serial=True)
    if isinstance(type_, Record):
        other = type_.fields[1]
        assert isinstance(other, Scalar)
        second = accumulate(body, other, f"{state}.1", expression(body, other, 1))
        tail = type_.construct([f"{state}.0 + {x} * {y}", second])
    elif choose.chance(0.5):
        tail = accumulate(body, scalar, state, f"({expression(body, scalar, 1)} + {x} * {y})")
    else:
        tail = f"{state} + {x} * {y}"
    head = f"({first}, [0..{depth}]) -> fold {{ {state}, {step.name} ->"
    scope.declare(type_, *body.braced(head, tail))
    return scope.variables[-1]


def _tree(
    scope: Scope, batch: list[Variable], row: Variable, column: Variable, depth: Poly
) -> Variable:
    scalar, step = some_number(scope), scope.counter(depth)
    body, x, y = _step(scope, scalar, batch, (row, column), step, is_serial=False)
    _reduced(scope, body, step, scalar, f"{x} {scope.choose.one('*+-')} {y}")
    return scope.variables[-1]


def _step(
    scope: Scope,
    scalar: Scalar,
    batch: list[Variable],
    axes: Sequence[Variable],
    step: Variable,
    *,
    is_serial: bool,
) -> tuple[Scope, str, str]:
    """The block of a step, with its two operands. Each may be centred, as in a correlation."""
    shifts = [_centring(scope, scalar, batch, axis, step.extent) for axis in axes]
    body = scope.block(step.extent, step, is_serial=is_serial)
    x, y = (
        body.declare(scalar, _operand(body, scalar, batch, axis, step) + shift)
        for axis, shift in zip(axes, shifts, strict=True)
    )
    return body, x, y


def _centring(
    scope: Scope, scalar: Scalar, batch: list[Variable], axis: Variable, depth: Poly
) -> str:
    if not scope.draft.strays(0.12):
        return ""
    body = scope.block(depth, step := scope.counter(depth))
    return f" - {_reduced(scope, body, step, scalar, _operand(body, scalar, batch, axis, step))}"


def _operand(
    scope: Scope, scalar: Scalar, batch: list[Variable], axis: Variable, step: Variable
) -> str:
    """A read at `axis` and `step`, in either order, of a nested or a flat matrix."""
    choose = scope.choose
    stored = scope.some_scalar() if choose.chance(0.15) else scalar
    major, minor = (step, axis) if choose.chance(0.5) else (axis, step)
    places = [(each.name, each.extent) for each in batch if choose.chance(0.7)]
    at, width = minor.name, minor.extent
    if choose.chance(0.15):
        at, width = f"{at} + 1", width + 1
    elif choose.chance(0.1):
        at = f"({width} - 1 - {at})"
    if choose.chance(0.3):
        places.append((f"{major.name} * ({width}) + {at}", major.extent * width))
    else:
        places += [(major.name, major.extent), (at, width)]
    type_: Type = stored
    for _, extent in reversed(places):
        type_ = Array(type_, extent)
    same = [variable for variable in scope.visible() if variable.type == type_]
    matrix = choose.recent(same) if same and choose.chance(0.7) else scope.add_input(type_)
    return convert(matrix.name + "".join(f"[{index}]" for index, _ in places), stored, scalar)
