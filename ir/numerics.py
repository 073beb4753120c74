"""The scalar operations that NumPy lacks or defines differently. Operands broadcast."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

import numpy as np


def is_half(dtype: np.dtype[Any]) -> bool:
    """NumPy takes the `bfloat16` of `ml_dtypes` for plain bytes, of kind `V`."""
    return dtype.itemsize == 2 and dtype.kind in "fV"


def float_info(dtype: np.dtype[Any]) -> np.finfo[Any]:
    if dtype.kind == "f":
        return np.finfo(dtype)
    import ml_dtypes

    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


def nearest_float(exact: Fraction, dtype: np.dtype[Any]) -> Any:
    """`exact` rounded once to `dtype`, to nearest with ties to even."""
    info, magnitude = float_info(dtype), abs(exact)
    exponent = magnitude.numerator.bit_length() - magnitude.denominator.bit_length()
    exponent -= magnitude < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    rounded = round(magnitude / unit) * unit
    value = math.inf if rounded >= 2**info.maxexp else float(rounded)
    return dtype.type(-value if exact < 0 else value)


def fma(a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, rounded once."""
    return (_fma_f32 if a.dtype == np.float32 else _fma_f64)(*np.broadcast_arrays(a, b, c))[()]


def _two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded sum, and exactly what the rounding lost (Knuth)."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def _two_product(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded `f64` product, and exactly what the rounding lost (Dekker)."""

    def halves(value: Any) -> tuple[Any, Any]:
        scaled = value * (2.0**27 + 1)
        high = scaled - (scaled - value)
        return high, value - high

    product, (a_high, a_low), (b_high, b_low) = a * b, halves(a), halves(b)
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def _sum_to_odd(a: Any, b: Any) -> Any:
    """The `f64` sum if that is exact, and otherwise its neighbour whose last bit is set."""
    total, lost = _two_sum(a, b)
    inexact = np.abs(lost) > 0  # false for the NaN that an infinite sum loses
    rounded_away = inexact & (np.signbit(lost) != np.signbit(total))
    return ((total.view(np.int64) - rounded_away) | inexact).view(np.float64)


def _fma_f32(a: Any, b: Any, c: Any) -> Any:
    """In `f64` the product is exact, and rounding the sum twice is wrong only at a tie."""
    product = np.multiply(a, b, dtype=np.float64)
    total = np.asarray(product + c)
    doubtful = total.view(np.int64).astype(np.uint32) << 4 == 0  # a tie's low 28 bits are clear
    if doubtful.any():
        doubtful &= (total - product != c) | (total - c != product)  # and the sum was rounded
        total[doubtful] = _sum_to_odd(product[doubtful], c[doubtful].astype(np.float64))
    return total.astype(np.float32)


def _fma_f64(a: Any, b: Any, c: Any) -> Any:
    product, emulated = a * b, _emulated_fma(a, b, c)
    ordinary = np.isfinite(a) & np.isfinite(b) & (a != 0) & (b != 0)
    result = np.where(ordinary, np.where(np.isfinite(c), emulated, c), product + c)
    tiny = np.minimum(np.minimum(np.abs(a), np.abs(b)), np.abs(product)) < 2.0**-900
    if (extreme := ordinary & np.isfinite(c) & (tiny | ~np.isfinite(emulated))).any():
        result[extreme] = _scaled_fma(a[extreme], b[extreme], c[extreme])
    return result


def _emulated_fma(a: Any, b: Any, c: Any) -> Any:
    """Boldo and Melquiond's, which is right unless a step overflows or underflows."""
    product, product_lost = _two_product(a, b)
    total, total_lost = _two_sum(c, product)
    return total + _sum_to_odd(total_lost, product_lost)


