"""From a file's bytes to program text, whichever editor saved it."""

from __future__ import annotations

import codecs
import os
from dataclasses import dataclass
from pathlib import Path

from mapal.diagnostics import CompileError, Diagnostic
from mapal.ir.nodes import Span

MAX_SOURCE_BYTES = 8 << 20

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


@dataclass(frozen=True, slots=True)
class Source:
    """A program's text, without a byte order mark and with `\\n` at the end of each line."""

    path: str  # as the user typed it
    text: str

    def __post_init__(self) -> None:
        line_end = "\r\n" if "\n" in self.text else "\r"
        object.__setattr__(self, "text", self.text.removeprefix("\ufeff").replace(line_end, "\n"))

    @property
    def lines(self) -> tuple[str, ...]:
        return tuple(self.text.split("\n"))


def read_source(path: str | os.PathLike[str]) -> Source:
    """Raises `OSError` if the file cannot be read, and `CompileError` if it is not text."""
    with Path(path).open("rb") as file:
        return decode_source(os.fspath(path), file.read(MAX_SOURCE_BYTES + 1))


def decode_source(path: str, data: bytes) -> Source:
    if len(data) > MAX_SOURCE_BYTES:
        message = f"the file is larger than the limit of {MAX_SOURCE_BYTES >> 20} MiB"
        hint = "pass large data to a `pub fn` as a `.npy` file"
        raise CompileError(Diagnostic(Span(1, 1), message, hint), path, ())
    encoding = _encoding(data)
    try:
        return Source(path, data.decode(encoding))
    except UnicodeDecodeError as error:
        before = Source(path, data[: error.start].decode(encoding)).lines
        span = Span(len(before), len(before[-1]) + 1)
        lines = Source(path, data.decode(encoding, "replace")).lines
        raise CompileError(_undecodable(span, encoding, data[error.start]), path, lines) from None


def _encoding(data: bytes) -> str:
    """Without a mark, UTF-16 shows in the zero half of the first character, which is ASCII."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    if len(data) > 1 and data[:2].count(0) == 1:
        return "utf-16-le" if data[0] else "utf-16-be"
    return "utf-8"


def _undecodable(span: Span, encoding: str, byte: int) -> Diagnostic:
    if encoding != "utf-8":
        return Diagnostic(span, f"the file is not valid {encoding[:6].upper()}", "save it as UTF-8")
    hint = "it may be in Latin-1 or Windows-1252; save it as UTF-8"
    return Diagnostic(span, f"the file is not valid UTF-8: byte 0x{byte:02X} is out of place", hint)
