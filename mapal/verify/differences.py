"""The first difference between two runs, in words."""

from __future__ import annotations

from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mapal.backends.protocol import Run
from mapal.ir.program import Entry
from mapal.oracle import Finished, Outcome, OutOfFuel, Trapped
from mapal.oracle.text import scalar_text

_EXCERPT = 30  # characters on each side of a difference in printed text


def run_difference(entry: Entry, actual: Run, expected: Run) -> str | None:
    if difference := _text_difference(actual.output, expected.output):
        return difference
    if isinstance(actual.outcome, Finished) and isinstance(expected.outcome, Finished):
        for port, *pair in zip(entry.results, actual.results, expected.results, strict=True):
            if difference := array_difference(port.name, *pair):
                return difference
        return None
    if actual.outcome == expected.outcome:
        return None
    return f"it ends {_ending(actual.outcome)}, and should end {_ending(expected.outcome)}"


def array_difference(name: str, actual: NDArray[Any], expected: NDArray[Any]) -> str | None:
    """Every NaN counts as the same value, and -0 differs from 0."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        kinds = [f"{array.dtype} of shape {array.shape}" for array in (actual, expected)]
        return f"`{name}` is {kinds[0]}, and should be {kinds[1]}"
    bits = f"u{actual.itemsize}"
    differs = (actual.view(bits) != expected.view(bits)) & ~(np.isnan(actual) & np.isnan(expected))
    if not differs.any():
        return None
    at = tuple(np.argwhere(differs)[0].tolist())
    found, wanted = (
        f"{scalar_text(array[at])} (0x{array.view(bits)[at]:0{2 * array.itemsize}x})"
        for array in (actual, expected)
    )
    place = name + "".join(f"[{index}]" for index in at)
    extent = f"; {differs.sum()} of {differs.size} elements differ" if at else ""
    return f"`{place}` is {found}, and should be {wanted}{extent}"


def _text_difference(actual: str, expected: str) -> str | None:
    if actual == expected:
        return None
    at = next(at for at, (a, b) in enumerate(zip_longest(actual, expected)) if a != b)
    line = expected.count("\n", 0, at) + 1
    start = max(expected.rfind("\n", 0, at) + 1, at - _EXCERPT)
    found, wanted = (
        "".join(text[start : at + _EXCERPT].partition("\n")[:2]) for text in (actual, expected)
    )
    return f"line {line} of the output has {found!r}, and should have {wanted!r}"


def _ending(outcome: Outcome) -> str:
    match outcome:
        case Trapped(kind, span, message):
            return f"with the trap `{span.line}:{span.column}: {kind}: {message}`"
        case OutOfFuel(span):
            return f"not at all, in the loop at {span.line}:{span.column}"
    return "without a trap"
