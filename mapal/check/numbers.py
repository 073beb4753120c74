"""The types and values of literals, and of what is computed from literals alone."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import partial

from mapal.check import typed, types
from mapal.check.context import Context
from mapal.check.terms import NOTHING, Known, Term
from mapal.diagnostics import SourceError
from mapal.ir.nodes import Constant
from mapal.ir.numerics import nearest_float
from mapal.ir.poly import Poly
from mapal.ir.scalar_ops import lookup
from mapal.ir.types import Scalar
from mapal.syntax import tree

LIBRARY_CONSTANTS = {"PI": "3.14159265358979323846264338327950288", "INF": "inf", "NAN": "nan"}


def literal(context: Context, node: tree.Number | tree.Boolean) -> Term:
    if isinstance(node, tree.Boolean):
        return Term(context.literal(Scalar.BOOL, partial(Constant, number=node.value)), node.span)
    default = Scalar.F64 if isinstance(node, tree.Decimal) else Scalar.I32
    type_ = Scalar(node.suffix) if node.suffix else types.Width(default)
    if isinstance(node, tree.Decimal):
        return Term(context.literal(type_, partial(_float_value, node.text)), node.span)
    known = NOTHING
    if not node.suffix:
        known = Known(Poly.of(node.value), count=node.value if node.value > 0 else None)
    return Term(context.literal(type_, partial(_integer_value, node)), node.span, known)


def fits(node: tree.Integer, scalar: Scalar) -> bool:
    least, greatest = scalar.limits
    return least <= node.value <= greatest and (scalar.is_signed or not node.negative)


def _integer_value(node: tree.Integer, scalar: Scalar) -> Constant:
    if not fits(node, scalar):
        least, greatest = scalar.limits
        text = f"`{'-' * node.negative}{node.magnitude}`" if node.magnitude < 10**30 else "this"
        hint = f"`{scalar}` holds {least} to {greatest}"
        raise SourceError(node.span, f"{text} does not fit `{scalar}`", hint)
    return Constant(scalar, node.value)


def _float_value(text: str, scalar: Scalar) -> Constant:
    """Python rounds correctly to `f64`, which also settles exponents too wild to expand."""
    wide = float(text)
    if scalar is Scalar.F64 or wide == 0 or not math.isfinite(wide):
        return Constant(scalar, wide)
    may_be_a_tie = (math.frexp(wide)[0] * 2**25).is_integer()  # only then is rounding twice wrong
    if scalar is Scalar.F32 and abs(wide) < 1e38 and not may_be_a_tie:
        return Constant(scalar, wide)
    return Constant(scalar, nearest_float(Fraction(text), scalar.dtype))


def is_integer_division(statement: typed.Statement) -> bool:
    return (
        isinstance(statement, typed.Prim)
        and statement.op in ("div", "rem")
        and types.final_scalar(statement.operands[0].type).is_integer
    )


def fold(
    statements: Iterable[typed.Statement], numbers: Mapping[typed.Literal, Constant]
) -> dict[typed.Operand, Constant]:
    """The literals, and what operators compute from them alone without dividing by zero."""
    values: dict[typed.Operand, Constant] = dict(numbers.items())
    for statement in statements:
        if not isinstance(statement, typed.Prim) or statement.target is None:
            continue
        inputs = [values[operand] for operand in statement.operands if operand in values]
        if len(inputs) < len(statement.operands):
            continue
        if is_integer_division(statement) and inputs[1].number == 0:
            continue
        op = lookup(statement.op, [value.type.scalar for value in inputs])
        result = types.final_scalar(statement.target.type)
        values[statement.target] = Constant(result, op.evaluate([v.number for v in inputs], result))
    return values
