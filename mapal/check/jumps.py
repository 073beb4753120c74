"""`-> ret`, `-> ret.k` and `-> loop`, and the rule that every path gives the result."""

from __future__ import annotations

from mapal.check import terms, typed, types
from mapal.check.context import Context
from mapal.check.terms import Term, describe
from mapal.diagnostics import SourceError, counted
from mapal.ir.nodes import Span
from mapal.syntax import tree


def next_pass(context: Context, span: Span) -> None:
    place = context.place
    if not place.in_loop:
        if place.confined_by:
            raise SourceError(span, f"{place.confined_by} cannot continue a loop outside it")
        raise SourceError(span, "`-> loop` stands outside any loop")
    context.emit(typed.NextPass(span=span))
    context.flow.jumped = True


def return_(context: Context, span: Span, wire: Term | None) -> None:
    name = context.function_name
    if context.place.confined_by:
        raise SourceError(span, f"{context.place.confined_by} cannot return from the function")
    if context.result is not None:
        wire = terms.require_wire(wire, span, f"`-> ret` in `{name}`")
        terms.require_type(wire, context.result, f"the result of `{name}`")
    elif wire is not None:
        message = f"`{name}` has no result type, but this returns {describe(wire.type)}"
        raise SourceError(span, message, "write the type after its parameters: `fn f() -> i32`")
    context.emit(typed.Return(span=span, operands=(wire.operand,) if wire else ()))
    context.flow.jumped = True


def record(context: Context, node: tree.Record, wire: Term | None) -> None:
    user, result = f"`ret.{node.slot}`", context.result
    if context.place.in_block:
        raise SourceError(node.span, f"the block of an array operator cannot use {user}")
    slot_count = _slot_count(result)
    if slot_count is None:
        message = f"{user} needs a result that is a tuple, a struct or an array of constant length"
        raise SourceError(node.span, message)
    if node.slot >= slot_count:
        hint = f"it has {counted(slot_count, 'slot')}, counted from 0"
        raise SourceError(node.span, f"the result `{result}` has no slot {node.slot}", hint)
    assert isinstance(result, types.Array | types.Product)
    type_ = result.element if isinstance(result, types.Array) else result.slots[node.slot]
    term = terms.require_wire(wire, node.span, user)
    terms.require_type(term, type_, f"the value for {user}")
    variable = context.result_slots.setdefault(node.slot, typed.Variable(type_, mutable=True))
    context.assign(node.span, variable, term.operand)
    context.flow.recorded |= {node.slot}


def _slot_count(result: types.Type | None) -> int | None:
    if isinstance(result, types.Array):
        return result.length.constant
    return len(result.slots) if isinstance(result, types.Product) else None


def recorded_result(context: Context, span: Span) -> Term:
    """The result that the `ret.k` stages have put together, at the end of the function."""
    result, slots = context.result, range(_slot_count(context.result) or 0)
    assert result is not None
    if (missing := next((k for k in slots if k not in context.flow.recorded), None)) is not None:
        message = f"`{context.function_name}` can end without giving `ret.{missing}`"
        raise SourceError(span, message, "every path must record every slot, or end in `-> ret`")
    kind = typed.Elements if isinstance(result, types.Array) else typed.Group
    return Term(kind(result, tuple(context.result_slots[k] for k in slots)), span)


def records_slots(block: tree.Block) -> bool:
    """Whether a `ret.k` stands anywhere in the block."""
    pending: list[tree.Node] = [block]
    while pending:
        match pending.pop():
            case tree.Record():
                return True
            case tree.Block() as inner:
                pending += inner.items
            case tree.Chain(stages=parts) | tree.Guard(arms=parts) | tree.Fanout(branches=parts):
                pending += parts
            case tree.Loop(body=body) | tree.Arm(body=body) | tree.Seq(body=body):
                pending.append(body)
    return False
