"""Associativity: a long fold whose operator is exact is a reduction, and can run in parallel."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mapal.ir.analysis.effects import Effect, plan_effects
from mapal.ir.analysis.folds import FoldPlan, is_long_and_scalar, plan_fold
from mapal.ir.analysis.last_use import plan_last_use
from mapal.ir.analysis.links import makers_of
from mapal.ir.analysis.nests import outermost_maps
from mapal.ir.analysis.operators import is_exact
from mapal.ir.analysis.work import plan_work
from mapal.ir.builder import Builder, like
from mapal.ir.nodes import Fold, Node, Prim, Region, Value
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.rebuild import Rebuilder, each_function


@dataclass(frozen=True, slots=True)
class _Field:
    """The next value of a piece of state is itself, combined by `op` with each term."""

    op: str
    terms: tuple[tuple[Value, bool], ...]  # each with whether it is subtracted


def regroup_exact_folds(program: Program) -> Program:
    if not program.holds(Fold):
        return program
    effects, work = plan_effects(program), plan_work(program)

    def regrouped(function: Function) -> Function:
        outer = [*function.body.outside_maps(), *_in_rows(function.body)]
        folds = [f for f in outer if isinstance(f, Fold) and is_long_and_scalar(f, work)]
        uses = plan_last_use(function.body) if folds else None
        exact: dict[Node, tuple[FoldPlan, list[_Field]]] = {}
        for fold in folds:
            assert uses is not None
            plan = plan_fold(fold, uses)
            if effects.of(*plan.chain) or effects.of(fold) & Effect.HOST:
                continue
            if fields := _fields(fold, plan):
                exact[fold] = plan, fields
        return _Regrouper(exact).function(function) if exact else function

    return each_function(program, regrouped)


def _in_rows(body: Region) -> Iterator[Node]:
    """The nodes of maps with one axis. With two, a fold is better left for tiles."""
    for outer in outermost_maps(body):
        indices = outer.body.params
        divisions = (n for n in outer.body.walk() if isinstance(n, Prim) and n.op in ("div", "rem"))
        if not any(node.inputs[:1] == indices for node in divisions):
            yield from outer.body.nodes


def _fields(fold: Fold, plan: FoldPlan) -> list[_Field] | None:
    state = fold.body.params[1:]
    definitions = makers_of(plan.chain)
    dependent = {*state, *definitions}
    fields = []
    for param, value in zip(state, fold.body.results, strict=True):
        ops, terms = set(), []
        while value is not param:
            node = definitions.get(value)
            if not isinstance(node, Prim) or len(node.inputs) != 2:
                return None
            value, term = node.inputs
            if value not in dependent and node.op != "sub":
                value, term = term, value
            if term in dependent:
                return None
            ops.add("add" if node.op == "sub" else node.op)
            terms.append((term, node.op == "sub"))
        if len(ops) != 1 or not is_exact(op := ops.pop(), param.type.scalar):
            return None
        if any(term.type != param.type for term, _ in terms):
            return None
        fields.append(_Field(op, tuple(terms)))
    return fields


class _Regrouper(Rebuilder):
    def __init__(self, exact: dict[Node, tuple[FoldPlan, list[_Field]]]) -> None:
        super().__init__()
        self._exact = exact

    def rebuild(self, node: Node) -> Sequence[Value]:
        if node not in self._exact:
            return super().rebuild(node)
        plan, fields = self._exact[node]
        index, *state = node.body.params
        with self.nested(*like([index])) as element:
            self.splice(Region((index,), plan.ahead, ()), element.params)
            contributions = [self._contribution(field) for field in fields]
        lefts, rights = like(state), like(state)
        combine = Builder(*lefts, *rights, span=node.span)
        joined = [combine.prim(f.op, a, b) for f, a, b in zip(fields, lefts, rights, strict=True)]
        regions = element.finish(*contributions), combine.finish(*joined)
        return self.out.reduce(node.extent, self.new(node.inputs), *regions)

    def _contribution(self, field: _Field) -> Value:
        values = self.new(term for term, _ in field.terms)
        total, *others = (
            self.out.prim("neg", value) if is_subtracted else value
            for value, (_, is_subtracted) in zip(values, field.terms, strict=True)
        )
        for other in others:
            total = self.out.prim(field.op, total, other)
        return total
