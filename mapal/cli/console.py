"""What the command says, and the statuses that it ends with."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import IO, TextIO

from mapal.errors import UsageError

_COLOURS = {"error": "1;31", "trap": "1;31", "warning": "1;35", "note": "1;36", "hint": "1;32"}
# A message's first word, after its place or the command's name; or a caret under a source line.
_HIGHLIGHT = re.compile(
    rf"^(?! +[\d ]*\| )((?:.*?:\d+:\d+|mapalc(?: \w+)?): )?({'|'.join(_COLOURS)}):|^( +\| \s*)\^$",
    re.MULTILINE,
)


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


def is_terminal(stream: TextIO | None) -> bool:
    """Whether it is one that understands escape sequences."""
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


def _has_colour(stream: TextIO | None) -> bool:
    return is_terminal(stream) and not os.environ.get("NO_COLOR")


def _painted(text: str, style: str = "1") -> str:
    return f"\x1b[{style}m{text}\x1b[0m"


def _highlighted(messages: str) -> str:
    def paint(found: re.Match[str]) -> str:
        place, kind, margin = found.groups()
        if margin:
            return margin + _painted("^", _COLOURS["hint"])
        return (_painted(place) if place else "") + _painted(f"{kind}:", _COLOURS[kind])

    return _HIGHLIGHT.sub(paint, messages)


def emphasis(text: str) -> str:
    """For standard output."""
    return _painted(text) if _has_colour(sys.stdout) else text


def write_messages(text: str) -> None:
    write(_highlighted(text) if _has_colour(sys.stdout) else text)


def report(line: str) -> None:
    print(_highlighted(line) if _has_colour(sys.stderr) else line, file=sys.stderr)


def complain(message: str) -> None:
    report(f"mapalc: error: {message}")
