"""Literals and `.npy` files become checked calls, or messages that name the cause."""

import io
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mapal.arguments.binding import bind
from mapal.arguments.literals import parse_literal
from mapal.arguments.npy import read_npy, write_npy, write_npz
from mapal.arguments.words import read_arguments
from mapal.errors import UsageError
from mapal.ir.nodes import Span
from mapal.ir.poly import Symbol
from mapal.ir.program import Entry, Port, Program
from mapal.ir.types import I32, Scalar
from tests.harness.building import array, size
from tests.harness.running import assert_same_bits

M, N, K = Symbol("M"), Symbol("N"), Symbol("k")
ENTRY = Entry(
    "f",
    "f",
    (M, N, K),
    arguments=(
        Port("grid", array(Scalar.F32, "M", size("N") - 1)),
        Port("rows.weight", array(Scalar.I32, "M")),
        Port("k", I32, is_size=True),
    ),
    dimensions={size("k") - size("M"): Span(4, 9)},
)
MATRIX = np.arange(6, dtype=np.float32).reshape(2, 3)


def bound(*words, entry=ENTRY):
    return bind(Program({}, (entry,), "p.mapal"), entry, read_arguments(entry, words))


def npy_bytes(data, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, data, version)
    return file.getvalue()


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("text", "scalar", "expected"),
    [
        ("-2.5", Scalar.F32, -2.5),
        ("3", Scalar.F64, 3.0),
        (
            "[-0, 1e3, -inf, NaN, 1e99999999999, 1e-50]",
            Scalar.F32,
            [-0.0, 1e3, -np.inf, np.nan, np.inf, 0],
        ),
        ("1.00000005960464477539062500000000001", Scalar.F32, 1 + 2.0**-23),  # 1 by way of `f64`
        (" [ [1,2] , [3,4,] ] ", Scalar.U8, [[1, 2], [3, 4]]),
        ("18446744073709551615", Scalar.U64, 2**64 - 1),
        ("[true, false]", Scalar.BOOL, [True, False]),
        ("[]", Scalar.I64, []),
        ("[[], []]", Scalar.I8, [[], []]),
    ],
)
def test_literals(text, scalar, expected):
    expected = np.array(expected, scalar.dtype)
    assert_same_bits(parse_literal(text, array(scalar, *["N"] * expected.ndim)), expected)


@pytest.mark.parametrize(
    ("text", "scalar", "rank", "cause"),
    [
        ("1.5", Scalar.I32, 0, "expected a value of type `i32`, found `1.5`"),
        ("256", Scalar.U8, 0, "256 does not fit `u8`, which holds 0 to 255"),
        ("1", Scalar.BOOL, 0, "type `bool`, found `1`"),
        ("", Scalar.F32, 0, "found nothing"),
        ("[1]", Scalar.F32, 0, r"found `\[`"),
        ("1", Scalar.F32, 1, "expected an array"),
        ("[1 2]", Scalar.F32, 1, "expected `,` or `]`, found `2`"),
        ("[1, 2", Scalar.F32, 1, "found nothing"),
        ("[1]]", Scalar.F32, 1, "expected nothing more"),
        ("[[1], []]", Scalar.F32, 2, "rows differ in length"),
    ],
)
def test_bad_literals(text, scalar, rank, cause):
    with pytest.raises(UsageError, match=cause):
        parse_literal(text, array(scalar, *["N"] * rank))


@given(st.text("[],-. 01e", max_size=12), st.integers(0, 2))
def test_any_text_is_a_value_or_a_message(text, rank):
    with suppress(UsageError):
        assert len(parse_literal(text, array(Scalar.F32, *["N"] * rank)).shape) <= rank


def test_sizes_come_from_shapes_and_size_ports():
    call = bound("k=7", "[[1, 2, 3], [4, 5, 6]]", "rows.weight=[1, 2]")
    assert call.sizes == {M: 2, N: 4, K: 7}
    assert [argument.tolist() for argument in call.arguments] == [[[1, 2, 3], [4, 5, 6]], [1, 2], 7]


def test_an_empty_literal_takes_its_row_length_from_elsewhere_or_has_none():
    assert bound("[]", "[]", "0").arguments[0].shape == (0, 0)
    assert bound("[]", "[]", "0", entry=replace(ENTRY, pinned={N: 6})).arguments[0].shape == (0, 5)


