"""What the C interface promises its callers. The checks themselves are in promises.cpp."""

import subprocess
from pathlib import Path

import pytest

from mapal.backends.toolchain import find_emulator, find_gpu_compiler
from tests.c.commands import compile_to, succeed

HERE = Path(__file__).parent
MODULES = ("first", "second")
PROMISES = [
    "no_allocation",
    "no_waiting",
    "traps",
    "unaligned",
    "two_modules",
    "two_threads",
    "two_gpus",
]
NO_SECOND_GPU = 77

pytestmark = pytest.mark.xdist_group("promises")


def build(folder, compiler, emit, ending):
    for name in MODULES:
        compile_to(folder / f"{name}.h", HERE / f"{name}.mapal", "--emit", "header")
    units = [compile_to(folder / f"{n}{ending}", HERE / f"{n}.mapal", *emit) for n in MODULES]
    succeed(*compiler.command, f"-I{folder}", HERE / "promises.cpp", *units, "-o", folder / "try")
    return folder / "try"


@pytest.fixture(scope="module")
def emulated(tmp_path_factory):
    """A CPU forgives an unaligned access that a GPU does not, so a sanitizer watches."""
    watching = ("-fsanitize=alignment", "-fno-sanitize-recover=all")
    compiler = find_emulator().with_flags(*watching, "-pthread")
    return build(tmp_path_factory.mktemp("emu"), compiler, ["--no-main"], ".cu")


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    compiler = find_gpu_compiler().with_flags("-Xlinker", "--wrap=cudaMalloc")
    return build(tmp_path_factory.mktemp("cuda"), compiler, ["--emit", "lib"], ".a")


@pytest.mark.parametrize("promise", PROMISES)
def test_on_the_emulator(emulated, promise):
    assert succeed(emulated, promise) == "kept\n"


@pytest.mark.gpu
@pytest.mark.parametrize("promise", [*PROMISES, "graph_capture"])
def test_on_the_gpu(real, promise):
    done = subprocess.run([real, promise], capture_output=True, text=True, timeout=60)
    if done.returncode == NO_SECOND_GPU:
        pytest.skip("needs two GPUs")
    assert (done.returncode, done.stdout, done.stderr) == (0, "kept\n", "")
