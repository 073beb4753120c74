"""What each command does."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Mapping
from pathlib import Path

from mapal import backends, pipeline
from mapal.arguments.binding import Invocation, bind, find_entry
from mapal.arguments.npy import write_npy, write_npz
from mapal.arguments.words import read_arguments
from mapal.cli.artefacts import write_artefact
from mapal.cli.console import Status, report, write
from mapal.cli.options import completion_script
from mapal.errors import UsageError
from mapal.files import check_destination, replacing
from mapal.ir.printer import print_program
from mapal.ir.program import Entry, Program
from mapal.oracle import Finished, OutOfFuel, Trapped
from mapal.oracle.text import form_text
from mapal.source import Source, read_source
from mapal.stack import on_deep_stack


def check(options: Namespace) -> Status:
    _translate(options)
    return Status.DONE


def show_ir(options: Namespace) -> Status:
    from mapal.ir.drawing import draw_dot, draw_mermaid

    show = {"text": print_program, "mermaid": draw_mermaid, "dot": draw_dot}[options.format]
    raw = _translate(options)
    program = pipeline.optimise(raw) if options.optimised else raw
    write(on_deep_stack(lambda: show(program)))
    return Status.DONE


def compile_file(options: Namespace) -> Status:
    if options.emit == "exe" and not options.main:
        raise UsageError("an executable needs a `main`; drop `--no-main` or `--emit exe`")
    write_artefact(_translate(options), options)
    return Status.DONE


def run(options: Namespace) -> Status:
    from mapal.backends.interpreted import OracleBackend

    if options.fuel is not None and options.backend != "oracle":
        raise UsageError("only the oracle counts fuel; add `--backend oracle`")
    job = _job(options)
    outline = job.outline
    entry = find_entry(outline, options.entry)
    if options.output:
        _check_result_format(entry, options.output)
        check_destination(Path(options.output), Path(options.file))
    invocation = bind(outline, entry, read_arguments(entry, options.words))
    name = job.ledger.backend = _choose_backend(options)
    backend = backends.find(name) if options.fuel is None else OracleBackend(options.fuel)
    outcome = backend.load(job).call(invocation, write)
    match outcome:
        case Trapped():
            report(outcome.report(outline.path))
            return Status.TRAP
        case OutOfFuel(span):
            place = f"{outline.path}:{span.line}:{span.column}"
            report(f"{place}: out of fuel: this loop had not ended after {options.fuel} passes")
            return Status.OUT_OF_FUEL
        case Finished():
            _deliver(entry, outcome, options.output)
            return Status.DONE


def verify(options: Namespace) -> Status:
    from mapal.cli.differential import verify_call

    return verify_call(*_call(options), _choose_backend(options), options.sanitize, options.large)


def explain(options: Namespace) -> Status:
    from mapal.cli.insight import explain_program

    return explain_program(_translate(options), options)


def bench(options: Namespace) -> Status:
    from mapal.cli.insight import bench_call

    job, call = _call(options)
    return bench_call(job.program, call, _choose_backend(options), options)


def fuzz(options: Namespace) -> Status:
    from mapal.cli.differential import run_sweep

    return run_sweep(options, _choose_backend(options))


def completion(options: Namespace) -> Status:
    write(completion_script(options.shell))
    return Status.DONE


def doctor(options: Namespace) -> Status:
    from mapal.cli.doctor import diagnose

    return diagnose(options.json)


COMMANDS: Mapping[str, Callable[[Namespace], Status]] = {
    "bench": bench,
    "check": check,
    "compile": compile_file,
    "completion": completion,
    "doctor": doctor,
    "explain": explain,
    "fuzz": fuzz,
    "ir": show_ir,
    "run": run,
    "verify": verify,
}


def _read(options: Namespace) -> Source:
    try:
        return read_source(options.file)
    except OSError as error:
        raise UsageError(f"cannot read {options.file}: {error.strerror}") from None


def _defines(options: Namespace) -> dict[str, str]:
    return dict(text.split("=", 1) for text in options.defines)


def _translate(options: Namespace) -> Program:
    translation = pipeline.translate(_read(options), _defines(options))
    for warning in translation.warnings:
        report(warning)
    return translation.program


def _job(options: Namespace) -> backends.Job:
    """For a command that runs the program, and so may find its build in the cache."""
    optimised = getattr(options, "optimised", True)
    job = backends.Job(_read(options), _defines(options), optimised, isolated=True)
    for warning in job.outline.warnings:
        report(warning)
    return job


def _call(options: Namespace) -> tuple[backends.Job, Invocation]:
    job = _job(options)
    entry = find_entry(job.outline, options.entry)
    return job, bind(job.outline, entry, read_arguments(entry, options.words))


def _choose_backend(options: Namespace) -> str:
    from mapal.backends import registry

    name, _ = registry.choose(options.backend, lambda note: report(f"mapalc: {note}"))
    return name


def _check_result_format(entry: Entry, output: str) -> None:
    names = [port.name for port in entry.results]
    if not names:
        raise UsageError(f"`{entry.name}` has no result for `-o` to save")
    if len(names) > 1 and not output.endswith(".npz"):
        raise UsageError(f"`{entry.name}` gives {', '.join(names)}; save them in a .npz file")
    if not output.endswith((".npy", ".npz")):
        raise UsageError(f"the name {output} must end in .npy")


def _deliver(entry: Entry, finished: Finished, output: str | None) -> None:
    if output:
        named = dict(zip([port.name for port in entry.results], finished.results, strict=True))
        with replacing(Path(output)) as file:
            if output.endswith(".npz"):
                write_npz(file, named)
            else:
                write_npy(file, *finished.results)
    elif entry.form is not None:
        write(form_text(entry.form, finished.results) + "\n")
