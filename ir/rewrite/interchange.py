"""An operator on whole rows that treats each position alone is a map of operators on columns.

With `lift(f)(a, b) = map(j -> f(a[j], b[j]))`, the law is
`reduce(lift(f), rows) = map(j -> reduce(f, column(j)))`, and so too for `fold` and `scan`. The
state then lives in registers, where it was an array for each step or each level of the tree.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from mapal.ir import tuning
from mapal.ir.analysis.effects import EffectPlan, plan_effects
from mapal.ir.analysis.nests import closing_map
from mapal.ir.analysis.work import WorkPlan, estimate, plan_work
from mapal.ir.nodes import Fold, Index, Map, Node, Reduce, Region, Scan, Value
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.rebuild import each_function
from mapal.ir.rewrite.spelling import Speller, Values
from mapal.ir.types import I32


def interchange_lifted_operators(program: Program) -> Program:
    def candidates(function: Function) -> list[Node]:
        operators = (n for n in function.body.walk() if isinstance(n, Fold | Reduce | Scan))
        return [node for node in operators if _is_lifted(node)]

    if not any(map(candidates, program.functions.values())):
        return program
    effects, work = plan_effects(program), plan_work(program)

    def interchanged(function: Function) -> Function:
        chosen = {node for node in candidates(function) if _pays(node, effects, work)}
        return _Interchanger(chosen, effects, work).function(function) if chosen else function

    return each_function(program, interchanged)


def _step(node: Node) -> tuple[Region, tuple[Value, ...]]:
    """The region that joins rows, and those of its parameters that are rows."""
    step = node.regions[-1]
    return step, step.params[isinstance(node, Fold) :]


def _own_reads(node: Node) -> list[Index]:
    step, rows = _step(node)
    position = step.nodes[-1].body.params
    reads = (inner for inner in step.walk() if isinstance(inner, Index))
    return [read for read in reads if read.array in rows and read.indices == position]


def _is_lifted(node: Node) -> bool:
    step, rows = _step(node)
    if not (rows and closing_map(step)):
        return False
    own = set(_own_reads(node))
    read = [value for inner in step.walk() if inner not in own for value in inner.inputs]
    read += (value for inner in step.walk() for region in inner.regions for value in region.results)
    return not node.is_over_stream and set(rows).isdisjoint(read)


def _is_repeatable(nodes: Sequence[Node], effects: EffectPlan, work: WorkPlan) -> bool:
    """Whether every column can afford to do them again."""
    return work.of(*nodes).is_light and not effects.of(*nodes)


def _pays(node: Node, effects: EffectPlan, work: WorkPlan) -> bool:
    *before, lifted = node.regions[-1].nodes
    is_short = isinstance(node, Fold) and estimate(lifted.extent) < tuning.TEAM_LEAST_EXTENT
    return not (is_short or effects.of(lifted)) and _is_repeatable(before, effects, work)


class _Interchanger(Speller):
    def __init__(self, chosen: set[Node], effects: EffectPlan, work: WorkPlan) -> None:
        super().__init__()
        self._chosen, self._effects, self._work = chosen, effects, work
        self._own = {read for node in chosen for read in _own_reads(node)}

    def rebuild(self, node: Node) -> Sequence[Value]:
        if node in self._own:
            return self.new(node.inputs[:1])  # a row stands for its element in this column
        if node not in self._chosen:
            return super().rebuild(node)
        width, rows = node.regions[-1].nodes[-1].extent, self._stored_rows(node)
        columns = self.tabulate(width, partial(self._column, node, rows))
        if not isinstance(node, Scan):
            return columns
        return self.tabulate(
            node.extent, lambda i: self.tabulate(width, lambda j: self.at(self.at(columns, j), i))
        )

    def _stored_rows(self, node: Node) -> Values | None:
        """None if a column can compute its elements alone."""
        if isinstance(node, Fold):
            return None
        element = node.regions[0]
        maker = closing_map(element)
        others = [inner for inner in element.nodes if inner is not maker]
        inside = maker.body.nodes if maker else ()
        is_plain = not (self._effects.of(*inside) or self._work.of(*inside).makes_arrays)
        if is_plain and _is_repeatable(others, self._effects, self._work):
            return None
        return self.out.map(node.extent, self.region(element))

    def _column(self, node: Node, rows: Values | None, j: Value) -> Values:
        step, state = _step(node)
        *before, lifted = step.nodes

        def scalar_step(*params: Value) -> Values:
            self.splice(Region(step.params, tuple(before), ()), params)
            return self.splice(lifted.body, [j])

        def element(i: Value) -> Values:
            if rows is not None:
                return self.at(self.at(rows, i), j)
            region = node.regions[0]
            maker = next((n for n in region.nodes[-1:] if isinstance(n, Map)), None)
            others = tuple(inner for inner in region.nodes if inner is not maker)
            self.splice(Region(region.params, others, ()), [i])
            return self.splice(maker.body, [j]) if maker else self.at(self.new(region.results), j)

        span, initial = self.out.span, self.at(self.new(node.inputs), j)
        params = [Value(row.type.indexed(), row.name) for row in state]
        joining = self.body([Value(I32)] * isinstance(node, Fold) + params, scalar_step)
        self.out.span = span
        if isinstance(node, Fold):
            return self.out.fold(node.extent, initial, joining)
        elements = self.body([Value(I32)], element)
        if isinstance(node, Scan):
            return self.out.scan(node.extent, elements, joining)
        return self.out.reduce(node.extent, initial, elements, joining)
