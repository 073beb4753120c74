"""The one table of scalar operations, read by typing, folding, the oracle and the emitter."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from mapal.ir import numerics
from mapal.ir.nodes import Prim
from mapal.ir.types import Scalar

ANY = frozenset(Scalar)
BOOLS = frozenset({Scalar.BOOL})
INTS = frozenset(scalar for scalar in Scalar if scalar.is_integer)
SIGNED = frozenset(scalar for scalar in Scalar if scalar.is_signed)
WORDS = frozenset({Scalar.U32, Scalar.U64})
HALVES = frozenset(scalar for scalar in Scalar if scalar.is_half)
FLOATS = frozenset({Scalar.F32, Scalar.F64})
NUMBERS = INTS | FLOATS  # those with arithmetic


@dataclass(frozen=True, slots=True)
class ScalarOp:
    """One operation on one family of types.

    `signature` has a letter for each operand and one for the result: `T` is one type from `over`,
    `b` is `bool` and `n` is any integer type. Only of results, `i` is `i32`, `u` and `f` are the
    unsigned and the float type as wide as `T`, and `*` is the type that the node asks for.
    In `cxx`, `{0}`, `{1}` and `{2}` are the operands and `{type}` is the result's type.
    """

    name: str
    signature: str
    over: frozenset[Scalar]
    numpy: Callable[..., Any]
    cxx: str
    cost: int = 1  # roughly, in GPU instructions

    @property
    def operands(self) -> str:
        return self.signature.partition("->")[0]

    @property
    def is_call(self) -> bool:
        """Whether `cxx` calls a function, so that its operands need no parentheses."""
        return self.cxx[0].isalpha()

    def accepts(self, scalars: Sequence[Scalar]) -> bool:
        if len(scalars) != len(self.operands):
            return False
        chosen = scalars[self.operands.index("T")]
        allowed = {"T": self.over & {chosen}, "b": BOOLS, "n": INTS}
        return all(s in allowed[letter] for letter, s in zip(self.operands, scalars, strict=True))

    def result_of(self, scalars: Sequence[Scalar]) -> Scalar:
        """The result's type, for every operation but a cast."""
        chosen, letter = scalars[self.operands.index("T")], self.signature[-1]
        if letter in "uf":
            return Scalar(f"{letter}{8 * chosen.bytes}")
        return {"T": chosen, "b": Scalar.BOOL, "i": Scalar.I32}[letter]

    def evaluate(self, operands: Sequence[Any], result: Scalar) -> Any:
        """Applies the operation to NumPy scalars or arrays, which broadcast."""
        target = (result.dtype,) if self.signature[-1] == "*" else ()
        with np.errstate(all="ignore"):
            return self.numpy(*operands, *target)


def _comparison(name: str, symbol: str, infix: frozenset[Scalar]) -> tuple[ScalarOp, ScalarOp]:
    """Floats compare in functions, which no compiler flag can make flush subnormals to zero.

    So do unsigned integers, where C++ compilers warn of a comparison that is always true.
    """
    function = getattr(np, name)
    return (
        ScalarOp(name, "TT->b", infix, function, f"({{0}} {symbol} {{1}})"),
        ScalarOp(name, "TT->b", NUMBERS - infix, function, f"{name}({{0}}, {{1}})"),
    )


