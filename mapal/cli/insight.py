"""The commands that show what the compiler did: `explain` and `bench`."""

from __future__ import annotations

import json
from argparse import Namespace
from dataclasses import asdict

from mapal import pipeline
from mapal.arguments.binding import Invocation
from mapal.cli.console import Status, emphasis, report, write, write_messages
from mapal.cli.progress import Progress
from mapal.emit.options import Options
from mapal.errors import BackendError, UsageError
from mapal.insight.explain import explain
from mapal.insight.explanation_text import explanation_text
from mapal.insight.timing import time_call
from mapal.insight.timing_text import timing_text
from mapal.ir.program import Program
from mapal.oracle import Trapped
from mapal.stack import on_deep_stack


def explain_program(program: Program, options: Namespace) -> Status:
    module = pipeline.emit(program, Options(), options.optimised)
    explanation = on_deep_stack(lambda: explain(program, module))
    if options.json:
        write(json.dumps(asdict(explanation), indent=2) + "\n")
    else:
        write_messages(explanation_text(explanation, program.lines, emphasis))
    return Status.DONE


def bench_call(program: Program, call: Invocation, backend: str, options: Namespace) -> Status:
    if backend not in ("cuda", "emu"):
        error = BackendError if options.backend == "auto" else UsageError
        raise error(f"`{backend}` has no kernels to time; `bench` needs `cuda` or `emu`")
    if options.nvtx and backend != "cuda":
        raise UsageError("`--nvtx` needs the `cuda` backend")
    chosen = Options(timed_calls=options.repeat, nvtx=options.nvtx)
    with Progress() as progress:
        timing = time_call(program, call, backend, chosen, options.optimised, progress.say)
    if isinstance(timing, Trapped):
        report(timing.report(program.path))
        return Status.TRAP
    write(
        json.dumps(asdict(timing), indent=2) + "\n"
        if options.json
        else timing_text(timing, emphasis)
    )
    return Status.DONE
