"""Writes a failure as files that `mapalc verify` can run again."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from pathlib import Path

from mapal.arguments.npy import write_npy
from mapal.diagnostics import CompileError
from mapal.errors import UsageError
from mapal.files import replacing
from mapal.fuzz.sweep import Failure


def save(failure: Failure, stem: Path, options: Sequence[str]) -> str:
    """Writes `stem.mapal` and its arguments, and gives the command that reproduces the failure.

    The command also ends the file, as a comment there does not move the lines that traps name.
    """
    case, source = failure.case, Path(f"{stem}.mapal")
    words = ["mapalc", "verify", str(source), *options]
    words += [f"-D{name}={value}" for name, value in case.defines().items()]
    if not case.has_main:
        words += ["--entry", "run", *_save_arguments(failure, stem)]
    command = shlex.join(words)
    with replacing(source) as file:
        file.write(f"{case.text()}\n// {command}\n".encode(errors="surrogateescape"))
    return command


def _save_arguments(failure: Failure, stem: Path) -> list[str]:
    try:
        call = failure.case.trial().calls[failure.finding.call]
    except (CompileError, UsageError):  # the failure itself, which needs no arguments to show
        return []
    words = []
    for port, argument in zip(call.entry.arguments, call.arguments, strict=True):
        if port.is_size:
            words.append(str(argument))
            continue
        words.append(f"{stem}-{port.name}.npy")
        with replacing(Path(words[-1])) as file:
            write_npy(file, argument)
    return words
