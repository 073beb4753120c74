"""What every backend offers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from numpy.typing import NDArray

from mapal.arguments.binding import Invocation
from mapal.backends.job import Job
from mapal.oracle import Finished, Outcome

Output: TypeAlias = Callable[[str], object]


class Module(Protocol):
    """A program that is ready to run, any number of times."""

    def call(self, invocation: Invocation, output: Output) -> Outcome:
        """`output` gets what the program prints, as it prints it. May raise `BackendError`.

        Several threads may call at once.
        """


class Backend(Protocol):
    def check(self) -> None:
        """Raises `BackendError`, with the mend, unless this machine can run the backend."""

    def load(self, job: Job) -> Module:
        """Prepares a program, which is known to be correct."""


@dataclass(frozen=True, slots=True, eq=False)
class Run:
    """All that can be seen of one call."""

    output: str
    outcome: Outcome

    @staticmethod
    def of(module: Module, invocation: Invocation) -> Run:
        printed: list[str] = []
        outcome = module.call(invocation, printed.append)
        return Run("".join(printed), outcome)

    @property
    def results(self) -> tuple[NDArray[Any], ...]:
        """Those of a run that finished."""
        assert isinstance(self.outcome, Finished), self.outcome
        return self.outcome.results
