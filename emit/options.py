"""What a caller may choose about an emitted file."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Options:
    module: str = ""  # the prefix of every symbol; by default it comes from the file's name
    main: bool = True  # an executable, and not a library
    perf: bool = False  # print the time of each launch
    poison: bool = False  # fill each buffer when its life begins, so that a stale read shows
    debug: bool = False  # wait for each launch, and give device code the source's line numbers
    timed_calls: int = 0  # how often `main` repeats its call, to report a timeline
    nvtx: bool = False  # name the timeline's spans for a profiler
