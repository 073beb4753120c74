"""The `ARG` words of a command line: literals and files, by position or as `name=ARG`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from mapal.arguments.binding import Argument, check_count, signature
from mapal.arguments.literals import parse_literal
from mapal.arguments.npy import read_npy
from mapal.errors import UsageError
from mapal.ir.program import Entry, Port

_NAMED = re.compile(r"([A-Za-z_][A-Za-z0-9_.]*)=(.*)", re.DOTALL)


def read_arguments(entry: Entry, words: Sequence[str]) -> list[Argument]:
    """One argument for each port. Words without a name fill the ports that none names, in order."""
    names = [port.name for port in entry.arguments]
    named: dict[str, str] = {}
    positional = []
    for word in words:
        if (match := _NAMED.fullmatch(word)) is None:
            positional.append(word)
        elif match[1] not in names:
            hint = f"; if that is part of a file's name, write `./{word}`" * word.endswith(".npy")
            raise UsageError(f"`{signature(entry)}` has no argument `{match[1]}`{hint}")
        elif match[1] in named:
            raise UsageError(f"argument `{match[1]}` is given twice")
        else:
            named[match[1]] = match[2]
    check_count(entry, len(words))
    named.update(zip([name for name in names if name not in named], positional, strict=True))
    return [_read(port, named[port.name]) for port in entry.arguments]


def _read(port: Port, word: str) -> Argument:
    try:
        if word.endswith((".npy", ".npz")) or "/" in word:
            return read_npy(Path(word))
        return parse_literal(word, port.type)
    except UsageError as error:
        raise UsageError(f"argument `{port.name}`: {error}") from None
