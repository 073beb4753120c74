"""What is known about a caller's array, whichever library it is from."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mapal.arguments.binding import Shape
from mapal.ir.types import Scalar

HOST = -1  # as a device
Allocator: TypeAlias = Callable[[], tuple[Any, int]]  # gives a new array and its address


class Misfit(Exception):
    """An argument does not fit. `cause` is a sentence without its subject, which is the name."""

    def __init__(self, error: type[Exception], cause: str) -> None:
        self._error, self._cause = error, cause

    def of(self, name: str) -> Exception:
        return self._error(f"argument `{name}` {self._cause}")


@dataclass(slots=True)
class View:
    kind: Kind
    value: Any
    device: int
    dtype: str  # as NumPy names it
    shape: Shape
    address: int = 0  # on a GPU
    is_row_major: bool = True
    is_writable: bool = True
    data: Any = None  # a NumPy array on the host; on a GPU, anything that must outlive the call

    @staticmethod
    def on_host(kind: Kind, value: Any, array: NDArray[Any]) -> View:
        dtype, writable = dtype_name(array.dtype), array.flags.writeable
        return View(kind, value, HOST, dtype, array.shape, is_writable=writable, data=array)

    @property
    def place(self) -> str:
        return "the host" if self.device == HOST else f"GPU {self.device}"


class Kind(Protocol):
    """One library's arrays."""

    has_current_stream: bool  # if not, a call waits for its results

    def view(self, value: Any) -> View:
        """Raises `Misfit` if the value cannot be used. Work on `stream` may then read it."""

    def stream(self, device: int) -> int: ...

    def address(self, value: Any) -> int:
        """That of an array on a GPU, which has passed `view` or has the traits of one that has."""

    def allocator(self, shape: Shape, scalar: Scalar, like: View) -> Allocator:
        """For arrays on the GPU of `like`, to which it keeps no reference."""

    def from_numpy(self, array: NDArray[Any], like: Any) -> Any: ...

    def note_written(self, value: Any) -> None:
        """`value` was given as `out=`."""


@functools.lru_cache(maxsize=64)
def dtype_name(dtype: np.dtype[Any]) -> str:
    return dtype.name  # which NumPy takes microseconds to work out


def is_row_major(shape: Shape, strides: Sequence[int] | None, unit: int = 1) -> bool:
    return (
        strides is None
        or 0 in shape
        or all(
            length == 1 or stride == unit * math.prod(shape[axis + 1 :])
            for axis, (length, stride) in enumerate(zip(shape, strides, strict=True))
        )
    )
