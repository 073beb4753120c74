"""The array operators: what each takes from the wire, and what its block must give."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from mapal.check import builtins, limits, terms, typed, types, variables
from mapal.check.builtins import Application
from mapal.check.context import Context
from mapal.check.scopes import Place
from mapal.check.terms import Term
from mapal.diagnostics import SourceError, counted
from mapal.ir.types import Scalar
from mapal.syntax import tree

BlockValue: TypeAlias = Callable[[Context, tree.Block], Term | None]


@dataclass(frozen=True, slots=True)
class _Operator:
    """An operator's stage, on a wire."""

    it: Application
    node: tree.ArrayOperator
    value_of: BlockValue

    def block(self, *given: types.Type, total: bool = False) -> tuple[typed.Body, Term]:
        context, node = self.it.context, self.node
        owner = f"a `{node.name}` block"
        if len(node.parameters) != len(given):
            example = "x" if len(given) == 1 else "a, b" if total else "acc, x"
            hint = f"write `{node.name} {{ {example} -> ... }}`; `(a, b)` takes a tuple apart"
            raise SourceError(node.span, f"{owner} takes {counted(len(given), 'parameter')}", hint)
        total_for = (*context.place.total_for, *[owner] * total)
        if len(total_for) > limits.MAX_REDUCTIONS and not context.module.file:
            message = f"{self.it.user} blocks are nested deeper than the limit of "
            hint = "move the inner part to a function"
            raise SourceError(node.span, f"{message}{limits.MAX_REDUCTIONS}", hint)
        parameters = tuple(map(typed.Variable, given))
        place = Place(confined_by=owner, in_block=True, total_for=total_for, repeats=True)
        with context.scopes.capturing(), context.inside(place), context.branch() as flow:
            arguments = [Term(parameter, node.span) for parameter in parameters]
            for name, term in variables.destructure(zip(node.parameters, arguments, strict=True)):
                variables.declare(context, tree.Declaration(name.span, name.text), term)
            value = self.value_of(context, node.body)
            if value is None:
                hint = "its last chain gives the value, and has no `;`"
                raise SourceError(node.body.end, f"{owner} must end with a value", hint)
            context.emit(typed.Return(span=value.span, operands=(terms.storable(value).operand,)))
        return typed.Body(parameters, tuple(flow.statements), value.type), value

    def combining_block(self, element: types.Type) -> typed.Body:
        body, value = self.block(element, element, total=True)
        role = f"the value of a {self.it.user} block, like the elements,"
        terms.require_type(value, element, role)
        return body

    def emit(
        self, kind: type[typed.ArrayOperator], result: types.Type, body: typed.Body, *inputs: Term
    ) -> Term:
        context, blocks = self.it.context, (body.statements,)
        return context.compute(kind, self.it.span, result, *inputs, blocks=blocks, body=body)


def apply(
    context: Context, node: tree.ArrayOperator, wire: Term | None, value_of: BlockValue
) -> Term:
    it = Application(context, node.span, node.name, wire, takes_stream=node.name == "map")
    return _OPERATORS[node.name](_Operator(it, node, value_of))


def _element(it: Application, elements: Term) -> types.Type:
    source = elements.type
    return source.element if isinstance(source, types.Stream) else it.array(elements).element


def _map(operator: _Operator) -> Term:
    it, elements = operator.it, operator.it.argument
    body, value = operator.block(_element(it, elements))
    if not isinstance(source := elements.type, types.Stream):
        mapped = types.Array(value.type, it.array(elements).length)
        return operator.emit(typed.Map, mapped, body, elements)
    captured = [Term(variable, it.span) for variable in body.captures()]
    stream = types.Stream(value.type, (*source.slots, *(term.type for term in captured)), source)
    return operator.emit(typed.StreamMap, stream, body, elements, *captured)


def _fold(operator: _Operator) -> Term:
    it = operator.it
    seed, elements = it.arguments("seed", "array")
    body, value = operator.block(seed.type, _element(it, elements))
    terms.require_type(value, seed.type, "the value of a `fold` block, like what it starts from,")
    kind = typed.Fold if it.context.place.repeats else typed.OutermostFold
    return operator.emit(kind, seed.type, body, seed, elements)


def _reduce(operator: _Operator) -> Term:
    init, elements = operator.it.arguments("init", "array")
    element = _element(operator.it, elements)
    terms.require_type(init, element, "the `init` of `reduce`, like its elements,")
    return operator.emit(typed.Reduce, element, operator.combining_block(element), init, elements)


def _scan(operator: _Operator) -> Term:
    elements = operator.it.argument
    match [slot.type for slot in elements.slots()]:
        case [start, types.Array()] if not isinstance(start, types.Array):
            hint = "it starts from the first element; write `xs -> scan { a, b -> ... }`"
            raise SourceError(operator.it.span, "`scan` takes an array alone", hint)
    array = operator.it.array(elements)
    return operator.emit(typed.Scan, array, operator.combining_block(array.element), elements)


def _filter(operator: _Operator) -> Term:
    elements = operator.it.argument
    array = operator.it.array(elements)
    body, value = operator.block(array.element)
    terms.require_type(value, Scalar.BOOL, "the value of a `filter` block")
    return operator.emit(typed.Filter, types.Tuple((array, Scalar.I32)), body, elements)


def _scatter(operator: _Operator) -> Term:
    array, inputs = builtins.scatter_inputs(operator.it)
    return operator.emit(typed.Scatter, array, operator.combining_block(array.element), *inputs)


_OPERATORS = {
    "map": _map,
    "fold": _fold,
    "reduce": _reduce,
    "scan": _scan,
    "filter": _filter,
    "scatter": _scatter,
}
