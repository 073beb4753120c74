"""Blocks, statements, chains and stages: how the wire flows, and whether its value is used."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mapal.check import (
    array_operators,
    calls,
    expressions,
    guards,
    jumps,
    operators,
    terms,
    typed,
    variables,
)
from mapal.check.builtins import Application
from mapal.check.context import Context
from mapal.check.guards import CheckedArm, Outcome
from mapal.check.terms import Term, require_wire
from mapal.diagnostics import SourceError
from mapal.syntax import tree


def block(context: Context, node: tree.Block, wire: Term | None, used: bool) -> Outcome:
    """Only a headless tail starts from `wire`."""
    _statements(context, node.statements)
    return _chain(context, node.tail, wire, used) if node.tail else Outcome()


def _statements(
    context: Context, nodes: Sequence[tree.Statement], wire: Term | None = None
) -> None:
    for node in nodes:
        match node:
            case tree.Chain():
                _chain(context, node, wire, used=False)
            case tree.Binding(_, declaration, value):
                variables.bind(context, declaration, expressions.expression(context, value))
            case tree.Update():
                variables.update(context, node)
            case tree.Loop():
                _loop(context, node)


def _chain(context: Context, node: tree.Chain, wire: Term | None, used: bool) -> Outcome:
    match node:
        case tree.Chain(head=None, stages=[tree.Return()]) if context.result is None:
            wire = None
        case tree.Chain(
            head=tree.Tuple(slots=[_, _]) as pair,
            stages=[tree.ArrayOperator(name="fold" | "reduce"), *_],
        ):
            wire = _seed_and_elements(context, pair)
        case tree.Chain(head=head) if head is not None:
            wire = expressions.head(context, head)
    outcome = Outcome(wire)
    for stage, following in zip(node.stages, (*node.stages[1:], None), strict=False):
        if following and isinstance(stage, tree.Return | tree.Record | tree.NextPass):
            raise SourceError(following.span, "no stage can follow `-> ret` or `-> loop`")
        stage_used = not isinstance(following, tree.NextPass) if following else used
        takes_wire = not isinstance(stage, tree.NextPass)
        wire = context.hold(outcome.wire) if outcome.wire and takes_wire else None
        outcome = _stage(context, stage, wire, stage_used)
        if following and isinstance(stage, tree.Name) and not context.module.file:
            context.passing_names += outcome.declared
    return outcome


def _seed_and_elements(context: Context, pair: tree.Tuple) -> Term:
    """The one tuple that can hold a stream."""
    seed, elements = (expressions.expression(context, slot) for slot in pair.slots)
    return terms.grouped(pair.span, [terms.storable(seed), elements])


def _stage(context: Context, node: tree.Stage, wire: Term | None, used: bool) -> Outcome:
    span = node.span
    match node:
        case tree.Name(text=name):
            if not context.scopes.find_own(name) and calls.is_callable(context, name, used):
                return Outcome(calls.apply(Application(context, span, name, wire)))
            return _pattern(context, node, require_wire(wire, span, f"`-> {name}`"), used)
        case tree.TuplePattern():
            return _pattern(context, node, require_wire(wire, span, "this pattern"), used)
        case tree.Declaration(name=name):
            term = require_wire(wire, span, f"`{name}`")
            return Outcome(term, (variables.declare(context, node, replace(term, span=span)),))
        case tree.Shorthand(steps=steps):
            term = require_wire(wire, span, f"`-> {steps[0].operator} ...`")
            return Outcome(operators.apply_steps(context, term, steps, expressions.expression))
        case tree.Guard():
            return Outcome(_guard(context, node, require_wire(wire, span, "a guard"), used))
        case tree.Fanout():
            return Outcome(_fanout(context, node, require_wire(wire, span, "a fanout"), used))
        case tree.Seq(body=body):
            _statements(context, body.statements, require_wire(wire, span, "`seq`"))
            return Outcome(_chain(context, body.tail, wire, used).wire if body.tail else None)
        case tree.ArrayOperator():
            return Outcome(array_operators.apply(context, node, wire, _operator_block_value))
        case tree.Return():
            jumps.return_(context, span, wire)
        case tree.Record():
            jumps.record(context, node, wire)
        case tree.NextPass():
            jumps.next_pass(context, span)
    return Outcome()


def _pattern(context: Context, node: tree.Pattern, wire: Term, used: bool) -> Outcome:
    """An arm that ends by assigning an enclosing `mut` has a value only if one is wanted."""
    declared, has_value = [], True
    for name, term in variables.destructure([(node, wire)]):
        existing = context.scopes.find_own(name.text)
        binding = variables.assign_or_declare(context, name, term)
        if existing is None:
            declared.append(binding)
        elif existing.depth < context.scopes.depth:
            has_value = used
    return Outcome(wire if has_value else None, tuple(declared))


def _operator_block_value(context: Context, node: tree.Block) -> Term | None:
    """A `-> ret` that ends the block's own tail does nothing."""
    tail = node.tail
    if tail and tail.stages and isinstance(tail.stages[-1], tree.Return):
        node = replace(node, tail=replace(tail, stages=tail.stages[:-1]))
    return block(context, node, None, used=True).wire


