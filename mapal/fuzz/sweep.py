"""Judges generated programs in batches, on every core."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from mapal.diagnostics import CompileError
from mapal.errors import UsageError
from mapal.fuzz.case import Case
from mapal.fuzz.drawing import draw_cases
from mapal.fuzz.shrink import shrink
from mapal.fuzz.workers import workers
from mapal.oracle import Trapped
from mapal.verify.judge import Cause, Finding, Trial, Verdict, judge
from mapal.verify.rig import Rig

BATCH_PROGRAMS = 16  # enough to make the start-up of nvcc and of CUDA a small share
FUEL = 3_000_000  # passes of loops: ten times what a generated program may make


@dataclass(frozen=True, slots=True)
class Failure:
    number: int  # of the program in its sweep
    case: Case
    finding: Finding


@dataclass(frozen=True, slots=True)
class Tally:
    programs: int = 0
    calls: int = 0
    traps: int = 0  # calls that end in one
    failures: tuple[Failure, ...] = ()

    def __add__(self, other: Tally) -> Tally:
        return Tally(
            self.programs + other.programs,
            self.calls + other.calls,
            self.traps + other.traps,
            self.failures + other.failures,
        )


@dataclass(frozen=True, slots=True)
class Sweep:
    """The seed alone decides which program has each number."""

    rig: Rig | None
    count: int
    seed: int
    jobs: int = 1
    keep_going: bool = False  # after a batch with a failure
    shrink_seconds: float = 0

    def run(self, progress: Callable[[Tally], object]) -> Tally:
        tally = Tally()
        with workers(self.jobs) as pool:
            firsts = range(0, self.count, BATCH_PROGRAMS)
            for batch in [pool.submit(self._judge_batch, first) for first in firsts]:
                tally += batch.result()
                progress(tally)
                if tally.failures and not self.keep_going:
                    return replace(tally, failures=tally.failures[:1])
        return tally

    def shrunk(self, failures: Sequence[Failure]) -> Iterator[Failure]:
        with workers(min(self.jobs, len(failures))) as pool:
            for smaller in [pool.submit(self._shrink, failure) for failure in failures]:
                yield smaller.result()

    def _judge_batch(self, first: int) -> Tally:
        count = min(BATCH_PROGRAMS, self.count - first)
        cases = list(islice(draw_cases(f"{self.seed}/{first}"), count))
        verdicts = _judge_cases(cases, self.rig)
        runs = [run for verdict in verdicts for run in verdict.expected]
        failures = tuple(
            Failure(number, case, verdict.finding)
            for number, (case, verdict) in enumerate(zip(cases, verdicts, strict=True), first)
            if verdict.finding
        )
        traps = sum(isinstance(run.outcome, Trapped) for run in runs)
        return Tally(len(cases), len(runs), traps, failures)

    def _shrink(self, failure: Failure) -> Failure:
        finding = failure.finding
        rig = self.rig if self.rig and f"`{self.rig.backend}`" in finding.stage else None

        def still_fails(case: Case) -> bool:
            nonlocal finding
            found = _judge_cases([case], rig)[0].finding
            if found is None or (found.cause, found.stage) != (finding.cause, finding.stage):
                return False
            finding = found
            return True

        case = shrink(failure.case, still_fails, self.shrink_seconds)
        return Failure(failure.number, case, finding)


def _judge_cases(cases: Sequence[Case], rig: Rig | None) -> list[Verdict]:
    verdicts: dict[int, Verdict] = {}
    trials: dict[int, Trial] = {}
    for at, case in enumerate(cases):
        try:
            trials[at] = case.trial()
        except (CompileError, UsageError) as error:
            verdicts[at] = Verdict(finding=Finding(Cause.FAULT, "the front end", str(error)))
    verdicts |= zip(trials, judge(list(trials.values()), rig, FUEL), strict=True)
    return [verdicts[at] for at in range(len(cases))]
