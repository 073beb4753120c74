"""The library's files as modules of their own, each read when one of its names is first used."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache

from mapal.check import chains, signatures, types
from mapal.check.context import Context
from mapal.check.module import Module
from mapal.check.terms import NOTHING, Term
from mapal.diagnostics import SourceError
from mapal.ir.nodes import Span
from mapal.ir.poly import Poly
from mapal.library import text_of
from mapal.syntax import tree
from mapal.syntax.parser import parse


class Library:
    def __init__(self) -> None:
        self._modules: dict[str, Module] = {}

    def module(self, file: str) -> Module:
        if file not in self._modules:
            self._modules[file] = Module(_items(file), {}, self, file)
        return self._modules[file]

    def expand(
        self,
        context: Context,
        call: Span,
        function: tuple[Module, str],
        generics: Mapping[str, types.Type | Poly],
        arguments: Sequence[Term],
    ) -> Term:
        """Checks a function's body as if it stood at the call, but among its own file's names."""
        module, name = function
        node = module.functions[name]
        with context.expanding(module, node.fuses, call):
            signatures.declare_generics(context, node.generics, list(generics.values()))
            for parameter, argument in zip(node.parameters, arguments, strict=True):
                context.scopes.declare(parameter.name, parameter.span, argument.operand, NOTHING)
            try:
                value = chains.block(context, node.body, None, used=True).wire
            except SourceError as error:
                raise blame_call(error, call, module.file) from None
        assert value is not None
        return Term(value.operand, call)


@cache
def _items(file: str) -> tuple[tree.Item, ...]:
    return parse(text_of(file))


def blame_call(error: SourceError, call: Span, file: str) -> SourceError:
    """An error in a library file, moved to the call that led there."""
    found = error.diagnostic
    origin = f"in the library, at {file}.mapal:{found.span.line}:{found.span.column}"
    return SourceError(call, found.message, "; ".join(filter(None, (found.hint, origin))))
