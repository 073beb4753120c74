"""Checks that depend on one index of a nest are a map of their own, which runs before it.

The first trap is the same if no loop around them is empty. What remains cannot trap, so a product
with gathered rows, columns or steps can be tiled like any other, and gathered planes move in runs.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from mapal.ir.analysis.effects import Effect, EffectPlan, plan_effects
from mapal.ir.analysis.links import makers_of
from mapal.ir.analysis.nests import REPEATABLE, levels_of, outermost_maps
from mapal.ir.nodes import CheckDivisor, CheckIndex, Fold, Map, Node, Reduce, Region, Value
from mapal.ir.poly import Poly
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.rebuild import each_function
from mapal.ir.rewrite.spelling import Speller, Values

_CHECK = CheckIndex | CheckDivisor


@dataclass(frozen=True, slots=True)
class _Checks:
    element: Region  # from the index to the checked values
    extent: Poly
    passes: Poly  # of all the loops around them together


def check_before_nests(program: Program) -> Program:
    if not (program.holds(Map) and (program.holds(CheckIndex) or program.holds(CheckDivisor))):
        return program
    effects = plan_effects(program)

    def checked(function: Function) -> Function:
        nests = (node for node in outermost_maps(function.body) if _gains(node))
        plans = {node: plan for node in nests if (plan := _plan(node, effects))}
        return _Checker(plans).function(function) if plans else function

    return each_function(program, checked)


def _gains(outer: Node) -> bool:
    *above, inner = levels_of(outer)
    is_product = bool(above) and any(isinstance(node, Fold | Reduce) for node in inner.body.nodes)
    is_plain = all(isinstance(node, Map | REPEATABLE | _CHECK) for node in outer.body.walk())
    return is_product or (is_plain and any(len(array.type.shape) > 2 for array in outer.results))


def _plan(outer: Node, effects: EffectPlan) -> _Checks | None:
    if effects.of(outer) != Effect.TRAP:
        return None
    found = list(_trapping(outer, effects))
    loops = {node.regions[0].params[0]: node for node in found if _is_counted(node, effects)}
    checks = [node for node in found if isinstance(node, _CHECK)]
    if len(loops) + len(checks) < len(found):
        return None
    makers = makers_of(outer.body.walk())
    params = {p for node in (outer, *outer.body.walk()) for r in node.regions for p in r.params}
    needs = [_needed(check, makers) for check in checks]
    used = {frozenset(params.intersection(v for n in nodes for v in n.inputs)) for nodes in needs}
    needed = set[Node]().union(*needs)
    if len(used) > 1 or not all(isinstance(node, REPEATABLE | _CHECK) for node in needed):
        return None
    match [*used.pop()]:
        case [index] if index in loops:
            nodes = tuple(node for node in outer.body.walk() if node in needed)
            element = Region((index,), nodes, tuple(check.result for check in checks))
            passes = Poly.product(loop.extent for loop in loops.values())
            return _Checks(element, loops[index].extent, passes)
    return None


def _trapping(node: Node, effects: EffectPlan) -> Iterator[Node]:
    """The nodes with an effect, in program order, down through counted loops."""
    yield node
    if _is_counted(node, effects):
        for inner in filter(effects.of, node.regions[0].nodes):
            yield from _trapping(inner, effects)


def _is_counted(node: Node, effects: EffectPlan) -> bool:
    """Whether its effects are those of its first region, which runs once for each index."""
    others = (inner for region in node.regions[1:] for inner in region.nodes)
    return isinstance(node, Map | Fold | Reduce) and not (
        node.is_over_stream or effects.of(*others)
    )


def _needed(check: Node, makers: dict[Value, Node]) -> set[Node]:
    needed, pending = set[Node](), [check]
    while pending:
        needed.add(node := pending.pop())
        pending += {makers[value] for value in node.inputs if value in makers} - needed
    return needed


class _Checker(Speller):
    def __init__(self, plans: dict[Node, _Checks]) -> None:
        super().__init__()
        self._plans = plans
        self._checked: dict[Value, tuple[Value, Value]] = {}  # its array, and its old index

    def rebuild(self, node: Node) -> Sequence[Value]:
        if isinstance(node, _CHECK) and node.result in self._checked:
            array, index = self._checked[node.result]
            return self.at([array], *self.new([index]))
        if node not in self._plans:
            return super().rebuild(node)
        plan, whole = self._plans[node], partial(super().rebuild, node)

        def split() -> Values:
            arrays = self.out.map(plan.extent, self.region(plan.element))
            pairs = zip(plan.element.results, arrays, strict=True)
            self._checked = {value: (array, plan.element.params[0]) for value, array in pairs}
            self.out.span = node.span
            results, self._checked = whole(), {}
            return results

        return self.by_sizes(Poly.of(1), plan.passes, split, whole)
