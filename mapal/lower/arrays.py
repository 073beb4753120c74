"""The array operators, on arrays that are split into one for each leaf of their elements."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from mapal.ir.builder import Builder
from mapal.ir.nodes import Region, Value
from mapal.ir.poly import Poly
from mapal.ir.types import I32
from mapal.lower.paths import Leaves


class Block(Protocol):
    """Lowers an operator's block into `builder`, and gives its value."""

    def __call__(self, builder: Builder, *arguments: Leaves) -> Leaves: ...


def extent(array: Leaves) -> Poly:
    return array[0].type.shape[0]


def element(builder: Builder, array: Leaves, index: Value) -> Leaves:
    return tuple(builder.index(leaf, index) for leaf in array)


def unnamed_like(values: Leaves) -> Leaves:
    return tuple(Value(value.type) for value in values)


def at_each(outer: Builder, values_at: Callable[[Builder, Value], Leaves]) -> Region:
    """A region that takes an index."""
    builder = Builder(Value(I32), span=outer.span)
    return builder.finish(*values_at(builder, builder.params[0]))


def combining(outer: Builder, like: Leaves, block: Block) -> Region:
    """A region that joins two values with the types of `like`."""
    left, right = unnamed_like(like), unnamed_like(like)
    builder = Builder(*left, *right, span=outer.span)
    return builder.finish(*block(builder, left, right))


def folding(
    outer: Builder, seed: Leaves, element_at: Callable[[Builder, Value], Leaves], block: Block
) -> Region:
    """A region that takes an index and the state."""
    index, state = Value(I32), unnamed_like(seed)
    builder = Builder(index, *state, span=outer.span)
    return builder.finish(*block(builder, state, element_at(builder, index)))


def _reader(outer: Builder, array: Leaves) -> Region:
    return at_each(outer, lambda inner, i: element(inner, array, i))


def map_(builder: Builder, array: Leaves, block: Block) -> Leaves:
    body = at_each(builder, lambda inner, i: block(inner, element(inner, array, i)))
    return builder.map(extent(array), body)


def fold(builder: Builder, seed: Leaves, array: Leaves, block: Block) -> Leaves:
    body = folding(builder, seed, lambda inner, i: element(inner, array, i), block)
    return builder.fold(extent(array), seed, body)


def reduce(builder: Builder, init: Leaves, array: Leaves, block: Block) -> Leaves:
    regions = _reader(builder, array), combining(builder, init, block)
    return builder.reduce(extent(array), init, *regions)


def scan(builder: Builder, array: Leaves, block: Block) -> Leaves:
    reader = _reader(builder, array)
    return builder.scan(extent(array), reader, combining(builder, reader.results, block))


def scatter(
    builder: Builder, dest: Leaves, indices: Leaves, values: Leaves, block: Block | None = None
) -> Leaves:
    def sent(inner: Builder, i: Value) -> Leaves:
        slot = inner.check_index(inner.index(indices[0], i), extent(dest))
        return (slot, *element(inner, values, i))

    regions = [at_each(builder, sent)]
    if block:
        regions.append(combining(builder, regions[0].results[1:], block))
    return builder.scatter(extent(values), dest, *regions)


def filter_(builder: Builder, array: Leaves, block: Block) -> Leaves:
    def tested(inner: Builder, i: Value) -> Leaves:
        values = element(inner, array, i)
        return (*block(inner, values), *values)

    count, *kept = builder.filter(extent(array), at_each(builder, tested))
    return (*kept, count)
