"""Checks arguments against an entry point and works out its sizes, alike for every backend."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mapal.diagnostics import counted, did_you_mean
from mapal.errors import UsageError
from mapal.ir.poly import Poly, Symbol
from mapal.ir.program import Entry, Port
from mapal.ir.types import MAX_DIMENSION


@dataclass(frozen=True, slots=True)
class Empty:
    """A literal such as `[]` for a matrix, which does not say how long its rows would be."""

    shape: tuple[int, ...]  # the outer lengths, of which the last is 0


Argument: TypeAlias = NDArray[Any] | Empty
Shape: TypeAlias = tuple[int, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Invocation:
    """A call that is known to fit its entry point."""

    entry: Entry
    sizes: Mapping[Symbol, int]
    arguments: tuple[NDArray[Any], ...]  # one for each port, row-major and in native byte order
    buffers: tuple[NDArray[Any], ...] = ()  # if any, one for each result, which may be built in it

    @property
    def arrays(self) -> list[NDArray[Any]]:
        """The arguments that are not scalars."""
        return [argument for argument in self.arguments if argument.shape]

    def result_buffers(self) -> tuple[NDArray[Any], ...]:
        return self.buffers or tuple(
            np.empty(shape_of(port, self.sizes), port.type.scalar.dtype)
            for port in self.entry.results
        )


class Exports(Protocol):
    """As much of a program as its callers need."""

    @property
    def path(self) -> str: ...
    @property
    def entries(self) -> tuple[Entry, ...]: ...


def find_entry(program: Exports, name: str) -> Entry:
    for entry in program.entries:
        if entry.name == name:
            return entry
    names = [entry.name for entry in program.entries]
    hint = did_you_mean(name, names) or f"choose with `--entry` from {', '.join(names)}"
    raise UsageError(f"{program.path} has no entry point `{name}`; {hint}")


def signature(entry: Entry) -> str:
    ports = (f"{port.name}: {port.type_text}" for port in entry.arguments)
    return f"{entry.name}({', '.join(ports)})"


def check_count(entry: Entry, count: int) -> None:
    if count != len(entry.arguments):
        expected = counted(len(entry.arguments), "argument")
        raise UsageError(f"`{signature(entry)}` takes {expected}, not {count}")


def bind(program: Exports, entry: Entry, arguments: Sequence[Argument]) -> Invocation:
    """Takes one argument for each port. Nothing is converted to another type."""
    check_count(entry, len(arguments))
    given = list(zip(entry.arguments, arguments, strict=True))
    for port, argument in given:
        if not isinstance(argument, Empty):
            _check_type(port, argument)
    stated = {port.name: int(a) for port, a in given if port.is_size and not isinstance(a, Empty)}
    sizes = fit_sizes(program.path, entry, stated, [argument.shape for argument in arguments])
    return Invocation(entry, sizes, tuple(fitted(*pair, sizes) for pair in given))


def fit_sizes(
    path: str, entry: Entry, stated: Mapping[str, int], shapes: Sequence[Shape]
) -> dict[Symbol, int]:
    """The sizes of a call with these `size` arguments, and a shape for each port that fits them."""
    given = list(zip(entry.arguments, shapes, strict=True))
    sizes = _infer_sizes(entry, stated, given)
    for dimension, span in entry.dimensions.items():
        if not 0 <= (length := dimension.evaluate(sizes)) <= MAX_DIMENSION:
            raise UsageError(
                f"the dimension `{dimension}` at {path}:{span.line}:{span.column} would be "
                f"{length}, outside 0 to {MAX_DIMENSION}{_where(dimension.symbols, sizes)}"
            )
    for port, shape in given:
        if shape != (needed := shape_of(port, sizes))[: len(shape)]:
            symbols = [symbol for extent in port.type.shape for symbol in extent.symbols]
            raise UsageError(
                f"argument `{port.name}` is `{port.type}` and needs shape {needed}, "
                f"not {shape}{_where(symbols, sizes)}"
            )
    return sizes


def shape_of(port: Port, sizes: Mapping[Symbol, int]) -> Shape:
    return tuple(extent.evaluate(sizes) for extent in port.type.shape)


def fitted(port: Port, argument: Argument, sizes: Mapping[Symbol, int]) -> NDArray[Any]:
    """The argument as an `Invocation` holds it, copied only if it must be."""
    dtype = port.type.scalar.dtype
    if isinstance(argument, Empty):
        return np.empty(shape_of(port, sizes), dtype)
    if dtype.kind == "b":  # a file may hold any byte for true
        argument = argument.view(np.uint8) != 0
    array = np.asarray(argument, dtype, order="C")
    return array if array.flags.aligned else array.copy()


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


def _infer_sizes(
    entry: Entry, stated: Mapping[str, int], given: Sequence[tuple[Port, Shape]]
) -> dict[Symbol, int]:
    """Each size comes from `-D`, its own port, or the first length that is it plus a constant."""
    sizes = dict(entry.pinned)
    unstated: dict[Symbol, int] = {}
    for name, value in stated.items():
        if (pinned := sizes.setdefault(Symbol(name), value)) != value:
            raise UsageError(f"argument `{name}` is {value}, but pinned to {pinned}")
    for port, shape in given:
        for axis, extent in enumerate(port.type.shape):
            for size in extent.symbols:
                if (offset := (extent - Poly.of(size)).constant) is None:
                    continue
                if axis >= len(shape):
                    unstated[size] = max(unstated.get(size, 0), -offset)
                else:
                    sizes.setdefault(size, shape[axis] - offset)
    sizes = unstated | sizes
    for size, value in sizes.items():
        if not 0 <= value <= MAX_DIMENSION:
            raise UsageError(
                f"the size `{size}` of `{signature(entry)}` would be {value}, "
                f"outside 0 to {MAX_DIMENSION}"
            )
    return sizes


def _where(symbols: Sequence[Symbol], sizes: Mapping[Symbol, int]) -> str:
    values = ", ".join(f"{symbol} = {sizes[symbol]}" for symbol in dict.fromkeys(symbols))
    return f", since {values}" if values else ""
