"""What a caller may choose about an emitted file."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Options:
    module: str  # the prefix of every symbol
    main: bool = True  # an executable, and not a library
    perf: bool = False  # print the time of each launch
    poison: bool = False  # fill each buffer when its life begins, so that a stale read shows
