"""Calls: finding the function, and inferring its sizes and types from the arguments."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from mapal.check import builtins, operators, terms, typed, types
from mapal.check.builtins import Application
from mapal.check.context import Context
from mapal.check.terms import Term
from mapal.diagnostics import SourceError, did_you_mean
from mapal.ir.poly import Poly, Symbol
from mapal.ir.scalar_ops import FLOATS
from mapal.ir.types import Scalar
from mapal.library import EXPORTS
from mapal.syntax import habits

if TYPE_CHECKING:
    from mapal.check.module import Module


def is_callable(context: Context, name: str, used: bool) -> bool:
    """Whether the bare stage `-> name` is a call, given that no variable has that name."""
    if context.module.defines(name) or name in builtins.CORE:
        return True
    return used and (name in builtins.LIBRARY or context.module.imports(name))


def callable_names(context: Context) -> list[str]:
    imported = filter(context.module.imports, EXPORTS)
    return [*context.module.functions, *builtins.CORE, *builtins.LIBRARY, *imported]


def apply(it: Application) -> Term | None:
    context, name = it.context, it.name
    if context.module.defines(name):
        return _call(it, context.module)
    if context.module.imports(name):
        export = EXPORTS[name]
        module = context.module.library.module(export.file)
        return _call(replace(it, takes_stream=export.takes_stream), module)
    if builtin := builtins.CORE.get(name) or builtins.LIBRARY.get(name):
        return builtin(it)
    if context.module.file and name in builtins.PRIVATE:
        return builtins.PRIVATE[name](it)
    hint = habits.FUNCTIONS.get(name) or did_you_mean(name, callable_names(context))
    if name in map(str, Scalar):
        hint = f"convert with `x as {name}`"
    if context.scopes.find(name):
        hint = f"`{name}` is a variable, and only a function can be called"
    raise SourceError(it.span, f"there is no function `{name}`", hint)


def offset_size(length: Poly) -> tuple[Symbol, int] | None:
    """`(N, c)` if `length` is `N + c`, from which a call can infer `N`."""
    if len(length.symbols) != 1:
        return None
    (symbol,) = length.symbols
    offset = (length - Poly.of(symbol)).constant
    return None if offset is None else (symbol, offset)


class _Inference:
    """What the first argument that shows it says of each generic."""

    def __init__(self) -> None:
        self.sizes: dict[Symbol, Poly] = {}
        self.types: dict[str, types.Type] = {}

    def learn(self, wanted: types.Type, given: types.Type) -> bool:
        """False if the two differ in structure."""
        match wanted, given:
            case types.Generic(name), _:
                self.types.setdefault(name, given)
                return True
            case types.Array(), types.Array():
                if form := offset_size(wanted.length):
                    self.sizes.setdefault(form[0], given.length - form[1])
                return self.learn(wanted.element, given.element)
            case types.Tuple(), types.Tuple() if len(wanted.slots) == len(given.slots):
                return all(map(self.learn, wanted.slots, given.slots))
        return not isinstance(wanted, types.Array | types.Tuple)

    def applied(self, type_: types.Type) -> types.Type:
        return types.instantiated(type_, self.types, lambda length: length.substitute(self.sizes))


def _family(module: Module, name: str) -> frozenset[Scalar] | None:
    """What a function's type parameter may be, if not any type."""
    if name not in module.functions:
        return FLOATS
    return EXPORTS[name].over if module.file and name in EXPORTS else None


def _as_value(argument: Term) -> Term:
    """A stream, which only a reduction gets this far with, is typed as an array of any length."""
    if isinstance(stream := argument.type, types.Stream):
        return Term(typed.Operand(types.Array(stream.element, Poly.of(0))), argument.span)
    return terms.storable(argument)


def _infer(
    it: Application, signature: typed.Signature, family: frozenset[Scalar] | None
) -> tuple[_Inference, list[Term]]:
    """What the generics stand for, and the arguments that are not sizes."""
    context, inferred = it.context, _Inference()
    values, inputs = [], []
    arguments = it.arguments(*signature.parameters)
    for (name, wanted), argument in zip(signature.parameters.items(), arguments, strict=True):
        term, role = replace(_as_value(argument), span=it.span), f"`{name}` of {it.user}"
        if isinstance(wanted, Symbol):
            inferred.sizes[wanted] = context.size(term, f"the argument {role}")
        else:
            values.append((term, wanted, f"the argument {role}"))
            inputs.append(argument)
    for term, wanted, role in values:
        if not inferred.learn(wanted, term.type):
            terms.require_type(term, wanted, role)
    if family:
        (type_,) = inferred.types.values()
        operators.require_elements(it.span, it.name, family, type_)
    for term, wanted, role in values:
        terms.require_type(term, inferred.applied(wanted), role)
    return inferred, inputs


def _call(it: Application, module: Module) -> Term | None:
    context, signature = it.context, module.signature(it.name, it.span)
    inferred, inputs = _infer(it, signature, _family(module, it.name))
    generics = {
        name: inferred.sizes[generic] if isinstance(generic, Symbol) else inferred.types[name]
        for name, generic in signature.generics.items()
    }
    callee = typed.Instance(it.name, file=module.file)
    sizes = tuple(context.dimension(it.span, inferred.sizes[size]) for size in signature.sizes)
    if signature.has_type_parameters:
        callee = replace(callee, arguments=tuple(generics.values()))
        sizes = tuple(map(Poly.of, callee.symbols))
    if signature.result is None:
        operands = tuple(term.operand for term in inputs)
        context.emit(typed.Call(span=it.span, operands=operands, callee=callee, sizes=sizes))
        return None
    result = inferred.applied(signature.result)
    for part in types.parts(result):
        if isinstance(part, types.Array):
            context.dimension(it.span, part.length)
    if module.file and signature.sizes:
        return module.library.expand(context, it.span, (module, it.name), generics, inputs)
    return context.compute(typed.Call, it.span, result, *inputs, callee=callee, sizes=sizes)
