"""Checks and times our builds of one case, in a worker process."""

from __future__ import annotations

import ctypes
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.speed import device
from benchmarks.speed.building import MODULE
from benchmarks.speed.case import Case, CoreProduct
from benchmarks.speed.cases import CASES
from benchmarks.speed.device import Turns, cupy
from benchmarks.speed.inputs import Array, Sizes, Slot
from mapal.emit.names import exported_name
from mapal.verify.differences import array_difference


class Wrong(Exception):
    """A call failed, or gave other bits than it should."""


@dataclass(frozen=True)
class Check:
    sizes: Sizes
    expected: Sequence[Path]
    library: Path | None  # a build for those sizes, unless they are the ones that are timed


@dataclass
class Measured:
    milliseconds: dict[str, float] = field(default_factory=dict)
    peak_bytes: int = 0
    samples: Sequence[NDArray[np.float64]] = ()


class Call:
    """An entry point with a context of its own, bound to arguments and result buffers."""

    def __init__(self, path: Path, case: Case, sizes: Sizes, arguments: Sequence[Any]) -> None:
        self._library, self._context = ctypes.CDLL(str(path)), ctypes.c_void_p()
        self._library[f"{MODULE}_context_create"](ctypes.byref(self._context))
        self._function = self._library[exported_name(MODULE, case.entry(sizes).name)]
        self._allocated = ctypes.c_size_t.in_dll(self._library, "allocated_bytes")
        self._allocated.value = 0
        self.results = [device.blank(slot) for slot in case.result_slots(sizes)]
        self._buffer_bytes = case.least_traffic(sizes)
        self._arguments = device.c_arguments(case, sizes, arguments, self.results)

    def __call__(self) -> None:
        if self._function(self._context, *self._arguments):
            message = self._library[f"{MODULE}_context_error"]
            message.restype = ctypes.c_char_p
            raise Wrong(message(self._context).decode())

    def stopwatch(self, calls: int) -> float:
        return device.by_events(self)(calls)

    @property
    def peak_bytes(self) -> int:
        return self._buffer_bytes + self._allocated.value

    def close(self) -> None:
        self._library[f"{MODULE}_context_destroy"](self._context)


class MainCall(Call):
    """A `main`, which owns its arrays and prints its result and then its time."""

    def __init__(self, path: Path, case: Case, sizes: Sizes, arguments: Sequence[Any]) -> None:
        super().__init__(path, case, sizes, arguments)
        self._arguments, self._buffer_bytes = self._arguments[:1], 0

    def __call__(self) -> None:
        self.stopwatch(1)

    def stopwatch(self, calls: int) -> float:
        with tempfile.TemporaryFile("w+") as file:
            with _output_to(file.fileno()):
                for _ in range(calls):
                    super().__call__()
            file.seek(0)
            printed = file.read().split()
        self.results = [cupy().asarray(np.array(printed[0], "f4"))]
        return sum(map(float, printed[1::2]))


def warm_up(names: Sequence[str]) -> None:
    """Has CuPy compile the kernels that make and compare arrays, while nvcc is still busy."""
    _same_bytes(cupy().zeros(2), cupy().zeros(2))
    for name in names:
        CASES[name].arguments(cupy(), dict.fromkeys(CASES[name].sizes, 80))


def measure(
    turns: Turns, name: str, sizes: Sizes, libraries: Mapping[str, Path], check: Check
) -> Measured:
    """After a check at smaller sizes, the builds must still agree with each other in full."""
    case, measured = CASES[name], Measured()
    device.release_memory()
    with cupy().cuda.Stream():
        judge, truth = "the oracle", [cupy().asarray(np.load(path)) for path in check.expected]
        if check.library:
            with _called(turns, check.library, case, check.sizes) as call:
                _compare(case.result_slots(check.sizes), call.results, truth, judge)
            truth = []
        slots = case.result_slots(sizes)
        for build, library in libraries.items():
            with _called(turns, library, case, sizes) as call:
                if not truth:
                    judge, truth = f"the {build} build", [each.copy() for each in call.results]
                _compare(slots, call.results, truth, judge)
                measured.milliseconds[build] = turns.milliseconds(call.stopwatch)
                _compare(slots, call.results, truth, f"{judge}, once called again")
                measured.peak_bytes = max(measured.peak_bytes, call.peak_bytes)
        measured.samples = list(map(device.sample, slots, truth))
    return measured


@contextmanager
def _called(turns: Turns, library: Path, case: Case, sizes: Sizes) -> Iterator[Call]:
    with turns.take():
        arguments = case.arguments(cupy(), sizes)
        call = (MainCall if isinstance(case, CoreProduct) else Call)(
            library, case, sizes, arguments
        )
        call()
    try:
        yield call
    finally:
        call.close()


def _compare(
    slots: Sequence[Slot], results: Sequence[Array], truth: Sequence[Array], judge: str
) -> None:
    for slot, *pair in zip(slots, results, truth, strict=True):
        if not _same_bytes(*pair):
            actual, expected = (cupy().asnumpy(each).view(slot.scalar.dtype) for each in pair)
            if difference := array_difference(slot.name, actual, expected):
                raise Wrong(f"against {judge}, {difference}")


def _same_bytes(a: Array, b: Array) -> bool:
    return bool(cupy().array_equal(a.reshape(-1).view("u1"), b.reshape(-1).view("u1")))


@contextmanager
def _output_to(descriptor: int) -> Iterator[None]:
    """Redirects what C code prints too."""
    output = sys.stdout.fileno()
    saved = os.dup(output)
    os.dup2(descriptor, output)
    try:
        yield
    finally:
        os.dup2(saved, output)
        os.close(saved)
