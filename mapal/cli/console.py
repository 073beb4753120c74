"""What the command says, and the statuses that it ends with."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import IO

from mapal.errors import UsageError


class Status(IntEnum):
    DONE = 0
    WRONG_PROGRAM = 1
    USAGE = 2
    INTERNAL = 70
    TRAP = 101
    BACKEND = 102
    OUT_OF_FUEL = 103


@contextmanager
def standard_output() -> Iterator[IO[bytes]]:
    """Unbuffered between uses, so that text keeps its place among messages."""
    if sys.stdout is None:
        raise UsageError("cannot write to standard output: it is closed")
    try:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        sys.stdout = sys.stderr  # or Python would try the same bytes again as it exits
        raise UsageError(f"cannot write to standard output: {error.strerror}") from None


def encode(text: str) -> bytes:
    """Output is UTF-8 in every locale. File names that are not pass through unchanged."""
    return text.encode(errors="surrogateescape")


def write(text: str) -> None:
    with standard_output() as stream:
        stream.write(encode(text))


def report(line: str) -> None:
    print(line, file=sys.stderr)


def complain(message: str) -> None:
    report(f"mapalc: error: {message}")
