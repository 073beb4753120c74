"""Turns each `Mma` into a nest of maps, which one kernel can cover with its batch and epilogue."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from mapal.ir.analysis.effects import plan_effects
from mapal.ir.analysis.products import Epilogue, Rearrangement, plan_epilogues, plan_factors
from mapal.ir.analysis.work import is_view, plan_work
from mapal.ir.nodes import Map, Mma, MmaSum, Node, Region, Value
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.rebuild import each_function
from mapal.ir.rewrite.spelling import Speller, Values
from mapal.ir.types import I32


def spell_out_products(program: Program) -> Program:
    """`mma(a, b)[i][j]` is the sum over `k` of `a[i][k]` times `b[k][j]`."""
    if not program.holds(Mma):
        return program
    return each_function(program, lambda function: _ProductSpeller({}).function(function))


def fuse_factors(program: Program) -> Program:
    """`spell_out_products`, and `map(f)[i] = f(i)` where `f` only rearranges an array."""
    if not program.holds(Mma):
        return program
    effects = plan_effects(program)
    return each_function(program, lambda f: _ProductSpeller(plan_factors(f, effects)).function(f))


def fuse_epilogues(program: Program) -> Program:
    """`map(g)` after `map(f)` is `map(g after f)`, where `f` is a result of a product."""
    if not program.holds(MmaSum):
        return program
    effects, work = plan_effects(program), plan_work(program)

    def fused(function: Function) -> Function:
        epilogues = plan_epilogues(function, effects, work)
        return _EpilogueFuser(epilogues).function(function) if epilogues else function

    return each_function(program, fused)


def _entered(level: Node) -> Region:
    """What a map of a nest does apart from the next map. It gives all that it defines."""
    nodes = tuple(node for node in level.body.nodes if not isinstance(node, Map))
    return Region(level.body.params, nodes, (*level.body.params, *(n.result for n in nodes)))


class _NestSplicer(Speller):
    def enter(self, level: Node, index: Value) -> None:
        self.splice(_entered(level), [index])


class _ProductSpeller(_NestSplicer):
    def __init__(self, factors: Mapping[tuple[Node, Value], Rearrangement]) -> None:
        super().__init__()
        self._factors = factors

    def rebuild(self, node: Node) -> Sequence[Value]:
        if not isinstance(node, Mma):
            return super().rebuild(node)
        a, b = (self._reader(node, matrix) for matrix in node.inputs)
        (rows, depth), (_, columns) = (matrix.type.shape for matrix in node.inputs)
        self.out.span = node.span

        def result(i: Value, j: Value) -> Values:
            factors = self.body([Value(I32)], lambda k: (a(i, k), b(k, j)))
            return [self.out.mma_sum(depth, factors)]

        return self.tabulate(rows, lambda i: self.tabulate(columns, lambda j: result(i, j)))

    def _reader(self, node: Node, matrix: Value) -> Callable[[Value, Value], Value]:
        found = self._factors.get((node, matrix))
        if found is None:
            return lambda row, column: self.out.index(*self.new([matrix]), row, column)
        fixed, levels, element = self.new(found.indices), found.levels, found.array
        for level in levels:
            element = level.body.results[level.results.index(element)]
        for level, index in zip(levels, fixed, strict=False):
            self.enter(level, index)
        # The other factor may be another matrix of the same maps, and bind these anew.
        known = [value for level in levels[: len(fixed)] for value in _entered(level).results]
        bound = self.new(known)

        def read(row: Value, column: Value) -> Value:
            position = (column, row) if found.is_turned else (row, column)
            self.bind(known, bound)
            for level, index in zip(levels[len(fixed) :], position, strict=False):
                self.enter(level, index)
            (copied,), rest = self.new([element]), (*fixed, *position)[len(levels) :]
            return self.out.index(copied, *rest) if rest else copied

        return read


class _EpilogueFuser(_NestSplicer):
    def __init__(self, epilogues: Sequence[Epilogue]) -> None:
        super().__init__()
        self._consumers = {epilogue.consumer[0]: epilogue for epilogue in epilogues}
        self._products = {epilogue.product[0] for epilogue in epilogues}
        self._sums = {
            read: epilogue.product[-1].body.results
            for epilogue in epilogues
            for read in epilogue.reads
        }

    def rebuild(self, node: Node) -> Sequence[Value]:
        if node in self._products or (node in self._sums and is_view(node)):
            return self.fresh(node.results)  # every use is replaced, so these stay undefined
        if node in self._sums:
            return self.new(self._sums[node])
        if epilogue := self._consumers.get(node):
            self.out.span = epilogue.product[0].span
            return self._merged(epilogue.product, epilogue.consumer)
        return super().rebuild(node)

    def _merged(self, product: Sequence[Node], consumer: Sequence[Node]) -> Values:
        def element(index: Value) -> Values:
            if len(product) == 1:
                self.splice(product[0].body, [index])
                return self.splice(consumer[0].body, [index])
            self.enter(product[0], index)
            self.enter(consumer[0], index)
            self.bind(consumer[1].results, self._merged(product[1:], consumer[1:]))
            return self.new(consumer[0].body.results)

        return self.tabulate(consumer[0].extent, element)
