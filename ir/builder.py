"""Builds regions node by node, working out each result's type."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mapal.ir import nodes
from mapal.ir.forms import Form
from mapal.ir.nodes import Constant, Node, Region, Span, Value
from mapal.ir.poly import Poly
from mapal.ir.program import Function
from mapal.ir.scalar_ops import lookup
from mapal.ir.types import F64, I32, Scalar, Type

NOWHERE = Span()


def like(values: Sequence[Value]) -> tuple[Value, ...]:
    """New values with the same types and names."""
    return tuple(Value(value.type, value.name) for value in values)


def _total(factor: Value, *shape: Poly) -> Type:
    scalar = factor.type.scalar.mma_total
    assert scalar is not None
    return Type(scalar, shape)


class Builder:
    """One region under construction. New nodes get the position `span`, which callers move."""

    def __init__(self, *params: Value, span: Span = NOWHERE) -> None:
        self.params = params
        self.nodes: list[Node] = []
        self.span = span

    def finish(self, *results: Value) -> Region:
        return Region(self.params, tuple(self.nodes), results)

    def add(self, node: Node) -> tuple[Value, ...]:
        self.nodes.append(node)
        return node.results

    def _single(self, kind: type[Node], result: Type, *inputs: Value) -> Value:
        return self.add(kind(inputs=inputs, results=(Value(result),), span=self.span))[0]

    def prim(self, op: str, *operands: Value, to: Scalar | None = None) -> Value:
        """`to` is the target of a cast; other operations know their result's type."""
        scalars = [operand.type.scalar for operand in operands]
        scalar = to or lookup(op, scalars).result_of(scalars)
        results = (Value(Type(scalar)),)
        return self.add(nodes.Prim(op=op, inputs=operands, results=results, span=self.span))[0]

    def size(self, dimension: Poly) -> Value:
        if dimension.constant is not None:
            return Constant(Scalar.I32, dimension.constant)
        return self.add(nodes.Size(sizes=(dimension,), results=(Value(I32),), span=self.span))[0]

    def check_index(self, index: Value, extent: Poly) -> Value:
        results = (Value(I32),)
        check = nodes.CheckIndex(inputs=(index,), sizes=(extent,), results=results, span=self.span)
        return self.add(check)[0]

    def check_divisor(self, divisor: Value) -> Value:
        return self._single(nodes.CheckDivisor, divisor.type, divisor)

    def table(self, scalar: Scalar, data: NDArray[np.generic]) -> Value:
        results = (Value(Type(scalar, tuple(map(Poly.of, data.shape)))),)
        return self.add(nodes.Table(data=data, results=results, span=self.span))[0]

    def pack(self, *elements: Value) -> Value:
        result = elements[0].type.repeated(Poly.of(len(elements)))
        return self._single(nodes.Pack, result, *elements)

    def blank(self, type_: Type) -> Value:
        """A value that nothing will read."""
        return self._single(nodes.Blank, type_) if type_.shape else Constant(type_.scalar, 0)

    def copy(self, array: Value) -> Value:
        return self._single(nodes.Copy, array.type, array)

    def index(self, array: Value, *indices: Value) -> Value:
        return self._single(nodes.Index, array.type.indexed(len(indices)), array, *indices)

    def update(self, array: Value, indices: Sequence[Value], value: Value) -> Value:
        return self._single(nodes.Update, array.type, array, *indices, value)

    def map(self, extent: Poly, body: Region) -> tuple[Value, ...]:
        results = tuple(Value(value.type.repeated(extent)) for value in body.results)
        return self._operator(nodes.Map, extent, results, body)

    def fold(self, extent: Poly, initial: Sequence[Value], body: Region) -> tuple[Value, ...]:
        return self._carrying(nodes.Fold, (extent,), initial, body)

    def reduce(
        self, extent: Poly, initial: Sequence[Value], element: Region, combine: Region
    ) -> tuple[Value, ...]:
        return self._carrying(nodes.Reduce, (extent,), initial, element, combine)

    def scan(self, extent: Poly, element: Region, combine: Region) -> tuple[Value, ...]:
        results = tuple(Value(value.type.repeated(extent)) for value in element.results)
        return self._operator(nodes.Scan, extent, results, element, combine)

    def filter(self, extent: Poly, element: Region) -> tuple[Value, ...]:
        results = (Value(I32), *(Value(v.type.repeated(extent)) for v in element.results[1:]))
        return self._operator(nodes.Filter, extent, results, element)

    def _operator(
        self, kind: type[Node], extent: Poly, results: tuple[Value, ...], *regions: Region
    ) -> tuple[Value, ...]:
        return self.add(kind(sizes=(extent,), regions=regions, results=results, span=self.span))

    def scatter(self, extent: Poly, arrays: Sequence[Value], *regions: Region) -> tuple[Value, ...]:
        """The regions are `element` and, unless the last value wins, `combine`."""
        node = nodes.Scatter(
            inputs=tuple(arrays),
            sizes=(extent,),
            regions=regions,
            results=tuple(Value(array.type) for array in arrays),
            span=self.span,
        )
        return self.add(node)

    def sort(self, array: Value, gives_positions: bool = False) -> Value:
        result = Value(Type(Scalar.I32, array.type.shape) if gives_positions else array.type)
        node = nodes.Sort(
            inputs=(array,), results=(result,), gives_positions=gives_positions, span=self.span
        )
        return self.add(node)[0]

    def mma(self, a: Value, b: Value) -> Value:
        return self._single(nodes.Mma, _total(a, a.type.shape[0], b.type.shape[1]), a, b)

    def mma_sum(self, extent: Poly, factors: Region) -> Value:
        results = (Value(_total(factors.results[0])),)
        return self._operator(nodes.MmaSum, extent, results, factors)[0]

    def loop(self, initial: Sequence[Value], body: Region) -> tuple[Value, ...]:
        return self._carrying(nodes.Loop, (), initial, body)

    def _carrying(
        self, kind: type[Node], sizes: tuple[Poly, ...], initial: Sequence[Value], *regions: Region
    ) -> tuple[Value, ...]:
        results = tuple(Value(value.type) for value in initial)
        inputs = tuple(initial)
        return self.add(
            kind(inputs=inputs, sizes=sizes, regions=regions, results=results, span=self.span)
        )

    def switch(
        self, selector: Value, labels: Sequence[int], arms: Sequence[Region]
    ) -> tuple[Value, ...]:
        node = nodes.Switch(
            inputs=(selector,),
            labels=tuple(labels),
            regions=tuple(arms),
            results=tuple(Value(value.type) for value in arms[0].results),
            span=self.span,
        )
        return self.add(node)

    def call(
        self, callee: Function, sizes: Sequence[Poly], arguments: Sequence[Value]
    ) -> tuple[Value, ...]:
        given = dict(zip(callee.sizes, sizes, strict=True))
        is_stream = callee.sizes[:1] == (nodes.STREAM_LENGTH,)
        node = (nodes.StreamCall if is_stream else nodes.Call)(
            callee=callee.name,
            inputs=tuple(arguments),
            sizes=tuple(sizes),
            results=tuple(Value(value.type.substitute(given)) for value in callee.body.results),
            span=self.span,
        )
        return self.add(node)

    def print(self, form: Form, *values: Value) -> None:
        self.add(nodes.Print(form=form, inputs=values, span=self.span))

    def time(self) -> Value:
        return self._single(nodes.Time, F64)
