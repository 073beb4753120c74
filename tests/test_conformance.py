"""The programs in `conformance/` give their recorded results on every backend.

`run/X.mapal` prints `X.out`. So does `trap/X.mapal`, and it then traps with the kind that its
first line names, on the line marked `// <- trap`. `reject/X.mapal` has its first error on the line
marked `// <- error`.
"""

import functools
from pathlib import Path

import pytest

from mapal.arguments.binding import bind, find_entry
from mapal.backends.interpreted import Interpreter
from mapal.backends.protocol import Run
from mapal.diagnostics import CompileError
from mapal.oracle import Trapped
from tests.harness.batches import in_batches, sanitized_runs
from tests.harness.running import lowered, raw_ir

ROOT = Path(__file__).parent / "conformance"
PROGRAMS = sorted([*ROOT.glob("*/run/*.mapal"), *ROOT.glob("*/trap/*.mapal")])
REJECTED = sorted(ROOT.glob("*/reject/*.mapal"))
BATCHES = 16  # for each backend and level, so that many cores all have work

program_of = functools.cache(raw_ir)


def name_of(path):
    return path.relative_to(ROOT).with_suffix("").as_posix()


def marked_line(path, mark):
    lines = path.read_bytes().split(b"\n")
    (number,) = (number for number, line in enumerate(lines, 1) if mark.encode() in line)
    return number


def call_of(path):
    return bind(program_of(path), find_entry(program_of(path), "main"), [])


def load(path):
    return program_of(path), call_of(path)


def assert_recorded_result(path, run):
    """A trap's column and message are not recorded, and must be those of the raw IR."""
    if isinstance(run, Exception):
        raise run
    assert run.output == path.with_suffix(".out").read_bytes().decode()
    if path.parent.name == "run":
        assert run.results == ()
        return
    assert isinstance(run.outcome, Trapped)
    assert path.read_text(encoding="utf-8").startswith(f"// trap: {run.outcome.kind}\n")
    assert run.outcome.span.line == marked_line(path, "// <- trap")
    assert run.outcome == Run.of(Interpreter(program_of(path)), call_of(path)).outcome


@pytest.mark.parametrize("path", REJECTED, ids=name_of)
def test_rejected(path):
    with pytest.raises(CompileError) as caught:
        raw_ir(path)
    assert str(caught.value).startswith(f"{path}:{marked_line(path, '// <- error')}:")


@pytest.mark.parametrize("path", PROGRAMS, ids=name_of)
def test_oracle(path, optimised):
    interpreter = Interpreter(lowered(program_of(path), optimised))
    assert_recorded_result(path, Run.of(interpreter, call_of(path)))


@in_batches({name_of(path): path for path in PROGRAMS}, load, BATCHES, unoptimised_share=1 / 4)
def test_native(batch, subject, request):
    assert_recorded_result(subject, batch.run(subject, request.session))


@pytest.mark.gpu
@pytest.mark.parametrize("level", ["optimised", pytest.param("O0", marks=pytest.mark.long)])
@pytest.mark.parametrize("number", range(BATCHES))
def test_kernels_are_clean_under_memcheck_and_racecheck(level, number):
    for path, run in sanitized_runs(PROGRAMS[number::BATCHES], load, level == "optimised"):
        assert_recorded_result(path, run)
