"""The rules of a guard: its labels, its value, and the names that it lets out of a loop."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from mapal.check import terms, typed, types
from mapal.check.context import Context, Flow
from mapal.check.scopes import Binding
from mapal.check.terms import Term, describe
from mapal.diagnostics import Note, SourceError
from mapal.ir.nodes import Span
from mapal.ir.types import Scalar
from mapal.syntax import tree


@dataclass(frozen=True, slots=True)
class Outcome:
    """What a stage leaves, and so a chain or a block that ends with it."""

    wire: Term | None = None
    declared: tuple[Binding, ...] = ()


@dataclass(frozen=True, slots=True)
class CheckedArm:
    node: tree.Arm
    flow: Flow
    outcome: Outcome

    def assign_last(self, span: Span, target: typed.Variable, value: typed.Operand) -> None:
        self.flow.statements.append(typed.Assign(span=span, operands=(value,), target=target))


def check_labels(context: Context, node: tree.Guard, scrutinee: Term) -> None:
    scalar = types.scalar_of(scrutinee.type)
    if scalar is None or scalar.is_float:
        message = f"a guard tests a `bool` or an integer, not {describe(scrutinee.type)}"
        raise SourceError(node.span, message, "compare it first: `x > 0.0 -> { -true-> ... }`")
    seen: dict[int | None, tree.Arm] = {}
    for arm in node.arms:
        if arm.label is not None and isinstance(arm.label, bool) != (scalar is Scalar.BOOL):
            message = f"the arm {_label(arm)} cannot match {describe(scrutinee.type)}"
            raise SourceError(arm.span, message)
        if arm.label in seen:
            first = Note(seen[arm.label].span, "the first is here")
            raise SourceError(arm.span, f"this guard has two arms {_label(arm)}", "", first)
        seen[arm.label] = arm
    if len(seen) == 1 and None in seen:
        raise SourceError(node.span, "a guard needs an arm besides `-_->`")
    if scalar is not Scalar.BOOL:
        if None not in seen:
            hint = "add an arm `-_->` for all other values; `-_-> {}` does nothing"
            raise SourceError(node.span, "this guard does not cover every integer", hint)
        context.final_checks.append(lambda: _require_labels_fit(node, scrutinee.type))
    elif len(seen) == 1:
        missing = "false" if True in seen else "true"
        hint = f"add an arm `-{missing}->`; `-{missing}-> {{}}` does nothing"
        raise SourceError(node.span, f"this guard does not cover `{missing}`", hint)
    elif len(seen) == 3:
        raise SourceError(seen[None].span, "this arm can never run", "a `bool` has two arms")


def _label(arm: tree.Arm) -> str:
    return f"`-{'_' if arm.label is None else str(arm.label).lower()}->`"


def _require_labels_fit(node: tree.Guard, type_: types.Type) -> None:
    scalar = types.final_scalar(type_)
    for arm in node.arms:
        if arm.label is not None and arm.label > scalar.limits[1]:
            raise SourceError(arm.span, f"the label {arm.label} does not fit `{scalar}`")


def shared_value(span: Span, arms: Sequence[CheckedArm], used: bool) -> Term | None:
    """The value of a guard, from the arms that do not always jump."""
    values = [(arm, arm.outcome.wire) for arm in arms if arm.outcome.wire]
    if not values or (not used and not all(terms.is_storable(term) for _, term in values)):
        return None
    if len(values) < len(arms):
        if not used:
            return None
        lacking = next(arm.node for arm in arms if arm.outcome.wire is None)
        hint = "end it with a chain that has a value, without a `;`"
        raise SourceError(lacking.span, "the guard's value is used, but this arm has none", hint)
    result = typed.Variable(values[0][1].type)
    for arm, term in values:
        terms.require_type(terms.storable(term), result.type, "this arm's value, like the first,")
        if used:
            arm.assign_last(term.span, result, term.operand)
    return Term(result, span)


def escaping_names(arms: Sequence[CheckedArm]) -> tuple[Binding, ...]:
    """One new variable for each name that the last stage of every leaving arm declares."""
    declared = [{binding.name: binding for binding in arm.outcome.declared} for arm in arms]
    escaping = []
    for first in arms[0].outcome.declared if arms else ():
        if not all(first.name in names for names in declared):
            continue
        outer = typed.Variable(first.operand.type, first.name, first.mutable)
        for arm, names in zip(arms, declared, strict=True):
            inner = names[first.name]
            if inner.mutable != first.mutable or not _same_type(inner.operand.type, outer.type):
                message = f"the arms that leave the loop must declare `{first.name}` alike"
                kind = f"{'`mut` and ' * first.mutable}{describe(outer.type)}"
                raise SourceError(inner.span, message, "", Note(first.span, f"here it is {kind}"))
            arm.assign_last(inner.span, outer, inner.operand)
        escaping.append(Binding(first.name, first.span, outer, terms.NOTHING, first.depth))
    return tuple(escaping)


def _same_type(left: types.Type, right: types.Type) -> bool:
    return left == right if isinstance(left, types.Text) else types.unify(left, right)


def emit(context: Context, span: Span, scrutinee: Term, arms: Sequence[CheckedArm]) -> None:
    """Emits the guard with its arms as a switch has them: `true` first, and the default last."""
    if scrutinee.type is Scalar.BOOL:
        order: dict[int | None, int] = {True: 0, None: 1, False: 2}
        ordered = sorted(arms, key=lambda arm: order[arm.node.label])
        labels: tuple[int, ...] = (1,)
    else:
        ordered = sorted(arms, key=lambda arm: arm.node.label is None)
        labels = tuple(arm.node.label for arm in arms if arm.node.label is not None)
    blocks = tuple(tuple(arm.flow.statements) for arm in ordered)
    context.emit(
        typed.Guard(span=span, operands=(scrutinee.operand,), blocks=blocks, labels=labels)
    )
    if recorded := [arm.flow.recorded for arm in arms if not arm.flow.jumped]:
        context.flow.recorded = frozenset.intersection(*recorded)
    else:
        context.flow.jumped = True
