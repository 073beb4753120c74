"""The GPU as a worker process sees it: taking turns, timing, and calling the C interface."""

from __future__ import annotations

import ctypes
import fcntl
import functools
import importlib
import os
import signal
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from benchmarks.speed.case import Case
from benchmarks.speed.inputs import Array, Library, Sizes, Slot

# Makes that many calls back to back, and gives the milliseconds that they took.
Stopwatch: TypeAlias = Callable[[int], float]

ROUNDS, ROUND_MS, MOST_CALLS = 5, 8, 200
SLOW_MS = 50  # a call as long as this is timed just once
TRIES = 3  # of a round by the host's clock, which a busy host can only make longer
SAMPLES = 1 << 16


@dataclass(frozen=True)
class Turns:
    """How this run shares the GPU with others, and how long it waits for a call."""

    lock: Path | None
    limit: int  # seconds

    @contextmanager
    def take(self, alone: bool = False) -> Iterator[None]:
        """Past the limit the process dies, since nothing else stops a kernel."""
        with (self.lock or Path(os.devnull)).open("a") as file:
            if self.lock:
                fcntl.flock(file, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
            signal.alarm(self.limit)
            try:
                yield
                cupy().cuda.runtime.deviceSynchronize()
            finally:
                signal.alarm(0)

    def milliseconds(self, stopwatch: Stopwatch) -> float:
        """The median time of a call that has been made before."""
        with self.take(alone=True):
            if (first := stopwatch(1)) > SLOW_MS:
                return first
            calls = min(MOST_CALLS, int(ROUND_MS / stopwatch(1)) + 1)
            return statistics.median(stopwatch(calls) / calls for _ in range(ROUNDS))


@functools.cache
def cupy() -> Library:
    return importlib.import_module("cupy")


def by_events(call: Callable[[], object]) -> Stopwatch:
    """For work on CuPy's current stream."""

    def stopwatch(calls: int) -> float:
        start, stop = cupy().cuda.Event(), cupy().cuda.Event()
        if calls > 1:
            call()  # keeps the GPU busy while the first timed call is queued
        start.record()
        for _ in range(calls):
            call()
        stop.record()
        stop.synchronize()
        return float(cupy().cuda.get_elapsed_time(start, stop))

    return stopwatch


def by_clock(call: Callable[[], object], wait: Callable[[object], object]) -> Stopwatch:
    """For work on a stream that is out of reach. `wait` blocks until a result is ready."""

    def stopwatch(calls: int) -> float:
        """Two runs have the same cost of starting and of waiting, which the difference has not."""
        return fastest(2 * calls) - fastest(calls) if calls > 1 else elapsed(1)

    def fastest(calls: int) -> float:
        return min(elapsed(calls) for _ in range(TRIES))

    def elapsed(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls - 1):
            call()
        wait(call())
        return (time.perf_counter() - start) * 1000

    return stopwatch


def blank(slot: Slot) -> Array:
    """A result buffer in which an element that nobody wrote shows."""
    array = cupy().empty(slot.shape, slot.dtype)
    array.data.memset_async(0x7B, array.nbytes)
    return array


def c_arguments(
    case: Case, sizes: Sizes, arguments: Sequence[Any], results: Sequence[Array]
) -> list[Any]:
    """All that the C interface takes after the context."""

    def passed(slot: Slot, value: Any) -> Any:
        if slot.shape:
            return ctypes.c_void_p(value.data.ptr)
        return np.ctypeslib.as_ctypes_type(slot.dtype)(value)

    given = zip(case.argument_slots(sizes), arguments, strict=True)
    return [
        ctypes.c_void_p(cupy().cuda.get_current_stream().ptr),
        *(ctypes.c_int64(sizes[size.name]) for size in case.entry(sizes).sizes),
        *(passed(slot, value) for slot, value in given if slot.name not in sizes),
        *(ctypes.c_void_p(result.data.ptr) for result in results),
    ]


def sample(slot: Slot, result: Array) -> NDArray[np.float64]:
    """Evenly spread elements of a result. One that is too short counts as padded with zeros."""
    stride = slot.count // SAMPLES | 1
    taken = cupy().asnumpy(result.reshape(-1)[::stride])
    if taken.dtype == slot.dtype:
        taken = taken.view(slot.scalar.dtype)
    return np.pad(taken.astype("f8"), (0, len(range(0, slot.count, stride)) - len(taken)))


def release_memory() -> None:
    cupy().get_default_memory_pool().free_all_blocks()
