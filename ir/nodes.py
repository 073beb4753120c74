"""The morphisms of the category.

A region composes nodes in order, and that order is the order of traps and effects. A region may
read any value defined before it in an enclosing region. Every value is defined once and never
changes. Nodes, regions and values compare by identity, so they can key a plan.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mapal.ir.forms import Form
from mapal.ir.poly import Poly, Symbol
from mapal.ir.types import Scalar, Type


@dataclass(frozen=True, slots=True, order=True)
class Span:
    """A position in the source, counted from 1. Line 0 is no position."""

    line: int = 0
    column: int = 0


@dataclass(slots=True, eq=False)
class Value:
    """The result of a node, or the parameter of a region."""

    type: Type
    name: str = ""  # what the source calls it, if anything; it carries no meaning

    @property
    def is_array(self) -> bool:
        return bool(self.type.shape)


class Constant(Value):
    """A scalar that needs no node, and is in scope everywhere. Equal bits make equal constants."""

    __slots__ = ("_identity", "number")

    def __init__(self, scalar: Scalar, number: Any) -> None:
        super().__init__(Type(scalar))
        self.number: Any = scalar.dtype.type(number)
        self._identity = scalar, self.number.tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)


FALSE, TRUE = Constant(Scalar.BOOL, False), Constant(Scalar.BOOL, True)
ZERO, ONE = Constant(Scalar.I32, 0), Constant(Scalar.I32, 1)


@dataclass(frozen=True, eq=False)
class Region:
    """A morphism from `params` to `results`."""

    params: tuple[Value, ...]
    nodes: tuple[Node, ...]
    results: tuple[Value, ...]

    def walk(self) -> Iterator[Node]:
        """Every node at any depth, in the order written, each before those that it holds."""
        return iter(self._flattened)

    def outside_maps(self) -> Iterator[Node]:
        """The same, without what runs once for each element of a parallel operator."""
        for node in self.nodes:
            yield node
            for region in () if isinstance(node, Map | Combining) else node.regions:
                yield from region.outside_maps()

    def holds(self, kind: type[Node]) -> bool:
        """Whether there is such a node at any depth."""
        return any(issubclass(each, kind) for each in self._kinds)

    @cached_property
    def _kinds(self) -> set[type[Node]]:
        return set(map(type, self._flattened))

    @cached_property
    def _flattened(self) -> list[Node]:
        found, pending = [], [iter(self.nodes)]
        while pending:
            for node in pending[-1]:
                found.append(node)
                if node.regions:
                    pending += [iter(region.nodes) for region in node.regions[::-1]]
                    break
            else:
                pending.pop()
        return found


def walk(nodes: Iterable[Node]) -> Iterator[Node]:
    """`Region.walk`, for nodes that are not a whole region."""
    return Region((), tuple(nodes), ()).walk()


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Node:
    """What all morphisms share. Each subclass names the parts that it uses."""

    inputs: tuple[Value, ...] = ()
    sizes: tuple[Poly, ...] = ()
    regions: tuple[Region, ...] = ()
    results: tuple[Value, ...] = ()
    span: Span = Span()

    @property
    def result(self) -> Value:
        (result,) = self.results
        return result

    @property
    def extent(self) -> Poly:
        (extent,) = self.sizes
        return extent

    @property
    def is_over_stream(self) -> bool:
        """Whether `extent` is a stream's length, which no array may have and no `i32` need hold."""
        return STREAM_LENGTH in self.extent.symbols

    @property
    def body(self) -> Region:
        (body,) = self.regions
        return body


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Prim(Node):
    """A row of the scalar table. It never traps: a divisor has passed `CheckDivisor`."""

    op: str

    @property
    def is_integer_division(self) -> bool:
        """Such a node must stay behind the check or the guard that makes its divisor safe."""
        return self.op in ("div", "rem") and self.result.type.scalar.is_integer


class Size(Node):
    """The dimension `extent` as an `i32`."""


class CheckIndex(Node):
    """Traps with `index_oob` unless its integer input is in `0..extent`; gives it as an `i32`."""


