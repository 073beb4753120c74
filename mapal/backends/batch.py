"""Many programs in one run of a compiler and one process, which is far quicker than one by one."""

from __future__ import annotations

import math
import signal
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mapal.arguments.binding import Invocation
from mapal.backends.executable import describe_ending, read_trap
from mapal.backends.protocol import Run
from mapal.backends.toolchain import Compiler, run_tool
from mapal.emit.names import exported_name
from mapal.errors import BackendError
from mapal.files import scratch_folder
from mapal.oracle import Finished, Outcome

_UNWRITTEN = 0x5D  # every byte of a result before the call


@dataclass(frozen=True, slots=True, eq=False)
class Unit:
    """The text of a `--no-main` file, and the calls to make of it."""

    module: str
    text: str
    calls: tuple[Invocation, ...]


@dataclass(frozen=True, slots=True)
class Launcher:
    """One way to start a built batch."""

    wrapper: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    time_limit: int = 0  # seconds for each call, or 0 for no limit


@dataclass(frozen=True, slots=True, eq=False)
class Attempt:
    unit: Unit
    call: Invocation
    result: Run | BackendError


def run_batch(
    compiler: Compiler, units: Sequence[Unit], launchers: Sequence[Launcher]
) -> list[Attempt]:
    """Makes every call under every launcher. A unit that fails does not hinder the others."""
    calls = [(unit, call) for unit in units for call in unit.calls]
    if not calls:
        return []
    with scratch_folder() as folder:
        try:
            executable = compiler.build(_joined(units), folder)
        except BackendError as error:
            return _run_halves(compiler, units, launchers) or [Attempt(*c, error) for c in calls]
        return [made for launcher in launchers for made in _launch(executable, calls, launcher)]


def _run_halves(
    compiler: Compiler, units: Sequence[Unit], launchers: Sequence[Launcher]
) -> list[Attempt]:
    """Nothing, if the blame cannot be narrowed: for one unit, or for several that clash."""
    half = len(units) // 2
    parts = (units[:half], units[half:]) if half else ()
    attempts = [attempt for part in parts for attempt in run_batch(compiler, part, launchers)]
    return attempts if any(isinstance(a.result, BackendError) for a in attempts) else []


def _symbol(unit: Unit, call: Invocation) -> str:
    return exported_name(unit.module, call.entry.name)


def _joined(units: Sequence[Unit]) -> str:
    entries = {}
    for unit in units:
        for call in unit.calls:
            values = ["nullptr", *(f"values[{at}]" for at, _ in enumerate(_values(call)))]
            symbol = _symbol(unit, call)
            entries[symbol] = f"BATCH_ENTRY({unit.module}, {symbol}, {', '.join(values)}),"
    return "\n".join(
        [
            *(unit.text for unit in units),
            (resources.files("mapal.backends") / "batch.cuh").read_text(encoding="utf-8"),
            "const batch::Entry entries[] = {",
            *entries.values(),
            "};",
            "int main(int argc, char** argv) { return batch::serve(argc, argv, entries); }\n",
        ]
    )


def _launch(
    executable: Path, calls: Sequence[tuple[Unit, Invocation]], launcher: Launcher
) -> Iterator[Attempt]:
    """A call that stops the process gets the blame, and a new process makes those after it."""
    while calls:
        with scratch_folder() as folder:
            command = [*launcher.wrapper, str(executable), str(launcher.time_limit)]
            for number, (unit, call) in enumerate(calls):
                _write_call(call, folder / f"{number}.call")
                command += [_symbol(unit, call), str(number)]
            failure = _run(command, folder, launcher)
            runs = [_read_run(call, folder / str(at)) for at, (_, call) in enumerate(calls)]
        made = [Attempt(*call, run) for call, run in zip(calls, runs, strict=True) if run]
        if failure and len(made) == len(calls):  # a sanitizer's verdict, given at the end
            made = [Attempt(*call, failure) for call in calls]
        elif len(made) < len(calls):
            made.append(Attempt(*calls[len(made)], failure or BackendError("a call was not made")))
        yield from made
        calls = calls[len(made) :]


def _run(command: Sequence[str], folder: Path, launcher: Launcher) -> BackendError | None:
    done = run_tool(command, folder, launcher.environment)
    if done.returncode == 0:
        return None
    timed_out = done.returncode == -signal.SIGALRM
    ending = describe_ending(done.returncode, launcher.time_limit if timed_out else None)
    return BackendError(f"the compiled program {ending}\n{done.stdout}".rstrip())


class _Kind(IntEnum):
    """As `batch::Value` has them."""

    SCALAR = 0
    ARRAY = 1
    RESULT = 2


def _values(call: Invocation) -> Iterator[tuple[_Kind, bytes]]:
    """One for each parameter of the C function, after the context and the stream."""
    for size in call.entry.sizes:
        yield _Kind.SCALAR, np.int64(call.sizes[size]).tobytes()
    for port, argument in zip(call.entry.arguments, call.arguments, strict=True):
        if not port.is_size:
            yield _Kind.ARRAY if port.type.shape else _Kind.SCALAR, argument.tobytes()
    for port in call.entry.results:
        count = port.type.count.evaluate(call.sizes)
        yield _Kind.RESULT, bytes([_UNWRITTEN]) * count * port.type.scalar.bytes


def _write_call(call: Invocation, path: Path) -> None:
    parts = [np.array([kind, len(data)], np.int64).tobytes() + data for kind, data in _values(call)]
    path.write_bytes(b"".join([np.int64(len(parts)).tobytes(), *parts]))


def _read_run(call: Invocation, stem: Path) -> Run | None:
    printed, trap, results = map(stem.with_suffix, (".printed", ".trap", ".results"))
    outcome: Outcome | None = None
    if trap.exists():
        outcome = read_trap(trap.read_text(encoding="utf-8", errors="replace"))
    elif results.exists():
        outcome = Finished(tuple(_split(results.read_bytes(), call)))
    return Run(printed.read_bytes().decode(errors="replace"), outcome) if outcome else None


def _split(data: bytes, call: Invocation) -> Iterator[NDArray[Any]]:
    offset = 0
    for port in call.entry.results:
        shape = [extent.evaluate(call.sizes) for extent in port.type.shape]
        array = np.frombuffer(data, port.type.scalar.dtype, math.prod(shape), offset)
        offset += array.nbytes
        yield array.reshape(shape)
