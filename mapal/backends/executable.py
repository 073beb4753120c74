"""Calls an entry point of a built program, through its command line and `.npy` files."""

from __future__ import annotations

import codecs
import math
import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mapal.arguments.binding import Invocation
from mapal.arguments.npy import as_numbers, read_npy, write_npy
from mapal.backends.protocol import Output
from mapal.errors import BackendError
from mapal.files import scratch_folder
from mapal.ir.nodes import Span
from mapal.ir.program import Entry
from mapal.oracle import Finished, Outcome, Trapped

TRAP_STATUS = 101
_TRAP_LINE = re.compile(r":(\d+):(\d+): trap: (\w+): (.*)\Z")


@dataclass(frozen=True, slots=True)
class Executable:
    command: tuple[str, ...]
    time_limit: float | None = None  # seconds for each call

    def call(self, invocation: Invocation, output: Output) -> Outcome:
        entry, started = invocation.entry, time.monotonic()
        with scratch_folder() as folder:
            results = folder / ("results.npy" if len(entry.results) == 1 else "results.npz")
            words = [] if entry.name == "main" else ["--entry", entry.name]
            words += _write_arguments(invocation, folder)
            words += ["-o", results.name] if entry.results else []
            status, errors = self._run(words, folder, output)
            if status == 0:
                return Finished(_read_results(entry, results))
        if status == TRAP_STATUS and (trap := read_trap(errors)):
            return trap
        timed_out = time.monotonic() - started >= (self.time_limit or math.inf)
        ending = describe_ending(status, self.time_limit if timed_out else None)
        raise BackendError(f"the compiled program {ending}\n{errors}".rstrip())

    def _run(self, words: Sequence[str], folder: Path, output: Output) -> tuple[int, str]:
        """The exit status and standard error. The process never outlives the call."""
        log = folder / "errors.txt"
        with log.open("wb") as errors:
            try:
                process = subprocess.Popen(
                    [*self.command, *words], cwd=folder, stdout=subprocess.PIPE, stderr=errors
                )
            except OSError as error:
                mend = "set TMPDIR to a folder where programs may run"
                raise BackendError(f"cannot start {self.command[0]}: {error}; {mend}") from None
        watchdog = threading.Timer(self.time_limit or threading.TIMEOUT_MAX, process.kill)
        watchdog.daemon = True
        with process:
            try:
                watchdog.start()
                _relay(process, output)
                status = process.wait()
            finally:
                watchdog.cancel()
                process.kill()
        return status, log.read_text(encoding="utf-8", errors="replace").rstrip("\n")


@dataclass(frozen=True, slots=True)
class StoredExecutable:
    """An executable that is a file only during a call."""

    binary: bytes

    def call(self, invocation: Invocation, output: Output) -> Outcome:
        with scratch_folder() as folder:
            program = folder / "program"
            program.write_bytes(self.binary)
            program.chmod(0o700)
            return Executable((str(program),)).call(invocation, output)


def read_trap(errors: str) -> Trapped | None:
    """The trap that the last line reports, if it reports one."""
    trap = _TRAP_LINE.search(errors)
    return Trapped(trap[3], Span(int(trap[1]), int(trap[2])), trap[4]) if trap else None


def describe_ending(status: int, exceeded_limit: float | None) -> str:
    if exceeded_limit:
        return f"ran for more than {exceeded_limit} s"
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"failed with status {status}"


def _relay(process: subprocess.Popen[bytes], output: Output) -> None:
    assert process.stdout is not None
    pipe = process.stdout.fileno()
    for text in codecs.iterdecode(iter(lambda: os.read(pipe, 1 << 16), b""), "utf-8", "replace"):
        output(text)


def _write_arguments(invocation: Invocation, folder: Path) -> list[str]:
    words = []
    for port, argument in zip(invocation.entry.arguments, invocation.arguments, strict=True):
        if port.is_size:
            words.append(str(argument))
            continue
        words.append(f"argument{len(words)}.npy")
        with (folder / words[-1]).open("wb") as file:
            write_npy(file, argument)
    return words


def _read_results(entry: Entry, path: Path) -> tuple[NDArray[Any], ...]:
    if len(entry.results) < 2:
        return tuple(read_npy(path) for _ in entry.results)
    with np.load(path) as archive:
        return tuple(as_numbers(archive[port.name]) for port in entry.results)
