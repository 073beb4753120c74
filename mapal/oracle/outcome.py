"""The ways in which a run can end."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias

from numpy.typing import NDArray

from mapal.ir.nodes import Span


@dataclass(frozen=True, slots=True, eq=False)
class Finished:
    results: tuple[NDArray[Any], ...]  # one for each result port; a scalar has no dimensions


@dataclass(frozen=True, slots=True)
class Trapped:
    kind: str  # `index_oob` or `div_zero`
    span: Span
    message: str

    def report(self, path: str) -> str:
        """The line for standard error, without its newline."""
        return f"{path}:{self.span.line}:{self.span.column}: trap: {self.kind}: {self.message}"


@dataclass(frozen=True, slots=True)
class OutOfFuel:
    span: Span  # the loop that needed one more pass


Outcome: TypeAlias = Finished | Trapped | OutOfFuel


class Stop(Exception):
    """Unwinds the interpreter when a run ends early."""

    def __init__(self, outcome: Trapped | OutOfFuel) -> None:
        self.outcome = outcome
