"""Builds a program with a timeline, runs one call many times, and reads what the timeline says."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from mapal import pipeline
from mapal.arguments.binding import Invocation
from mapal.backends.driver import gpu_architecture
from mapal.backends.executable import Executable
from mapal.backends.toolchain import find_emulator, find_gpu_compiler, host_optimisation
from mapal.emit.options import Options
from mapal.files import scratch_folder
from mapal.ir.program import Program
from mapal.oracle import Trapped

_TRANSFERS = ("arguments up", "results down")


@dataclass(frozen=True, slots=True)
class Part:
    """A kernel or a kind of copy at one place, for one call. The fields are keys of the JSON."""

    name: str
    line: int | None
    count: float
    ms: float
    share: float | None  # of the time in all kernels and copies
    bytes: int | None
    gb_per_s: float | None


@dataclass(frozen=True, slots=True)
class Timing:
    file: str
    entry: str
    backend: str
    device: str
    calls: int
    total_ms: float
    first_call_ms: float  # which also allocates, and loads the kernels
    kernels: list[Part]
    copies: list[Part]
    transfers: list[Part]  # of arguments and results, once, outside the call
    build_s: dict[str, float]


class _Record(NamedTuple):
    """A line that `report_timing` wrote."""

    name: str
    step: int
    line: int
    repeats: float
    bytes: float
    samples: list[float]

    @property
    def ms(self) -> float:
        return median(self.samples)

    @property
    def is_copy(self) -> bool:
        return " " in self.name  # as no kernel's has


def time_call(
    program: Program,
    call: Invocation,
    backend: str,
    options: Options,
    optimised: bool,
    say: Callable[[str], object],
) -> Timing | Trapped:
    """`backend` is `cuda` or `emu`. `say` hears of each stage as it begins."""
    on_gpu = backend == "cuda"
    say("compiling")
    started = time.perf_counter()
    text = pipeline.cuda_text(pipeline.emit(program, options, optimised))
    emitted = time.perf_counter()
    with scratch_folder() as folder:
        say("building")
        compiler = find_gpu_compiler() if on_gpu else find_emulator()
        built, report = compiler.build(text, folder, host_optimisation(text)), folder / "timeline"
        build_s = {"emit": emitted - started, "compile": time.perf_counter() - emitted}
        say("timing")
        executable = Executable(("env", f"MAPAL_TIMELINE={report}", str(built)))
        if isinstance(outcome := executable.call(call, lambda _: None), Trapped):
            return outcome
        records = [_record(line) for line in report.read_text().splitlines()]
    named = {record.name: record for record in records}
    outside = (*_TRANSFERS, "first call", "whole call")
    parts = _parts([record for record in records if record.name not in outside])
    return Timing(
        program.path,
        call.entry.name,
        backend,
        gpu_architecture() if on_gpu else "the CPU",
        len(named["whole call"].samples),
        named["whole call"].ms,
        named["first call"].ms,
        [part for part in parts if not named[part.name].is_copy],
        [part for part in parts if named[part.name].is_copy],
        _parts([record for record in records if record.name in _TRANSFERS], has_shares=False),
        build_s,
    )


def _record(line: str) -> _Record:
    name, step, number, repeats, bytes_, *samples = line.split("\t")
    return _Record(
        name, int(step), int(number), float(repeats), float(bytes_), [*map(float, samples)]
    )


def _parts(records: Sequence[_Record], has_shares: bool = True) -> list[Part]:
    """One for each name and line. What a step moves is put down to the slowest of its kernels."""
    busy = sum(record.ms for record in records)
    slowest = {r.step: r for r in sorted(records, key=lambda r: r.ms) if not r.is_copy}
    groups: dict[tuple[str, int], list[_Record]] = {}
    for record in records:
        groups.setdefault((record.name, record.line), []).append(record)
    parts = []
    for (name, line), group in groups.items():
        count, ms = sum(r.repeats for r in group), sum(r.ms for r in group)
        bytes_ = round(sum(r.bytes for r in group if r.is_copy or slowest[r.step] is r)) or None
        share = ms / busy if has_shares and busy else None
        rate = bytes_ / ms / 1e6 if bytes_ and ms else None
        parts.append(Part(name, line or None, count, ms, share, bytes_, rate))
    return parts
