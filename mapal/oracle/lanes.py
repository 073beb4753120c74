"""Values for many elements of a map at once.

A *lane* is one element of the innermost map; nested maps multiply their lanes into one flat row.
A scalar is a NumPy scalar if all lanes agree on it, and otherwise a vector with one entry for
each lane. An array is a `View`, so lanes share the arrays that they capture.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mapal.oracle.store import Store

MAX_SCALARS = 1 << 23  # in the private arrays of all lanes together, for any one value

Datum: TypeAlias = Any  # a NumPy scalar, a vector or a `View`
Selection: TypeAlias = NDArray[np.intp]  # lane numbers


class TooWide(Exception):
    """An array for each lane would take too much memory, so there must be fewer lanes."""


@dataclass(frozen=True, slots=True)
class View:
    """The subarray of `store` at `indices`, which are scalars and so may differ by lane."""

    store: Store
    indices: tuple[Datum, ...] = ()


@dataclass(frozen=True)
class Lanes:
    """The lanes that are running. Outside any map there is just one, and `shape` is `()`."""

    origins: NDArray[np.int32]  # for each lane, its element of the outermost map
    patience: float = math.inf  # how many passes a loop may make before it counts as stalled

    @property
    def shape(self) -> tuple[int, ...]:
        return self.origins.shape

    @property
    def count(self) -> int:
        return self.origins.size

    @cached_property
    def numbers(self) -> Selection:
        return np.arange(self.count)

    def select(self, selection: Selection) -> Lanes:
        return Lanes(self.origins[selection], self.patience)

    def allocate(self, shape: Sequence[int], dtype: np.dtype[Any]) -> NDArray[Any]:
        """Room for a value of this shape in each lane."""
        if self.shape and self.count * math.prod(shape) > MAX_SCALARS:
            raise TooWide
        try:
            return np.empty((*self.shape, *shape), dtype)
        except ValueError:  # NumPy's own `MemoryError` is only for sizes that 64 bits can hold
            needed = math.prod(filter(None, shape)) * dtype.itemsize
            raise MemoryError(f"An array of shape {tuple(shape)} spans {needed} bytes") from None

    def adopt(self, data: NDArray[Any]) -> Datum:
        """What `allocate` gave, now filled, as a value."""
        return index(View(Store(data)), (self.numbers,) if self.shape else ())


SERIAL = Lanes(np.zeros((), np.int32))


def varies(datum: Datum) -> bool:
    """Whether lanes may disagree on the value."""
    if isinstance(datum, View):
        return any(map(varies, datum.indices))
    return isinstance(datum, np.ndarray)


def select(datum: Datum, selection: Selection) -> Datum:
    """The value as the selected lanes see it."""
    if isinstance(datum, View):
        return View(datum.store, tuple(select(at, selection) for at in datum.indices))
    return datum[selection] if isinstance(datum, np.ndarray) else datum


def contents(datum: Datum) -> Any:
    """The value in NumPy, good until the next update. If it varies, lanes are the first axis."""
    return datum.store.read()[datum.indices] if isinstance(datum, View) else datum


def index(array: View, indices: Sequence[Datum]) -> Datum:
    # NumPy gathers twice as fast by indices of its own type.
    wide = [at.astype(np.intp, copy=False) if varies(at) else at for at in indices]
    view = View(array.store, (*array.indices, *wide))
    return contents(view) if len(view.indices) == view.store.rank else view


def update(lanes: Lanes, array: View, indices: Sequence[Datum], value: Datum) -> View:
    if not any(map(varies, (array, *indices, value))):
        lanes = SERIAL
    rows = (lanes.numbers,) if lanes.shape else ()
    store = array.store
    # Unless each lane has a row of the store to itself, it needs a copy to write to.
    if list(map(id, array.indices)) != list(map(id, rows)):
        source = store.read()
        private = lanes.allocate(source.shape[len(array.indices) :], source.dtype)
        private[...] = contents(array)
        store = Store(private)
    return View(store.updated((*rows, *indices), contents(value)), rows)


def to_rows(lanes: Lanes, array: View) -> NDArray[Any]:
    """A copy with one row for each lane, even outside any map."""
    source = array.store.read()
    rows = lanes.allocate(source.shape[len(array.indices) :], source.dtype)
    rows[...] = contents(array)
    return rows if lanes.shape else rows[np.newaxis]


def from_rows(lanes: Lanes, rows: NDArray[Any]) -> Datum:
    return lanes.adopt(rows if lanes.shape else rows[0])
