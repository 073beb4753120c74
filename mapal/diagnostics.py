"""What the compiler says about a program: diagnostics as data, and the reports made from them."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from mapal.ir.nodes import Span

EXCERPT_WIDTH = 120


@dataclass(frozen=True, slots=True)
class Note:
    """A second place that explains a diagnostic."""

    span: Span
    message: str


@dataclass(frozen=True, slots=True)
class Diagnostic:
    span: Span
    message: str
    hint: str = ""
    notes: tuple[Note, ...] = ()
    severity: Literal["error", "warning"] = "error"

    def render(self, path: str, lines: Sequence[str]) -> str:
        report = _located(path, lines, self.span, f"{self.severity}: {self.message}")
        if self.hint:
            report.append(f"hint: {self.hint}")
        for note in self.notes:
            report += _located(path, lines, note.span, f"note: {note.message}")
        return "\n".join(report)


class SourceError(Exception):
    """How a pass rejects a program. The front end adds the file and raises `CompileError`."""

    def __init__(self, span: Span, message: str, hint: str = "", *notes: Note) -> None:
        super().__init__(message)
        self.diagnostic = Diagnostic(span, message, hint, notes)

    def noting(self, note: Note) -> SourceError:
        known = self.diagnostic
        return SourceError(known.span, known.message, known.hint, *known.notes, note)


class CompileError(Exception):
    """The program is wrong. `str()` gives the finished report."""

    def __init__(self, diagnostic: Diagnostic, path: str, lines: Sequence[str]) -> None:
        super().__init__(diagnostic, path, lines)
        self.diagnostic = diagnostic
        self.path = path
        self._report = diagnostic.render(path, lines)

    def __str__(self) -> str:
        return self._report

    def __repr__(self) -> str:
        return f"CompileError({self._report!r})"


class BadDefine(Exception):
    """A `-D NAME=VALUE` names nothing in the program, or its value does not fit."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A hint that offers the known name nearest to `name`, or nothing if none is near."""
    spellings = {other.lower(): other for other in known if other != name}
    nearest = difflib.get_close_matches(name.lower(), spellings, n=1)
    return f"did you mean `{spellings[nearest[0]]}`?" if nearest else ""


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _located(path: str, lines: Sequence[str], span: Span, text: str) -> list[str]:
    """`text` after its position, then the source line with a caret under the column."""
    heading = f"{path}:{span.line}:{span.column}: {text}"
    if not 0 < span.line <= len(lines):
        return [heading]
    line, column = lines[span.line - 1], span.column - 1
    if len(line) > EXCERPT_WIDTH:
        start = max(0, column - EXCERPT_WIDTH // 2)
        end = start + EXCERPT_WIDTH
        before, after = "..." * (start > 0), "..." * (end < len(line))
        line, column = before + line[start:end] + after, len(before) + column - start
    shown = "".join(c if c.isprintable() or c == "\t" else " " for c in line)
    indent = "".join(c if c == "\t" else " " for c in shown[:column])
    number = f"{span.line:>5}"
    return [heading, f"{number} | {shown}".rstrip(), f"{' ' * len(number)} | {indent}^"]
