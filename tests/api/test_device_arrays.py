"""Calls on the GPU buffers of torch, CuPy, JAX and other libraries."""

import gc
import multiprocessing
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from ml_dtypes import bfloat16

import mapal
from tests.api.conftest import CALLS
from tests.api.test_host_arrays import floats
from tests.harness.running import assert_same_bits

pytestmark = [pytest.mark.gpu, pytest.mark.xdist_group("api")]

BUSY_CYCLES = 40_000_000  # about 20 ms, so that work on a wrong stream would run first


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture
def jax(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    return pytest.importorskip("jax")


@pytest.fixture(params=["torch", "cupy", "jax"])
def library(request):
    """Its array class, and how to move an array up to it and down from it."""
    module = request.getfixturevalue(request.param)
    if request.param == "cupy":
        return SimpleNamespace(array=module.ndarray, up=module.asarray, down=module.asnumpy)
    if request.param == "jax":
        return SimpleNamespace(array=module.Array, up=module.numpy.asarray, down=np.asarray)

    def up(array):
        bits = module.from_numpy(array.view("i2") if array.dtype == bfloat16 else array).cuda()
        return bits.view(module.bfloat16) if array.dtype == bfloat16 else bits

    def down(tensor):
        if tensor.dtype == module.bfloat16:
            return tensor.view(module.int16).cpu().numpy().view(bfloat16)
        return tensor.cpu().numpy()

    return SimpleNamespace(array=module.Tensor, up=up, down=down)


CASES = [
    ("centred", [floats(100_003)]),
    ("centred", [floats(0)]),
    ("total", [floats(5000)]),
    ("total", [floats(0)]),
    ("row_sums", [floats(33, 65)]),
    ("pick", [floats(9), np.int32([8, 0, 3])]),
    ("narrow", [floats(9).astype("f2"), floats(9).astype(bfloat16), floats(9) > 0]),
]


@pytest.mark.parametrize(("name", "arguments"), CASES)
def test_results_are_of_the_arguments_kind(cuda, oracle, library, name, arguments):
    results, expected = cuda[name](*map(library.up, arguments)), oracle[name](*arguments)
    if not isinstance(expected, tuple):
        results, expected = [results], [expected]
    for result, wanted in zip(results, expected, strict=True):
        assert isinstance(result, library.array)
        assert_same_bits(library.down(result), np.asarray(wanted))


def test_a_scalar_on_the_gpu_can_be_passed_on(cuda, library):
    x = library.up(np.float32([1, 2]))
    assert library.down(cuda.saxpy(cuda.total(x), x, x)).tolist() == [4, 8]
    ramp = cuda.ramp(library.up(np.array(3, "i4")), 2**40)
    assert isinstance(ramp, library.array) and library.down(ramp).tolist() == [0, 2**40, 2**41]


def test_a_trap_and_then_a_good_call(cuda, library):
    x = library.up(np.float32([1, 2]))
    with pytest.raises(mapal.Trap, match="index 5 is outside"):
        cuda.pick(x, library.up(np.int32([1, 5])))
    assert library.down(cuda.pick(x, library.up(np.int32([1])))).tolist() == [2]


def test_printing(cuda, library, capsys):
    cuda.report(library.up(np.float32([1, 2, 4])))
    assert capsys.readouterr().out == "é: 7\n4"


def test_host_and_device_do_not_mix(cuda, oracle, library):
    x = floats(3)
    with pytest.raises(TypeError, match="`y` is on the host, but `x` is on GPU 0"):
        cuda.saxpy(1, library.up(x), x)
    with pytest.raises(TypeError, match="`xs` is on a GPU, and `oracle` takes only host arrays"):
        oracle.total(library.up(x))
    with pytest.raises(TypeError, match=r"`xs` .* dtype float32, not int32"):
        cuda.total(library.up(x.view("i4")))


@pytest.mark.parametrize("library", ["torch", "cupy"], indirect=True)
def test_views_and_out(cuda, oracle, library):
    host = floats(4000)
    x = library.up(host)
    out = x[2001:3002]
    assert cuda.saxpy(2, x[1:1002], x[3:1004], out=out) is out
    host[2001:3002] = oracle.saxpy(2, host[1:1002], host[3:1004])
    assert_same_bits(library.down(x), host)
    with pytest.raises(ValueError, match="`out` overlaps `xs`"):
        cuda.centred(x[:10], out=x[9:19])
    with pytest.raises(ValueError, match="`rows` is on a GPU and is not contiguous"):
        cuda.row_sums(x.reshape(40, 100).T)


@pytest.mark.parametrize("library", ["torch", "cupy"], indirect=True)
def test_a_repeated_call_is_checked_as_the_first_was(cuda, library):
    x, square = library.up(np.arange(8, dtype="f4")), library.up(np.ones((2, 2), "f4"))
    for scale in 1.0, 2.0, 3, 4:
        out = cuda.saxpy(scale, x[1:3], x[4:6], out=x[6:])
        assert library.down(out).tolist() == [scale + 4, 2 * scale + 5]
    for start in 0, 2, 3, 5:
        with pytest.raises(ValueError, match="`out` overlaps"):
            cuda.saxpy(1.0, x[1:3], x[4:6], out=x[start : start + 2])
    for scale in 1e39, 2**24 + 1:
        with pytest.raises(OverflowError, match="argument `a`"):
            cuda.saxpy(scale, x[1:3], x[4:6], out=x[6:])
    cuda.row_sums(square)
    with pytest.raises(ValueError, match="not contiguous"):
        cuda.row_sums(square.T)
    for n in 2, 3, 2:
        out = library.up(np.zeros(n, "i8"))
        assert library.down(cuda.ramp(n, 5, out=out)).tolist() == [0, 5, 10][:n]
    with pytest.raises(ValueError, match="`out` needs shape"):
        cuda.ramp(3, 5, out=out)


def test_structs(cuda, torch):
    x = torch.ones(2, device="cuda")
    (left, up), mass = cuda.moved(((x, x), x.double()), (1, 2))
    assert (left.tolist(), up.tolist(), mass.dtype) == ([2, 2], [3, 3], torch.float64)


def test_torch_tensors_on_the_host_stay_there(cuda, torch):
    x = torch.arange(6.0)[::2]
    assert cuda.total(x.cuda()).is_cuda and cuda.total(x.contiguous()).is_cpu
    assert torch.equal(cuda.saxpy(torch.tensor(2.0), x, x), 3 * x)
    b, h, _ = cuda.narrow(x.half(), x.bfloat16(), x > 0)
    assert torch.equal(b, x.bfloat16()) and torch.equal(h, x.half())


def test_gradients_are_never_dropped_silently(cuda, torch):
    weights = torch.nn.Parameter(torch.ones(3, device="cuda"))
    with torch.no_grad():
        assert cuda.total(weights) == 3
    with pytest.raises(TypeError, match="`xs` requires grad"):
        cuda.total(weights)
    saved = torch.ones(3, device="cuda")
    loss = (weights * saved).sum()
    cuda.centred(weights.detach(), out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        assert cuda.total(weights, out=torch.empty((), device="cuda")) == 3


def test_tensors_without_plain_memory_are_refused(cuda, torch):
    with pytest.raises(TypeError, match="`xs` has no memory that can be shared"):
        cuda.total(torch.ones(3, device="cuda").to_sparse())
    with pytest.raises(ValueError, match="`xs` is on `meta`"):
        cuda.total(torch.ones(3, device="meta"))


def test_a_call_works_inside_torch_compile(cuda, torch):
    compiled = torch.compile(lambda x: cuda.saxpy(2.0, x + 1, x) * 2, backend="eager")
    for n in 3, 3, 4:
        assert compiled(torch.ones(n, device="cuda")).tolist() == [10] * n


def test_a_call_is_ordered_on_torchs_stream_and_does_not_wait(cuda, torch):
    x, side = torch.zeros(10**5, device="cuda"), torch.cuda.Stream()
    with torch.cuda.stream(side):
        torch.cuda.synchronize()
        for value in 1, 2:  # the first pass loads kernels, which waits
            torch.cuda._sleep(BUSY_CYCLES)
            doubled = 2 * cuda.total(x.fill_(value))
            is_running = not side.query()
            assert doubled.item() == 2 * value * 10**5
    assert is_running


def test_a_call_is_ordered_on_cupys_stream_and_with_another_librarys(cuda, cupy, torch):
    with cupy.cuda.Stream(non_blocking=True) as side:
        x, ones = cupy.zeros(1000, "f4"), torch.ones(1000, device="cuda")
        for value in 1, 2, 3, 4:
            with torch.cuda.stream(torch.cuda.ExternalStream(side.ptr)):
                torch.cuda._sleep(BUSY_CYCLES)
            x.fill(value)
            result = cuda.saxpy(1, x, x) if value < 3 else cuda.saxpy(value, ones, x)
            assert result.tolist() == [2 * value] * 1000


def test_streams_and_threads_share_no_scratch_memory(cuda, torch):
    inputs = [torch.randn(2**20 + k, device="cuda") for k in range(24)]
    expected = [cuda.centred(x) for x in inputs]
    torch.cuda.synchronize()

    def repeat(x):
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(BUSY_CYCLES)
            return [cuda.centred(x) for _ in range(8)]

    with ThreadPoolExecutor(6) as threads:
        for mapping in map, threads.map:
            runs = list(mapping(repeat, inputs))
            torch.cuda.synchronize()
            for run, wanted in zip(runs, expected, strict=True):
                assert all(torch.equal(result, wanted) for result in run)


def test_a_captured_call_outlives_its_module_and_later_calls(cuda, torch):
    own, x, graph = (
        mapal.load(CALLS, "cuda"),
        torch.zeros(5000, device="cuda"),
        torch.cuda.CUDAGraph(),
    )
    doomed = mapal.load(CALLS, "cuda")
    doomed.centred(x)
    with torch.cuda.graph(graph):
        del doomed  # Python may collect a module at any time
        result = own.total(own.centred(x))
    own.centred(torch.zeros(10**6, device="cuda"))
    del own
    for _ in range(2):
        x.normal_()
        graph.replay()
        assert torch.equal(result, cuda.total(cuda.centred(x)))


def test_a_call_that_waits_cannot_be_captured(cuda, cupy):
    x, at = cupy.ones(3, "f4"), cupy.zeros(3, "i4")
    out = cuda.pick(x, at)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        with pytest.raises(mapal.BackendError, match="cannot capture") as raised:
            cuda.pick(x, at, out=out)
        with pytest.raises(cupy.cuda.runtime.CUDARuntimeError):
            stream.end_capture()
    assert raised.value.reason == "not_capturable"
    assert cuda.pick(x, at).tolist() == [1, 1, 1]


def test_jax_arrays_are_never_written_or_traced(cuda, jax):
    x = jax.numpy.ones(3)
    first, second = cuda.total(x), cuda.total(2 * x)
    assert (first, second, jax.numpy.zeros(())) == (3, 6, 0)
    with pytest.raises(ValueError, match="`out` is read-only"):
        cuda.centred(x, out=jax.numpy.zeros(3))
    with pytest.raises(TypeError, match="`xs` is being traced"):
        jax.jit(cuda.total)(x)
    on_host = cuda.total(jax.device_put(x, jax.devices("cpu")[0]))
    assert (on_host, on_host.device.platform) == (3, "cpu")


@pytest.mark.parametrize(
    "names", [["__cuda_array_interface__"], ["__dlpack__", "__dlpack_device__"]]
)
def test_any_library_that_speaks_a_standard(cuda, cupy, names):
    def wrapped(array):
        return SimpleNamespace(owner=array, **{name: getattr(array, name) for name in names})

    x, out = cupy.arange(6, dtype="f4"), cupy.zeros(2, "f4")
    result = cuda.row_sums(wrapped(x.reshape(2, 3)))
    assert (cupy.asarray(result).tolist(), float(cupy.asarray(cuda.total(result)))) == ([3, 12], 15)
    cuda.saxpy(1, wrapped(x[1:3]), result, out=wrapped(out))
    assert out.tolist() == [4, 14]
    with pytest.raises(ValueError, match="not contiguous"):
        cuda.total(wrapped(x[::2]))


def test_any_byte_but_zero_is_true(torch):
    source = """pub fn choose<N>(which: [bool; N], pair: [i32; 2]) -> [i32; N] {
        which -> map { b -> pair[b as i32] }
    }"""
    which = torch.tensor([0, 1, 2, 100, 255], dtype=torch.uint8, device="cuda").view(torch.bool)
    pair = torch.arange(10, 1000, dtype=torch.int32, device="cuda")[:2]
    assert mapal.compile(source, "cuda").choose(which, pair).tolist() == [10, 11, 11, 11, 11]


def test_each_gpu_runs_its_own_tensors(cuda, torch):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    first, second = (torch.ones(5000, device=device) for device in (0, 1))
    assert [(t.item(), t.get_device()) for t in map(cuda.total, (first, second))] == [
        (5000, 0),
        (5000, 1),
    ]
    assert torch.cuda.current_device() == 0
    with pytest.raises(ValueError, match="`y` is on GPU 1, but `x` is on GPU 0"):
        cuda.saxpy(1, first, second)


ONLY_THE_SECOND = """
import ctypes, gc, sys, threading, mapal, torch

module, x = mapal.load(sys.argv[1], "cuda"), torch.ones(5000, device=1)
total = torch.empty((), device=1)


def call_and_forget():
    global module
    module.total(x, out=total)
    del module
    gc.collect()


thread = threading.Thread(target=call_and_forget)  # which has selected no GPU
thread.start()
thread.join()
flags, is_active = ctypes.c_uint(), ctypes.c_int()
ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxGetState(0, *map(ctypes.byref, (flags, is_active)))
print(is_active.value, total.item())
"""


def test_a_call_on_the_second_gpu_leaves_the_first_alone(torch):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    printed = subprocess.check_output([sys.executable, "-c", ONLY_THE_SECOND, CALLS], text=True)
    assert printed == "0 5000.0\n"


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_is_told_to_spawn(cuda):
    cuda.total(floats(3))

    def child():
        with pytest.raises(mapal.BackendError, match="spawn"):
            cuda.total(floats(3))

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0


def test_running_out_of_memory_leaves_the_module_usable(torch):
    text = "pub fn f(n: size) -> f64 { [0..n] -> map { i -> [[1.0; n]; n] } -> a; a[0][0][0] }"
    cube = mapal.compile(text, "cuda", optimise=False)
    with pytest.raises(mapal.BackendError, match="no room") as raised:
        cube.f(10**5)
    assert (raised.value.reason, cube.f(2)) == ("out_of_memory", 1)


def test_100_000_calls_leak_nothing(cuda, torch):
    x = torch.ones(5000, device="cuda")

    def held_after(count):
        for _ in range(count):
            cuda.total(x)
        torch.cuda.synchronize()
        gc.collect()
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return np.array([sys.getallocatedblocks(), pages, torch.cuda.memory_allocated()])

    before = held_after(5000)
    assert list(held_after(100_000) - before < [1000, 200, 1]) == [True] * 3


@pytest.mark.long
def test_a_warm_call_takes_at_most_20_microseconds(cuda, torch):
    """Needs a machine that is otherwise idle."""
    x, times = torch.ones(1024, device="cuda"), []
    for _ in range(21):
        started = time.perf_counter()
        for _ in range(500):
            cuda.saxpy(2.5, x, x)
        torch.cuda.synchronize()
        times.append((time.perf_counter() - started) / 500)
    assert statistics.median(times) <= 20e-6
