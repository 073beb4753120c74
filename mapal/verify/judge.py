"""Holds programs to what the oracle gives on their raw IR."""

from __future__ import annotations

import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from mapal import pipeline
from mapal.arguments.binding import Invocation
from mapal.backends import Job, registry
from mapal.backends.batch import Attempt, Unit, run_batch
from mapal.backends.interpreted import Interpreter
from mapal.backends.protocol import Run
from mapal.errors import BackendError
from mapal.ir import rewrite
from mapal.ir.printer import print_program
from mapal.ir.program import Program
from mapal.ir.verify import verify
from mapal.stack import on_deep_stack
from mapal.verify.differences import run_difference
from mapal.verify.rig import Rig


@dataclass(frozen=True, slots=True, eq=False)
class Trial:
    program: Program  # the raw IR
    calls: tuple[Invocation, ...]


class Cause(Enum):
    DIFFERENCE = auto()
    FAULT = auto()  # the compiler raised an exception, or made IR that does not verify
    BACKEND = auto()  # the build or the run failed, so there is nothing to compare


@dataclass(frozen=True, slots=True)
class Finding:
    cause: Cause
    stage: str
    detail: str
    call: int = 0  # its place among the trial's calls

    def __str__(self) -> str:
        return f"{self.stage}: {self.detail}"


@dataclass(slots=True)
class Verdict:
    expected: list[Run] = field(default_factory=list)  # for each call
    finding: Finding | None = None  # the first


def judge(trials: Sequence[Trial], rig: Rig | None, fuel: int | None = None) -> list[Verdict]:
    """Without a rig, only the rewrites are judged. `fuel` bounds each run of the oracle."""
    hearings = [_Hearing(trial, fuel) for trial in trials]
    for hearing in hearings:
        on_deep_stack(hearing.hear_rewrites)
    if rig is not None:
        units = {
            unit: (hearing, stage)
            for number, hearing in enumerate(hearings)
            for stage, unit in hearing.emit(f"trial{number}", rig).items()
        }
        for attempt in run_batch(rig.compiler, list(units), rig.launchers):
            hearing, stage = units[attempt.unit]
            hearing.hear_attempt(stage, attempt)
    return [hearing.verdict for hearing in hearings]


def judge_backend(name: str, job: Job, call: Invocation, expected: Run) -> Finding | None:
    """For another package's backend, which can only be reached through the protocol."""
    for level in "raw", "optimised":
        module = registry.find(name).load(replace(job, optimised=level == "optimised"))
        if difference := run_difference(call.entry, Run.of(module, call), expected):
            return Finding(Cause.DIFFERENCE, f"{level} on `{name}`", difference)
    return None


class _Hearing:
    def __init__(self, trial: Trial, fuel: int | None) -> None:
        self.verdict = Verdict()
        self._trial, self._fuel = trial, fuel
        self._optimised = trial.program
        self._stage = "the raw IR"
        self._heard: set[str] = set()

    def hear_rewrites(self) -> None:
        raw = self._trial.program
        with self._noting_faults():
            verify(raw)
            self._heard.add(print_program(raw))
            self.verdict.expected = self._interpret(raw)
            self._hear_program("the raw IR after `make_explicit`", rewrite.make_explicit(raw))
            for name, self._optimised in rewrite.stages(raw):
                self._hear_program(f"the IR after `{name}`", self._optimised)
            explicit = rewrite.make_explicit(self._optimised)
            self._hear_program("the optimised IR after `make_explicit`", explicit)

    def _hear_program(self, stage: str, program: Program) -> None:
        self._stage = stage
        verify(program)
        if self.verdict.finding is None and (text := print_program(program)) not in self._heard:
            self._heard.add(text)
            for call, run in enumerate(self._interpret(program)):
                self._compare(stage, call, run)

    def _interpret(self, program: Program) -> list[Run]:
        return [Run.of(Interpreter(program, self._fuel), call) for call in self._trial.calls]

    def emit(self, module: str, rig: Rig) -> dict[str, Unit]:
        """The units to run, by stage. There are none once something has been found."""
        units = {}
        for level, program in ("raw", self._trial.program), ("optimised", self._optimised):
            self._stage, name = f"{level} on `{rig.backend}`", f"{module}_{level}"
            with self._noting_faults():
                text = pipeline.to_cuda(
                    program, optimised=False, module=name, main=False, poison=rig.poison
                )
                units[self._stage] = Unit(name, text, self._trial.calls)
        return {} if self.verdict.finding else units

    def hear_attempt(self, stage: str, attempt: Attempt) -> None:
        call = self._trial.calls.index(attempt.call)
        if isinstance(attempt.result, BackendError):
            self._note(Finding(Cause.BACKEND, stage, str(attempt.result), call))
        else:
            self._compare(stage, call, attempt.result)

    def _compare(self, stage: str, call: int, run: Run) -> None:
        entry = self._trial.calls[call].entry
        if difference := run_difference(entry, run, self.verdict.expected[call]):
            self._note(Finding(Cause.DIFFERENCE, stage, difference, call))

    @contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except Exception:
            report = traceback.format_exc(limit=-6).rstrip()
            self._note(Finding(Cause.FAULT, self._stage, f"a fault in mapalc\n{report}"))

    def _note(self, finding: Finding) -> None:
        self.verdict.finding = self.verdict.finding or finding
