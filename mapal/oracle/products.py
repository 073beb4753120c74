"""`mma`: the arithmetic of Hopper's tensor cores.

An `f64` holds every product of two half floats and every sum of cut terms exactly, and carries
infinities and NaNs along as the rule asks.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

GROUP = 16  # products that are added in one step
KEPT_BITS = 25  # below the greatest exponent of a step's terms
LEAST_EXPONENT = -133
_NO_EXPONENT = -1000  # a zero's, which leaves even a product's far below the least
_BLOCK_RESULTS = 1 << 12  # so that a step's terms stay in the cache

Floats = NDArray[np.float64]


def multiply(a: NDArray[Any], b: NDArray[Any], start: NDArray[Any] | None = None) -> NDArray[Any]:
    """The products of two stacks of matrices. The language's sums always `start` from +0."""
    if a.dtype == np.int8:  # no sum of 2^31 such products reaches 2^53
        return (a.astype(np.float64) @ b.astype(np.float64)).astype(np.int64).astype(np.int32)
    least = -14 if a.dtype == np.float16 else -126
    (stacks, rows, _), columns = a.shape, b.shape[2]
    sums = np.zeros((stacks, rows, columns), np.float32) if start is None else start.copy()
    height = max(1, _BLOCK_RESULTS // max(columns, 1))
    thickness = max(1, height // max(rows, 1))
    with np.errstate(all="ignore"):
        for first in range(0, stacks if sums.size else 0, thickness):
            some = slice(first, first + thickness)
            right = _Factor(b[some].transpose(1, 0, 2)[:, :, np.newaxis], least)
            for top in range(0, rows, height):
                block = some, slice(top, top + height)
                left = _Factor(a[block].transpose(2, 0, 1)[..., np.newaxis], least)
                sums[block] = _accumulate(sums[block].astype(np.float64), left, right)
    return sums


class _Factor:
    """Numbers with their exponents. The first axis is `k`."""

    def __init__(self, halves: NDArray[Any], least: int) -> None:
        self.values = halves.astype(np.float32, order="C").astype(np.float64)
        self.exponents = _exponents(self.values, least)


def _exponents(values: Floats, least: int) -> NDArray[np.int16]:
    exponents = np.maximum(np.frexp(values)[1] - 1, least)
    return np.where(values == 0, _NO_EXPONENT, exponents).astype(np.int16)


def _accumulate(c: Floats, a: _Factor, b: _Factor) -> Floats:
    for k in range(0, len(a.values), GROUP):
        group = slice(k, k + GROUP)
        greatest = (a.exponents[group] + b.exponents[group]).max(0, initial=LEAST_EXPONENT)
        scale = np.ldexp(1.0, KEPT_BITS - np.maximum(greatest, _exponents(c, -126)))
        terms = a.values[group] * b.values[group]
        terms *= scale
        c = _truncated((np.trunc(terms, out=terms).sum(0) + np.trunc(c * scale)) / scale)
    return c


def _truncated(exact: Floats) -> Floats:
    """Toward zero, to an `f32`."""
    unit = np.ldexp(1.0, np.maximum(_exponents(exact, -126), -126) - 23)
    cut: Floats = np.trunc(exact / unit) * unit + 0.0  # which turns -0 into +0
    cut[np.abs(cut) >= 2.0**128] *= np.inf
    return cut
