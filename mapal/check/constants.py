"""`const` declarations, and the `-D` options that override them.

A use of an untyped constant stands for its expression. Expanding that could take exponential
time, so each constant is instead evaluated once for each type that it is used at.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from mapal.check import expressions, numbers, terms, types
from mapal.check.context import Context
from mapal.check.terms import NOTHING, Known, Term
from mapal.diagnostics import BadDefine, Note, SourceError
from mapal.ir.nodes import Constant, Span
from mapal.ir.poly import Poly
from mapal.ir.types import Scalar
from mapal.syntax import literals, tree

if TYPE_CHECKING:
    from mapal.check.module import Module


@dataclass(frozen=True, slots=True)
class _Summary:
    scalar: Scalar
    is_open: bool  # whether each use decides the width, of which `scalar` is only the default
    known: Known


class Constants:
    def __init__(
        self, module: Module, nodes: Mapping[str, tree.Constant], defines: Mapping[str, str]
    ) -> None:
        self._module = module
        self._nodes = dict(nodes)
        self._defines = defines
        self._summaries: dict[str, _Summary] = {}
        self._values: dict[tuple[str, Scalar], Constant] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._nodes

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes)

    def use(self, context: Context, name: tree.Name) -> Term:
        summary = self.summary(name.text, name.span)
        type_ = types.Width(summary.scalar) if summary.is_open else summary.scalar
        return Term(context.literal(type_, partial(self._value_at, name)), name.span, summary.known)

    def as_signed_literal(self, node: tree.Prefix) -> tree.Number | None:
        """`-NAME` where the constant stands for a literal, whose sign the `-` then is."""
        name = node.operand.text if isinstance(node.operand, tree.Name) else ""
        match self._nodes.get(name):
            case tree.Constant(type=None, value=tree.Integer(negative=False) as digits):
                if name not in self._defines:
                    return replace(digits, span=node.span, negative=True)
            case tree.Constant(type=None, value=tree.Decimal(text=text) as number):
                if name not in self._defines and not text.startswith("-"):
                    return replace(number, span=node.span, text=f"-{text}")
            case None if name in numbers.LIBRARY_CONSTANTS:
                return tree.Decimal(node.span, f"-{numbers.LIBRARY_CONSTANTS[name]}")
        return None

    def summary(self, name: str, span: Span) -> _Summary:
        """Checks the declaration, the first time."""
        if name not in self._summaries:
            with self._module.defining("constant", name, span):
                self._summaries[name] = self._summarise(name)
        return self._summaries[name]

    def _summarise(self, name: str) -> _Summary:
        node = self._nodes[name]
        _require_constant_form(node.value)
        term = self._term(Context(self._module), node)
        scalar = types.scalar_of(term.type)
        if scalar is None:
            raise SourceError(node.span, "a constant must be a number or a `bool`")
        is_open = isinstance(types.resolved(term.type), types.Width)
        if name in self._defines:
            self._nodes[name] = node = replace(node, value=self._override(node, scalar, is_open))
            term = self._term(Context(self._module), node)
        if not (is_open and scalar.is_integer):
            self._value(name, scalar)
            return _Summary(scalar, is_open, NOTHING)
        with suppress(SourceError):
            size = Poly.of(int(self._value(name, Scalar.I32).number))
            known = NOTHING if term.known.size is None else Known(size, count=term.known.count)
            return _Summary(scalar, is_open, known)
        with suppress(SourceError):
            self._value(name, Scalar.U64)
            return _Summary(scalar, is_open, term.known)
        self._value(name, Scalar.I64)  # one that no width can hold is wrong even if unused
        return _Summary(scalar, is_open, term.known)

    def _term(self, context: Context, node: tree.Constant) -> Term:
        term = expressions.expression(context, node.value)
        if node.type is None:
            return term
        type_ = expressions.resolve_type(context, node.type)
        terms.require_type(term, type_, f"the value of `{node.name}`")
        return replace(term, known=NOTHING)

    def _value(self, name: str, scalar: Scalar) -> Constant:
        if (name, scalar) not in self._values:
            context = Context(self._module)
            term = self._term(context, self._nodes[name])
            if not types.unify(term.type, scalar):
                raise SourceError(term.span, "half floats have no arithmetic")
            statements = context.flow.statements
            values = numbers.fold(statements, context.finish())
            if failed := next((s for s in statements if s.target not in values), None):
                raise SourceError(failed.span, f"the constant `{name}` divides by zero")
            self._values[name, scalar] = values[term.operand]
        return self._values[name, scalar]

    def _value_at(self, use: tree.Name, scalar: Scalar) -> Constant:
        try:
            return self._value(use.text, scalar)
        except SourceError as error:
            if use.text in self._defines:
                raise self._bad_define(use.text, error.diagnostic.message) from None
            cause = Note(error.diagnostic.span, error.diagnostic.message)
            message = f"the constant `{use.text}` cannot be `{scalar}`, as it must be here"
            raise SourceError(use.span, message, "", cause) from None

    def _override(self, node: tree.Constant, scalar: Scalar, is_open: bool) -> tree.Expression:
        """The `-D` value as a literal of the constant's own type."""
        text = self._defines[node.name]
        if scalar is Scalar.BOOL:
            if text not in ("true", "false"):
                raise self._bad_define(node.name, "the value must be `true` or `false`")
            return tree.Boolean(node.span, text == "true")
        value = literals.signed_number(node.span, text, scalar.is_float)
        if value is None or value.suffix not in ("", "" if is_open else str(scalar)):
            kind = "a number" if scalar.is_float else "an integer"
            raise self._bad_define(node.name, f"the value must be {kind} without a suffix")
        if isinstance(value, tree.Integer):
            widths = (Scalar.I64, Scalar.U64) if is_open else (scalar,)
            if not any(numbers.fits(value, width) for width in widths):
                raise self._bad_define(node.name, f"the value does not fit `{widths[0]}`")
        return value if is_open else replace(value, suffix=str(scalar))

    def _bad_define(self, name: str, cause: str) -> BadDefine:
        return BadDefine(f"-D {name}={self._defines[name]}: {cause}")


def _require_constant_form(node: tree.Expression) -> None:
    match node:
        case tree.Prefix(operand=operand) | tree.Cast(operand=operand):
            _require_constant_form(operand)
        case tree.Infix(first=first, steps=steps):
            for operand in (first, *(step.operand for step in steps)):
                _require_constant_form(operand)
        case tree.Name() | tree.Integer() | tree.Decimal() | tree.Boolean():
            pass
        case _:
            hint = "it is made of literals, operators, `as` and other constants"
            raise SourceError(node.span, "this cannot be part of a constant", hint)
