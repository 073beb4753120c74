"""Integers as polynomials in sizes and in other integers, exact up to wrapping."""

from __future__ import annotations

from collections.abc import Iterable

from mapal.ir.analysis.links import makers_of
from mapal.ir.nodes import CheckIndex, Constant, Node, Prim, Size, Value
from mapal.ir.poly import Poly, Symbol
from mapal.ir.types import I32

_MOST_DEPTH = 6  # anything deeper is not index arithmetic


class Congruences:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self.definitions = makers_of(nodes)
        self.values: dict[Symbol, Value] = {}  # the integers that are not looked into
        self._symbols: dict[Value, Symbol] = {}

    def of(self, value: Value, depth: int = _MOST_DEPTH) -> Poly:
        if isinstance(value, Constant):
            return Poly.of(int(value.number))
        match self.definitions.get(value) if depth else None:
            case Size(sizes=(extent,)):
                return extent
            case CheckIndex(inputs=(index,)) if index.type == I32:
                return self.of(index, depth - 1)
            case Prim(op="add" | "sub" | "mul" as op, inputs=operands):
                a, b = (self.of(operand, depth - 1) for operand in operands)
                if op != "mul":
                    return a + b if op == "add" else a - b
                if len(a.terms) * len(b.terms) <= _MOST_DEPTH:
                    return a * b
        if value not in self._symbols:
            symbol = self._symbols[value] = Symbol(value.name, len(self._symbols) + 1)
            self.values[symbol] = value
        return Poly.of(self._symbols[value])


def is_of_sizes(poly: Poly) -> bool:
    """Whether it is made of sizes and constants by `+`, `-` and `*` alone."""
    return all(isinstance(atom, Symbol) and atom.rank == 0 for atom in poly.atoms)


def is_natural(poly: Poly) -> bool:
    """Whether it is made of sizes, and plainly not negative."""
    return is_of_sizes(poly) and all(coefficient > 0 for _, coefficient in poly.terms)
