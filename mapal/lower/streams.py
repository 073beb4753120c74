"""Streams, which are never stored.

A stream's leaves are its bounds and what its maps captured. Each map's block becomes a function,
which whatever consumes the stream calls for every element. A map that may trap is also run where
it stands, for its traps alone, unless its consumer would meet the same trap first.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import TypeAlias

from mapal.check import types
from mapal.ir.builder import Builder, like
from mapal.ir.nodes import (
    FALSE,
    LONGEST_STREAM,
    ONE,
    STREAM_LENGTH,
    TRUE,
    Call,
    Constant,
    Node,
    Region,
    Value,
)
from mapal.ir.poly import Poly, Symbol
from mapal.ir.program import Function
from mapal.ir.types import I32, Scalar, Type
from mapal.lower import arrays
from mapal.lower.arrays import Block
from mapal.lower.functions import Functions
from mapal.lower.paths import Leaves

ElementAt: TypeAlias = Callable[[Builder, Value], Leaves]

_LENGTH = Poly.of(STREAM_LENGTH)


@dataclass(frozen=True, slots=True)
class Stream:
    type: types.Stream
    leaves: Leaves

    @property
    def low(self) -> Value:
        return self.leaves[0]

    @property
    def high(self) -> Value:
        return self.leaves[1]


@dataclass(frozen=True, slots=True)
class Closure:
    """A block that can be lowered in another function, given stand-ins for what it captures."""

    captured: Leaves
    given: Callable[[Leaves], Block]


class Streams:
    """Lowers the streams of one function."""

    def __init__(self, name: str, sizes: tuple[Symbol, ...], functions: Functions) -> None:
        self._name, self._sizes, self._functions = name, sizes, functions
        self._numbers = count(1)
        self._maps: dict[types.Stream, Function] = {}
        self._trap_passes: dict[types.Stream, Node] = {}

    def map(self, builder: Builder, source: Stream, mapped: types.Stream, block: Closure) -> Leaves:
        element = tuple(Value(leaf) for _, leaf in types.leaves(source.type.element))
        captured = like(block.captured)
        inner = Builder(*element, *captured, span=builder.span)
        body = inner.finish(*block.given(captured)(inner, element))
        self._maps[mapped] = self._outline("map", builder, self._sizes, body)
        stream = Stream(mapped, (*source.leaves, *block.captured))
        if not self._functions.are_quiet(body.nodes):
            self._over("traps", builder, stream, (), _pass_for_traps)
            self._trap_passes[mapped] = builder.nodes[-1]
        return stream.leaves

    def reduce(self, builder: Builder, init: Leaves, stream: Stream, block: Closure) -> Leaves:
        def tree(inner: Builder, element_at: ElementAt, given: Leaves) -> Leaves:
            start, captured = given[: len(init)], given[len(init) :]
            combine = arrays.combining(inner, start, block.given(captured))
            return inner.reduce(_LENGTH, start, arrays.at_each(inner, element_at), combine)

        self._take_over_traps(builder, stream)
        return self._over("reduce", builder, stream, (*init, *block.captured), tree)

    def fold(self, builder: Builder, seed: Leaves, stream: Stream, block: Closure) -> Leaves:
        """As a `Fold`, which may run as a tree."""

        def in_order(inner: Builder, element_at: ElementAt, given: Leaves) -> Leaves:
            start, captured = given[: len(seed)], given[len(seed) :]
            step = self._consuming(builder, stream, block.given(captured))
            return inner.fold(_LENGTH, start, arrays.folding(inner, start, element_at, step))

        return self._over("fold", builder, stream, (*seed, *block.captured), in_order)

    def loop(self, builder: Builder, seed: Leaves, stream: Stream, block: Block) -> Leaves:
        """A fold as a counted `Loop`, which keeps what is known of bounds and updates in place."""
        k, state = Value(I32, "k"), arrays.unnamed_like(seed)
        body, going = Builder(k, *state, span=builder.span), Builder(span=builder.span)
        step = self._consuming(builder, stream, block)
        after = step(going, state, self._element(going, stream, k))
        arms = (
            going.finish(TRUE, going.prim("add", k, ONE), *after),
            Builder().finish(FALSE, k, *state),
        )
        results = body.switch(body.prim("less", k, stream.high), (1,), arms)
        return builder.loop([stream.low, *seed], body.finish(*results))[1:]

    def _element(self, builder: Builder, stream: Stream, k: Value) -> Leaves:
        """The element that the maps make of `k`, a value between the bounds."""
        values: Leaves = (k,)
        for source, stage in _stages(stream.type):
            if stage.enumerates:
                values = (builder.prim("sub", k, stream.low), *values)
            else:
                captured = stream.leaves[types.leaf_count(source) : types.leaf_count(stage)]
                values = builder.call(self._maps[stage], self._size_values, (*values, *captured))
        return values

    def _over(
        self,
        kind: str,
        builder: Builder,
        stream: Stream,
        inputs: Leaves,
        consume: Callable[[Builder, ElementAt, Leaves], Leaves],
    ) -> Leaves:
        """Calls a new function that has the stream's length as a size, and `consume` as a body."""
        leaves, given = like(stream.leaves), like(inputs)
        inner = Builder(Value(Type(Scalar.I64), "length"), *leaves, *given, span=builder.span)
        element_at = partial(self._element_at, Stream(stream.type, leaves))
        body = inner.finish(*consume(inner, element_at, given))
        function = self._outline(kind, builder, (STREAM_LENGTH, *self._sizes), body)
        sizes = (Poly.of(LONGEST_STREAM), *self._size_values)
        return builder.call(function, sizes, (_length(builder, stream), *stream.leaves, *inputs))

    def _element_at(self, stream: Stream, builder: Builder, index: Value) -> Leaves:
        return self._element(builder, stream, builder.prim("add", stream.low, index))

    @property
    def _size_values(self) -> Sequence[Poly]:
        return [Poly.of(size) for size in self._sizes]

    def _outline(
        self, kind: str, caller: Builder, sizes: tuple[Symbol, ...], body: Region
    ) -> Function:
        name = f"{self._name}.{kind}.{next(self._numbers)}"
        return self._functions.add(Function(name, sizes, body, caller.span))

    def _consuming(self, outer: Builder, stream: Stream, block: Block) -> Block:
        """A fold's block, which takes over the stream's traps if it has none of its own."""

        def step(builder: Builder, *arguments: Leaves) -> Leaves:
            start = len(builder.nodes)
            value = block(builder, *arguments)
            if self._functions.are_quiet(builder.nodes[start:]):
                self._take_over_traps(outer, stream)
            return value

        return step

    def _take_over_traps(self, builder: Builder, stream: Stream) -> None:
        """Removes the stream's last pass for traps, if nothing since then can tell."""
        passes = [self._trap_passes.get(stage) for _, stage in _stages(stream.type)]
        if any(passes):
            loud = (n for n in reversed(builder.nodes) if not self._functions.are_quiet([n]))
            if isinstance(last := next(loud, None), Call) and last in passes:
                builder.nodes.remove(last)
                del self._functions.by_name[last.callee]


def _stages(stream: types.Stream) -> Iterator[tuple[types.Stream, types.Stream]]:
    """Each stream that was made from another, after that other, from the range onward."""
    stages = []
    while stream.source:
        stages.append((stream.source, stream))
        stream = stream.source
    return reversed(stages)


def _length(builder: Builder, stream: Stream) -> Value:
    high, low = (builder.prim("cast", bound, to=Scalar.I64) for bound in (stream.high, stream.low))
    return builder.prim("max", builder.prim("sub", high, low), Constant(Scalar.I64, 0))


def _pass_for_traps(builder: Builder, element_at: ElementAt, _inputs: Leaves) -> Leaves:
    return builder.map(_LENGTH, arrays.at_each(builder, lambda inner, i: element_at(inner, i)[:0]))
