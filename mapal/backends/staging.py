"""Moves host arrays to a GPU and back. Large ones go through pinned buffers."""

from __future__ import annotations

import ctypes
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager, suppress
from ctypes import c_size_t
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

from numpy.typing import NDArray

from mapal.backends import driver
from mapal.backends.device_memory import DeviceMemory, queue_copy
from mapal.errors import BackendError

_PINNED_FROM = 64 << 20  # below this, starting the threads costs more than they save
_BUFFERS = 4
_CHUNK = 4 << 20  # long enough to hide the calls, and short enough to stay in the host's cache
_KEPT = 256 << 20  # more device memory than this is given back after the call
_ALIGNMENT = 256
_NON_BLOCKING = 1  # a flag of a stream


class _Pinned:
    """A buffer that the GPU can reach, with a stream of its own."""

    def __init__(self) -> None:
        self.address = driver.handle("cuMemAllocHost_v2", c_size_t(_CHUNK)).value or 0
        self._stream = driver.handle("cuStreamCreate", _NON_BLOCKING)

    def copy(self, to: int, source: int, count: int) -> None:
        queue_copy(to, source, count, self._stream)
        driver.call("cuStreamSynchronize", self._stream)


class _Lane:
    """What one call at a time needs: a stream, device memory and pinned buffers."""

    def __init__(self, device: int) -> None:
        self.device = device
        self.stream = driver.handle("cuStreamCreate", _NON_BLOCKING)
        self.memory: DeviceMemory | None = None

    def reserve(self, size: int) -> int:
        if self.memory is None or self.memory.size < size:
            self.memory = None
            self.memory = DeviceMemory(self.device, size)
        return self.memory.address

    def upload(self, to: int, array: NDArray[Any]) -> None:
        def move(pinned: _Pinned, offset: int, count: int) -> None:
            ctypes.memmove(pinned.address, array.ctypes.data + offset, count)
            pinned.copy(to + offset, pinned.address, count)

        if array.nbytes < _PINNED_FROM:
            queue_copy(to, array.ctypes.data, array.nbytes, self.stream)
        else:
            self._in_chunks(move, array.nbytes)

    def download(self, array: NDArray[Any], source: int) -> None:
        """The stream's work must be done."""

        def move(pinned: _Pinned, offset: int, count: int) -> None:
            pinned.copy(pinned.address, source + offset, count)
            ctypes.memmove(array.ctypes.data + offset, pinned.address, count)

        if array.nbytes < _PINNED_FROM:
            queue_copy(array.ctypes.data, source, array.nbytes, self.stream)
        else:
            self._in_chunks(move, array.nbytes)

    def _in_chunks(self, move: Callable[[_Pinned, int, int], None], size: int) -> None:
        """A thread for each buffer, as one core copies memory far more slowly than the bus does."""

        def work(pinned: _Pinned, first: int) -> None:
            with driver.on_device(self.device):
                for offset in range(first * _CHUNK, size, _BUFFERS * _CHUNK):
                    move(pinned, offset, min(_CHUNK, size - offset))

        with futures.ThreadPoolExecutor(_BUFFERS) as threads:
            list(threads.map(work, self._pinned, range(_BUFFERS)))

    @cached_property
    def _pinned(self) -> list[_Pinned]:
        return [_Pinned() for _ in range(_BUFFERS)]


@dataclass(frozen=True, slots=True)
class Staging:
    """A call's arrays on the GPU."""

    addresses: Sequence[int]  # of the arguments, then of the results
    _results: Sequence[NDArray[Any]]
    _lane: _Lane

    @property
    def stream(self) -> int:
        return self._lane.stream.value or 0

    def wait(self) -> None:
        driver.call("cuStreamSynchronize", self._lane.stream)

    def download(self) -> None:
        for array, address in zip(reversed(self._results), reversed(self.addresses), strict=False):
            self._lane.download(array, address)
        self.wait()


_idle_lanes: defaultdict[int, list[_Lane]] = defaultdict(list)  # by device, for all modules
os.register_at_fork(after_in_child=_idle_lanes.clear)


@contextmanager
def staged(
    device: int, arguments: Sequence[NDArray[Any]], results: Sequence[NDArray[Any]]
) -> Iterator[Staging]:
    """Uploads `arguments`, and makes room for `results`. All are row-major."""
    with driver.on_device(device):
        try:
            lane = _idle_lanes[device].pop()
        except IndexError:
            lane = _Lane(device)
        try:
            slots = [-(-a.nbytes // _ALIGNMENT) * _ALIGNMENT for a in (*arguments, *results)]
            *addresses, _ = accumulate(slots, initial=lane.reserve(sum(slots)))
            for array, address in zip(arguments, addresses, strict=False):
                lane.upload(address, array)
            yield Staging(addresses, results, lane)
        except BaseException:  # kernels may still run, and pinned uploads do not queue behind them
            with suppress(BackendError):
                driver.call("cuStreamSynchronize", lane.stream)
            raise
        finally:
            if lane.memory and lane.memory.size > _KEPT:
                lane.memory = None
            _idle_lanes[device].append(lane)
