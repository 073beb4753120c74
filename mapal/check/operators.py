"""Operators, as rows of the scalar table, and the fusing that `@fma` asks for."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace

from mapal.check import typed, types
from mapal.check.context import Context
from mapal.check.terms import HALF_HINT, Term, conversion_hint, describe
from mapal.diagnostics import SourceError
from mapal.ir.nodes import Span
from mapal.ir.scalar_ops import ANY, BOOLS, FLOATS, HALVES, INTS, NUMBERS
from mapal.ir.types import Scalar
from mapal.syntax import habits, tree
from mapal.syntax.precedence import infix

_FAMILIES = {
    NUMBERS: "numbers",
    INTS: "integers",
    FLOATS: "floats",
    BOOLS: "`bool` values",
    INTS | BOOLS: "an integer or a `bool`",
    FLOATS | HALVES: "a float",
    NUMBERS | BOOLS: "numbers or `bool` values",
    ANY: "numbers or `bool` values",
}
_ARITHMETIC = {
    "+": ("add", NUMBERS),
    "-": ("sub", NUMBERS),
    "*": ("mul", NUMBERS),
    "/": ("div", NUMBERS),
    "%": ("rem", NUMBERS),
    "&": ("and", INTS),
    "|": ("or", INTS),
    "^": ("xor", INTS),
    "&&": ("and", BOOLS),
    "||": ("or", BOOLS),
}
_COMPARISONS = {
    "==": ("equal", NUMBERS | BOOLS),
    "!=": ("not_equal", NUMBERS | BOOLS),
    "<": ("less", NUMBERS),
    "<=": ("less_equal", NUMBERS),
    ">": ("greater", NUMBERS),
    ">=": ("greater_equal", NUMBERS),
}
_SHIFTS = {"<<": "shift_left", ">>": "shift_right"}


def require_family(span: Span, user: str, family: frozenset[Scalar], term: Term) -> None:
    if isinstance(width := types.resolved(term.type), types.Width):
        width.has_arithmetic |= family.isdisjoint(HALVES)
    if (scalar := types.scalar_of(term.type)) not in family:
        if scalar in HALVES and family >= FLOATS:
            raise SourceError(span, f"`{user}` does not take `{scalar}`", HALF_HINT)
        message = f"`{user}` needs {_FAMILIES[family]}, not {describe(term.type)}"
        raise SourceError(span, message, _family_hint(user, family, term.type))


def _family_hint(user: str, family: frozenset[Scalar], found: types.Type) -> str:
    if isinstance(found, types.Array):
        return "work on an array's elements with `map`"
    if found is Scalar.BOOL and family == NUMBERS:
        return "`b as i32` is 1 or 0"
    return habits.POWER * (user == "^" and types.scalar_of(found) in FLOATS)


def require_elements(span: Span, user: str, family: frozenset[Scalar], type_: types.Type) -> None:
    """`require_family`, for a type that no one term has."""
    require_family(span, user, family, Term(typed.Operand(type_), span))


def require_alike(span: Span, user: str, family: frozenset[Scalar], *terms: Term) -> types.Type:
    """The one type, from `family`, that all the terms have."""
    first = terms[0]
    for term in terms:
        require_family(span, user, family, term)
        if not types.unify(first.type, term.type):
            found = f"{describe(first.type)} and {describe(term.type)}"
            odd, other = (first, term) if types.scalar_of(first.type) in INTS else (term, first)
            hint = conversion_hint(odd, other.type)
            raise SourceError(span, f"`{user}` needs operands of one type, not {found}", hint)
    return first.type


def prefix(context: Context, span: Span, operator: str, term: Term) -> Term:
    if operator == "!":
        require_family(span, operator, INTS | BOOLS, term)
        return context.compute(typed.Prim, span, term.type, term, op="not")
    require_family(span, operator, NUMBERS, term)
    result = context.compute(typed.Prim, span, term.type, term, op="neg")
    return replace(result, known=term.known.negated())


def cast(context: Context, span: Span, term: Term, target: types.Type) -> Term:
    require_family(span, "as", ANY, term)
    if types.scalar_of(target) not in NUMBERS | HALVES:
        hint = "compare instead: `x != 0`" * (target is Scalar.BOOL)
        raise SourceError(span, f"`as` converts to a number type, not to `{target}`", hint)
    return context.compute(typed.Prim, span, target, term, op="cast")


def apply_steps(
    context: Context,
    left: Term,
    steps: Iterable[tree.Step],
    check: Callable[[Context, tree.Expression], Term],
) -> Term:
    """`left` and the steps after it. `check` evaluates each right operand when its turn comes."""
    pending = deque(steps)
    while pending:
        step = pending.popleft()
        fusing = context.fuses and types.scalar_of(left.type) in FLOATS
        if fusing and _is_sum(step) and (product := _factors(step.operand)):
            a, b = (check(context, factor) for factor in product)
            require_alike(step.span, "*", NUMBERS, a, b)
            require_alike(step.span, step.operator, NUMBERS, left, a)
            left = _fma(context, step, _signed(context, step, a), b, left)
        elif fusing and step.operator == "*" and pending and _takes_left_product(pending[0]):
            b = check(context, step.operand)
            require_alike(step.span, "*", NUMBERS, left, b)
            step = pending.popleft()
            c = check(context, step.operand)
            require_alike(step.span, step.operator, NUMBERS, left, c)
            left = _fma(context, step, left, b, _signed(context, step, c))
        else:
            left = _binary(context, step, left, check(context, step.operand))
    return left


def _binary(context: Context, step: tree.Step, left: Term, right: Term) -> Term:
    span, operator = step.span, step.operator
    if operator in _SHIFTS:
        require_family(span, operator, INTS, left)
        require_family(span, operator, INTS, right)
        return context.compute(typed.Prim, span, left.type, left, right, op=_SHIFTS[operator])
    op, family = _ARITHMETIC.get(operator) or _COMPARISONS[operator]
    type_ = require_alike(span, operator, family, left, right)
    if operator in _COMPARISONS:
        return context.compute(typed.Prim, span, Scalar.BOOL, left, right, op=op)
    result = context.compute(typed.Prim, span, type_, left, right, op=op)
    return Term(result.operand, span, left.known.combined(operator, right.known))


def _is_sum(step: tree.Step) -> bool:
    return step.operator in ("+", "-")


def _takes_left_product(step: tree.Step) -> bool:
    """A sum fuses the product on its left only if there is none on its right."""
    return _is_sum(step) and _factors(step.operand) is None


def _factors(node: tree.Expression) -> tuple[tree.Expression, tree.Expression] | None:
    if isinstance(node, tree.Infix) and node.steps[-1].operator == "*":
        return infix(node.first, node.steps[:-1]), node.steps[-1].operand
    return None


def _signed(context: Context, step: tree.Step, term: Term) -> Term:
    return prefix(context, step.span, "-", term) if step.operator == "-" else term


def _fma(context: Context, step: tree.Step, a: Term, b: Term, c: Term) -> Term:
    return context.compute(typed.Prim, step.span, a.type, a, b, c, op="fma")
