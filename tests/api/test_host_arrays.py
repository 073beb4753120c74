"""Calls with NumPy arrays and Python numbers, which every backend takes."""

import contextlib
import gc
import io
import pickle
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ml_dtypes import bfloat16

import mapal
from tests.api.conftest import CALLS
from tests.harness.running import assert_same_bits

pytestmark = pytest.mark.xdist_group("api")


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype("f4")


def misaligned(array):
    moved = np.frombuffer(bytearray(array.nbytes + 1), array.dtype, offset=1).reshape(array.shape)
    moved[...] = array
    return moved


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


LAYOUTS = {
    "fortran": np.asfortranarray,
    "reversed": lambda a: a[::-1, ::-1],
    "strided": lambda a: a[1::2, ::3],
    "broadcast": lambda a: np.broadcast_to(a[0], a.shape),
    "big-endian": lambda a: a.astype(">f4"),
    "misaligned": misaligned,
    "read-only": read_only,
    "no rows": lambda a: a[:0],
    "empty rows": lambda a: a[:, :0],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_same_bits(calls, oracle, layout):
    rows = LAYOUTS[layout](floats(9, 37))
    assert_same_bits(calls.row_sums(rows), oracle.row_sums(np.array(rows, "f4", order="C")))


def test_arguments_go_by_position_or_name(calls):
    x, y = np.float32([1, 2]), np.float32([10, 20])
    assert calls.saxpy(2.5, x, y).tolist() == [12.5, 25]
    assert calls["saxpy"](2, y=y, x=x).tolist() == [12, 24]
    assert calls.ramp(step=2**40, n=np.int8(3)).tolist() == [0, 2**40, 2**41]


def test_a_scalar_result_is_a_numpy_scalar_and_can_be_passed_on(calls):
    x = np.float32([1, 2])
    total = calls.total(x)
    assert (type(total), total) == (np.float32, 3)
    assert calls.saxpy(total, x, x).tolist() == [4, 8]


def test_scalars_keep_their_bits(calls):
    # Rounding to f32 on the way would make a tie of the last, and break it downwards.
    results = calls.echo(255, 2**64 - 1, True, -0.0, 1 + 2**-8 + 2**-40)
    assert [result.dtype for result in results] == ["u1", "u8", "?", "f2", bfloat16]
    assert [result.item() for result in results] == [255, 2**64 - 1, True, 0, 1 + 2**-7]
    assert np.signbit(results[3])


def test_half_floats_and_bools(calls):
    any_byte = np.uint8([0, 7]).view(bool)
    b, h, flags = calls.narrow(np.float16([1.5, 257]), np.array([3, 1e9], bfloat16), any_byte)
    assert (b.dtype, h.dtype) == (bfloat16, np.float16)
    assert (b.tolist(), h.tolist(), flags.tolist()) == ([1.5, 256], [3, np.inf], [True, False])


def test_structs_are_tuples_in_field_order(calls):
    bodies = (np.float32([1]), np.float32([2])), np.float64([5])
    (x, y), mass = moved = calls.moved(bodies, {"y": 20, "x": 10})
    assert (x[0], y[0], mass[0]) == (11, 22, 5)
    assert not np.shares_memory(mass, bodies[1])
    assert calls.moved(moved, (1, 1), out=bodies)[1] is bodies[1]
    assert bodies[0][1].tolist() == [23]


def test_out_takes_any_layout(calls):
    x, both = np.float32([1, 2]), np.float32([5, 0, 7, 0])
    for out in np.zeros(2, "f4"), both[1::2], np.zeros(2, ">f4"), misaligned(x):
        assert calls.saxpy(1, x, both[::2], out=out) is out
        assert out.tolist() == [6, 9]
    assert calls.total(x, out=np.zeros((), "f4")) == 3


def test_names_that_python_has_taken_get_an_underscore(calls):
    out = np.zeros(1, "i4")
    assert calls.awkward(out=np.int32([7]), lambda_=2, out_=out) is out
    assert out == calls.awkward(np.int32([7]), **{"lambda": 2}) == 3


def test_a_trap_says_where_and_the_next_call_works(calls):
    x = np.float32([1, 2])
    with pytest.raises(
        mapal.Trap, match=r"calls.mapal:26:\d+: trap: index_oob: index 2 "
    ) as raised:
        calls.pick(x, np.int32([0, 2, -1]))
    for trap in raised.value, pickle.loads(pickle.dumps(raised.value)):
        assert (trap.kind, trap.line, str(trap)) == ("index_oob", 26, str(raised.value))
    assert [receipt.reason for receipt in calls.receipts[3:]] == ["trap", "earlier_stage"]
    assert calls.pick(x, np.int32([1, 0])).tolist() == [2, 1]
    assert calls.receipts[3].status == "succeeded"


def test_printing_goes_to_sys_stdout(calls):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert calls.report(np.float32([1, 2, 4])) is None
        with pytest.raises(mapal.Trap):
            calls.report(np.float32([1]))
    assert printed.getvalue() == "é: 7\n4é: 1\n"
    printed.close()
    with contextlib.redirect_stdout(printed), pytest.raises(ValueError, match="closed file"):
        calls.report(np.float32([1, 2, 4]))
    assert calls.total(np.float32([1])) == 1


def test_threads_may_call_at_once(calls, oracle):
    inputs = [floats(100 + 37 * k) for k in range(24)]
    limit = sys.getrecursionlimit()
    with ThreadPoolExecutor(6) as threads:
        results = list(threads.map(calls.centred, inputs))
    assert sys.getrecursionlimit() == limit
    for xs, result in zip(inputs, results, strict=True):
        assert_same_bits(result, oracle.centred(xs))


def test_calls_leak_no_objects(emu):
    x = floats(4)

    def blocks_after(count):
        for _ in range(count):
            emu.saxpy(2.0, x, x)
        gc.collect()
        return sys.getallocatedblocks(), sys.getrefcount(x)

    (blocks, references), later = blocks_after(500), blocks_after(5000)
    assert later[0] - blocks < 500 and later[1] == references


def test_a_module_is_freed_with_its_last_function(emu):
    module = mapal.load(CALLS, "emu")
    total, library = module.total, weakref.ref(module.total._loaded.module._library)
    del module
    assert total(floats(0)) == 0
    del total
    assert library() is None


@pytest.mark.gpu
@pytest.mark.parametrize("count", [2**24 - 1, 2**24, 17 * 2**20 - 3, 2**25])
def test_large_arrays_are_staged(cuda, count):
    x, y = np.arange(count, dtype="f4"), np.arange(2 * count, dtype="f4")[::-2]
    assert_same_bits(cuda.saxpy(1, x, y), x + y)
    assert [receipt.status for receipt in cuda.receipts[3:]] == ["succeeded", "succeeded"]
