"""`map`, `fold` and `reduce`: what each takes from the wire, and what its block must give."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from mapal.check import limits, terms, typed, types, variables
from mapal.check.builtins import Application
from mapal.check.context import Context
from mapal.check.scopes import Place
from mapal.check.terms import Term
from mapal.diagnostics import SourceError, counted, unsupported
from mapal.syntax import tree

BlockValue: TypeAlias = Callable[[Context, tree.Block], Term | None]


def apply(
    context: Context, node: tree.ArrayOperator, wire: Term | None, value_of: BlockValue
) -> Term:
    it = Application(context, node.span, node.name, wire)
    kind: type[typed.ArrayOperator]
    match node.name:
        case "map":
            kind, inputs = typed.Map, [it.argument]
        case "fold":
            kind, inputs = typed.Fold, it.arguments("seed", "array")
        case "reduce":
            kind, inputs = typed.Reduce, it.arguments("init", "array")
        case _:
            raise unsupported(node.span, it.user)
    *carried, elements = inputs
    array = it.array(elements)
    if kind is typed.Reduce:
        terms.require_type(carried[0], array.element, "the `init` of `reduce`, like its elements,")
    parameters = (*(typed.Variable(term.type) for term in carried), typed.Variable(array.element))
    block, value = _block(context, node, parameters, value_of)
    result: types.Type = types.Array(value.type, array.length)
    if carried:
        result = carried[0].type
        terms.require_type(
            value, result, f"the value of a {it.user} block, like what it starts from,"
        )
    return context.compute(kind, node.span, result, *inputs, blocks=(block,), parameters=parameters)


def _block(
    context: Context,
    node: tree.ArrayOperator,
    parameters: tuple[typed.Variable, ...],
    value_of: BlockValue,
) -> tuple[typed.Block, Term]:
    owner = f"a `{node.name}` block"
    if len(node.parameters) != len(parameters):
        example = "x" if len(parameters) == 1 else "acc, x"
        hint = f"write `{node.name} {{ {example} -> ... }}`; `(a, b)` takes a tuple apart"
        raise SourceError(node.span, f"{owner} takes {counted(len(parameters), 'parameter')}", hint)
    reductions = context.place.reductions + (node.name == "reduce")
    if reductions > limits.MAX_REDUCTIONS:
        message = f"`reduce` blocks are nested deeper than the limit of {limits.MAX_REDUCTIONS}"
        raise SourceError(node.span, message, "move the inner part to a function")
    place = Place(confined_by=owner, in_block=True, reductions=reductions)
    with context.scopes.capturing(), context.inside(place), context.branch() as flow:
        given = [Term(parameter, node.span) for parameter in parameters]
        for name, term in variables.destructure(zip(node.parameters, given, strict=True)):
            variables.declare(context, tree.Declaration(name.span, name.text), term)
        value = value_of(context, node.body)
        if value is None:
            hint = "its last chain gives the value, and has no `;`"
            raise SourceError(node.body.end, f"{owner} must end with a value", hint)
        context.emit(typed.Return(span=value.span, operands=(terms.storable(value).operand,)))
    return tuple(flow.statements), value