def _fanout(context: Context, node: tree.Fanout, wire: Term, used: bool) -> Term | None:
    values = []
    with context.inside(replace(context.place, confined_by="a fanout branch", in_loop=False)):
        for branch in node.branches:
            value = _chain(context, branch, wire, used).wire
            if used and value is None:
                message = "the fanout's value is used, but this branch has none"
                raise SourceError(branch.span, message)
            values.append(context.hold(value) if used and value else value)
    if len(values) == 1:
        return values[0]
    slots = [value for value in values if value and (used or terms.is_storable(value))]
    return terms.tuple_term(node.span, slots) if len(slots) == len(values) else None


def _guard(context: Context, node: tree.Guard, scrutinee: Term, used: bool) -> Term | None:
    guards.check_labels(context, node, scrutinee)
    arms = []
    for arm in node.arms:
        with context.scopes.nested(), context.branch() as flow:
            arms.append(CheckedArm(arm, flow, block(context, arm.body, scrutinee, used)))
    value = guards.shared_value(node.span, [arm for arm in arms if not arm.flow.jumped], used)
    guards.emit(context, node.span, scrutinee, arms)
    return value


def _loop(context: Context, node: tree.Loop) -> None:
    items, escaping = node.body.items, Outcome()
    inside = context.inside(replace(context.place, in_loop=True, repeats=True))
    with (
        variables.steady_counts(context),
        context.scopes.nested(),
        inside,
        context.branch() as flow,
    ):
        match items:
            case [*leading, tree.Chain(stages=[*_, tree.Guard() as guard]) as last]:
                _statements(context, leading)
                test = _chain(context, replace(last, stages=last.stages[:-1]), None, used=True).wire
                escaping = _last_guard(context, guard, require_wire(test, guard.span, "a guard"))
            case _:
                _statements(context, items)
    context.emit(typed.Loop(span=node.span, blocks=(tuple(flow.statements),)))
    context.flow.recorded = flow.recorded
    context.flow.jumped |= flow.jumped
    for binding in escaping.declared:
        context.scopes.declare(binding.name, binding.span, binding.operand, binding.known)


def _last_guard(context: Context, node: tree.Guard, test: Term) -> Outcome:
    """The guard that ends a loop's body. Its arms' last chains may do without their `;`."""
    test = context.hold(test)
    guards.check_labels(context, node, test)
    arms = []
    for arm in node.arms:
        body = arm.body
        if body.items and isinstance(last := body.items[-1], tree.Chain):
            body = replace(body, statements=body.items[:-1], tail=last)
        with context.scopes.nested(), context.branch() as flow:
            arms.append(CheckedArm(arm, flow, block(context, body, test, used=False)))
    escaping = guards.escaping_names([arm for arm in arms if not arm.flow.jumped])
    guards.emit(context, node.span, test, arms)
    return Outcome(declared=escaping)
