"""Warnings for code that is valid, and hardly ever what its writer meant."""

from __future__ import annotations

from collections.abc import Iterator

from mapal.check import calls, typed
from mapal.check.context import Context
from mapal.check.terms import Term, describe
from mapal.diagnostics import Diagnostic, Note, did_you_mean
from mapal.syntax import tree


def misspelt_calls(context: Context) -> Iterator[Diagnostic]:
    for binding in context.passing_names:
        if not binding.read_at and binding.name != "_":
            stage = f"`-> {binding.name}`"
            message = f"{stage} calls nothing: it declares a variable that is never read"
            hint = did_you_mean(binding.name, calls.callable_names(context))
            yield Diagnostic(binding.span, message, hint, severity="warning")


def missed_assignments(context: Context) -> Iterator[Diagnostic]:
    """An inner `x <- e` that nothing reads, or that is in a loop while `mut x` never changes."""
    for new, hidden, in_loop in context.hiding_names:
        assert isinstance(hidden.operand, typed.Variable)
        if not new.read_at or (in_loop and len(context.writes.get(hidden.operand, ())) == 1):
            message = f"this declares a new `{new.name}`, and leaves the `mut {new.name}` as it is"
            hint = f"assign with `value -> {new.name};`"
            note = Note(hidden.span, "the `mut` is declared here")
            yield Diagnostic(new.span, message, hint, (note,), "warning")


def dropped_result(node: tree.Function, value: Term | None) -> Iterator[Diagnostic]:
    """`value` is that of the body's tail."""
    if value and node.public and node.result is None and node.name != "main":
        message = f"`{node.name}` has no result type, so it drops {describe(value.type)} here"
        hint = "write the type after the parameters, as in `-> f32`"
        yield Diagnostic(value.span, message, hint, severity="warning")
