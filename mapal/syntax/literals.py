"""The meaning of a number's or a string's text."""

from __future__ import annotations

import re
from dataclasses import replace

from mapal.diagnostics import SourceError
from mapal.ir.nodes import Span
from mapal.syntax import tree

MAX_NUMBER_LENGTH = 2000  # the exact decimal form of any `f64` is shorter


def _digits(alphabet: str) -> str:
    return f"[{alphabet}]+(?:_[{alphabet}]+)*"


_DECIMAL = _digits("0-9")
_INTEGER = re.compile(
    f"(0x{_digits('0-9a-fA-F')}|0b{_digits('01')}|{_DECIMAL})([iu](?:8|16|32|64))?"
)
_FLOAT = re.compile(rf"({_DECIMAL}(?:\.{_DECIMAL})?(?:[eE][+-]?{_DECIMAL})?)(f16|bf16|f32|f64)?")
_ESCAPES = {"n": "\n", "t": "\t", '"': '"', "\\": "\\"}


def integer(span: Span, text: str) -> tree.Integer:
    digits, suffix = _parts(_INTEGER, span, text)
    return tree.Integer(span, int(digits, {"0x": 16, "0b": 2}.get(digits[:2], 10)), suffix)


def decimal(span: Span, text: str) -> tree.Decimal:
    return tree.Decimal(span, *_parts(_FLOAT, span, text))


def _parts(form: re.Pattern[str], span: Span, text: str) -> tuple[str, str]:
    """The digits without their separators, and the suffix."""
    if len(text) > MAX_NUMBER_LENGTH:
        raise SourceError(span, f"this number is longer than {MAX_NUMBER_LENGTH} characters")
    if match := form.fullmatch(text):
        return match[1].replace("_", ""), match[2] or ""
    hint = "numbers look like `1_000`, `0xff`, `0b101`, `7u32`, `1e-5` and `0.5f32`"
    if whole := _FLOAT.fullmatch(text):
        hint = f"a float needs a point or an exponent: `{whole[1]}.0{whole[2]}`"
    raise SourceError(span, f"`{text}` is not a number", hint)


def signed_number(span: Span, text: str, is_float: bool) -> tree.Number | None:
    """A number given outside a program, if `text` is one. There a float needs no point."""
    try:
        digits = text.removeprefix("-")
        number = decimal(span, digits) if is_float else integer(span, digits)
    except SourceError:
        return None
    signed = negated(span, number) if text.startswith("-") else number
    assert isinstance(signed, tree.Integer | tree.Decimal)
    return signed


def negated(span: Span, operand: tree.Expression) -> tree.Expression:
    """`-operand`. Applied directly to a literal, the `-` is its sign."""
    match operand:
        case tree.Integer(negative=False):
            return replace(operand, span=span, negative=True)
        case tree.Decimal(text=text) if not text.startswith("-"):
            return replace(operand, span=span, text=f"-{text}")
    return tree.Prefix(span, "-", operand)


def string(span: Span, quoted: str) -> tree.String:
    def unescape(escape: re.Match[str]) -> str:
        if escape[1] not in _ESCAPES:
            where = Span(span.line, span.column + escape.start())
            hint = r"the escapes are `\n`, `\t`, `\"` and `\\`"
            raise SourceError(where, f"`{escape[0]}` is not an escape", hint)
        return _ESCAPES[escape[1]]

    return tree.String(span, re.sub(r"\\(.)", unescape, quoted)[1:-1])
