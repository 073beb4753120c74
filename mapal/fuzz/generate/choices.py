"""Weighted choices, drawn from Hypothesis."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import TypeAlias, TypeVar

from hypothesis import strategies as st

T = TypeVar("T")
Weighted: TypeAlias = Sequence[tuple[float, T]]

_BIT = st.booleans()
_MOST_BITS = 12


class Choices:
    """Only bits are drawn, and all of them false picks the first option, which is the simplest.

    Hypothesis mixes constants from every imported module into other draws, so with those a seed
    would name different programs after any change to the compiler.
    """

    def __init__(self, draw: st.DrawFn) -> None:
        self._draw = draw

    def weighted(self, options: Iterable[tuple[float, T]]) -> T:
        """Halves the line of weights until what is left lies within one option."""
        weights, items = zip(*(option for option in options if option[0] > 0), strict=True)
        ends = list(accumulate(weights))
        low, high = 0.0, float(ends[-1])
        for _ in range(_MOST_BITS):
            if bisect_right(ends, low) == bisect_left(ends, high):
                break
            middle = (low + high) / 2
            low, high = (middle, high) if self._draw(_BIT) else (low, middle)
        chosen: T = items[bisect_right(ends, low)]
        return chosen

    def one(self, options: Sequence[T]) -> T:
        return self.weighted((1, option) for option in options)

    def recent(self, options: Sequence[T]) -> T:
        """Favours the last ones, so that each value tends to feed the next."""
        return self.weighted((0.55**age, item) for age, item in enumerate(reversed(options)))

    def chance(self, probability: float) -> bool:
        return self.weighted([(1 - probability, False), (probability, True)])
