"""Tests that each check one call of one program, and that share a run of the C++ compiler."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import pytest

from mapal import pipeline
from mapal.arguments.binding import Invocation
from mapal.backends.batch import Launcher, Unit, run_batch
from mapal.backends.protocol import Run
from mapal.ir.program import Program
from mapal.verify.rig import find_rig
from tests.harness.compilers import TIME_LIMIT, strict_compiler
from tests.harness.running import lowered

Loader = Callable[[Any], tuple[Program, Invocation]]  # gives the raw IR of a subject, and its call


@dataclass(eq=False)
class Batch:
    load: Loader
    backend: str
    optimised: bool
    _runs: dict[Any, Run | Exception] = field(default_factory=dict)

    def run(self, subject: Any, session: pytest.Session) -> Run:
        """The first test to ask runs all those of the batch that `session` has selected."""
        if not self._runs:
            selected = [item.callspec.params for item in session.items if hasattr(item, "callspec")]
            self._run_all([each["subject"] for each in selected if each.get("batch") is self])
        if isinstance(run := self._runs[subject], Exception):
            raise run
        return run

    def _run_all(self, subjects: Sequence[Any]) -> None:
        units = {}
        for number, subject in enumerate(subjects):
            try:
                units[unit_of(f"case{number}", *self.load(subject), self.optimised)] = subject
            except Exception as error:  # raised again by this subject's own test
                self._runs[subject] = error
        launcher = Launcher(time_limit=TIME_LIMIT)
        for attempt in run_batch(strict_compiler(self.backend), list(units), [launcher]):
            self._runs[units[attempt.unit]] = attempt.result


def unit_of(module: str, program: Program, call: Invocation, optimised: bool) -> Unit:
    text = pipeline.to_cuda(lowered(program, optimised), optimised=False, module=module, main=False)
    return Unit(module, text, (call,))


def sanitized_runs(subjects: Sequence[Any], load: Loader, optimised: bool) -> list[tuple[Any, Any]]:
    """Of those that have kernels, a run under memcheck and one under racecheck, or its error."""
    units = {unit_of(f"case{at}", *load(each), optimised): each for at, each in enumerate(subjects)}
    with_kernels = [unit for unit in units if "__global__" in unit.text]
    rig = find_rig("cuda", sanitize=True, quick=True, time_limit=TIME_LIMIT)
    attempts = run_batch(rig.compiler, with_kernels, rig.launchers)
    assert len(attempts) == 2 * len(with_kernels) > 0
    return [(units[attempt.unit], attempt.result) for attempt in attempts]


def in_batches(
    subjects: Mapping[str, Any], load: Loader, batches: int, unoptimised_share: float
) -> pytest.MarkDecorator:
    """Parametrises a test by `batch` and `subject`, on each native backend, optimised and not.

    On the emulator only a share of the batches runs unoptimised, and the rest are marked `long`.
    """

    def cases(backend: str, optimised: bool, number: int) -> Iterator[Any]:
        batch = Batch(load, backend, optimised)
        label = f"{backend}-{'optimised' if optimised else 'O0'}"
        marks = [pytest.mark.xdist_group(f"{load.__module__}-{label}-{number}")]
        if backend == "cuda":
            marks.append(pytest.mark.gpu)
        elif not optimised and number >= unoptimised_share * batches:
            marks.append(pytest.mark.long)
        for name in list(subjects)[number::batches]:
            yield pytest.param(batch, subjects[name], id=f"{label}-{name}", marks=marks)

    every = product(["emu", "cuda"], [True, False], range(batches))
    return pytest.mark.parametrize(
        ("batch", "subject"), [c for each in every for c in cases(*each)]
    )
