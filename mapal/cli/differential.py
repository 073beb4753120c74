"""The commands that hold a backend to the oracle: `verify` and `fuzz`."""

from __future__ import annotations

import secrets
import time
from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from mapal.arguments.binding import Invocation
from mapal.backends import Job, registry
from mapal.cli.console import Status, report, write
from mapal.cli.progress import Progress
from mapal.diagnostics import counted
from mapal.errors import UsageError
from mapal.oracle import Trapped
from mapal.verify.judge import Cause, Trial, judge, judge_backend
from mapal.verify.rig import find_rig

if TYPE_CHECKING:
    from mapal.fuzz.sweep import Tally

_CALL_SECONDS = 120  # a generated program needs far less, even under a sanitizer
_STATUS = {
    Cause.DIFFERENCE: Status.WRONG_PROGRAM,
    Cause.FAULT: Status.INTERNAL,
    Cause.BACKEND: Status.BACKEND,
}


def verify_call(job: Job, call: Invocation, backend: str, sanitize: bool, is_large: bool) -> Status:
    program, is_ours = job.program, backend in registry.BUILT_IN
    rig = None
    if is_ours or sanitize:
        rig = find_rig(backend, sanitize=sanitize, quick=False, is_large=is_large)
    (verdict,) = judge([Trial(program, (call,))], rig)
    if not (is_ours or verdict.finding):
        verdict.finding = judge_backend(backend, job, call, verdict.expected[0])
    if verdict.finding:
        report(f"{program.path}: {verdict.finding}")
        return _STATUS[verdict.finding.cause]
    outcome = verdict.expected[0].outcome
    trap = f"; all end in {outcome.report(program.path)}" if isinstance(outcome, Trapped) else ""
    write(f"no difference {_scope(backend)}{trap}\n")
    return Status.DONE


def run_sweep(options: Namespace, backend: str) -> Status:
    if find_spec("hypothesis") is None:
        raise UsageError("`fuzz` needs Hypothesis; install mapalc's `[fuzz]` extra")
    from mapal.fuzz.report import save
    from mapal.fuzz.sweep import Sweep
    from mapal.fuzz.workers import usable_cores

    folder, started = Path(options.output), time.monotonic()
    if not folder.is_dir():
        raise UsageError(f"cannot write failures to {folder}: there is no such folder")
    rig = find_rig(
        backend,
        sanitize=options.sanitize,
        quick=True,
        time_limit=_CALL_SECONDS,
        is_large=options.large,
    )
    sweep = Sweep(
        rig,
        options.count,
        secrets.randbelow(10**6) if options.seed is None else options.seed,
        options.jobs or usable_cores(),
        options.keep_going,
        options.shrink,
        options.large,
    )
    write(f"{counted(sweep.count, 'program')} from seed {sweep.seed}\n")
    with Progress() as progress:
        progress.count(0, sweep.count, "0 failed")
        tally = sweep.run(
            lambda tally: progress.count(
                tally.programs, sweep.count, f"{len(tally.failures)} failed"
            )
        )
    summary = f"{_summary(tally)} in {time.monotonic() - started:.0f} s"
    if not tally.failures:
        write(f"{summary}: no difference {_scope(backend)}\n")
        return Status.DONE
    report(f"{summary}: {len(tally.failures)} failed; shrinking for up to {options.shrink} s each")
    flags = ["--backend", backend, *["--sanitize"] * options.sanitize, *["--large"] * options.large]
    for failure in sweep.shrunk(tally.failures):
        command = save(failure, folder / f"fuzz-{sweep.seed}-{failure.number}", flags)
        report(f"\nprogram {failure.number}: {failure.finding}\nreproduce it with: {command}")
    return min(_STATUS[failure.finding.cause] for failure in tally.failures)


def _scope(backend: str) -> str:
    compiled = f", or on `{backend}`, raw or optimised" if backend != "oracle" else ""
    return f"after any rewrite{compiled}"


def _summary(tally: Tally) -> str:
    calls = counted(tally.calls, "call")
    return f"{counted(tally.programs, 'program')} and {calls}, of which {tally.traps} trap,"
