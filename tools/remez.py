"""Weighted minimax polynomials with float coefficients, by Remez's exchange on a grid."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, TypeAlias

mp: Any = importlib.import_module("mpmath").mp.clone()
mp.prec = 256

Real: TypeAlias = Any  # an `mp.mpf`
Curve: TypeAlias = Callable[[Real], Real]

POINTS_PER_TERM = 24  # even, so that the middle of a symmetric interval is not on the grid
REFITS = 2  # rounding a later coefficient than these moves the polynomial too little to matter


def rounded(value: Real, precision: int) -> Real:
    return mp.mpf(value, prec=precision, rounding="n")


def fit(
    target: Curve, weight: Curve, interval: tuple[Real, Real], degree: int, precision: int
) -> tuple[list[Real], Real]:
    """Coefficients of `precision` bits, lowest first, and the greatest weighted error left.

    The first few are rounded one at a time, and the rest fitted again to make up for it.
    """
    xs = _chebyshev_grid(*interval, POINTS_PER_TERM * (degree + 2))
    ys, weights = [target(x) for x in xs], [abs(weight(x)) for x in xs]
    settled: list[Real] = []
    for _ in range(REFITS):
        lowest, *_ = _minimax(xs, ys, weights, degree - len(settled))
        settled.append(rounded(lowest, precision))
        ys = [(y - settled[-1]) / x for x, y in zip(xs, ys, strict=True)]
        weights = [w * abs(x) for x, w in zip(xs, weights, strict=True)]
    rest = [rounded(c, precision) for c in _minimax(xs, ys, weights, degree - REFITS)]
    return settled + rest, max(map(abs, _errors(rest, xs, ys, weights)))


def _chebyshev_grid(low: Real, high: Real, count: int) -> list[Real]:
    angles = (mp.mpf(2 * k + 1) / (4 * count) for k in range(count))
    return [low + (high - low) * mp.sinpi(angle) ** 2 for angle in angles]


def _minimax(xs: list[Real], ys: list[Real], weights: list[Real], degree: int) -> list[Real]:
    """Levels the error on `degree + 2` points, and moves them to its peaks until they stay."""
    count = degree + 2
    points = [(2 * k + 1) * len(xs) // (2 * count) for k in range(count)]
    while True:
        rows = [
            [*(xs[at] ** power for power in range(degree + 1)), (-1) ** k / weights[at]]
            for k, at in enumerate(points)
        ]
        *coefficients, level = mp.lu_solve(rows, [ys[at] for at in points])
        errors = _errors(coefficients, xs, ys, weights)
        if max(map(abs, errors)) <= 1.001 * abs(level):
            return list(coefficients)
        points = _alternating_peaks(errors, abs(level) * (1 - 1e-9), count)


def _errors(
    coefficients: Sequence[Real], xs: list[Real], ys: list[Real], weights: list[Real]
) -> list[Real]:
    def value(x: Real) -> Real:
        total = mp.zero
        for coefficient in reversed(coefficients):
            total = total * x + coefficient
        return total

    return [w * (y - value(x)) for x, y, w in zip(xs, ys, weights, strict=True)]


def _alternating_peaks(errors: list[Real], least: Real, count: int) -> list[int]:
    """`count` peaks that alternate in sign, none below `least`, with the highest among them."""

    def height(at: int) -> Real:
        return abs(errors[at])

    high = (at for at in range(len(errors)) if height(at) >= least)
    peaks = [max(run, key=height) for _, run in groupby(high, lambda at: errors[at] > 0)]
    while len(peaks) > count:
        del peaks[0 if height(peaks[0]) < height(peaks[-1]) else -1]
    return peaks