@pytest.mark.parametrize(
    ("words", "pinned", "cause"),
    [
        (["[[1]]", "[1]"], {}, "k: size)` takes 3 arguments, not 2"),
        (["[[1]]", "[1]", "n=1"], {}, "has no argument `n`"),
        (["[[1]]", "k=1", "k=1"], {}, "argument `k` is given twice"),
        (["[[1]]", "[1.5]", "1"], {}, "argument `rows.weight`: expected a value of type `i32`"),
        (["[[1]]", "[1, 2]", "1"], {}, "needs shape (1,), not (2,), since M = 1"),
        (["[[1]]", "[1]", "-1"], {}, "would be -1, outside 0 to 2147483647"),
        (["[[1]]", "[1]", "0"], {}, "dimension `-M + k` at p.mapal:4:9 would be -1"),
        (["[[1]]", "[1]", "1"], {N: 3}, "needs shape (1, 2), not (1, 1), since M = 1, N = 3"),
        (["[[1]]", "[1]", "1"], {K: 3}, "argument `k` is 1, but pinned to 3"),
        (["gone.npy", "[1]", "1"], {}, "argument `grid`: cannot read gone.npy: No such file"),
    ],
)
def test_calls_that_do_not_fit(words, pinned, cause):
    with pytest.raises(UsageError) as caught:
        bound(*words, entry=replace(ENTRY, pinned=pinned))
    assert cause in str(caught.value)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
@pytest.mark.parametrize("order", "CF")
def test_every_layout_of_a_file_reads_alike(tmp_path, version, dtype, order):
    (tmp_path / "a.npy").write_bytes(npy_bytes(np.array(MATRIX, dtype, order=order), version))
    grid = bound("a.npy", "[1, 2]", "2").arguments[0]
    assert (grid.shape, grid.tobytes(order="A")) == (MATRIX.shape, MATRIX.tobytes())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (npy_bytes(MATRIX.astype(np.float64)), "needs dtype float32, not float64"),
        (npy_bytes(np.zeros((2, 3), "f4,f4")), "needs dtype float32, not void64"),
        (npy_bytes(MATRIX[0]), "needs 2 dimensions, not shape (3,)"),
        (npy_bytes(np.zeros((2**31, 0), np.float32)), "size `M`"),
        (npy_bytes(np.array([None])), "holds Python objects"),
        (npy_bytes(MATRIX)[:-1], "truncated: it has 23 of 24 bytes"),
        (npy_bytes(MATRIX)[:40], "damaged or truncated header"),
        (npy_bytes(MATRIX).replace(b"(2, 3)", b"(2,-3)"), "impossible shape"),
        (npy_bytes(MATRIX).replace(b"NUMPY\x01", b"NUMPY\x09"), "unknown .npy version 9.0"),
        (npy_bytes(MATRIX).replace(b"\n", b"\r\n"), "had its line endings converted"),
        (b"1,2,3\n4,5,6\n", "not a .npy file"),
        (b"", "not a .npy file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_do_not_fit(tmp_path, content, cause):
    (tmp_path / "a.npy").write_bytes(content)
    with pytest.raises(UsageError, match=r"`grid`|`M`") as caught:
        bound("a.npy", "[1, 2]", "2")
    assert cause in str(caught.value)


def test_a_file_whose_name_looks_like_a_named_argument():
    with pytest.raises(UsageError, match=r"no argument `rate`.* write `\./rate=1\.npy`"):
        bound("rate=1.npy", "[1, 2]", "2")


def test_any_damaged_byte_gives_an_array_or_a_message(tmp_path):
    sound, path = npy_bytes(MATRIX), tmp_path / "a.npy"
    for at in range(70):
        for byte in b"\0\xff(9'-":
            path.write_bytes(sound[:at] + bytes([byte]) + sound[at + 1 :])
            with suppress(UsageError):
                assert read_npy(path).nbytes <= len(sound)


def test_numpy_reads_what_is_written():
    arrays = {"result.0": MATRIX.T, "result.1": np.array(True), "result.2": np.zeros((0, 2), "u1")}
    archive = io.BytesIO()
    write_npz(archive, arrays)
    for name, data in arrays.items():
        file = io.BytesIO()
        write_npy(file, data)
        assert_same_bits(np.load(io.BytesIO(file.getvalue())), data)
        assert_same_bits(np.load(io.BytesIO(archive.getvalue()))[name], data)