def _scaled_fma(a: Any, b: Any, c: Any) -> Any:
    """With the product near 1. A `c` far above it is the result, and one far below breaks ties."""
    (a_part, a_power), (b_part, b_power), (c_part, c_power) = map(np.frexp, (a, b, c))
    gap = np.clip(c_power - a_power - b_power, -200, 200)
    scaled = _emulated_fma(a_part, b_part, np.ldexp(c_part, gap))
    is_c = (gap == 200) & (c != 0)
    result = np.where(is_c, c, np.ldexp(scaled, a_power + b_power))
    twice = ~is_c & (np.abs(result) <= 2.0**-1022)  # scaling back rounded these again
    result[twice] = list(map(_fma_of_ratios, *(x[twice].tolist() for x in (a, b, c))))
    return result


def _fma_of_ratios(*operands: float) -> float:
    """Python rounds a quotient of integers correctly."""
    (a, below_a), (b, below_b), (c, below_c) = map(float.as_integer_ratio, operands)
    return (a * b * below_c + c * below_a * below_b) / (below_a * below_b * below_c)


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


def _unsigned(value: Any) -> Any:
    return value.view(f"u{value.itemsize}")


def popcount(value: Any) -> Any:
    return np.bitwise_count(_unsigned(value)).astype(np.int32)


def leading_zeros(value: Any) -> Any:
    smeared = _unsigned(value)
    for step in range(2 + value.itemsize.bit_length()):
        smeared = smeared | smeared >> (1 << step)
    return popcount(~smeared)


def to_bits(value: Any) -> Any:
    """Every NaN gives the exponent's bits and the top bit of the fraction."""
    return select(np.isnan(value), _unsigned(value.dtype.type(math.nan)), _unsigned(value))


def from_bits(bits: Any) -> Any:
    return bits.view(f"f{bits.itemsize}")


def copysign(magnitude: Any, sign: Any) -> Any:
    """A NaN's sign counts as positive."""
    return select(np.isnan(sign), np.abs(magnitude), np.copysign(magnitude, sign))


def select(condition: Any, chosen: Any, other: Any) -> Any:
    return np.where(condition, chosen, other)[()]


def minimum(a: Any, b: Any) -> Any:
    """Passes NaN on, and puts -0 below +0."""
    return select(a == b, select(np.signbit(a), a, b), np.minimum(a, b))


def maximum(a: Any, b: Any) -> Any:
    return select(a == b, select(np.signbit(a), b, a), np.maximum(a, b))


def limit(value: Any, bound: Any) -> Any:
    return minimum(maximum(value, -np.abs(bound)), np.abs(bound))


def attains(value: Any, best: Any) -> Any:
    """Whether `value` is NaN or has the bits of `best`: what it takes to be a `min` or a `max`."""
    return np.isnan(value) | (_unsigned(value) == _unsigned(best))


def _odd_f32(value: Any) -> Any:
    """`value` if that is an `f32`, and otherwise the neighbouring `f32` whose last bit is set.

    Rounding that to a half float gives the same as rounding `value` once.
    """
    if value.dtype.kind in "iu" and value.itemsize == 8:
        low = value & 0x7FF  # what `f64` may lose, of which the next bit up keeps a trace
        shortened = (value - low) | ((low + 0x7FF) & 0x800)
        value = select(np.abs(value.astype(np.float64)) < 2**53, value, shortened)
    wide = value.astype(np.float64)
    near = wide.astype(np.float32)
    rounded_away, inexact = np.abs(near) > np.abs(wide), near != wide
    return ((near.view(np.int32) - rounded_away) | inexact).view(np.float32)


def cast(value: Any, dtype: np.dtype[Any]) -> Any:
    """Float to integer truncates and saturates, and NaN gives 0. The rest rounds once, or wraps."""
    if is_half(value.dtype):
        value = value.astype(np.float32)
    if is_half(dtype):
        return _odd_f32(value).astype(dtype)
    if value.dtype.kind != "f" or dtype.kind not in "iu":
        return value.astype(dtype)
    info, wide = np.iinfo(dtype), value.astype(np.float64)
    high, low = wide >= float(info.max), wide <= float(info.min)
    inside = np.where(high | low | np.isnan(wide), 0.0, wide).astype(dtype)
    return select(high, dtype.type(info.max), select(low, dtype.type(info.min), inside))
