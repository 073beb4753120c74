"""Checks the body of one function, or of one instance of it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from mapal.check import chains, jumps, signatures, slips, typed
from mapal.check.context import Context, Site
from mapal.check.module import Module
from mapal.check.terms import Term
from mapal.diagnostics import Diagnostic, SourceError
from mapal.ir.nodes import Span
from mapal.ir.poly import Poly
from mapal.syntax import tree


@dataclass(frozen=True, slots=True)
class Checked:
    """A function, with what the checks across functions need to know of it."""

    function: typed.Function
    sites: tuple[Site, ...]
    calls: Mapping[typed.Call, typed.Instance]
    dimensions: Mapping[Poly, Span]  # those that are not constant
    warnings: tuple[Diagnostic, ...]


def check_function(module: Module, instance: typed.Instance) -> Checked:
    node, written = module.body(instance)
    context = Context(module, node.name, node.fuses)
    own_sizes = module.signature(node.name, node.span).sizes
    sizes = written.symbols if written.arguments else own_sizes
    arguments = written.arguments or tuple(map(Poly.of, own_sizes))
    parameters = signatures.declare(context, node, arguments)
    tail = _check_body(context, node)
    body, numbers = tuple(context.flow.statements), context.finish()
    span = Span() if module.file else node.span
    function = typed.Function(instance, span, sizes, parameters, context.result, body, numbers)
    statements = (site.statement for site in context.sites)
    callees = {call: call.callee.settled() for call in statements if isinstance(call, typed.Call)}
    warnings = (
        *slips.misspelt_calls(context),
        *slips.missed_assignments(context),
        *slips.dropped_result(node, tail),
    )
    return Checked(function, tuple(context.sites), callees, context.dimensions, warnings)


def _check_body(context: Context, node: tree.Function) -> Term | None:
    """Gives the value that the body ends with."""
    has_result = context.result is not None
    by_slots = has_result and jumps.records_slots(node.body)
    value = chains.block(context, node.body, None, used=has_result and not by_slots).wire
    if context.flow.jumped or not has_result:
        return value
    if by_slots:
        value = jumps.recorded_result(context, node.span)
    elif value is None:
        message = f"`{node.name}` can end without giving its `{context.result}`"
        hint = "end every path with `-> ret`, or end the body with a chain that has no `;`"
        raise SourceError(node.span, message, hint)
    jumps.return_(context, value.span, value)
    return value
