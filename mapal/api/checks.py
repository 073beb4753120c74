"""Checks a call before anything runs. Each message names the parameter."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mapal.api import scalars
from mapal.api.kinds import view_of
from mapal.api.views import HOST, Misfit, View, dtype_name
from mapal.arguments.binding import Shape, fit_sizes, shape_of
from mapal.diagnostics import counted
from mapal.errors import UsageError
from mapal.ir.poly import Symbol
from mapal.ir.program import Entry, Port

_OVERLAP_WORK: Any = 100_000  # steps that NumPy may take to show that two strided arrays are apart


@dataclass(frozen=True, slots=True)
class Sizes:
    values: Mapping[Symbol, int]
    result_shapes: tuple[Shape, ...]


@dataclass(slots=True)
class Call:
    """A call that fits its entry point."""

    sizes: Sizes
    arguments: list[View | bytes]  # for each port, an array or a scalar
    outs: list[View]  # none, or one for each result
    arrays: list[tuple[Port, View]]  # those among the arguments, then `outs`
    lead: View | None  # the results are of its kind, and in its place


class Checker:
    def __init__(self, path: str, entry: Entry) -> None:
        self._ports = entry.arguments
        self._outs = [replace(p, name=p.name.replace("result", "out", 1)) for p in entry.results]
        # Sizes are polynomials, which take far longer to work out than a launch does.
        self._sizes = functools.lru_cache(maxsize=1024)(functools.partial(_sizes, path, entry))

    def check(self, values: Sequence[Any], outs: Sequence[Any]) -> Call:
        arguments: list[View | bytes] = []
        arrays: list[tuple[Port, View]] = []
        extents: list[Shape | bytes] = []
        lead = None
        try:  # `port` is always the one under scrutiny, so that a misfit gets its name
            for port, value in zip(self._ports, values, strict=False):
                if port.type.shape:
                    view = _array(port, value)
                    arrays.append((port, view))
                    arguments.append(view)
                    extents.append(view.shape)
                    continue
                if type(value) in scalars.NUMBERS:
                    data = scalars.number_bytes(port, value)
                else:
                    data, seen = _unusual_scalar(port, value)
                    lead = lead if seen is None or isinstance(value, np.generic) else seen
                arguments.append(data)
                extents.append(data if port.is_size else ())
            call = Call(self._sizes(*extents), arguments, [], arrays, lead)
            if outs:
                for port, out, shape in zip(
                    self._outs, outs, call.sizes.result_shapes, strict=True
                ):
                    call.outs.append(_out(port, out, shape, arrays))
                    arrays.append((port, call.outs[-1]))
            if arrays:
                first, call.lead = arrays[0]
                for port, view in arrays:  # noqa: B007
                    if view.device != call.lead.device:
                        raise _elsewhere(view, first, call.lead)
        except Misfit as misfit:
            raise misfit.of(port.name) from None
        return call


def _sizes(path: str, entry: Entry, *extents: Shape | bytes) -> Sizes:
    """Takes the value of each `size` argument, and the shape of every other."""
    given = list(zip(entry.arguments, extents, strict=True))
    stated = {p.name: int.from_bytes(e, "little") for p, e in given if isinstance(e, bytes)}
    shapes = [() if isinstance(extent, bytes) else tuple(extent) for extent in extents]
    try:
        sizes = fit_sizes(path, entry, stated, shapes)
    except UsageError as error:
        names = ", ".join(port.name for port in entry.arguments)
        raise ValueError(f"in `{entry.name}({names})`, {error}") from None
    results = tuple(shape_of(port, sizes) for port in entry.results)
    return Sizes(sizes, results)


def _array(port: Port, value: Any) -> View:
    view, type_ = view_of(value), port.type
    if view is None:
        raise Misfit(TypeError, f"is `{type_}` and needs an array, not {type(value).__name__}")
    dtype = type_.scalar.dtype
    if view.dtype != dtype_name(dtype):
        raise Misfit(TypeError, f"is `{type_}` and needs dtype {dtype}, not {view.dtype}")
    if len(view.shape) != len(type_.shape):
        rank = counted(len(type_.shape), "dimension")
        raise Misfit(ValueError, f"is `{type_}` and needs {rank}, not shape {tuple(view.shape)}")
    if view.device != HOST:
        if not view.is_row_major:
            raise Misfit(ValueError, "is on a GPU and is not contiguous; pass a row-major copy")
        if view.address % type_.scalar.bytes:
            raise Misfit(ValueError, f"is not aligned to its elements of {dtype.itemsize} bytes")
        if not view.address and 0 not in view.shape:
            raise Misfit(TypeError, "has no memory of its own")
    return view


def _unusual_scalar(port: Port, value: Any) -> tuple[bytes, View | None]:
    if view := view_of(value):
        return scalars.view_bytes(port, view), view
    for kind in scalars.NUMBERS:
        if isinstance(value, kind):  # such as a member of an `IntEnum`
            return scalars.number_bytes(port, kind(value)), None
    raise Misfit(TypeError, f"is a scalar and needs a number, not {type(value).__name__}")


def _out(port: Port, value: Any, shape: Shape, others: Sequence[tuple[Port, View]]) -> View:
    view = _array(port, value)
    if view.shape != shape:
        raise Misfit(ValueError, f"needs shape {shape}, not {tuple(view.shape)}")
    if not view.is_writable or isinstance(value, np.generic):
        raise Misfit(ValueError, "is read-only")
    if view.device == HOST and any(
        length > 1 and not stride for length, stride in zip(shape, view.data.strides, strict=True)
    ):
        raise Misfit(ValueError, "is broadcast, so its elements overlap each other")
    for other_port, other in others:
        if view.device == other.device and _overlap(port, view, other_port, other):
            raise Misfit(ValueError, f"overlaps `{other_port.name}`; give it memory of its own")
    return view


def _overlap(port: Port, view: View, other_port: Port, other: View) -> bool:
    if view.device == HOST:
        try:
            return np.shares_memory(view.data, other.data, max_work=_OVERLAP_WORK)
        except np.exceptions.TooHardError:
            return True
    end = view.address + math.prod(view.shape) * port.type.scalar.bytes
    other_end = other.address + math.prod(other.shape) * other_port.type.scalar.bytes
    return max(view.address, other.address) < min(end, other_end)


def _elsewhere(view: View, first: Port, lead: View) -> Misfit:
    error = TypeError if HOST in (view.device, lead.device) else ValueError
    cause = f"is on {view.place}, but `{first.name}` is on {lead.place}; move them to one device"
    return Misfit(error, cause)