SCALAR_OPS = (
    ScalarOp("add", "TT->T", FLOATS, np.add, "add({0}, {1})"),
    ScalarOp("sub", "TT->T", FLOATS, np.subtract, "sub({0}, {1})"),
    ScalarOp("mul", "TT->T", FLOATS, np.multiply, "mul({0}, {1})"),
    ScalarOp("div", "TT->T", FLOATS, np.divide, "divide({0}, {1})", cost=10),
    ScalarOp("inverse", "T->T", FLOATS, np.reciprocal, "inverse({0})", cost=9),
    ScalarOp("rem", "TT->T", FLOATS, np.fmod, "float_rem({0}, {1})", cost=50),
    ScalarOp("neg", "T->T", FLOATS, np.negative, "negate({0})"),
    ScalarOp("fma", "TTT->T", FLOATS, numerics.fma, "fused_mul_add({0}, {1}, {2})"),
    ScalarOp("sqrt", "T->T", FLOATS, np.sqrt, "square_root({0})", cost=10),
    ScalarOp("floor", "T->T", FLOATS, np.floor, "round_down({0})"),
    ScalarOp("ceil", "T->T", FLOATS, np.ceil, "round_up({0})"),
    ScalarOp("trunc", "T->T", FLOATS, np.trunc, "round_toward_zero({0})"),
    ScalarOp("round", "T->T", FLOATS, np.rint, "round_to_even({0})"),
    ScalarOp("abs", "T->T", FLOATS, np.abs, "float_abs({0})"),
    ScalarOp("copysign", "TT->T", FLOATS, numerics.copysign, "copy_sign({0}, {1})", cost=3),
    ScalarOp("is_nan", "T->b", FLOATS, np.isnan, "is_nan({0})"),
    ScalarOp("add", "TT->T", INTS, np.add, "wrapping_add({0}, {1})"),
    ScalarOp("sub", "TT->T", INTS, np.subtract, "wrapping_sub({0}, {1})"),
    ScalarOp("mul", "TT->T", INTS, np.multiply, "wrapping_mul({0}, {1})"),
    ScalarOp("div", "TT->T", INTS, numerics.quotient, "wrapping_div({0}, {1})", cost=5),
    ScalarOp("rem", "TT->T", INTS, numerics.remainder, "wrapping_rem({0}, {1})", cost=5),
    ScalarOp("neg", "T->T", INTS, np.negative, "wrapping_neg({0})"),
    ScalarOp("abs", "T->T", INTS, np.abs, "wrapping_abs({0})"),
    *_comparison("equal", "==", SIGNED | BOOLS),
    *_comparison("not_equal", "!=", SIGNED | BOOLS),
    *_comparison("less", "<", SIGNED),
    *_comparison("less_equal", "<=", SIGNED),
    *_comparison("greater", ">", SIGNED),
    *_comparison("greater_equal", ">=", SIGNED),
    ScalarOp("and", "TT->T", BOOLS, np.logical_and, "({0} && {1})"),
    ScalarOp("or", "TT->T", BOOLS, np.logical_or, "({0} || {1})"),
    ScalarOp("not", "T->T", BOOLS, np.logical_not, "(!{0})"),
    ScalarOp("and", "TT->T", INTS, np.bitwise_and, "{type}({0} & {1})"),
    ScalarOp("or", "TT->T", INTS, np.bitwise_or, "{type}({0} | {1})"),
    ScalarOp("xor", "TT->T", INTS, np.bitwise_xor, "{type}({0} ^ {1})"),
    ScalarOp("not", "T->T", INTS, np.invert, "{type}(~{0})"),
    ScalarOp("shift_left", "Tn->T", INTS, numerics.shift_left, "shift_left({0}, {1})"),
    ScalarOp("shift_right", "Tn->T", INTS, numerics.shift_right, "shift_right({0}, {1})"),
    ScalarOp("popcount", "T->i", INTS, numerics.popcount, "count_ones({0})"),
    ScalarOp("leading_zeros", "T->i", INTS, numerics.leading_zeros, "leading_zeros({0})", cost=2),
    ScalarOp("to_bits", "T->u", FLOATS | HALVES, numerics.to_bits, "to_bits({0})", cost=2),
    # For the library, where no result depends on which of the patterns of NaN this gives for one.
    ScalarOp("raw_bits", "T->u", FLOATS, numerics.to_bits, "raw_bits({0})", cost=0),
    ScalarOp("from_bits", "T->f", WORDS, numerics.from_bits, "from_bits<{type}>({0})"),
    ScalarOp("min", "TT->T", NUMBERS, numerics.minimum, "minimum({0}, {1})"),
    ScalarOp("max", "TT->T", NUMBERS, numerics.maximum, "maximum({0}, {1})"),
    ScalarOp("attains", "TT->b", NUMBERS, numerics.attains, "attains({0}, {1})", cost=2),
    ScalarOp("limit", "TT->T", FLOATS, numerics.limit, "limit_magnitude({0}, {1})"),
    ScalarOp("select", "bTT->T", ANY, numerics.select, "({0} ? {1} : {2})"),
    ScalarOp("cast", "T->*", ANY, numerics.cast, "convert<{type}>({0})"),
)

_BY_NAME = {op.name: [row for row in SCALAR_OPS if row.name == op.name] for op in SCALAR_OPS}


def find(name: str, scalars: Sequence[Scalar]) -> ScalarOp | None:
    """The row for operands of these types, if there is one."""
    return _find(name, *scalars)


@cache
def _find(name: str, *scalars: Scalar) -> ScalarOp | None:
    return next((op for op in _BY_NAME.get(name, ()) if op.accepts(scalars)), None)


def lookup(name: str, scalars: Sequence[Scalar]) -> ScalarOp:
    op = find(name, scalars)
    if op is None:
        raise TypeError(f"`{name}` does not take ({', '.join(map(str, scalars))})")
    return op


def row_of(node: Prim) -> ScalarOp:
    return lookup(node.op, [value.type.scalar for value in node.inputs])