class CheckDivisor(Node):
    """Traps with `div_zero` if its integer input is zero; gives it unchanged."""


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Table(Node):
    """An array of constants."""

    data: NDArray[np.generic]


class Pack(Node):
    """The array whose elements are the inputs."""


class Blank(Node):
    """An array for a path that needs one and never reads it. The oracle fills it with zeros."""


class Copy(Node):
    """The identity on an array, into storage of its own."""


class Index(Node):
    """`array[i][j]...`, a scalar or a subarray. The indices are `i32` values in range."""

    @property
    def array(self) -> Value:
        return self.inputs[0]

    @property
    def indices(self) -> tuple[Value, ...]:
        return self.inputs[1:]


class Update(Node):
    """`array` with `array[i][j]...` replaced by `value`. The indices are `i32` values in range."""

    @property
    def array(self) -> Value:
        return self.inputs[0]

    @property
    def indices(self) -> tuple[Value, ...]:
        return self.inputs[1:-1]

    @property
    def value(self) -> Value:
        return self.inputs[-1]


class Map(Node):
    """The array functor: one array for each result of `body(i)`, for `i` rising in `0..extent`."""


class Fold(Node):
    """`carried = body(i, *carried)` for `i` rising in `0..extent`, starting from the inputs."""


class Combining(Node):
    """Computes `element(i)` for `i` rising in `0..extent`, and then joins values with `combine`.

    `combine` cannot trap or diverge. The *tree* of some values combines neighbours, level by
    level, and carries an odd last one over.
    """

    @property
    def element(self) -> Region:
        return self.regions[0]

    @property
    def combine(self) -> Region:
        return self.regions[1]


class Reduce(Combining):
    """`combine(*inputs, *tree)`, or just the inputs if `extent` is 0."""


class Scan(Combining):
    """The arrays of inclusive prefixes.

    With `b` the lowest set bit of `m`, the prefix of `m` elements is the tree of its last `b`,
    combined on its left with the prefix of the `m - b` before them, if there are any.
    """


class Filter(Combining):
    """How many elements pass, and then arrays of those that do, in order, followed by zeros.

    `element` gives whether it passes, and then a value for each array. There is no `combine`.
    """


class Scatter(Combining):
    """The input arrays, with each slot combined with the tree of the values sent to it, in order.

    `element` gives a slot, as an `i32` in range, and then a value for each array. Without a
    `combine` region the last value sent to a slot replaces it.
    """


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Sort(Node):
    """An array of numbers in stable ascending order, with -0 below +0 and NaN last."""

    gives_positions: bool = False  # where each came from, as an `i32`, and not the numbers


class Mma(Node):
    """The product of two matrices of `i8`, `f16` or `bf16`, in the tensor cores' arithmetic."""


class MmaSum(Node):
    """One result of an `Mma`, from the two factors that `body(k)` reads for `k` in `0..extent`."""


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Switch(Node):
    """A copair: runs the region whose label equals the input, or else the last, which has none.

    On a `bool` the labels are always `(1,)`, so the regions are "then" and "else".
    """

    labels: tuple[int, ...]

    @property
    def selector(self) -> Value:
        return self.inputs[0]


class Loop(Node):
    """A trace: `again, *carried = body(*carried)`, from the inputs, until `again` is false."""


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Call(Node):
    """The function named `callee`, with `sizes` for its size parameters."""

    callee: str


STREAM_LENGTH = Symbol("stream length")
LONGEST_STREAM = 2**32 - 1


class StreamCall(Call):
    """A call whose first size, `STREAM_LENGTH`, is the value of its first input, an `i64`.

    `sizes[0]` is only its bound, `LONGEST_STREAM`. The callee uses that size as the whole extent
    of folds, reductions and maps without results, and for nothing else. Their indices wrap.
    """


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Print(Node):
    """Writes the inputs to standard output, laid out as `form`."""

    form: Form


class Time(Node):
    """Milliseconds on a clock that never goes back. No work moves across it."""
