"""Draws cases from the strategy ahead of time, so that many can share a run of the compiler."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

import hypothesis
from hypothesis import HealthCheck, Phase
from hypothesis.strategies import SearchStrategy

from mapal.fuzz.case import Case
from mapal.fuzz.generate import AIMS, cases, large_cases

# In a longer run Hypothesis spends most examples on near copies of earlier ones.
_SHORT_RUN = hypothesis.settings(
    max_examples=10,
    phases=[Phase.generate],
    database=None,
    deadline=None,
    derandomize=False,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.data_too_large],
)
_SMALL_EXAMPLES = 2  # with which every run begins


def draw_cases(seed: str) -> Iterator[Case]:
    """An endless stream that depends only on `seed`."""
    for run in count():
        yield from _short_run(f"{seed}/{run}", cases())[_SMALL_EXAMPLES:]


def draw_large_case(seed: int, number: int) -> Case:
    """The aims take turns."""
    return _short_run(f"{seed}/{number}", large_cases(AIMS[number % len(AIMS)]))[-1]


def _short_run(seed: str, strategy: SearchStrategy[Case]) -> list[Case]:
    drawn: list[Case] = []

    @hypothesis.seed(seed)
    @_SHORT_RUN
    @hypothesis.given(strategy)
    def keep(case: Case) -> None:
        drawn.append(case)

    keep()
    return drawn
