"""The standalone executable: its command line, its files and its failures."""

from __future__ import annotations

import io
import signal
import subprocess
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pytest

from tests.runtime.building import SANITIZERS, build, emitted, run

PROGRAM = """\
type Body { mass: f64, alive: bool }
pub fn scale<N>(a: f32, x: [f32; N]) -> [f32; N] { x -> map { v -> a * v } -> ret; }
pub fn cube<A, B, C>(x: [[[i16; C]; B]; A]) -> [[[i16; C]; B]; A] { x -> ret; }
pub fn bodies<N>(xs: [Body; N]) -> ([Body; N], i32) { (xs, N) -> ret; }
pub fn fence<N>(posts: [u8; N + 1], panels: [u8; N]) -> i32 { N -> ret; }
pub fn limits(a: i8, b: u64, c: i64) -> (i8, u64, i64) { (a, b, c) -> ret; }
pub fn square(n: size) -> [[f64; n]; n] { [[1.0; n]; n] -> ret; }
pub fn pick<N>(x: [i32; N], run: i32) { "before" -> println; x[run] -> println; }
"""

Done: TypeAlias = subprocess.CompletedProcess[str]
Entry: TypeAlias = Callable[..., Done]


@pytest.fixture(scope="module")
def program(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return build(tmp_path_factory.mktemp("driver"), emitted(PROGRAM, "prog"), *SANITIZERS)


@pytest.fixture
def entry(program: Path) -> Entry:
    return lambda *arguments, **env: run(program, "--entry", *arguments, **env)


def npy(array: Any, version: tuple[int, int] = (1, 0)) -> bytes:
    stream = io.BytesIO()
    np.lib.format.write_array(stream, np.asanyarray(array), version)
    return stream.getvalue()


def saved(folder: Path, content: bytes, name: str = "x.npy") -> Path:
    (folder / name).write_bytes(content)
    return folder / name


def assert_refused(done: Done, cause: str) -> None:
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["scale", "2", " [1.5 , -2e1,inf, NaN, -0.0,]"], "[3, -40, inf, NaN, -0]"),
        (["scale", "x=[1]", "-3"], "[-3]"),
        (["scale", "1", "[]"], "[]"),
        (["scale", "1", "[1.00000005960464477539062501]"], "[1.0000001]"),  # rounded once
        (["cube", "[[[1, 2]], [[3, 4]]]"], "[[[1, 2]], [[3, 4]]]"),
        (["cube", "[[], []]"], "[[], []]"),
        (["bodies", "xs.alive=[true]", "[0.5]"], "([Body { mass: 0.5, alive: true }], 1)"),
        (["fence", "[0, 255]", "[7]"], "1"),
        (["limits", "-128", str(2**64 - 1), str(-(2**63))], f"(-128, {2**64 - 1}, {-(2**63)})"),
        (["square", "n=2"], "[[1, 1], [1, 1]]"),
    ],
)
def test_literals_in_and_text_out(entry: Entry, arguments: list[str], expected: str) -> None:
    done = entry(*arguments)
    assert (done.returncode, done.stdout, done.stderr) == (0, f"{expected}\n", "")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nothing"], "there is no entry point `nothing`"),
        (["scale", "1", "[1]", "--fast"], "unknown option --fast"),
        (["scale", "1", "[1]", "-o"], "-o needs a value"),
        (["scale", "1"], "argument `x` is missing"),
        (["scale", "1", "[1]", "2"], "one argument too many: 2"),
        (["scale", "a=1", "a=2"], "argument `a` is given twice"),
        (["scale", "b=1"], "there is no argument `b`"),
        (["scale", "", "[1]"], "argument `a`: a value is missing"),
        (["scale", "1.5x", "[1]"], "argument `a`: `1.5x` is not a literal of type f32"),
        (["scale", "[1]", "[1]"], "argument `a`: expected a .npy file or a scalar"),
        (["scale", "1", "data.csv"], "argument `x`: expected a .npy file or an array literal"),
        (["scale", "1", "[1, 2"], "a `]` is missing"),
        (["scale", "1", "[1 2]"], "expected `,` or `]`"),
        (["scale", "1", "[1]]"], "more text after the literal"),
        (["scale", "1", "absent.npy"], "absent.npy cannot be read: No such file"),
        (["cube", "[[[1], [2, 3]]]"], "its rows differ in length"),
        (["bodies", "[1]", "[1]"], "argument `xs.alive`: `1` is not a literal of type bool"),
        (["limits", "128", "0", "0"], "argument `a`: 128 is out of range for i8"),
        (["limits", "0", "-1", "0"], "argument `b`: -1 is out of range for u64"),
        (["limits", "0", str(2**64), "0"], "is out of range for u64"),
        (["limits", "0", "0", "1.0"], "argument `c`: `1.0` is not a literal of type i64"),
        (["fence", "[]", "[]"], "argument `posts`: its shape (0,) does not fit [u8; N + 1]"),
        (["fence", "[1, 2]", "[]"], "`panels`: its shape (0,) does not fit [u8; N], which is (1,)"),
        (["square", "-1"], "the size `n` of `square` is -1"),
        (["square", "1", "-o", "out.txt"], "must end in .npy"),
        (["square", "1", "-o", "absent/out.npy"], "cannot write absent/out.npy: No such file"),
        (["limits", "0", "0", "0", "-o", "out.npy"], "must end in .npz"),
        (["pick", "[1]", "0", "-o", "out.npy"], "has no result"),
    ],
)
def test_a_wrong_command_is_refused(entry: Entry, arguments: list[str], cause: str) -> None:
    assert_refused(entry(*arguments), cause)


