"""Expressions and written types. Checking an expression emits its statements, in order."""

from __future__ import annotations

from dataclasses import replace

from mapal.check import calls, limits, numbers, operators, terms, typed, types
from mapal.check.builtins import Application
from mapal.check.context import Context
from mapal.check.terms import Term, describe
from mapal.diagnostics import SourceError, counted, did_you_mean
from mapal.ir.nodes import Span
from mapal.ir.poly import Poly
from mapal.ir.types import Scalar
from mapal.syntax import tree

SCALARS = {str(scalar): scalar for scalar in Scalar}


def head(context: Context, node: tree.Expression) -> Term | None:
    """What starts a chain: a value, or nothing after `()` or a call without a result."""
    match node:
        case tree.Unit():
            return None
        case tree.Call(span, name, arguments):
            values = [expression(context, argument) for argument in arguments]
            wire = terms.tuple_term(span, values) if len(values) > 1 else next(iter(values), None)
            return calls.apply(Application(context, span, name, wire))
    return expression(context, node)


def expression(context: Context, node: tree.Expression) -> Term:
    match node:
        case tree.Name():
            return _name(context, node)
        case tree.Integer() | tree.Decimal() | tree.Boolean():
            return numbers.literal(context, node)
        case tree.Infix(_, first, steps):
            return operators.apply_steps(context, expression(context, first), steps, expression)
        case tree.Prefix():
            return _prefix(context, node)
        case tree.Cast(span, operand, target):
            term = expression(context, operand)
            return operators.cast(context, span, term, resolve_type(context, target))
        case tree.Member(span, whole):
            term = expression(context, whole)
            _, position = member_position(term.type, node)
            return Term(typed.slot(term.operand, position), span)
        case tree.Index(span, whole):
            array = expression(context, whole)
            element = terms.require_array(array.type, span, "indexing").element
            return context.compute(typed.Index, span, element, array, index(context, node))
        case tree.Call(span, name):
            if result := head(context, node):
                return result
            raise SourceError(span, f"`{name}` gives no value", "call it as a statement")
        case tree.String(span, content):
            return Term(typed.Group(types.Text(content), ()), span)
        case tree.Unit(span):
            raise SourceError(span, "`()` is not a value", "it only starts a chain: `() -> time`")
        case tree.Tuple(span, slots):
            return terms.tuple_term(span, [expression(context, slot) for slot in slots])
        case tree.Array():
            return _array(context, node)
        case tree.Repeat(span, value, count):
            term = terms.storable(expression(context, value))
            length = context.size(expression(context, count), "the length of an array")
            type_ = types.Array(term.type, context.dimension(count.span, length))
            return context.compute(typed.Repeat, span, type_, term)
        case tree.Range():
            return _range(context, node)
        case tree.StructLiteral():
            return _struct(context, node)


def _name(context: Context, node: tree.Name) -> Term:
    if binding := context.scopes.find(node.text):
        return context.scopes.read(binding, node.span)
    if node.text in context.module.constants:
        return context.module.constants.use(context, node)
    if node.text in numbers.LIBRARY_CONSTANTS:
        digits = numbers.LIBRARY_CONSTANTS[node.text]
        return numbers.literal(context, tree.Decimal(node.span, digits))
    raise unknown_variable(context, node.span, node.text)


def unknown_variable(context: Context, span: Span, name: str) -> SourceError:
    if context.scopes.was_declared(name):
        hint = f"the `{name}` declared above ends with its arm, loop or block"
    elif name in calls.callable_names(context):
        hint = f"`{name}` is a function; call it as `{name}(x)` or `x -> {name}`"
    else:
        constants = [*context.module.constants, *numbers.LIBRARY_CONSTANTS]
        hint = did_you_mean(name, [*context.scopes.names, *constants, "true", "false"])
    return SourceError(span, f"there is no variable `{name}`", hint)


def _prefix(context: Context, node: tree.Prefix) -> Term:
    operand, constants = node.operand, context.module.constants
    is_constant = isinstance(operand, tree.Name) and not context.scopes.find(operand.text)
    if node.operator == "-" and is_constant and (signed := constants.as_signed_literal(node)):
        return numbers.literal(context, signed)
    return operators.prefix(context, node.span, node.operator, expression(context, operand))


def member_position(type_: types.Type, node: tree.Member) -> tuple[types.Product, int]:
    span, key = node.span, node.key
    if not isinstance(type_, types.Product):
        hint = ""
        if isinstance(type_, types.Array):
            hint = "read an element with `xs[i]`, and the length with `len(xs)`"
        raise SourceError(span, f"{describe(type_)} has no `.{key}`", hint)
    if isinstance(key, str):
        return type_, _field_position(type_, span, key)
    if key >= len(type_.slots):
        hint = f"it has {counted(len(type_.slots), 'slot')}, counted from 0"
        raise SourceError(span, f"`{type_}` has no slot {key}", hint)
    return type_, key


