"""Roundabout ways to pass a value on, for the parts of the language that compute nothing."""

from __future__ import annotations

from mapal.fuzz.generate.scope import Scope
from mapal.fuzz.types import Array, Type, Variable
from mapal.ir.scalar_ops import NUMBERS

DEFINITIONS = {
    "TWO": "const TWO = 1 + 1;\n",
    "either": "fn either<T>(c: bool, a: T, b: T) -> T { c -> { -true-> a; -false-> b; } }\n",
    "last": "fn last<T, Z>(xs: [T; Z + 1]) -> T { xs[Z] }\n",
    "flipped": "fn flipped<A, B>(a: A, b: B) -> (B, A) { a -> ret.1; b -> ret.0; }\n",
}

# Chains from `x`, of the same type as `y`, to `x` or `y`; `p` is a `bool` and `t` a fresh name.
_FOR_ANY = (
    "either({p}, {x}, {y})",
    "[{y}, {x}] -> last",
    "({x}, TWO) -> fill -> last",
    "({y}, {x}) -> flipped -> ({t}, _); {t}",
    "{x} -> {{ -> {t}; -> {t}_; }} -> (_, {t}__); {t}__",
    "{x} -> seq {{ -> {t}; ({t}, {y}) }} -> ({t}_, _); {t}_",
)
_FOR_ARRAYS = (
    "zip({y}, {x}) -> unzip -> (_, {t}); {t}",
    "len({x}) -> iota -> map {{ {t} -> {x}[len({y}) - 1 - {t}] }}",
)
_FOR_NUMBERS = ("{x} -> * {y} + {x} -> - {y}", "({x}, {y}, {x}) -> clamp")


def respelt(scope: Scope, one: Variable, other: Variable, test: str) -> str:
    forms = _FOR_ANY + _special_forms(one.type)
    holes = {"x": one.name, "y": other.name, "p": test, "t": scope.draft.fresh("t")}
    chain = scope.choose.one(forms).format(**holes)
    if scope.may_print and scope.choose.chance(0.3):
        scope.lines.append(f"time() -> {scope.draft.fresh('now')};")
    return scope.declare(one.type, chain)


def _special_forms(type_: Type) -> tuple[str, ...]:
    if isinstance(type_, Array):
        return _FOR_ARRAYS
    return _FOR_NUMBERS if type_ in NUMBERS else ()
