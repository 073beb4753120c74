"""Indices that are only just in range, or when the draft slips, only just outside it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeAlias

from mapal.fuzz.generate.scope import Scope
from mapal.fuzz.types import Array, Variable
from mapal.ir.poly import Poly
from mapal.ir.types import Scalar

# A weight, a form that is in range, and a form like it that may not be. In them `i` is an index
# of the extent `n`, `x` is any `i32`, and `c` is a small positive number.
Form: TypeAlias = tuple[float, str, str]
AnyInteger: TypeAlias = Callable[[], str]

_FROM_AN_INDEX: tuple[Form, ...] = (
    (14, "{i}", "{i} + {c}"),
    (2, "{n} - 1 - {i}", "{n} - {i}"),
    (1.5, "min({i} + {c}, {n} - 1)", "min({i} + {c}, {n})"),
    (1.5, "max({i} - {c}, 0)", "max({i} - {c}, -1)"),
    (1, "({i} + {c}) % {n}", "({i} - {c}) % {n}"),
    (0.5, "({i} * 7 + {c}) % {n}", "({i} + {c}) % ({n} + 1)"),
    (0.5, "{i} / {c}", "{i} * 2"),
    (0.5, "({i} + {n}) / 2", "({i} + {n} + 1) / 2"),
    (0.5, "{i} as u8", "({i} + 120) as i8 as i32 - 120"),
    (0.5, "{i} as u64", "{i} as u32 - 1"),
    (0.4, "{i} + 2147483647 - 2147483647", "({i} + 2147483647) % {n}"),
    (0.4, "max(min({i} * 1073741824, {n} - 1), 0)", "min({i} * 1073741824, {n} - 1)"),
    (0.4, "select({i} > 0, {i} - 1, {i})", "select({i} > 0, {i}, {i} - 1)"),
    (0.3, "{i} - ({i} > 0) as i32", "{i} + ({i} > 0) as i32"),
)
_FROM_ANYTHING: tuple[Form, ...] = (
    (1, "{n} - 1", "{n}"),
    (1, "{n} / 2", "{x}"),
    (3, "{x} as u32 % {n} as u32", "{x} % {n}"),
    (2, "clamp({x}, 0, {n} - 1)", "clamp({x}, 0, {n})"),
    (1, "{x} & ({n} - 1)", "{x} & {n}"),
    (0.5, "({x} % {n} + {n}) % {n}", "{x} % {n} + {n} - 1"),
)
# Tests of an index `x`, and whether it is in range when they are true.
_TESTS: tuple[tuple[Form, bool], ...] = (
    ((3, "{x} >= 0 && {x} < {n}", "{x} >= 0 && {x} <= {n}"), True),
    ((2, "{x} < 0 || {x} >= {n}", "{x} < 0 || {x} > {n}"), False),
    ((1, "{x} > -1 && {n} > {x}", "{x} > -1 || {n} > {x}"), True),
    ((1, "!({x} < 0) && {x} <= {n} - 1", "!({x} < -1) && {x} <= {n} - 1"), True),
    ((1, "({x} as u32) < {n} as u32", "{x} < {n}"), True),
    ((0.5, "{x} >= 0 && {x} as i64 + 1 <= {n} as i64", "{x} >= 0 && {x} + 1 <= {n}"), True),
)
# Tests that only keep a neighbour of `i` in range, and that neighbour.
_NEIGHBOURS: tuple[tuple[Form, str], ...] = (
    ((2, "{i} + {c} < {n}", "{i} + {c} <= {n}"), "{i} + {c}"),
    ((2, "{i} >= {c}", "{i} + 1 >= {c}"), "{i} - {c}"),
    ((1, "{i} != 0", "{i} != 1"), "{i} - 1"),
    ((1, "{i} != {n} - 1", "{i} != {n}"), "{i} + 1"),
    ((0.5, "{i} < {n} - {c}", "{i} + 2147483647 < {n}"), "{i} + {c}"),
)


def index(scope: Scope, extent: Poly, any_integer: AnyInteger) -> str:
    choose = scope.choose
    known = list(_known_indices(scope, extent))
    if known and not choose.chance(0.08):
        return _write(scope, _FROM_AN_INDEX, extent, i=choose.recent(known))
    counters = _counters(scope)
    if counters and scope.has_inputs and choose.chance(0.3):
        counter, length = choose.recent(counters)
        picks = scope.add_input(Array(Scalar.I32, length), extent + 3 * scope.draft.slips())
        return f"{picks.name}[{counter}]"
    x = choose.recent(counters)[0] if counters and choose.chance(0.6) else any_integer()
    return _write(scope, _FROM_ANYTHING, extent, x=x)


def guarded_index(scope: Scope, extent: Poly, any_integer: AnyInteger) -> tuple[str, bool, str]:
    """A test, the truth value under which an index is in range, and that index."""
    choose, known = scope.choose, list(_known_indices(scope, extent))
    holes = {"n": _operand(extent), "c": choose.one("1123"), "i": known[-1] if known else ""}
    if known and choose.chance(0.5):
        form, neighbour = choose.weighted((pair[0][0], pair) for pair in _NEIGHBOURS)
        return _variant(scope, form).format(**holes), True, neighbour.format(**holes)
    x = "({i} * 2 - {c})".format(**holes) if known else any_integer()
    form, truth = choose.weighted((pair[0][0], pair) for pair in _TESTS)
    return _variant(scope, form).format(x=x, **holes), truth, x


def _variant(scope: Scope, form: Form) -> str:
    _, right, slipped = form
    return slipped if scope.draft.slips() else right


def _write(scope: Scope, forms: tuple[Form, ...], extent: Poly, **holes: str) -> str:
    if scope.draft.slips():
        pattern = scope.choose.one(forms)[2]
    else:
        pattern = scope.choose.weighted(form[:2] for form in forms)
    step = scope.choose.one("1123") if "{c}" in pattern else ""
    return pattern.format(n=_operand(extent), c=step, **holes)


def _operand(extent: Poly) -> str:
    return str(extent) if str(extent).isalnum() else f"({extent})"


def _counters(scope: Scope) -> list[tuple[str, Poly]]:
    def is_counter(variable: Variable) -> bool:
        return variable.type is Scalar.I32

    return [(v.name, v.below) for v in scope.visible() if is_counter(v) and v.below is not None]


def _known_indices(scope: Scope, extent: Poly) -> Iterator[str]:
    """Expressions in the enclosing counters that lie below `extent`."""
    counters = _counters(scope)
    for name, below in counters:
        spare = (extent - below).constant
        if spare is not None and spare >= 0:
            yield name
            if spare:
                yield f"({name} + {spare})"
        elif below == extent.quotient(2):
            yield f"(2 * {name} + 1)"
        elif extent.terms and (other := below.divided_by(extent)) is not None and other.terms:
            yield f"({name} / {_operand(other)})"
            yield f"({name} % {_operand(extent)})"
        for inner, width in counters:
            if inner != name and below * width == extent:
                yield f"({name} * {_operand(width)} + {inner})"
