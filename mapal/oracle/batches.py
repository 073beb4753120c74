"""Runs a map's elements in batches, with the outcome that running them one by one would have.

Elements are pure, so a batch is only an attempt. One that does not finish is forgotten and tried
again in smaller parts, lowest first. Only an element that runs alone can end the program, and by
then all those before it have finished.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mapal.oracle.lanes import SERIAL, Lanes, TooWide
from mapal.oracle.outcome import Stop

MAX_LANES = 1 << 14  # enough to hide Python's overhead, and few enough to stay in the cache
FIRST_PATIENCE = 1 << 10


@dataclass(slots=True)
class Fuel:
    left: float  # passes of `loop`, counted over all lanes


class Stalled(Exception):
    """A loop of `element` may be endless, and would then hide an earlier element's trap."""

    def __init__(self, element: int) -> None:
        self.element = element


def run_in_order(elements: range, fuel: Fuel, attempt: Callable[[range, Lanes], None]) -> None:
    """Calls `attempt` on parts of `elements`, until it has finished each element or one stops."""
    width = MAX_LANES
    pending = [(elements, FIRST_PATIENCE)]
    while pending:
        batch, patience = pending.pop()
        if len(batch) > width:
            pending += (batch[width:], patience), (batch[:width], patience)
        elif len(batch) == 1:
            attempt(batch, SERIAL)
        elif batch:
            before, half = fuel.left, len(batch) // 2
            try:
                numbers = np.arange(batch.start, batch.stop).astype(np.int32)  # a stream's may wrap
                attempt(batch, Lanes(numbers, patience))
                continue
            except TooWide:
                width = half
                pending.append((batch, patience))
            except Stop:
                pending += (batch[half:], patience), (batch[:half], patience)
            except Stalled as stalled:
                at = batch.index(stalled.element % 2**32)
                pending.append((batch[at + 1 :], 4 * patience))
                pending += (batch[at : at + 1], patience), (batch[:at], patience)
            fuel.left = before
