"""The traversal that every rewrite shares: copy a function, and change some nodes on the way."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from mapal.ir.builder import Builder
from mapal.ir.nodes import Constant, Index, Node, Prim, Region, Update, Value
from mapal.ir.poly import Poly, Symbol
from mapal.ir.program import Function, Program


def each_function(program: Program, rewrite: Callable[[Function], Function]) -> Program:
    """Rewrites the functions that an entry point reaches, and drops the rest."""
    functions = {function.name: rewrite(function) for function in program.callees_first()}
    return replace(program, functions=functions)


class Rebuilder:
    """Copies regions with fresh values. A rewrite overrides `rebuild`."""

    def __init__(self) -> None:
        self.out = Builder()
        self.sizes: dict[Symbol, Poly] = {}
        self._new: dict[Value, Value] = {}

    def rebuild(self, node: Node) -> Sequence[Value]:
        """Adds to `out` whatever replaces `node`, and gives the values for its results."""
        return self.out.add(self.copy(node))

    def function(self, function: Function) -> Function:
        return replace(function, body=self.region(function.body))

    def region(self, region: Region) -> Region:
        with self.nested(*self.fresh(region.params)) as body:
            return body.finish(*self.splice(region, body.params))

    @contextmanager
    def nested(self, *params: Value) -> Iterator[Builder]:
        """Makes `out` a new region for a while."""
        outer, self.out = self.out, Builder(*params, span=self.out.span)
        yield self.out
        self.out = outer

    def splice(self, region: Region, arguments: Sequence[Value]) -> tuple[Value, ...]:
        """Composes `region` into the one being built, and gives its results."""
        self.bind(region.params, arguments)
        for node in region.nodes:
            self.out.span = node.span
            for old, new in zip(node.results, self.rebuild(node), strict=True):
                self._new[old] = new
                if not (new.name or isinstance(new, Constant)):
                    new.name = old.name
        return self.new(region.results)

    def copy(self, node: Node) -> Node:
        """`node` on the new values, with its regions rebuilt."""
        inputs = self.new(node.inputs)
        if isinstance(node, Prim):  # most nodes are of these kinds, and `replace` is slow
            return Prim(op=node.op, inputs=inputs, results=self.fresh(node.results), span=node.span)
        if isinstance(node, Index | Update):
            return type(node)(inputs=inputs, results=self.fresh(node.results), span=node.span)
        return replace(
            node,
            inputs=inputs,
            sizes=tuple(size.substitute(self.sizes) for size in node.sizes),
            regions=tuple(map(self.region, node.regions)),
            results=self.fresh(node.results),
        )

    def bind(self, old: Sequence[Value], new: Sequence[Value]) -> None:
        self._new.update(zip(old, new, strict=True))

    def new(self, values: Iterable[Value]) -> tuple[Value, ...]:
        return tuple([v if isinstance(v, Constant) else self._new[v] for v in values])

    def fresh(self, values: Iterable[Value]) -> tuple[Value, ...]:
        return tuple([Value(value.type.substitute(self.sizes), value.name) for value in values])
