"""The arms that sizes alone choose, and their tests as a reader would write them."""

from __future__ import annotations

from typing import NamedTuple

from mapal.insight.amounts import of_poly
from mapal.ir import tuning
from mapal.ir.nodes import Constant, Prim, Region, Size, Switch, Value
from mapal.ir.poly import Poly
from mapal.ir.types import Scalar

# Each comparison, and its opposite.
_SIGNS = {
    "equal": ("==", "!="),
    "not_equal": ("!=", "=="),
    "less": ("<", ">="),
    "less_equal": ("<=", ">"),
    "greater": (">", "<="),
    "greater_equal": (">=", "<"),
}
_WIDENINGS = Scalar.I64, Scalar.F64  # which hold any size
_MOST_FACTORS, _LONGEST = 20, 1000  # as each step of arithmetic or logic may double them


class Condition(NamedTuple):
    text: str
    is_huge: bool  # it holds only where some count is over a thousand million
    is_usual: bool = False  # it fails only there


_Test = tuple[Condition, Condition]  # that it holds, and that it does not


def find_conditions(body: Region) -> dict[Region, Condition]:
    numbers: dict[Value, Poly] = {}
    tests: dict[Value, _Test] = {}
    arms: dict[Region, Condition] = {}
    for node in body.walk():
        if isinstance(node, Size):
            numbers[node.result] = node.extent
        elif isinstance(node, Switch) and node.selector in tests:
            sides = tests[node.selector]
            for arm, side, other in zip(node.regions, sides, reversed(sides), strict=True):
                arms[arm] = side._replace(is_usual=other.is_huge)
        elif isinstance(node, Prim):
            operands = [numbers.get(v) or tests.get(v) or _constant(v) for v in node.inputs]
            match _apply(node, operands):
                case Poly() as number if _is_short(number):
                    numbers[node.result] = number
                case (Condition() as holds, Condition() as fails) if len(holds.text) <= _LONGEST:
                    tests[node.result] = holds, fails
    return arms


def _constant(value: Value) -> Poly | None:
    if isinstance(value, Constant) and float(value.number).is_integer():
        return Poly.of(int(value.number))
    return None


def _is_short(number: Poly) -> bool:
    return sum(len(monomial) for monomial, _ in number.terms) <= _MOST_FACTORS


def _apply(node: Prim, operands: list[Poly | _Test | None]) -> Poly | _Test | None:
    is_integer = node.result.type.scalar.is_integer
    match node.op, operands:
        case "cast", [Poly() as number] if node.result.type.scalar in _WIDENINGS:
            return number
        case "add", [Poly() as a, Poly() as b]:
            return a + b
        case "sub", [Poly() as a, Poly() as b]:
            return a - b
        case "mul", [Poly() as a, Poly() as b]:
            return a * b
        case "div" | "rem", [Poly() as a, Poly(constant=int(b))] if is_integer and b > 0:
            return a.quotient(b) if node.op == "div" else a.remainder(b)
        case op, [Poly() as a, Poly() as b] if op in _SIGNS:
            return _compared(a, _SIGNS[op][0], b), _compared(a, _SIGNS[op][1], b)
        case "not", [(holds, fails)]:
            return fails, holds
        case "and", [(a_holds, a_fails), (b_holds, b_fails)]:
            return _both(a_holds, b_holds), _either(a_fails, b_fails)
        case "or", [(a_holds, a_fails), (b_holds, b_fails)]:
            return _either(a_holds, b_holds), _both(a_fails, b_fails)
    return None


def _compared(a: Poly, sign: str, b: Poly) -> Condition:
    is_huge = sign.startswith(">") and (b.constant or 0) >= tuning.MODERATE_SIZE
    return Condition(f"{of_poly(a)} {sign} {of_poly(b)}", is_huge)


def _both(a: Condition, b: Condition) -> Condition:
    sides = (f"({side.text})" if "||" in side.text else side.text for side in (a, b))
    return Condition(" && ".join(sides), a.is_huge or b.is_huge)


def _either(a: Condition, b: Condition) -> Condition:
    return Condition(f"{a.text} || {b.text}", a.is_huge and b.is_huge)
