"""`golden/X.cu` is what `golden/X.mapal` compiles to. `pytest --refresh-golden` rewrites them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from mapal import pipeline
from mapal.backends.toolchain import find_nvcc
from mapal.errors import BackendError
from mapal.source import Source
from tests.harness.compilers import STRICT_NVCC_FLAGS

GOLDEN = Path(__file__).parents[1] / "golden"
SOURCES = sorted(GOLDEN.glob("*.mapal"))
WITH_MAIN = {"saxpy", "scalars", "twins"}  # the rest are libraries, which leaves out the driver


def compiled(path):
    source = Source(path.name, path.read_text(encoding="utf-8"))
    return pipeline.to_cuda(pipeline.translate(source, {}).program, main=path.stem in WITH_MAIN)


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.stem)
def test_golden_file_is_current(path, request):
    text, golden = compiled(path), path.with_suffix(".cu")
    if request.config.getoption("--refresh-golden"):
        golden.write_text(text, encoding="utf-8")
    assert text == golden.read_text(encoding="utf-8")


def test_the_text_does_not_depend_on_the_hash_seed():
    tangled = GOLDEN.parent / "tests" / "conformance" / "random" / "run" / "random_28.mapal"
    command = [sys.executable, "-m", "mapal", "compile", tangled, "-o", "-"]
    texts = {
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in ("0", "1", "2")
    }
    assert len(texts) == 1


@pytest.fixture
def nvcc():
    try:
        return [*find_nvcc().command, *STRICT_NVCC_FLAGS]
    except BackendError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("name", sorted(WITH_MAIN))
def test_nvcc_builds_an_executable_without_warnings(name, nvcc, tmp_path):
    subprocess.run([*nvcc, GOLDEN / f"{name}.cu", "-o", tmp_path / name], check=True)


def test_nvcc_has_no_warning_for_columns_that_may_trap(nvcc, tmp_path):
    path = tmp_path / "columns.mapal"
    path.write_text("""pub fn f<M, N>(a: [[i32; N]; M]) -> [i32; N] {
        transpose(a) -> map { column -> column -> map { x -> 100 / x } -> sum }
    }""")
    (unit := path.with_suffix(".cu")).write_text(compiled(path))
    subprocess.run([*nvcc, "-ptx", unit, "-o", path.with_suffix(".ptx")], check=True)


def test_nvcc_links_the_libraries_into_one_program(nvcc, tmp_path):
    """They are pasted into two files, since nvcc spends most of its time on CUDA's headers."""
    texts = [path.with_suffix(".cu").read_bytes() for path in SOURCES if path.stem not in WITH_MAIN]
    units = [tmp_path / "even.cu", tmp_path / "odd.cu"]
    for first, unit in enumerate(units):
        unit.write_bytes(b"".join(texts[first::2]))
    subprocess.run([*nvcc, *units, GOLDEN / "scalars.cu", "-o", tmp_path / "all"], check=True)
    assert subprocess.check_output([tmp_path / "all"], text=True) == "gcd: 21\n"


@pytest.mark.parametrize(
    ("name", "absent"),
    [
        ("matmul_f32", ["Trap", "Arena", "Mirror", "print_", "shuffle", "wrapping_"]),
        ("scalars", ["__global__", "cudaMalloc", "npy"]),
        ("twins", ["wave_host", "shout_device"]),
        ("same_kernel", ["amplify_map"]),
    ],
)
def test_a_file_holds_only_what_it_uses(name, absent):
    text = compiled(GOLDEN / f"{name}.mapal")
    assert [word for word in absent if word in text] == []
