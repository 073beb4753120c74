"""The CMake example builds wherever there is a CUDA toolkit, and runs on a GPU."""

import shutil

import pytest

from tests.c.commands import ROOT, succeed, with_mapalc

pytestmark = pytest.mark.xdist_group("cmake")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    for tool in "cmake", "nvcc":
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not on PATH")
    folder = tmp_path_factory.mktemp("cmake")
    environment, build = with_mapalc(folder), folder / "build"
    strict = [f"-DCMAKE_{language}_FLAGS=-Wall -Wextra -Werror" for language in ("C", "CXX")]
    succeed("cmake", "-S", ROOT / "examples" / "cmake", "-B", build, *strict, env=environment)
    succeed("cmake", "--build", build, env=environment)
    return build


def test_it_builds(built):
    assert b"layer_lookup" in (built / "lookup").read_bytes()


@pytest.mark.gpu
def test_c_carries_on_after_a_trap(built):
    trap, found = succeed(built / "lookup").splitlines()
    assert trap.startswith("101: ")
    assert trap.endswith("layer.mapal:4:29: trap: index_oob: index 9 is outside 0..4")
    assert found == "3.5 1.5 0.5"


@pytest.mark.gpu
def test_mapal_and_cublas_share_buffers_and_a_stream(built):
    if not (built / "dense").exists():
        pytest.skip("CMake found no cuBLAS")
    assert succeed(built / "dense") == "0 of 500000 elements differ\n"