def test_the_entry_points_are_listed(program: Path) -> None:
    synopsis = "scale(a: f32, x: [f32; N])"
    assert_refused(run(program), synopsis)
    asked = run(program, "--help")
    assert asked.returncode == 0
    assert synopsis in asked.stdout


@pytest.mark.parametrize(
    ("version", "dtype", "order", "shape"),
    [
        ((1, 0), "<i2", "C", (2, 3, 5)),
        ((2, 0), ">i2", "C", (2, 3, 5)),
        ((3, 0), "<i2", "F", (2, 3, 5)),
        ((1, 0), ">i2", "F", (4, 1, 3)),
        ((1, 0), ">i2", "F", (4, 0, 3)),
    ],
)
def test_every_layout_of_npy_is_read(
    entry: Entry, tmp_path: Path, version: Any, dtype: str, order: Any, shape: Any
) -> None:
    x = (np.arange(np.prod(shape)) * 301 - 900).reshape(shape).astype(dtype, order=order)
    done = entry("cube", saved(tmp_path, npy(x, version)), "-o", tmp_path / "out.npy")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), x.astype("<i2"), strict=True)


def test_a_scalar_can_come_from_a_file(entry: Entry, tmp_path: Path) -> None:
    path = saved(tmp_path, npy(np.float32(0.5)), "a=1.npy")
    assert entry("scale", path, "[3]").stdout == "[1.5]\n"


@pytest.mark.parametrize(("lost", "status", "printed"), [(0, 0, b"[6, 8]\n"), (1, 2, b"")])
def test_a_file_can_be_a_pipe(program: Path, lost: int, status: int, printed: bytes) -> None:
    content = npy(np.float32([3, 4]))
    command = [program, "--entry", "scale", "2", "/dev/stdin"]
    done = subprocess.run(command, input=content[: len(content) - lost], capture_output=True)
    assert (done.returncode, done.stdout) == (status, printed)


def test_several_results_go_into_an_archive(entry: Entry, tmp_path: Path) -> None:
    alive = saved(tmp_path, npy(np.uint8([0, 1, 200]).view(bool)))
    assert entry("bodies", "[1, 2, 3]", alive, "-o", tmp_path / "out.npz").returncode == 0
    with zipfile.ZipFile(tmp_path / "out.npz") as archive:
        assert archive.testzip() is None
    with np.load(tmp_path / "out.npz") as arrays:
        assert {name: (str(x.dtype), x.tobytes()) for name, x in arrays.items()} == {
            "result.0.mass": ("float64", np.float64([1, 2, 3]).tobytes()),
            "result.0.alive": ("bool", b"\0\1\1"),
            "result.1": ("int32", np.int32(3).tobytes()),
        }


