"""The C interface, called through a shared library as a user's program would call it."""

from __future__ import annotations

import ctypes
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_char_p, c_float, c_int64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from mapal.backends.toolchain import EMULATOR_HEADERS
from mapal.pipeline import to_cuda, translate
from mapal.source import Source
from tests.runtime.building import build, emitted, run

LIBRARY = """\
pub fn scale<N>(a: f32, x: [f32; N]) -> [f32; N] { x -> map { v -> a * v } -> ret; }
pub fn pick<N>(x: [i32; N], i: i32) -> i32 { x[i] -> ret; }
pub fn steps(n: size) -> i32 { len([0..n - 1]) -> ret; }
pub fn cube(a: size, b: size, c: size) -> i32 { len([0..a * b * c / 1024 - a % 7]) -> ret; }
pub fn pinned(width: size) -> i32 { width -> ret; }
pub fn context_error(stream: i32, context: i32) -> i32 { stream - context -> ret; }
"""

TRUTHS = """\
pub fn choose<N>(which: [[bool; 2]; N], pair: [i32; 2]) -> [i32; N] {
    which -> map { row -> pair[row[0] as i32] + pair[!row[1] as i32] }
}
pub fn flip<N>(xs: [bool; N]) -> [bool; N] { xs -> map { x -> !x } }
pub fn flip_twice<N>(xs: [bool; N]) -> [bool; N] { flip(flip(xs)) }
"""

# Without inlining, `doubled` is one function, whose kernel may follow one that has trapped.
SHARED_CALLEE = """\
fn doubled<N>(xs: [i32; N]) -> [i32; N] { xs -> map { x -> 2 * x } }
fn through<N>(xs: [i32; N]) -> [i32; N] { doubled(xs) }
pub fn risky<N>(xs: [i32; N]) -> [i32; N] { xs -> map { x -> 100 / x } -> doubled }
pub fn safe<N>(xs: [i32; N]) -> [i32; N] { through(xs) }
"""

SHARED_ARENA = """\
fn totals<N>(xs: [i32; N]) -> [i32; N] { xs -> scan { a, b -> a + b } -> reverse -> reverse }
pub fn risky<N>(xs: [i32; N]) -> [i32; N] { xs -> map { x -> 100 / x } -> sort -> totals }
pub fn safe<N>(xs: [i32; N]) -> [i32; N] { xs -> sort -> totals }
"""

CALLER = r"""
#include <stdio.h>
typedef struct CUstream_st* cudaStream_t;
#define RUN(M)                                                 \
  struct M##_context* M;                                       \
  extern int M##_context_create(struct M##_context**);         \
  extern int M##_main(struct M##_context*, cudaStream_t);      \
  extern void M##_context_destroy(struct M##_context*);        \
  if (M##_context_create(&M) || M##_main(M, NULL)) return 1;   \
  M##_context_destroy(M);
int main(void) { RUN(one) RUN(two) return 0; }
"""


class Context:
    def __init__(self, library: ctypes.CDLL) -> None:
        self.library, self.handle = library, c_void_p()
        assert library.lib_context_create(byref(self.handle)) == 0

    def call(self, name: str, *arguments: Any) -> tuple[int, str]:
        """The status and the error. On the emulator, a NumPy array is device memory."""
        words = [c_void_p(x.ctypes.data) if isinstance(x, np.ndarray) else x for x in arguments]
        status = getattr(self.library, f"lib_{name}")(self.handle, None, *words)
        return status, self.library.lib_context_error(self.handle).decode()

    def count(self, name: str, *sizes: int) -> int | tuple[int, str]:
        """The result of a function from sizes to an `i32`, or how it failed."""
        result = np.zeros((), np.int32)
        status, error = self.call(name, *map(c_int64, sizes), result)
        return (status, error) if status else int(result)


def built(folder: Path, text: str, optimised: bool = True, **defines: str) -> ctypes.CDLL:
    program = translate(Source("lib.mapal", text), defines).program
    source = to_cuda(program, optimised=optimised, main=False)
    library = ctypes.CDLL(str(build(folder, source, "-shared", "-fPIC")))
    library.lib_context_error.restype = c_char_p
    return library


@pytest.fixture(scope="module")
def library(tmp_path_factory: pytest.TempPathFactory) -> ctypes.CDLL:
    return built(tmp_path_factory.mktemp("lib"), LIBRARY, width="64")


@pytest.fixture
def new_context(library: ctypes.CDLL) -> Iterator[Callable[[], Context]]:
    made: list[Context] = []

    def make() -> Context:
        made.append(context := Context(library))
        return context

    yield make
    for context in made:
        library.lib_context_destroy(context.handle)


@pytest.fixture
def context(new_context: Callable[[], Context]) -> Context:
    return new_context()


def test_a_trap_is_a_status_and_the_context_works_afterwards(context: Context) -> None:
    x, result = np.int32([5, 6, 7]), np.zeros((), np.int32)
    trap = "lib.mapal:2:47: trap: index_oob: index 3 is outside 0..3"
    assert context.call("pick", c_int64(3), x, 3, result) == (101, trap)
    assert context.call("pick", c_int64(3), x, 2, result) == (0, "")
    assert result == 7


