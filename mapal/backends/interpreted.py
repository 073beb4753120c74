"""The `oracle` backend."""

from __future__ import annotations

from dataclasses import dataclass

from mapal import oracle
from mapal.arguments.binding import Invocation
from mapal.backends.job import Job
from mapal.backends.protocol import Module, Output
from mapal.backends.receipts import Stage
from mapal.ir.program import Program
from mapal.stack import on_deep_stack


@dataclass(frozen=True, slots=True)
class Interpreter:
    program: Program
    fuel: int | None = None

    def call(self, invocation: Invocation, output: Output) -> oracle.Outcome:
        entry, sizes = invocation.entry, invocation.sizes
        given = zip(entry.arguments, invocation.arguments, strict=True)
        values = [argument for port, argument in given if not port.is_size]
        return on_deep_stack(
            lambda: oracle.run(self.program, entry, sizes, values, output, self.fuel)
        )


@dataclass(frozen=True, slots=True)
class OracleBackend:
    fuel: int | None = None

    def check(self) -> None:
        """It runs wherever the compiler does."""

    def load(self, job: Job) -> Module:
        """The oracle is the judge of the rewrites, so it never applies them."""
        with job.ledger.stage(Stage.LOWER, resumed=True):
            program = job.program
        job.ledger.skip("not_needed", Stage.COMPILE, Stage.LOAD)
        return Interpreter(program, self.fuel)
