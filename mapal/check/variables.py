"""Declaring, assigning and updating variables, alone or through a pattern."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from mapal.check import expressions, terms, typed, types
from mapal.check.context import Context, Hiding
from mapal.check.scopes import Binding
from mapal.check.terms import NOTHING, Term, describe
from mapal.diagnostics import Note, SourceError
from mapal.ir.nodes import Span
from mapal.syntax import tree


def declare(context: Context, node: tree.Declaration, term: Term) -> Binding:
    type_ = term.type
    if node.type is not None:
        type_ = expressions.resolve_type(context, node.type)
        terms.require_type(term, type_, f"the value of `{node.name}`")
    if node.mutable and isinstance(type_, types.Stream):
        raise SourceError(node.span, "a stream cannot be `mut`", terms.STREAM_HINT)
    variable = typed.Variable(type_, node.name, node.mutable)
    context.assign(node.span, variable, term.operand)
    return context.scopes.declare(node.name, node.span, variable, term.known.held_by(variable))


def bind(context: Context, node: tree.Declaration, term: Term) -> None:
    """`x <- e`, which looks like an assignment and never is one."""
    hidden = context.scopes.find_own(node.name)
    new = declare(context, node, term)
    if hidden and hidden.mutable and hidden.depth < new.depth and not (node.mutable or node.type):
        context.hiding_names.append(Hiding(new, hidden, context.place.in_loop))


def assign_or_declare(context: Context, name: tree.Name, term: Term) -> Binding:
    """A name in a stage, where it is not a call."""
    scopes = context.scopes
    binding = scopes.find(name.text)
    if binding and not scopes.is_captured(binding):
        _assign(context, name.span, binding, term)
        return binding
    if binding and scopes.block_has_read(binding):
        raise _changed_capture(name.span, binding)
    return declare(context, tree.Declaration(name.span, name.text), term)


def _assign(context: Context, span: Span, binding: Binding, term: Term) -> None:
    variable = _mutable_variable(span, binding)
    always_runs = binding.depth == context.scopes.depth
    if isinstance(variable.type, types.Text) and isinstance(term.type, types.Text):
        if not always_runs:
            raise SourceError(span, "an arm or a loop cannot assign a string", "print it here")
        binding.operand = variable = typed.Variable(term.type, variable.name, mutable=True)
    role = f"the new value of `{binding.name}`"
    terms.require_type(Term(term.operand, span), variable.type, role)
    context.assign(span, variable, term.operand)
    binding.known = term.known.held_by(variable) if always_runs else NOTHING


def update(context: Context, node: tree.Update) -> None:
    binding = context.scopes.find(node.name)
    if binding is None:
        raise expressions.unknown_variable(context, node.span, node.name)
    if context.scopes.is_captured(binding):
        raise _changed_capture(node.span, binding)
    variable = _mutable_variable(node.span, binding)
    type_, start, indices, brackets = variable.type, 0, [], []
    for access in node.accesses:
        if isinstance(access, tree.Index):
            type_ = terms.require_array(type_, access.span, "indexing").element
            indices.append(expressions.index(context, access).operand)
            brackets.append(access.span)
        else:
            product, position = expressions.member_position(type_, access)
            type_, start = product.slots[position], start + product.offsets[position]
    term = expressions.expression(context, node.value)
    terms.require_type(term, type_, f"the new value for this part of `{node.name}`")
    operands = (variable, *indices, term.operand)
    context.emit(
        typed.Update(
            span=node.span, operands=operands, target=variable, start=start, brackets=(*brackets,)
        )
    )
    binding.known = NOTHING


def _mutable_variable(span: Span, binding: Binding) -> typed.Variable:
    name = binding.name
    if isinstance(binding.operand, typed.Variable) and binding.operand.mutable:
        return binding.operand
    hint = f"declare it as `mut {name}`, or hide it with a new one: `{name} <- value;`"
    declared = Note(binding.span, f"`{name}` is declared here")
    raise SourceError(span, f"`{name}` cannot change, because it is not `mut`", hint, declared)


def _changed_capture(span: Span, binding: Binding) -> SourceError:
    message = f"a block cannot change `{binding.name}`, which is declared outside it"
    return SourceError(span, message, "carry it in a `fold`, or work on a copy: `mut y <- x;`")


@contextmanager
def steady_counts(context: Context) -> Iterator[None]:
    """Around a loop: a count read from an outer `mut` is none if a later pass can find another."""
    first_site, first_count = len(context.sites), len(context.counted_variables)
    yield
    for variable, span in context.counted_variables[first_count:]:
        declared_at, changed_at = context.writes[variable][0], context.writes[variable][-1]
        if declared_at < first_site <= changed_at:
            message = f"`{variable.name}` cannot be a length, because a loop assigns it"
            note = Note(context.sites[changed_at].statement.span, "it is assigned here")
            raise SourceError(span, message, "", note)


def destructure(patterns: Iterable[tuple[tree.Pattern, Term]]) -> list[tuple[tree.Name, Term]]:
    """The names that the patterns bind, which must differ, each with its part of the term."""
    bound: dict[str, tuple[tree.Name, Term]] = {}
    for pattern, whole in patterns:
        for name, term in _parts(pattern, whole):
            if name.text in bound:
                raise SourceError(name.span, f"the name `{name.text}` is bound twice here")
            bound[name.text] = name, term
    return list(bound.values())


def _parts(pattern: tree.Pattern, term: Term) -> Iterator[tuple[tree.Name, Term]]:
    if isinstance(pattern, tree.Name):
        yield pattern, term
        return
    slots = term.slots()
    if len(slots) != len(pattern.slots):
        message = f"this pattern takes a tuple of {len(pattern.slots)}, not {describe(term.type)}"
        raise SourceError(pattern.span, message)
    for inner, slot in zip(pattern.slots, slots, strict=True):
        if not (isinstance(inner, tree.Name) and inner.text == "_"):
            yield from _parts(inner, slot)