@pytest.mark.parametrize("size", [-1, 2**31, -(2**63)])
def test_a_size_out_of_range_is_refused(context: Context, size: int) -> None:
    message = f"error: the size `n` of `steps` is {size}, but must be from 0 to 2147483647"
    assert context.count("steps", size) == (2, message)


def test_a_refusal_gives_the_dimension_its_place_and_its_value(context: Context) -> None:
    assert context.count("steps", 1) == 0
    status, message = context.call("steps", c_int64(0), None)
    assert status == 2
    assert message.startswith("lib.mapal:3:")
    assert message.endswith("error: the dimension `n - 1` is -1, but must be from 0 to 2147483647")


@pytest.mark.parametrize(
    ("a", "b", "c"),
    [(7, 2**10, 2**28), (2**22, 2**21, 2**21), (2**31 - 1,) * 3, (6, 1, 1), (8, 2**19, 2**19)],
)
def test_dimensions_are_computed_exactly(context: Context, a: int, b: int, c: int) -> None:
    exact = a * b * c // 1024 - a % 7
    status, message = context.call("cube", *map(c_int64, (a, b, c)), np.zeros((), np.int32))
    if 0 <= exact < 2**31:
        assert (status, message) == (0, "")
    else:
        assert status == 2
        assert f"` is {exact}, but" in message


def test_a_pinned_size_must_match(context: Context) -> None:
    assert context.count("pinned", 64) == 64
    message = "error: the size `width` of `pinned` is 65, but was compiled as 64"
    assert context.count("pinned", 65) == (2, message)


def test_names_that_the_interface_uses_are_free_for_programs(context: Context) -> None:
    result = np.zeros((), np.int32)
    assert context.call("context_error_", 9, 2, result) == (0, "")
    assert result == 7


def test_an_entry_that_cannot_trap_may_share_a_callee_with_one_that_can(tmp_path: Path) -> None:
    context = Context(built(tmp_path, SHARED_CALLEE, optimised=False))
    for x in np.int32([1, 0]), np.int32([0, 5]):  # on a new context, and then after a trap
        result = np.zeros(2, np.int32)
        assert context.call("safe", c_int64(2), x, result) == (0, "")
        assert np.array_equal(result, 2 * x)
        assert context.call("risky", c_int64(2), x, result)[0] == 101
    context.library.lib_context_destroy(context.handle)


def test_no_entry_spoils_the_trap_record_for_the_next(tmp_path: Path) -> None:
    """The record is not cleared again after a call without a trap."""
    context = Context(built(tmp_path, SHARED_ARENA))
    result = np.zeros(40, np.int32)
    for n, x in [(9, 4), (9, 5), (9, 0), (9, 4), (40, 2), (9, 0), (9, 0), (9, 5)]:
        assert context.call("safe", c_int64(n), np.zeros(n, np.int32), result) == (0, "")
        status, _ = context.call("risky", c_int64(n), np.full(n, x, np.int32), result)
        assert (status, result[0]) == ((0, 100 // x) if x else (101, 0))
    context.library.lib_context_destroy(context.handle)


def test_any_byte_but_zero_is_true(tmp_path: Path, optimised: bool) -> None:
    context = Context(built(tmp_path, TRUTHS, optimised))
    bytes_, chosen = np.uint8([[0, 1], [2, 0], [100, 255]]), np.zeros(3, np.int32)
    beyond = np.arange(10, 1000, dtype=np.int32)  # a wrong index would read one of these
    assert context.call("choose", c_int64(3), bytes_, beyond[:2], chosen) == (0, "")
    assert chosen.tolist() == [20, 22, 21]
    result = np.zeros(6, np.uint8)
    assert context.call("flip", c_int64(6), bytes_, result) == (0, "")
    assert result.tolist() == [1, 0, 0, 1, 0, 0]
    assert context.call("flip_twice", c_int64(6), bytes_, result) == (0, "")
    assert result.tolist() == [0, 1, 1, 0, 1, 1]
    context.library.lib_context_destroy(context.handle)


def test_a_null_context_is_refused(library: ctypes.CDLL) -> None:
    assert library.lib_context_create(None) == 2
    assert library.lib_steps(None, None, c_int64(1), None) == 2


def test_threads_can_each_use_their_own_context(new_context: Callable[[], Context]) -> None:
    x = np.arange(20_000, dtype=np.float32)

    def scaled(factor: int) -> bool:
        result = np.empty_like(x)
        outcome = new_context().call("scale", c_int64(x.size), c_float(factor), x, result)
        return outcome == (0, "") and np.array_equal(result, factor * x)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(scaled, range(32)))


@pytest.mark.parametrize("together", [True, False], ids=["one unit", "apart"])
def test_two_modules_link_into_a_c_program(tmp_path: Path, together: bool) -> None:
    text = "fn main() {{ [1, 2] -> map {{ x -> x * {} }} -> println; }}"
    one, two = (emitted(text.format(n), name, main=False) for n, name in [(1, "one"), (2, "two")])
    (tmp_path / "caller.c").write_text(CALLER)
    (tmp_path / "one.cc").write_text(one + two if together else one)
    (tmp_path / "two.cc").write_text("" if together else two)
    files = ["-x", "c", "caller.c", "-x", "c++", "one.cc", "two.cc"]
    command = ["g++", f"-I{EMULATOR_HEADERS}", *files, "-o", "caller"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert run(tmp_path / "caller").stdout == "[1, 2]\n[2, 4]\n"
