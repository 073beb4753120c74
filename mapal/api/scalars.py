"""Scalar arguments, as the bytes that the program gets. Only a Python float is ever rounded."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from mapal.api.views import HOST, Misfit, View, dtype_name
from mapal.backends.device_memory import read_bytes
from mapal.ir.program import Port
from mapal.ir.types import MAX_DIMENSION, Scalar

NUMBERS = (float, int, bool)  # exactly these, since NumPy's `float64` is a `float` with a dtype


def _pack_bf16(number: float) -> bytes:
    from mapal.ir.numerics import nearest_float

    dtype = Scalar.BF16.dtype
    if number == 0 or not math.isfinite(number):
        return np.array(number, dtype).tobytes()
    rounded = nearest_float(Fraction(number), dtype)
    if math.isinf(rounded):
        raise OverflowError
    return np.array(rounded).tobytes()


_FLOAT_PACKERS: dict[Scalar, Callable[[float], bytes]] = {
    Scalar.F16: struct.Struct("<e").pack,
    Scalar.BF16: _pack_bf16,
    Scalar.F32: struct.Struct("<f").pack,
    Scalar.F64: struct.Struct("<d").pack,
}


def number_bytes(port: Port, number: float) -> bytes:
    """A Python number has no dtype, so it takes the port's if that can hold it."""
    scalar, kind = port.type.scalar, type(number)
    if scalar.is_float and kind is not bool:
        try:
            packed = _FLOAT_PACKERS[scalar](float(number))
        except OverflowError:
            raise Misfit(OverflowError, f"is too large for `{scalar}`") from None
        if kind is int and float(np.frombuffer(packed, scalar.dtype)[0]) != number:
            raise Misfit(OverflowError, f"is {number}, which `{scalar}` would round; pass a float")
        return packed
    if kind is not (bool if scalar is Scalar.BOOL else int) or scalar.is_float:
        raise Misfit(TypeError, f"is `{port.type_text}`, and takes no {kind.__name__}")
    least, greatest = (0, MAX_DIMENSION) if port.is_size else scalar.limits
    if not least <= number <= greatest:
        shown = number if abs(number) < 10**40 else "huge"
        cause = f"is {shown}, and `{port.type_text}` holds {least} to {greatest}"
        raise Misfit(OverflowError, cause)
    return int(number).to_bytes(scalar.bytes, "little", signed=scalar.is_signed)


def reader(port: Port) -> Callable[[float], bytes]:
    """`number_bytes`, but with a short way for a float, which may raise a bare `OverflowError`."""
    pack = _FLOAT_PACKERS.get(port.type.scalar)
    return lambda n: pack(n) if pack and type(n) is float else number_bytes(port, n)


def view_bytes(port: Port, view: View) -> bytes:
    """An array of no dimensions. One on a GPU is waited for, since scalars are passed by value."""
    scalar = port.type.scalar
    if port.is_size and not view.dtype.startswith(("int", "uint")):
        raise Misfit(TypeError, f"is a size, and needs an integer, not {view.dtype}")
    if not port.is_size and view.dtype != dtype_name(scalar.dtype):
        raise Misfit(TypeError, f"is `{scalar}` and needs dtype {scalar.dtype}, not {view.dtype}")
    if view.shape:
        cause = f"is `{port.type_text}`, a scalar, not of shape {tuple(view.shape)}"
        raise Misfit(ValueError, cause)
    dtype = np.dtype(view.dtype) if port.is_size else scalar.dtype
    if view.device == HOST:
        data = np.asarray(view.data, dtype).tobytes()
    else:
        data = read_bytes(view.device, view.kind.stream(view.device), view.address, dtype.itemsize)
    if port.is_size:
        return number_bytes(port, int(np.frombuffer(data, dtype)[0]))
    return bytes([any(data)]) if scalar is Scalar.BOOL else data
