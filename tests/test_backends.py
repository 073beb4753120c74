"""Finding compilers, choosing a backend, and telling a failure from a result."""

import sys

import pytest

from mapal.arguments.binding import Invocation
from mapal.backends import registry
from mapal.backends.executable import Executable
from mapal.backends.toolchain import Compiler, find_emulator, find_nvcc
from mapal.errors import BackendError
from mapal.ir.nodes import Span
from mapal.ir.program import Entry
from mapal.oracle import Trapped

MAIN = Invocation(Entry("main", "main"), {}, ())


def script(path, body=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    """No compiler is to be found until a test puts one in `bin` or `packages`."""
    for variable in "NVCC", "CUDA_HOME", "CXX":
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(sys, "path", [str(tmp_path / "packages")])
    return tmp_path.resolve()


def test_each_place_for_nvcc_overrides_those_after_it(bare_machine, monkeypatch):
    with pytest.raises(BackendError, match=r"nvcc was not found; .*\[cuda\]"):
        find_nvcc()
    wheel = bare_machine / "packages/nvidia/cu13"
    script(wheel / "lib/libcudart_static.a")
    in_wheel = script(wheel / "bin/nvcc")
    assert find_nvcc().command == (in_wheel, f"-L{wheel / 'lib'}")
    on_path = script(bare_machine / "bin/nvcc")
    assert find_nvcc().command == (on_path,)
    at_home = script(bare_machine / "cuda/bin/nvcc")
    monkeypatch.setenv("CUDA_HOME", str(bare_machine / "cuda"))
    assert find_nvcc().command == (at_home,)
    named = script(bare_machine / "with space/my-nvcc")
    monkeypatch.setenv("NVCC", named)
    assert find_nvcc().command == (named,)
    monkeypatch.setenv("NVCC", "misspelt")
    with pytest.raises(BackendError, match="NVCC is `misspelt`, which is not a program"):
        find_nvcc()


def test_each_choice_of_host_compiler_overrides_those_after_it(bare_machine, monkeypatch):
    with pytest.raises(BackendError, match=r"no C\+\+ compiler was found; install"):
        find_emulator()
    for name in "clang++", "g++":
        installed = script(bare_machine / "bin" / name)
        assert find_emulator().command[0] == installed
    monkeypatch.setenv("CXX", "clang++ -g")
    assert find_emulator().command[:2] == (str(bare_machine / "bin/clang++"), "-g")


def test_a_failed_build_shows_the_command_and_what_it_said(tmp_path):
    compiler = Compiler((script(tmp_path / "cc", "echo no room >&2; exit 1"),))
    with pytest.raises(BackendError, match=r"cc -O2 .*program\.cu.* failed\nno room"):
        compiler.build("", tmp_path, "-O2")


def test_falling_back_says_why(bare_machine):
    notes = []
    assert registry.choose("auto", notes.append)[0] == "oracle"
    script(bare_machine / "bin/g++")
    assert registry.choose("auto", notes.append)[0] == "emu"
    assert notes[0].startswith("using the `oracle` backend, as `cuda` cannot run: ")
    assert "; and `emu` cannot run: no C++ compiler" in notes[0]
    assert notes[1].startswith("using the `emu` backend, as `cuda` cannot run: ")


def test_a_trap_is_an_outcome(tmp_path):
    body = "printf é; echo 'a:1.mapal:3:17: trap: div_zero: division by zero' >&2; exit 101"
    printed = []
    outcome = Executable((script(tmp_path / "program", body),)).call(MAIN, printed.append)
    assert (printed, outcome) == (["é"], Trapped("div_zero", Span(3, 17), "division by zero"))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("kill -TERM $$", "ended by signal 15"),
        ("echo 'cudaMalloc: out of memory' >&2; exit 102", "status 102\ncudaMalloc: out of memory"),
        ("exit 101", "failed with status 101"),
        ("exec sleep 60", "ran for more than 2 s"),
    ],
)
def test_any_other_ending_is_a_failure_of_the_backend(tmp_path, body, cause):
    with pytest.raises(BackendError, match=cause):
        Executable((script(tmp_path / "program", body),), time_limit=2).call(MAIN, print)


@pytest.mark.parametrize("optimised", [False])
@pytest.mark.parametrize("backend", ["oracle", "emu"])
@pytest.mark.parametrize(
    ("n", "needed"), [(10**5, r"7\.11 PiB|8\d{15} bytes"), (2**21, r"\d{20} bytes|2\^63")]
)
def test_running_out_of_memory_says_how_much_was_needed(build, n, needed):
    source = "pub fn f(n: size) -> f64 { [0..n] -> map { i -> [[1.0; n]; n] } -> a; a[0][0][0] }"
    with pytest.raises((MemoryError, BackendError), match=needed):
        build(source).run("f", n)
