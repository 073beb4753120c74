"""A function's generics, parameters and result: as callers see them, and as its body does."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from mapal.check import calls, expressions, terms, typed, types, variables
from mapal.check.context import Context
from mapal.check.terms import Term
from mapal.diagnostics import SourceError
from mapal.ir.poly import Poly, Symbol
from mapal.ir.types import Scalar
from mapal.syntax import tree


def signature(context: Context, node: tree.Function) -> typed.Signature:
    names = [(name.span, name.text) for name in node.generics]
    names += ((parameter.span, parameter.name) for parameter in node.parameters)
    seen = set()
    for span, name in names:
        if name in seen:
            raise SourceError(span, f"`{node.name}` has two parameters named `{name}`")
        seen.add(name)

    written = [*(parameter.type for parameter in node.parameters), node.result]
    type_names = {name for type_ in written for name in _type_names(type_)}
    generics: dict[str, types.Generic | Symbol] = {
        name.text: types.Generic(name.text) if name.text in type_names else Symbol(name.text)
        for name in node.generics
    }
    generics |= {p.name: Symbol(p.name) for p in node.parameters if _is_size(context, p)}
    arguments = [Poly.of(g) if isinstance(g, Symbol) else g for g in generics.values()]
    values = {variable.name: variable.type for variable in declare(context, node, arguments)}
    _require_inferable(node, generics, list(values.values()))
    parameters = {p.name: values.get(p.name) or Symbol(p.name) for p in node.parameters}
    return typed.Signature(generics, parameters, context.result)


def generalised(special: typed.Signature, scalar: Scalar) -> typed.Signature:
    """The signature with a type parameter wherever it has `scalar`."""
    generic = types.Generic("T")
    parameters = {
        name: type_ if isinstance(type_, Symbol) else types.replaced(type_, scalar, generic)
        for name, type_ in special.parameters.items()
    }
    result = special.result and types.replaced(special.result, scalar, generic)
    return typed.Signature({generic.name: generic, **special.generics}, parameters, result)


def declare_generics(
    context: Context, names: Sequence[tree.Name], arguments: Sequence[types.Type | Poly]
) -> None:
    for name, argument in zip(names, arguments, strict=True):
        if isinstance(argument, Poly):
            term = terms.size_term(name.span, context.dimension(name.span, argument))
            context.scopes.declare(name.text, name.span, term.operand, term.known)
        else:
            context.type_parameters[name.text] = argument


def declare(
    context: Context, node: tree.Function, arguments: Sequence[types.Type | Poly]
) -> tuple[typed.Variable, ...]:
    """Puts the parameters in scope, with `arguments` for the generics and the `size` parameters."""
    sizes = [parameter for parameter in node.parameters if _is_size(context, parameter)]
    if mutable := next((parameter for parameter in sizes if parameter.mutable), None):
        hint = f"work on a copy: `mut k <- {mutable.name};`"
        raise SourceError(mutable.span, "a `size` parameter cannot be `mut`", hint)
    names = [*node.generics, *(tree.Name(parameter.span, parameter.name) for parameter in sizes)]
    declare_generics(context, names, arguments)
    values = []
    for parameter in node.parameters:
        if not _is_size(context, parameter):
            type_ = expressions.resolve_type(context, parameter.type)
            values.append(typed.Variable(type_, parameter.name))
            declaration = tree.Declaration(parameter.span, parameter.name, parameter.mutable)
            variables.declare(context, declaration, Term(values[-1], parameter.span))
    context.result = expressions.resolve_type(context, node.result) if node.result else None
    return tuple(values)


def _is_size(context: Context, parameter: tree.Parameter) -> bool:
    written = parameter.type
    is_named_size = isinstance(written, tree.Name) and written.text == "size"
    return is_named_size and "size" not in context.module.structs


def _type_names(node: tree.Type | None) -> Iterator[str]:
    match node:
        case tree.Name(text=name):
            yield name
        case tree.ArrayType(element=element):
            yield from _type_names(element)
        case tree.TupleType(slots=slots):
            for slot in slots:
                yield from _type_names(slot)


def _require_inferable(
    node: tree.Function, generics: dict[str, types.Generic | Symbol], values: list[types.Type]
) -> None:
    inferable: set[types.Generic | Symbol] = set()
    for part in (part for type_ in values for part in types.parts(type_)):
        if isinstance(part, types.Generic):
            inferable.add(part)
        elif isinstance(part, types.Array) and (form := calls.offset_size(part.length)):
            inferable.add(form[0])
    for name in node.generics:
        generic = generics[name.text]
        if isinstance(generic, types.Generic) and node.public:
            message = f"the entry point `{node.name}` cannot have the type parameter `{generic}`"
            raise SourceError(name.span, message, "call it from a `pub fn` that names the type")
        if generic not in inferable:
            hint = "it must stand in some parameter's type"
            if isinstance(generic, Symbol):
                hint += f", alone or as `{generic} + c`; or make it a parameter `{generic}: size`"
            raise SourceError(name.span, f"a call of `{node.name}` cannot infer `{generic}`", hint)