GOOD = npy(np.float32([1, 2]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (npy(np.float64([1])), "holds f64, but f32 is needed"),
        (npy([True]), "holds bool, but f32 is needed"),
        (npy(np.complex64([1])), "holds a type that Mapal lacks"),
        (npy(np.array([None])), "holds Python objects"),
        (npy(np.zeros(1, "f4,f4")), "holds records"),
        (npy(np.float32([[1, 2]])), "has the shape (1, 2), but must have rank 1"),
        (GOOD[:-1], "is truncated"),
        (GOOD[:20], "is truncated"),
        (GOOD.replace(b"(2,), }" + b" " * 17, b"(999999999999999999,), }"), "is truncated"),
        (GOOD.replace(b"(2,), ", b"(-2,),"), "has a damaged header"),
        (GOOD.replace(b"NUMPY\1", b"NUMPY\4"), "has an unknown version"),
        (GOOD.replace(b"\n", b"\r\n"), "had its line endings converted"),
        (b"1.0,2.0\n", "is not a .npy file"),
        (b"", "is not a .npy file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_is_refused(entry: Entry, tmp_path: Path, content: bytes, cause: str) -> None:
    path = saved(tmp_path, content)
    assert_refused(entry("scale", "1", path), f"argument `x`: {path} {cause}")


def test_no_damage_to_a_header_causes_a_crash(entry: Entry, tmp_path: Path) -> None:
    for at in range(6, GOOD.index(b"}") + 1):
        damaged = GOOD[:at] + bytes([b"\0\xff'(,:}9 "[at % 9]]) + GOOD[at + 1 :]
        assert entry("scale", "1", saved(tmp_path, damaged)).returncode in (0, 2)


def test_output_before_a_trap_comes_first(program: Path) -> None:
    command = [program, "--entry", "pick", "[1, 2]", "2"]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 101
    assert done.stdout.startswith("before\nprog.mapal:8:")
    assert done.stdout.endswith(": trap: index_oob: index 2 is outside 0..2\n")


@pytest.mark.parametrize("call", ["cudaMalloc", "cudaMemcpy", "cudaLaunchKernel", "cudaFree"])
def test_a_failed_cuda_call_is_named(entry: Entry, tmp_path: Path, call: str) -> None:
    fault = {"MAPAL_EMU_FAIL": call, "ASAN_OPTIONS": f"detect_leaks={int(call != 'cudaFree')}"}
    done = entry("scale", "1", "[1]", "-o", tmp_path / "out.npy", **fault)
    assert done.returncode == 102
    assert done.stderr.startswith("error: ")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("n", "needed"), [(10**6, "8000000000000 bytes"), (2 * 10**9, "3.2e+19 bytes")]
)
def test_running_out_of_memory_says_how_much_was_needed(entry: Entry, n: int, needed: str) -> None:
    done = entry("square", str(n))
    assert done.returncode == 102
    assert f"{needed} for `result` failed: out of memory" in done.stderr


def test_a_closed_pipe_ends_the_program_quietly(program: Path) -> None:
    command = [program, "--entry", "square", "1000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout and process.stdout.read(3) == b"[[1"
        process.stdout.close()
        _, errors = process.communicate(timeout=60)
    assert (process.returncode, errors) == (-signal.SIGPIPE, b"")


def test_ctrl_c_while_saving_leaves_no_file(program: Path, tmp_path: Path) -> None:
    command = [program, "--entry", "square", "2000", "-o", tmp_path / "out.npz"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not any(tmp_path.iterdir()):
            time.sleep(0.002)
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=60)
    assert (process.returncode, errors, list(tmp_path.iterdir())) == (-signal.SIGINT, b"", [])


def test_a_failed_write_leaves_no_file(entry: Entry, tmp_path: Path) -> None:
    (tmp_path / "out.npy").mkdir()
    assert_refused(entry("square", "1", "-o", tmp_path / "out.npy"), "cannot write")
    assert [path.name for path in tmp_path.iterdir()] == ["out.npy"]


@pytest.mark.parametrize("compiler", ["g++", "nvcc"])
def test_a_program_of_host_work_is_small_and_needs_no_gpu(tmp_path: Path, compiler: str) -> None:
    source = emitted("fn main() { 6 * 7 -> println; }", "answer")
    assert "HostArray" not in source
    program = build(tmp_path, source, compiler=compiler)
    for arguments in [], ["--entry", "main"]:
        done = run(program, *arguments, CUDA_VISIBLE_DEVICES="")
        assert (done.returncode, done.stdout) == (0, "42\n")
    assert_refused(run(program, "1"), "takes no arguments")


@pytest.mark.parametrize("compiler", ["clang++", pytest.param("nvcc", marks=pytest.mark.gpu)])
def test_other_compilers_build_the_same_program(tmp_path: Path, compiler: str) -> None:
    program = build(tmp_path, emitted(PROGRAM, "prog"), compiler=compiler)
    x = np.linspace(-1, 1, 1001, dtype=np.float32)
    done = run(program, "--entry", "scale", "0.1", saved(tmp_path, npy(x)), "-o", "out.npy")
    assert (done.returncode, done.stderr) == (0, "")
    assert np.load(tmp_path / "out.npy").tobytes() == (np.float32(0.1) * x).tobytes()
    assert run(program, "--entry", "scale", "1", "[]").stdout == "[]\n"
