"""The scalar operations that NumPy lacks or defines differently. Operands broadcast."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

import numpy as np


def nearest_float(exact: Fraction, dtype: np.dtype[Any]) -> Any:
    """`exact` rounded once to `dtype`, to nearest with ties to even."""
    info, magnitude = np.finfo(dtype), abs(exact)
    exponent = magnitude.numerator.bit_length() - magnitude.denominator.bit_length()
    exponent -= magnitude < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    rounded = round(magnitude / unit) * unit
    value = math.inf if rounded >= 2**info.maxexp else float(rounded)
    return dtype.type(-value if exact < 0 else value)


def fma(a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, rounded once."""
    return np.vectorize(_exact_fma, otypes=[a.dtype])(a, b, c, a.dtype)[()]


def _exact_fma(a: float, b: float, c: float, dtype: np.dtype[Any]) -> Any:
    a, b, c = float(a), float(b), float(c)
    if not (math.isfinite(a) and math.isfinite(b) and a and b):
        return a * b + c
    if not math.isfinite(c):
        return c
    return nearest_float(Fraction(a) * Fraction(b) + Fraction(c), dtype)


def remainder(a: Any, b: Any) -> Any:
    """With the dividend's sign. `MIN % -1` is 0."""
    return np.fmod(a, b)


def quotient(a: Any, b: Any) -> Any:
    """Toward zero. `MIN / -1` is `MIN`."""
    return (a - remainder(a, b)) // b


def _shift_count(value: Any, count: Any) -> Any:
    return (count & count.dtype.type(8 * value.dtype.itemsize - 1)).astype(value.dtype)


def shift_left(value: Any, count: Any) -> Any:
    return value << _shift_count(value, count)


def shift_right(value: Any, count: Any) -> Any:
    return value >> _shift_count(value, count)


def select(condition: Any, chosen: Any, other: Any) -> Any:
    return np.where(condition, chosen, other)[()]


def minimum(a: Any, b: Any) -> Any:
    """Passes NaN on, and puts -0 below +0."""
    return select(a == b, select(np.signbit(a), a, b), np.minimum(a, b))


def maximum(a: Any, b: Any) -> Any:
    return select(a == b, select(np.signbit(a), b, a), np.maximum(a, b))


def cast(value: Any, dtype: np.dtype[Any]) -> Any:
    """Float to integer truncates and saturates, and NaN gives 0. The rest is as in C."""
    if value.dtype.kind != "f" or dtype.kind == "f":
        return value.astype(dtype)
    info, wide = np.iinfo(dtype), value.astype(np.float64)
    high, low = wide >= float(info.max), wide <= float(info.min)
    inside = np.where(high | low | np.isnan(wide), 0.0, wide).astype(dtype)
    return select(high, dtype.type(info.max), select(low, dtype.type(info.min), inside))
