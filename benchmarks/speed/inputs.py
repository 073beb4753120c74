"""Random inputs that have the same bits in NumPy and in CuPy, so that none is ever transferred.

`xp` is either module. A `bf16` array holds its bit patterns, as in the C interface.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from mapal.ir.types import Scalar

Array: TypeAlias = Any  # of NumPy, CuPy, torch or JAX
Library: TypeAlias = Any  # the module that makes such arrays
Sizes: TypeAlias = Mapping[str, int]

_HOST_CHUNK, _DEVICE_CHUNK = 1 << 16, 1 << 26  # the first stays in the CPU's cache


@dataclass(frozen=True)
class Slot:
    """An argument or result, with its sizes filled in."""

    name: str
    scalar: Scalar
    shape: tuple[int, ...]

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype("u2") if self.scalar is Scalar.BF16 else self.scalar.dtype

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def bytes(self) -> int:
        return self.count * self.dtype.itemsize


# Makes an array from a seed.
Recipe: TypeAlias = Callable[[Library, Slot, Sizes, int], Array]


def uniform(low: float = 0.0, high: float = 1.0) -> Recipe:
    def make(xp: Library, slot: Slot, sizes: Sizes, seed: int) -> Array:
        def convert(words: Array) -> Array:
            step = np.float32((high - low) / 2**24)
            floats = (words >> np.uint32(8)).astype("f4") * step + np.float32(low)
            return floats.view("u4") >> np.uint32(16) if slot.scalar is Scalar.BF16 else floats

        return _random(xp, slot, seed, convert)

    return make


def below(bound: int | str) -> Recipe:
    """Integers from 0 below a number, or below the size of that name."""

    def make(xp: Library, slot: Slot, sizes: Sizes, seed: int) -> Array:
        limit = np.uint32(sizes[bound] if isinstance(bound, str) else bound)
        return _random(xp, slot, seed, lambda words: words % limit)

    return make


def row_starts(total: str) -> Recipe:
    """Rows of 1 to 63 elements, stretched so that they hold just the size named `total`."""

    def make(xp: Library, slot: Slot, sizes: Sizes, seed: int) -> Array:
        ends = xp.cumsum(below(63)(xp, slot, sizes, seed).astype("i8") + 1)
        return ((ends - ends[0]) * sizes[total] // (ends[-1] - ends[0])).astype(slot.dtype)

    return make


def _random(xp: Library, slot: Slot, seed: int, convert: Callable[[Array], Array]) -> Array:
    array = xp.empty(slot.count, slot.dtype)
    chunk = _HOST_CHUNK if xp is np else _DEVICE_CHUNK
    for start in range(0, slot.count, chunk):
        stop = min(start + chunk, slot.count)
        array[start:stop] = convert(_hashed(xp.arange(start, stop, dtype="u4"), seed))
    return array.reshape(slot.shape)


def _hashed(words: Array, seed: int) -> Array:
    for multiplier in (0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35):
        words += np.uint32(seed)
        words *= np.uint32(multiplier)
        words ^= words >> np.uint32(15)
    return words
