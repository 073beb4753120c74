"""Passes over the rows of a matrix, each of which needs only its own row's results, are one map.

A team then reads its row once and keeps it in registers, as if the passes were written in one body.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from mapal.ir.analysis.bounds import plan_bounds
from mapal.ir.analysis.effects import plan_effects
from mapal.ir.analysis.nests import outermost_maps
from mapal.ir.analysis.row_passes import Pass, RowPasses
from mapal.ir.analysis.work import plan_work
from mapal.ir.nodes import Index, Map, Node, Reduce, Value
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.rebuild import each_function
from mapal.ir.rewrite.spelling import Speller, Values


def merge_row_passes(program: Program) -> Program:
    if not (program.holds(Map) and program.holds(Reduce)):
        return program
    effects, work = plan_effects(program), plan_work(program)

    def merged(function: Function) -> Function:
        if not any(node.body.holds(Reduce) for node in outermost_maps(function.body)):
            return function
        passes = RowPasses(program, effects, work, plan_bounds(function))
        regions = [function.body, *(r for node in function.body.walk() for r in node.regions)]
        chains = [chain for region in regions for chain in passes.chains(region)]
        return _Merger(chains).function(function) if chains else function

    return each_function(program, merged)


class _Merger(Speller):
    def __init__(self, chains: Sequence[Sequence[Pass]]) -> None:
        super().__init__()
        self._chains = {each.node: chain for chain in chains for each in chain}
        self._of_row: dict[Value, Value] = {}  # an earlier pass's arrays, at the row in hand
        self._digits: dict[Node, Value] = {}

    def rebuild(self, node: Node) -> Sequence[Value]:
        if node in self._digits:
            return [self._digits[node]]
        if isinstance(node, Index) and node.array in self._of_row:
            element, rest = self._of_row[node.array], self.new(node.indices[1:])
            return [self.out.index(element, *rest) if rest else element]
        if node not in self._chains:
            return super().rebuild(node)
        chain = self._chains[node]
        if node is not chain[-1].node:
            return self.fresh(node.results)  # the last pass binds them, before anything reads them
        self.out.span = chain[0].node.span
        arrays = iter(self.tabulate(chain[0].height, partial(self._row, chain)))
        self.out.span = node.span
        for each in chain:
            self.bind(each.node.results, [next(arrays) for _ in each.node.results])
            for old in each.node.results:
                self.new([old])[0].name = old.name
        results = self.new(node.results)
        return self._flattened(chain[-1], results) if chain[-1].digits else results

    def _row(self, chain: Sequence[Pass], i: Value) -> Values:
        for each in chain:
            if each.digits:
                self.out.span = each.node.span
                results = self.tabulate(each.width, partial(self._cell, each, i))
            else:
                results = self.splice(each.node.body, [i])
            self._of_row |= zip(each.node.results, results, strict=True)
        return [self._of_row.pop(value) for each in chain for value in each.node.results]

    def _cell(self, flat: Pass, i: Value, j: Value) -> Values:
        self._digits |= {node: i if op == "div" else j for node, op in flat.digits.items()}
        position = self.op("add", self.op("mul", i, self.out.size(flat.width)), j)
        return self.splice(flat.node.body, [position])

    def _flattened(self, flat: Pass, matrices: Values) -> Values:
        def element(k: Value) -> Values:
            width = self.out.size(flat.width)
            return self.at(self.at(matrices, self.op("div", k, width)), self.op("rem", k, width))

        return self.tabulate(flat.node.extent, element)
