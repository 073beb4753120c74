"""NVIDIA's driver, which is loaded by the first call and not before."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_int, c_void_p

from mapal.backends.receipts import Blocked, Stage
from mapal.errors import BackendError

_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76  # members of `CUdevice_attribute`
_DEVICE_ORDINAL = 9  # of `CUpointer_attribute`
_OUT_OF_MEMORY, _NOT_INITIALISED, _STUB_LIBRARY = 2, 3, 34  # of `CUresult`
FORKED = "CUDA cannot be used after a fork; start processes with `spawn` or `forkserver`"


@functools.cache
def _driver() -> ctypes.CDLL:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        driver = None
    if driver is None or (status := driver.cuInit(0)) == _STUB_LIBRARY:
        mend = "install one, or start the container with `--gpus all`"
        raise Blocked.at(Stage.LOAD, "no_driver", f"no NVIDIA driver is installed; {mend}")
    if status == _NOT_INITIALISED:
        raise Blocked.at(Stage.LOAD, "forked", FORKED)
    if status:
        message = f"cuInit: {_cause(driver, status)}; see `nvidia-smi` and CUDA_VISIBLE_DEVICES"
        raise Blocked.at(Stage.LOAD, "no_device", message)
    return driver


def _cause(driver: ctypes.CDLL, status: int) -> str:
    text = ctypes.c_char_p()
    driver.cuGetErrorString(status, byref(text))
    return text.value.decode() if text.value else f"error {status}"


def call(function: str, *arguments: object) -> None:
    """An argument that is not a C `int` must be wrapped in its ctypes type."""
    if status := getattr(_driver(), function)(*arguments):
        if status == _NOT_INITIALISED:
            raise Blocked.at(Stage.LOAD, "forked", FORKED)
        reason = "out_of_memory" if status == _OUT_OF_MEMORY else "cuda_error"
        raise BackendError(f"{function} failed: {_cause(_driver(), status)}", reason)


def _integer(function: str, *arguments: object) -> int:
    answer = c_int()
    call(function, byref(answer), *arguments)
    return answer.value


def handle(function: str, *arguments: object) -> c_void_p:
    """What `function` makes: memory, a stream, an event or a context."""
    made = c_void_p()
    call(function, byref(made), *arguments)
    return made


def cuda_version() -> tuple[int, int]:
    """That of the newest toolkit that the driver knows."""
    major, rest = divmod(_integer("cuDriverGetVersion"), 1000)
    return major, rest // 10


def current_device() -> int:
    """The GPU that this thread has selected through any library, or else the first."""
    return _integer("cuCtxGetDevice") if handle("cuCtxGetCurrent").value else 0


def device_of(address: int) -> int:
    return _integer("cuPointerGetAttribute", _DEVICE_ORDINAL, c_void_p(address))


@functools.cache
def gpu_architecture(device: int = 0) -> str:
    """Such as `sm_90`."""
    found = _integer("cuDeviceGet", device)
    major = _integer("cuDeviceGetAttribute", _CAPABILITY_MAJOR, found)
    return f"sm_{major}{_integer('cuDeviceGetAttribute', _CAPABILITY_MINOR, found)}"


@functools.cache
def _primary_context(device: int) -> c_void_p:
    return handle("cuDevicePrimaryCtxRetain", _integer("cuDeviceGet", device))


@contextmanager
def on_device(device: int) -> Iterator[None]:
    """Makes current the context that all libraries share on `device`."""
    call("cuCtxPushCurrent_v2", _primary_context(device))
    try:
        yield
    finally:
        handle("cuCtxPopCurrent_v2")


def synchronize(device: int, stream: int) -> None:
    with on_device(device):
        call("cuStreamSynchronize", c_void_p(stream))
