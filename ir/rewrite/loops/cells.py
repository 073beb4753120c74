"""A nest of folds that keeps the cells of its arrays apart is a map over those cells.

Each cell runs the nest with itself in place of the arrays, and of each fold that is a digit of its
position, only its own pass. A cell may be a row, whose folds can then become a map in turn.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial, reduce

from mapal.ir import tuning
from mapal.ir.analysis.cells import CellPlan, Layout, plan_cells
from mapal.ir.analysis.congruence import Congruences
from mapal.ir.analysis.effects import EffectPlan
from mapal.ir.analysis.work import WorkPlan
from mapal.ir.nodes import ZERO, Fold, Index, Loop, Map, Node, Region, Update, Value
from mapal.ir.poly import Poly
from mapal.ir.program import Function
from mapal.ir.rewrite.spelling import Speller, Values


def tabulate_folds(function: Function, effects: EffectPlan, work: WorkPlan) -> Function:
    polys = Congruences(function.body.walk())

    def nests(region: Region, least_steps: int) -> Iterator[tuple[Node, CellPlan]]:
        """The outermost ones. A short nest in a serial loop is not worth a launch on each pass."""
        for node in region.nodes:
            if (
                isinstance(node, Fold)
                and work.of(node).steps >= least_steps
                and (plan := plan_cells(node, polys, effects, work))
            ):
                yield node, plan
                continue
            least = tuning.NESTED_LAUNCH_STEPS if isinstance(node, Fold | Loop) else least_steps
            for inner in node.regions:
                yield from nests(inner, 0 if isinstance(node, Map) else least)

    plans = dict(nests(function.body, 0))
    return _Tabulator(plans).function(function) if plans else function


class _Tabulator(Speller):
    def __init__(self, plans: dict[Node, CellPlan]) -> None:
        super().__init__()
        self._plans = plans
        self._arrays = {array for plan in plans.values() for array in plan.arrays}
        self._arrays.difference_update(result for nest in plans for result in nest.results)
        self._passes: dict[Node, Value] = {}  # the one that the cell runs, of each digit's fold

    def fresh(self, values: Iterable[Value]) -> tuple[Value, ...]:
        cells = (Value(v.type.indexed(), v.name) if v in self._arrays else v for v in values)
        return super().fresh(cells)

    def rebuild(self, node: Node) -> Sequence[Value]:
        if node in self._plans:
            arrays = self.new(node.inputs)
            return self.tabulate(arrays[0].type.shape[0], partial(self._cell, node, arrays))
        if node in self._passes:
            return self.splice(node.body, [self._passes[node], *self.new(node.inputs)])
        if not (isinstance(node, Index | Update) and node.array in self._arrays):
            return super().rebuild(node)
        cell, _, *within = self.new([node.array, *node.indices])
        if isinstance(node, Index):
            return (self.out.index(cell, *within) if within else cell,)
        (value,) = self.new([node.value])
        return (self.out.update(cell, within, value) if within else value,)

    def _cell(self, nest: Node, arrays: Values, position: Value) -> Values:
        plan, old = self._plans[nest], self.at(arrays, position)
        passes, tests = self._digits(plan.layout, position)
        self._passes |= {fold: passes[k] for fold, k in plan.digits.items()}

        def updated() -> Values:
            if nest in self._passes:
                return self.splice(nest.body, [self._passes[nest], *old])
            return self.out.fold(nest.extent, old, self.region(nest.body))

        if plan.layout.count == arrays[0].type.shape[0]:
            return updated()
        return self.choose(reduce(partial(self.op, "and"), tests), updated, lambda: old)

    def _digits(self, layout: Layout, position: Value) -> tuple[list[Value], list[Value]]:
        """The pass of each digit's fold, and the tests of whether the position is in the layout."""
        rest = self.op("sub", position, self.integer(layout.first))
        passes, tests = [], [self.op("greater_equal", rest, 0)]
        for digit in layout.digits:
            number, extent = rest, self.out.size(digit.extent)
            if digit.stride == Poly.of(1):
                rest = ZERO
            else:
                stride = self.integer(digit.stride)
                number, rest = self.op("div", rest, stride), self.op("rem", rest, stride)
                tests += [self.op("equal", rest, 0)] * (digit is layout.digits[-1])
            tests.append(self.op("less", number, extent))
            passes.append(
                self.op("sub", self.op("sub", extent, 1), number) if digit.is_falling else number
            )
        return passes, tests
