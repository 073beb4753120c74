"""What every backend offers."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol, TypeAlias

from mapal.arguments.binding import Invocation
from mapal.ir.program import Program
from mapal.oracle import Outcome

Output: TypeAlias = Callable[[str], object]


class Module(Protocol):
    """A program that is ready to run, any number of times."""

    def call(self, invocation: Invocation, output: Output) -> Outcome:
        """`output` gets what the program prints, as it prints it. May raise `BackendError`."""


class Backend(Protocol):
    def check(self) -> None:
        """Raises `BackendError`, with the mend, unless this machine can run the backend."""

    def load(self, program: Program, optimised: bool) -> AbstractContextManager[Module]:
        """Prepares the raw IR `program`. `optimised` allows rewrites, which change no result."""
