"""The filters that one kernel cannot do well, in terms of those that it can."""

from __future__ import annotations

from functools import partial

from mapal.ir.analysis.effects import EffectPlan
from mapal.ir.analysis.slices import sliced
from mapal.ir.nodes import ZERO, Constant, Filter, Value
from mapal.ir.rewrite.spelling import Speller, Values
from mapal.ir.types import I32, Scalar


class FilterSpeller(Speller):
    def _passes(self, node: Filter, effects: EffectPlan) -> Value:
        tests = sliced(node.element, node.element.results[:1], effects.nodes)
        (passes,) = self.out.map(node.extent, self.region(tests))
        passes.name = "passes"
        return passes

    def filter_by_flags(self, node: Filter, effects: EffectPlan) -> Values:
        """A heavy test is a map, with a schedule of its own."""
        passes, values = self._passes(node, effects), sliced(node.element, node.element.results[1:])
        element = self.body(
            [Value(I32)], lambda i: [*self.at([passes], i), *self.splice(values, [i])]
        )
        return self.out.filter(node.extent, element)

    def filter_by_position(self, node: Filter, effects: EffectPlan) -> Values:
        """For elements too large for registers: it filters their positions, and then gathers."""
        element, extent, passes = node.element, node.extent, self._passes(node, effects)
        values = element.results[1:]
        numbered = self.body([Value(I32)], lambda i: [self.out.index(passes, i), i])
        count, positions = self.out.filter(extent, numbered)

        def gathered(value: Value, j: Value) -> Values:
            (found,) = self.splice(sliced(element, [value]), self.at([positions], j))
            return [self._or_zero(self.op("less", j, count), found)]

        return [count, *(self.tabulate(extent, partial(gathered, v))[0] for v in values)]

    def _or_zero(self, keep: Value, value: Value) -> Value:
        if not value.is_array:
            return self.out.prim("select", keep, value, Constant(value.type.scalar, 0))
        extent = value.type.shape[0]
        return self.tabulate(extent, lambda i: [self._or_zero(keep, self.out.index(value, i))])[0]

    def count_only(self, node: Filter) -> Values:
        def one_or_none(i: Value) -> Values:
            return [self.out.prim("cast", *self.splice(node.element, [i]), to=Scalar.I32)]

        regions = self.body([Value(I32)], one_or_none), self.fieldwise([ZERO], ["add"])
        return self.out.reduce(node.extent, [ZERO], *regions)
