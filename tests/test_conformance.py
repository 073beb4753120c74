"""The programs in `conformance/` give their recorded results on every backend.

`run/X.mapal` prints `X.out`. So does `trap/X.mapal`, and it then traps with the kind that its
first line names, on the line marked `// <- trap`. `reject/X.mapal` has its first error on the line
marked `// <- error`.
"""

import functools
from pathlib import Path

import pytest

from mapal import pipeline
from mapal.backends.interpreted import Interpreter
from mapal.diagnostics import CompileError
from mapal.oracle import Trapped
from tests.harness.batches import build_batch
from tests.harness.compilers import strict_compiler
from tests.harness.running import Built, lowered, raw_ir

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


def assert_recorded_result(path, module):
    """A trap's column and message are not recorded, and must be those of the raw IR."""
    built = Built(program_of(path), module)
    run = built.check() if path.parent.name == "trap" else built.run()
    assert run.output == path.with_suffix(".out").read_bytes().decode()
    if path.parent.name == "run":
        assert run.results == ()
        return
    assert isinstance(run.outcome, Trapped)
    assert path.read_text(encoding="utf-8").startswith(f"// trap: {run.outcome.kind}\n")
    assert run.outcome.span.line == marked_line(path, "// <- trap")


@pytest.mark.parametrize("path", REJECTED, ids=name_of)
def test_rejected(path):
    with pytest.raises(CompileError) as caught:
        raw_ir(path)
    assert str(caught.value).startswith(f"{path}:{marked_line(path, '// <- error')}:")


@pytest.mark.parametrize("path", PROGRAMS, ids=name_of)
def test_oracle(path, optimised):
    assert_recorded_result(path, Interpreter(lowered(program_of(path), optimised)))


def native_cases():
    """The cases of a batch are adjacent, and xdist gives them all to one worker."""
    for backend, marks in [("emu", []), ("cuda", [pytest.mark.gpu])]:
        for level, optimised in [("optimised", True), ("O0", False)]:
            for number in range(BATCHES):
                batch = pytest.mark.xdist_group(f"{backend}-{level}-{number}")
                for path in PROGRAMS[number::BATCHES]:
                    name = f"{backend}-{level}-{name_of(path)}"
                    yield pytest.param(
                        (backend, optimised, number), path, id=name, marks=[batch, *marks]
                    )


@pytest.fixture(scope="module")
def built_batch(request, tmp_path_factory):
    """Builds those cases of a batch that were selected to run."""

    @functools.cache
    def built(batch):
        backend, optimised, _ = batch
        selected = [
            item.callspec.params for item in request.session.items if hasattr(item, "callspec")
        ]
        units, failures = {}, {}
        for path in (params["path"] for params in selected if params.get("batch") == batch):
            module = module_of(path)
            try:
                program = lowered(program_of(path), optimised)
                units[module] = pipeline.to_cuda(
                    program, optimised=False, module=module, main=False
                )
            except Exception as error:  # raised again by this case's own test
                failures[module] = error
        folder = tmp_path_factory.mktemp(backend)
        return failures | build_batch(strict_compiler(backend), units, folder)

    return built


def module_of(path):
    return f"case{PROGRAMS.index(path)}"


@pytest.mark.parametrize(("batch", "path"), list(native_cases()))
def test_native(batch, path, built_batch):
    executable = built_batch(batch)[module_of(path)]
    if isinstance(executable, Exception):
        raise executable
    assert_recorded_result(path, executable)
