"""Asks NVIDIA's driver which GPU is present."""

from __future__ import annotations

import ctypes
import functools

from mapal.errors import BackendError

_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76  # members of `CUdevice_attribute`


@functools.cache
def gpu_architecture() -> str:
    """That of the first visible GPU, such as `sm_90`."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise BackendError("no NVIDIA driver is installed") from None

    def call(function: str, *arguments: object) -> None:
        if status := driver[function](*arguments):
            text = ctypes.c_char_p()
            driver.cuGetErrorString(status, ctypes.byref(text))
            cause = text.value.decode() if text.value else f"error {status}"
            raise BackendError(f"{function}: {cause}; see `nvidia-smi` and CUDA_VISIBLE_DEVICES")

    device, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    call("cuInit", 0)
    call("cuDeviceGet", ctypes.byref(device), 0)
    call("cuDeviceGetAttribute", ctypes.byref(major), _CAPABILITY_MAJOR, device)
    call("cuDeviceGetAttribute", ctypes.byref(minor), _CAPABILITY_MINOR, device)
    return f"sm_{major.value}{minor.value}"
