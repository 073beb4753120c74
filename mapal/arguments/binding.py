"""Checks arguments against an entry point and works out its sizes, alike for every backend."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mapal.diagnostics import counted, did_you_mean
from mapal.errors import UsageError
from mapal.ir.poly import Poly, Symbol
from mapal.ir.program import Entry, Port, Program
from mapal.ir.types import MAX_DIMENSION


@dataclass(frozen=True, slots=True)
class Empty:
    """A literal such as `[]` for a matrix, which does not say how long its rows would be."""

    shape: tuple[int, ...]  # the outer lengths, of which the last is 0


Argument: TypeAlias = NDArray[Any] | Empty


@dataclass(frozen=True, slots=True, eq=False)
class Invocation:
    """A call that is known to fit its entry point."""

    entry: Entry
    sizes: Mapping[Symbol, int]
    arguments: tuple[NDArray[Any], ...]  # one for each port, row-major and in native byte order


def find_entry(program: Program, name: str) -> Entry:
    for entry in program.entries:
        if entry.name == name:
            return entry
    names = [entry.name for entry in program.entries]
    hint = did_you_mean(name, names) or f"choose with `--entry` from {', '.join(names)}"
    raise UsageError(f"{program.path} has no entry point `{name}`; {hint}")


def signature(entry: Entry) -> str:
    ports = (f"{port.name}: {'size' if port.is_size else port.type}" for port in entry.arguments)
    return f"{entry.name}({', '.join(ports)})"


def check_count(entry: Entry, count: int) -> None:
    if count != len(entry.arguments):
        expected = counted(len(entry.arguments), "argument")
        raise UsageError(f"`{signature(entry)}` takes {expected}, not {count}")


def bind(program: Program, entry: Entry, arguments: Sequence[Argument]) -> Invocation:
    """Takes one argument for each port. Nothing is converted to another type."""
    check_count(entry, len(arguments))
    given = list(zip(entry.arguments, arguments, strict=True))
    for port, argument in given:
        if not isinstance(argument, Empty):
            _check_type(port, argument)
    sizes = _infer_sizes(entry, given)
    for dimension, span in entry.dimensions.items():
        if not 0 <= (length := dimension.evaluate(sizes)) <= MAX_DIMENSION:
            raise UsageError(
                f"the dimension `{dimension}` at {program.path}:{span.line}:{span.column} would be "
                f"{length}, outside 0 to {MAX_DIMENSION}{_where(dimension.symbols, sizes)}"
            )
    return Invocation(entry, sizes, tuple(_fitted(*pair, sizes) for pair in given))


def _check_type(port: Port, array: NDArray[Any]) -> None:
    if port.is_size:
        if array.shape or array.dtype.kind not in "iu":
            raise UsageError(f"argument `{port.name}` is a size, and takes one integer")
        return
    expected = f"argument `{port.name}` is `{port.type}` and needs"
    if array.dtype.newbyteorder("=") != port.type.scalar.dtype:
        raise UsageError(f"{expected} dtype {port.type.scalar.dtype}, not {array.dtype.name}")
    if array.ndim != len(port.type.shape):
        rank = counted(len(port.type.shape), "dimension")
        raise UsageError(f"{expected} {rank}, not shape {array.shape}")


def _infer_sizes(entry: Entry, given: Sequence[tuple[Port, Argument]]) -> dict[Symbol, int]:
    """Each size comes from `-D`, its own port, or the first length that is it plus a constant."""
    sizes = dict(entry.pinned)
    unstated: dict[Symbol, int] = {}
    for port, argument in sorted(given, key=lambda pair: not pair[0].is_size):
        if port.is_size and not isinstance(argument, Empty):
            pinned = sizes.setdefault(Symbol(port.name), int(argument))
            if pinned != argument:
                raise UsageError(f"argument `{port.name}` is {argument}, but pinned to {pinned}")
        for axis, extent in enumerate(port.type.shape):
            for size in extent.symbols:
                if (offset := (extent - Poly.of(size)).constant) is None:
                    continue
                if axis >= len(argument.shape):
                    unstated[size] = max(unstated.get(size, 0), -offset)
                else:
                    sizes.setdefault(size, argument.shape[axis] - offset)
    sizes = unstated | sizes
    for size, value in sizes.items():
        if not 0 <= value <= MAX_DIMENSION:
            raise UsageError(
                f"the size `{size}` of `{signature(entry)}` would be {value}, "
                f"outside 0 to {MAX_DIMENSION}"
            )
    return sizes


def _fitted(port: Port, argument: Argument, sizes: Mapping[Symbol, int]) -> NDArray[Any]:
    shape = tuple(extent.evaluate(sizes) for extent in port.type.shape)
    if argument.shape != shape[: len(argument.shape)]:
        symbols = [symbol for extent in port.type.shape for symbol in extent.symbols]
        raise UsageError(
            f"argument `{port.name}` is `{port.type}` and needs shape {shape}, "
            f"not {argument.shape}{_where(symbols, sizes)}"
        )
    dtype = port.type.scalar.dtype
    if isinstance(argument, Empty):
        return np.empty(shape, dtype)
    if dtype.kind == "b":  # a file may hold any byte for true
        argument = argument.view(np.uint8) != 0
    return np.asarray(argument, dtype, order="C")


def _where(symbols: Sequence[Symbol], sizes: Mapping[Symbol, int]) -> str:
    values = ", ".join(f"{symbol} = {sizes[symbol]}" for symbol in dict.fromkeys(symbols))
    return f", since {values}" if values else ""
