"""Values as `print` writes them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

import numpy as np

from mapal.ir.forms import Form, Group, Leaf, Rows, leaf_ranks
from mapal.ir.numerics import is_half


def float_text(value: np.floating[Any]) -> str:
    """The fewest digits that read back as `value` at its own width, without an exponent."""
    if math.isnan(value):
        return "NaN"
    sign = "-" if math.copysign(1, value) < 0 else ""
    if math.isinf(value):
        return f"{sign}inf"
    shortest = Decimal(np.format_float_scientific(abs(value), unique=True))
    # NumPy breaks a tie between two shortest texts toward the even one, and Mapal upward.
    digits = Context(prec=len(shortest.as_tuple().digits), rounding=ROUND_HALF_UP)
    nearest = digits.create_decimal_from_float(abs(float(value)))
    return f"{sign}{digits.normalize(max(shortest, nearest)):f}"


def scalar_text(value: Any) -> str:
    if is_half(value.dtype):
        return float_text(np.float32(float(value)))
    match value.dtype.kind:
        case "b":
            return "true" if value else "false"
        case "f":
            return float_text(value[()])
    return str(value)


def form_text(form: Form, values: Sequence[Any]) -> str:
    """NumPy scalars and arrays, one for each leaf of `form`, laid out as it says."""
    return _text(form, iter(values))


def _text(form: Form | str, values: Iterator[Any]) -> str:
    match form:
        case Leaf():
            return scalar_text(next(values))
        case Group(parts):
            return "".join([_text(part, values) for part in parts])
        case Rows(element):
            fields = [next(values) for _ in leaf_ranks(element)]
            rows = [form_text(element, row) for row in zip(*fields, strict=True)]
            return f"[{', '.join(rows)}]"
    return form
