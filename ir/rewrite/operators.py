"""Leaves only the parallel operators that kernels do directly, and spells out the rest.

Kernels reduce and scan scalars, and scatter to distinct slots or by atomics. The code for an
element of those makes no arrays, so it needs no scratch.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from mapal.ir.analysis.operators import exact_operators
from mapal.ir.analysis.work import WorkPlan, plan_work
from mapal.ir.nodes import STREAM_LENGTH, Combining, Node, Reduce, Region, Scan, Scatter, Value
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.rebuild import each_function
from mapal.ir.rewrite.scatters import ScatterSpeller
from mapal.ir.rewrite.spelling import Values
from mapal.ir.types import I32


def spell_out_operators(program: Program) -> Program:
    if not program.holds(Combining):
        return program
    work = plan_work(program)

    def spelt(function: Function) -> Function:
        speller = _OperatorSpeller(work)
        return (
            speller.function(function) if any(map(speller.way, function.body.walk())) else function
        )

    return each_function(program, spelt)


class _OperatorSpeller(ScatterSpeller):
    def __init__(self, work: WorkPlan) -> None:
        super().__init__()
        self._work = work

    def rebuild(self, node: Node) -> Sequence[Value]:
        way = self.way(node)
        return way() if way else super().rebuild(node)

    def way(self, node: Node) -> Callable[[], Values] | None:
        """How to spell out `node`, unless it can stay."""
        match node:
            case Scatter():
                return self._way_to_scatter(node)
            case Reduce() if any(map(self._needs_storage, node.regions)):
                is_stream = STREAM_LENGTH in node.extent.symbols
                return partial(self.reduce_stream if is_stream else self.reduce, node)
            case Scan() if any(map(self._needs_storage, node.regions)):
                return partial(self.scan, node)
        return None

    def _way_to_scatter(self, node: Scatter) -> Callable[[], Values] | None:
        if not node.regions[1:]:
            if not node.is_distinct:
                return partial(self.scatter_last, node)
        elif (operators := exact_operators(node.combine)) is None:
            return partial(self.scatter_in_order, node)
        elif any(array.type.scalar.bytes < 4 for array in node.inputs):
            if not self._needs_storage(node.element):
                return partial(self.scatter_words, node, operators)
            return partial(self.scatter_in_order, node)
        makes_arrays = self._work.of(*node.element.nodes).makes_arrays
        return partial(self._with_stored_elements, node) if makes_arrays else None

    def _needs_storage(self, region: Region) -> bool:
        gives_array = any(value.is_array for value in region.results)
        return gives_array or self._work.of(*region.nodes).makes_arrays

    def _with_stored_elements(self, node: Scatter) -> Values:
        stored = self.out.map(node.extent, self.region(node.element))
        regions = [
            self.body([Value(I32)], partial(self.at, stored)),
            *map(self.region, node.regions[1:]),
        ]
        arrays = self.new(node.inputs)
        return self.out.scatter(node.extent, arrays, *regions, is_distinct=node.is_distinct)