def _field_position(type_: types.Product, span: Span, name: str) -> int:
    if name not in type_.labels:
        listed = ", ".join(f"`.{label}`" for label in type_.labels)
        hint = did_you_mean(name, type_.labels) or f"it has {listed}"
        raise SourceError(span, f"`{type_}` has no field `{name}`", hint)
    return type_.labels.index(name)


def index(context: Context, node: tree.Index) -> Term:
    term = expression(context, node.index)
    scalar = types.scalar_of(term.type)
    if scalar is None or not scalar.is_integer:
        message = f"an index must be an integer, not {describe(term.type)}"
        raise SourceError(node.index.span, message, "convert it with `as i32`" * bool(scalar))
    return term


def _array(context: Context, node: tree.Array) -> Term:
    elements = [terms.storable(expression(context, element)) for element in node.elements]
    for element in elements:
        terms.require_type(element, elements[0].type, "this element, like the first,")
    type_ = types.Array(elements[0].type, Poly.of(len(elements)))
    limits.require_modest_type(node.span, type_)
    return Term(typed.Elements(type_, tuple(element.operand for element in elements)), node.span)


def _range(context: Context, node: tree.Range) -> Term:
    low, high = expression(context, node.low), expression(context, node.high)
    for bound in (low, high):
        terms.require_type(bound, Scalar.I32, "a range's bound")
    if low.known.size is None or high.known.size is None:
        return Term(typed.Group(types.Stream(), (low.operand, high.operand)), node.span)
    length = context.dimension(node.span, high.known.size - low.known.size)
    start = [] if low.known.size.constant == 0 else [low]
    return context.compute(typed.Range, node.span, types.Array(Scalar.I32, length), *start)


def _struct(context: Context, node: tree.StructLiteral) -> Term:
    struct = resolve_type(context, tree.Name(node.span, node.name))
    if not isinstance(struct, types.Struct):
        raise SourceError(node.span, f"`{node.name}` is not a struct")
    given: dict[str, typed.Operand] = {}
    for name, value in node.fields:
        position = _field_position(struct, name.span, name.text)
        if name.text in given:
            raise SourceError(name.span, f"the field `{name.text}` is given twice")
        term = expression(context, value)
        terms.require_type(term, struct.slots[position], f"the field `{name.text}`")
        given[name.text] = term.operand
    if missing := [f"`{field}`" for field in struct.fields if field not in given]:
        raise SourceError(node.span, f"this `{struct}` lacks {', '.join(missing)}")
    return Term(typed.Group(struct, tuple(given[field] for field in struct.fields)), node.span)


def resolve_type(context: Context, node: tree.Type) -> types.Type:
    type_: types.Type
    match node:
        case tree.Name():
            return _named_type(context, node)
        case tree.TupleType(_, slots):
            type_ = types.Tuple(tuple(resolve_type(context, slot) for slot in slots))
        case tree.ArrayType(_, element, length):
            _require_declared_size(context, length)
            with context.branch():  # a type's length is never computed at run time
                term = replace(expression(context, length), span=length.span)
            size = context.dimension(length.span, context.size(term, "the length of an array"))
            type_ = types.Array(resolve_type(context, element), size)
    limits.require_modest_type(node.span, type_)
    return type_


def _require_declared_size(context: Context, length: tree.Expression) -> None:
    if not isinstance(length, tree.Name):
        return
    name = length.text
    if not context.scopes.was_declared(name) and name not in context.module.constants:
        near = did_you_mean(name, [*context.scopes.names, *context.module.constants])
        hint = f"declare it after the function's name, as in `fn f<{name}>(...)`, or as a `const`"
        raise SourceError(length.span, f"there is no size `{name}`", near or hint)


def _named_type(context: Context, node: tree.Name) -> types.Type:
    name, module = node.text, context.module
    if name in context.type_parameters:
        return context.type_parameters[name]
    if name in module.structs:
        return module.struct(name, node.span)
    if name in SCALARS:
        return SCALARS[name]
    hint = did_you_mean(name, [*context.type_parameters, *module.structs, *SCALARS])
    if name == "size":
        hint = "only a function's parameter can be a `size`"
    hint = hint or f"the scalar types are {', '.join(SCALARS)}"
    raise SourceError(node.span, f"there is no type `{name}`", hint)
