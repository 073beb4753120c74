"""Judges generated programs in batches, on every core."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from mapal.diagnostics import CompileError
from mapal.errors import UsageError
from mapal.fuzz.case import Case
from mapal.fuzz.drawing import draw_cases, draw_large_case
from mapal.fuzz.shrink import shrink
from mapal.fuzz.workers import workers
from mapal.oracle import Trapped
from mapal.verify.judge import Cause, Finding, Trial, Verdict, judge
from mapal.verify.rig import Rig

BATCH_PROGRAMS = 16  # enough to make the start-up of nvcc and of CUDA a small share
LARGE_BATCH_PROGRAMS = 3  # their arrays fill memory, and the oracle takes most of their time
FUEL = 3_000_000  # passes of loops: ten times what a generated program may make
LARGE_FUEL = 100 * FUEL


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
    is_large: bool = False  # whether each program has sizes that make a GPU take some schedule

    def run(self, progress: Callable[[Tally], object]) -> Tally:
        tally = Tally()
        with workers(self.jobs) as pool:
            for batch in [pool.submit(self._judge_batch, numbers) for numbers in self.batches()]:
                tally += batch.result()
                progress(tally)
                if tally.failures and not self.keep_going:
                    return replace(tally, failures=tally.failures[:1])
        return tally

    def batches(self) -> list[range]:
        """The numbers of the programs that share each run of the compiler."""
        numbers = range(self.count)
        size = LARGE_BATCH_PROGRAMS if self.is_large else BATCH_PROGRAMS
        return [numbers[first : first + size] for first in numbers[::size]]

    def draw(self, batch: range) -> list[Case]:
        if self.is_large:
            return [draw_large_case(self.seed, number) for number in batch]
        return list(islice(draw_cases(f"{self.seed}/{batch.start}"), len(batch)))

    def shrunk(self, failures: Sequence[Failure]) -> Iterator[Failure]:
        with workers(min(self.jobs, len(failures))) as pool:
            for smaller in [pool.submit(self._shrink, failure) for failure in failures]:
                yield smaller.result()

    def _judge_batch(self, batch: range) -> Tally:
        cases = self.draw(batch)
        verdicts = self._judge(cases, self.rig)
        runs = [run for verdict in verdicts for run in verdict.expected]
        failures = tuple(
            Failure(number, case, verdict.finding)
            for number, case, verdict in zip(batch, cases, verdicts, strict=True)
            if verdict.finding
        )
        traps = sum(isinstance(run.outcome, Trapped) for run in runs)
        return Tally(len(cases), len(runs), traps, failures)

    def _shrink(self, failure: Failure) -> Failure:
        finding = failure.finding
        rig = self.rig if self.rig and f"`{self.rig.backend}`" in finding.stage else None

        def still_fails(case: Case) -> bool:
            nonlocal finding
            found = self._judge([case], rig)[0].finding
            if found is None or (found.cause, found.stage) != (finding.cause, finding.stage):
                return False
            finding = found
            return True

        case = shrink(failure.case, still_fails, self.shrink_seconds)
        return Failure(failure.number, case, finding)

    def _judge(self, cases: Sequence[Case], rig: Rig | None) -> list[Verdict]:
        verdicts: dict[int, Verdict] = {}
        trials: dict[int, Trial] = {}
        for at, case in enumerate(cases):
            try:
                trials[at] = case.trial()
            except (CompileError, UsageError) as error:
                verdicts[at] = Verdict(finding=Finding(Cause.FAULT, "the front end", str(error)))
        fuel = LARGE_FUEL if self.is_large else FUEL
        verdicts |= zip(trials, judge(list(trials.values()), rig, fuel), strict=True)
        return [verdicts[at] for at in range(len(cases))]
