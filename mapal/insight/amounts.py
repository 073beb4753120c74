"""Sizes for a reader: numbers where the program fixes them, and otherwise short formulas."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from math import prod

from mapal.emit.code import bare
from mapal.insight.explanation import Amount
from mapal.ir.analysis.traffic import Flow
from mapal.ir.analysis.work import estimate
from mapal.ir.poly import Poly
from mapal.ir.types import Scalar

_SLOT_BYTES = 256
_BYTES = {scalar.cxx: scalar.bytes for scalar in Scalar} | {"TrapRecord": _SLOT_BYTES}
_FUNCTIONS: Mapping[str, Callable[[list[int]], int]] = {
    "": lambda numbers: numbers[0],
    "aligned": lambda numbers: -(-numbers[0] // _SLOT_BYTES) * _SLOT_BYTES,
    "at_least_one": lambda numbers: max(*numbers, 1),
    "ceil_div": lambda numbers: -(-numbers[0] // numbers[1]),
    "larger_of": max,
}
# A call that cannot be worked out has its punctuation hidden, so that the next one out matches.
_INNERMOST_CALL = re.compile(r"(\w*)(?:<(\w+)>)?\(([^()]*)\)")
_PRODUCT = re.compile(r"\d+( \* \d+)*")
_OPERAND = re.compile(r"\w*(\x01[^\x01]*\x03)?")  # a name, a number or a simple call
_RUNTIME = re.compile(r"[.{]|::|ctx")  # its objects
_HIDE, _SHOW = str.maketrans("(,)", "\x01\x02\x03"), str.maketrans("\x01\x02\x03", "(,)")


def of_poly(poly: Poly) -> Amount:
    return str(poly) if poly.constant is None else poly.constant


def of_cxx(expression: str) -> Amount:
    """One of the emitter's own expressions, worked out from the inside as far as it is constant."""

    def worked_out(call: re.Match[str]) -> str:
        name, type_, arguments = call[1], call[2], call[3].split(", ")
        if name == "bytes_of" and type_ in _BYTES:
            factors = [str(_BYTES[type_]), *filter(None, arguments)]
            product = " * ".join(f if _OPERAND.fullmatch(f) else f"({f})" for f in factors)
            return f"aligned({product.removeprefix('1 * ').translate(_HIDE)})"
        if name in _FUNCTIONS and all(map(_PRODUCT.fullmatch, arguments)):
            return str(_FUNCTIONS[name]([prod(map(int, a.split("*"))) for a in arguments]))
        return call[0].translate(_HIDE)

    text, changes = f"({expression or 0})", 1
    while changes:
        text, changes = _INNERMOST_CALL.subn(worked_out, text)
    if _RUNTIME.search(text):
        return None
    return int(text) if text.isdigit() else bare(text.translate(_SHOW))


def total(amounts: Iterable[Amount]) -> Amount:
    if None in (listed := list(amounts)):
        return None
    number = sum(amount for amount in listed if isinstance(amount, int))
    formulas = [amount for amount in listed if isinstance(amount, str)]
    return " + ".join([*formulas, *[str(number)] * bool(number)]) if formulas else number


def of_flows(flows: Iterable[Flow]) -> Amount:
    """In bytes."""
    known, undecided = Poly(), Counter[str]()
    for flow in flows:
        width, (fewer, *rest) = flow.value.type.scalar.bytes, sorted(flow.at_most, key=estimate)
        if all(_are_comparable(fewer, other) for other in rest):
            known += fewer * width
        else:
            undecided[f"min({', '.join(map(str, flow.at_most))})"] += width
    return total([of_poly(known), *(f"{width} * {least}" for least, width in undecided.items())])


def _are_comparable(a: Poly, b: Poly) -> bool:
    """Whether their order is the same for any large sizes."""
    return set(a.symbols) <= set(b.symbols)
