"""Memory on a GPU, straight from the driver."""

from __future__ import annotations

import ctypes
import weakref
from contextlib import suppress
from ctypes import c_size_t, c_void_p

from mapal.backends import driver
from mapal.errors import BackendError


class DeviceMemory:
    """An allocation that lasts as long as this object."""

    def __init__(self, device: int, size: int) -> None:
        self.size = size
        with driver.on_device(device):
            self.address = driver.handle("cuMemAlloc_v2", c_size_t(max(size, 1))).value or 0
        weakref.finalize(self, _free, device, self.address).atexit = False


def _free(device: int, address: int) -> None:
    with suppress(BackendError), driver.on_device(device):  # nobody is left to tell
        driver.call("cuMemFree_v2", c_void_p(address))


def read_bytes(device: int, stream: int, address: int, count: int) -> bytes:
    """What is at `address` once the work on `stream` is done."""
    buffer = ctypes.create_string_buffer(count)
    with driver.on_device(device):
        queue_copy(ctypes.addressof(buffer), address, count, c_void_p(stream))
        driver.call("cuStreamSynchronize", c_void_p(stream))
    return buffer.raw


def queue_copy(to: int, source: int, count: int, stream: c_void_p) -> None:
    driver.call("cuMemcpyAsync", c_void_p(to), c_void_p(source), c_size_t(count), stream)
