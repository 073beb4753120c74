"""A rebuilder that writes new loops and branches as Python functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import TypeAlias

from mapal.ir.builder import like
from mapal.ir.nodes import Constant, Region, Value
from mapal.ir.poly import Atom, Monomial, Poly, Symbol
from mapal.ir.rewrite.rebuild import Rebuilder
from mapal.ir.types import I32, Scalar

Values: TypeAlias = Sequence[Value]


class Speller(Rebuilder):
    def op(self, name: str, first: Value, *others: Value | int) -> Value:
        """A Python integer takes the type of the first operand."""
        scalar = first.type.scalar
        operands = (Constant(scalar, x) if isinstance(x, int) else x for x in others)
        return self.out.prim(name, first, *operands)

    def integer(self, poly: Poly, scalar: Scalar = Scalar.I32) -> Value:
        """A polynomial in sizes, by wrapping arithmetic. Unlike a dimension it may be negative."""
        least, greatest = scalar.limits
        total: Value = Constant(scalar, 0)
        for monomial, coefficient in poly.terms:
            wrapped = Constant(scalar, (coefficient - least) % (greatest - least + 1) + least)
            total = self.op("add", total, self._term(wrapped, monomial))
        return total

    def _term(self, product: Value, sizes: Monomial) -> Value:
        for size in sizes:
            factor = self.out.prim("cast", self._atom(size), to=product.type.scalar)
            product = self.op("mul", product, factor)
        return product

    def _atom(self, atom: Atom) -> Value:
        """A division must not pass for a dimension: proofs would take it to be in range."""
        if isinstance(atom, Symbol):
            return self.out.size(Poly.of(atom))
        dividend, divisor = self.integer(atom.dividend, Scalar.I64), atom.divisor
        op = "div" if atom.operator == "/" else "rem"
        return self.op(op, dividend, min(divisor, Scalar.I64.limits[1]))

    def at(self, arrays: Values, *indices: Value) -> list[Value]:
        return [reduce(self.out.index, indices, array) for array in arrays]

    def body(self, params: Values, build: Callable[..., Values]) -> Region:
        with self.nested(*params) as inner:
            return inner.finish(*build(*params))

    def tabulate(self, extent: Poly, element: Callable[[Value], Values]) -> Values:
        return self.out.map(extent, self.body([Value(I32)], element))

    def repeat(
        self, extent: Poly, state: Values, step: Callable[[Value, Values], Values]
    ) -> Values:
        body = self.body([Value(I32), *like(state)], lambda i, *carried: step(i, carried))
        return self.out.fold(extent, state, body)

    def fieldwise(self, fields: Values, ops: Sequence[str]) -> Region:
        """A `combine` that applies one operation to each field."""
        lefts, rights = like(fields), like(fields)
        return self.body([*lefts, *rights], lambda *_: list(map(self.op, ops, lefts, rights)))

    def by_sizes(self, low: Poly, high: Poly, *arms: Callable[[], Values]) -> Values:
        """The first arm if `low <= high`, or else the second. Near the line, either will do."""
        if (gap := (high - low).constant) is not None:
            return arms[gap < 0]()
        return self.choose(self.op("less_equal", self._roughly(low), self._roughly(high)), *arms)

    def _roughly(self, count: Poly) -> Value:
        """As a float, which cannot wrap."""
        terms = [self._term(Constant(Scalar.F64, scale), sizes) for sizes, scale in count.terms]
        return reduce(partial(self.op, "add"), terms) if terms else Constant(Scalar.F64, 0)

    def choose(self, test: Value, *arms: Callable[[], Values]) -> Values:
        return self.out.switch(test, (1,), [self.body((), arm) for arm in arms])
