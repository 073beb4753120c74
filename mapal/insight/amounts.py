"""Sizes for a reader: numbers where the program fixes them, and otherwise short formulas."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Sequence

from mapal.insight.explanation import Amount
from mapal.ir.analysis.traffic import Flow
from mapal.ir.analysis.work import estimate
from mapal.ir.poly import Poly, Symbol
from mapal.ir.types import Scalar, Type

_SLOT_BYTES = 256
_BYTES = {scalar.cxx: scalar.bytes for scalar in Scalar} | {"TrapRecord": _SLOT_BYTES}
_TEMPLATE = re.compile(r"(bytes_of|runs_in_row)<(?:Fields<)?([\w, ]+)>+\(")


class _Undecided(Exception):
    """The runtime decides, by rules of its own."""


def of_poly(poly: Poly) -> Amount:
    if poly.constant is not None:
        return poly.constant
    return poly.render(lambda symbol: re.sub(r"^(\w+) (\w+)$", r"\1_\2", symbol.name))


def of_slot(types: Iterable[Type]) -> Amount:
    """The bytes of a slot in which these take turns."""
    return of_poly(_largest([_aligned(type_.count * type_.scalar.bytes) for type_ in types]))


def of_cxx(expression: str) -> Amount:
    """One of the emitter's own expressions. But for its templates, it is also Python."""
    try:
        tree = ast.parse(_TEMPLATE.sub(r"\1('\2', ", expression or "0"), mode="eval")
        return of_poly(_value(tree.body))
    except (SyntaxError, _Undecided):
        return None


def _value(node: ast.expr) -> Poly:
    """A call that cannot be worked out becomes an unknown, whose name is its text."""
    match node:
        case ast.Constant(int(number)):
            return Poly.of(number)
        case ast.Name(name):
            return Poly.of(Symbol(name))
        case ast.BinOp(left, ast.Add(), right):
            return _value(left) + _value(right)
        case ast.BinOp(left, ast.Sub(), right):
            return _value(left) - _value(right)
        case ast.BinOp(left, ast.Mult(), right):
            return _value(left) * _value(right)
        case ast.BinOp(ast.BinOp(_, ast.Add()) as left, ast.Div(), ast.Constant(int(divisor))):
            return _ceil_div(_value(left) - (divisor - 1), divisor)
        case ast.BinOp(left, ast.Div(), ast.Constant(int(divisor))):
            return _value(left).quotient(divisor)
        case ast.Call(ast.Name("ceil_div"), [dividend, ast.Constant(int(divisor))]):
            match dividend:
                case ast.Call(ast.Name("ceil_div"), [inner, ast.Constant(int(first))]):
                    return _ceil_div(_value(inner), first * divisor)
            return _ceil_div(_value(dividend), divisor)
        case ast.Call(ast.Name("at_least_one"), [count]):
            return _largest([_value(count), Poly.of(1)])
        case ast.Call(ast.Name("larger_of"), counts):
            return _largest([*map(_value, counts)])
        case ast.Call(ast.Name("bytes_of"), [ast.Constant(str(fields)), *counts]):
            return _aligned(Poly.product(map(_value, counts)) * _struct_bytes(fields.split(", ")))
        case ast.Call(ast.Name("runs_in_row"), [ast.Constant(str(length)), row]):
            if (extent := _value(row).constant) is not None:
                is_ragged = extent % int(length) > 0  # and then a row's first run may be short
                return _ceil_div(Poly.of(extent + (int(length) - 1) * is_ragged), int(length))
    raise _Undecided


def _call(name: str, *arguments: Poly | int) -> Poly:
    return Poly.of(Symbol(f"{name}({', '.join(str(of_poly(Poly.of(a))) for a in arguments)})"))


def _ceil_div(dividend: Poly, divisor: int) -> Poly:
    if dividend.constant is None:
        return _call("ceil_div", dividend, divisor)
    return Poly.of(-(-dividend.constant // divisor))


def _aligned(bytes_: Poly) -> Poly:
    if bytes_.constant is None:
        return _call("aligned", bytes_)
    return _ceil_div(bytes_, _SLOT_BYTES) * _SLOT_BYTES


def _largest(counts: Sequence[Poly]) -> Poly:
    numbers = [count.constant for count in counts if count.constant is not None]
    rivals = [*dict.fromkeys(count for count in counts if count.constant is None)]
    rivals += [Poly.of(max(numbers))] if numbers else []
    return _call("max", *rivals) if rivals[1:] else rivals[0]


def _struct_bytes(fields: Sequence[str]) -> int:
    """Fields of unlike widths are padded as the runtime pleases."""
    widths = {_BYTES.get(field) for field in fields}
    if len(widths) > 1 or (width := widths.pop()) is None:
        raise _Undecided
    return width * len(fields)


def total(amounts: Iterable[Amount]) -> Amount:
    if None in (listed := list(amounts)):
        return None
    parts = (Poly.of(Symbol(a) if isinstance(a, str) else a or 0) for a in listed)
    return of_poly(sum(parts, Poly()))


def of_flows(flows: Iterable[Flow]) -> Amount:
    """In bytes."""
    return of_poly(sum((_least(f.at_most) * f.value.type.scalar.bytes for f in flows), Poly()))


def _least(counts: Sequence[Poly]) -> Poly:
    """Their order is taken as known if it is the same for any large sizes."""
    fewer, *rest = sorted(counts, key=estimate)
    is_known = all(set(fewer.symbols) <= set(other.symbols) for other in rest)
    return fewer if is_known else _call("min", *counts)
