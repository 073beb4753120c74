"""Integer polynomials in canonical form: the one type for sizes, indices and addresses.

Arithmetic is exact. Two polynomials are equal when their terms are, and a quotient or remainder
that is not constant counts as one more unknown, so `2 * N / 2` is not `N`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeAlias


class Symbol(NamedTuple):
    """An unknown integer. Sizes have rank 0; analyses number their own unknowns from 1."""

    name: str
    rank: int = 0

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Division:
    """`dividend / divisor` toward zero, or with `operator` `%` its remainder."""

    dividend: Poly
    operator: str
    divisor: int

    def __str__(self) -> str:
        return self.render(str)

    def render(self, name: Callable[[Symbol], str], spelt: Spelt = None) -> str:
        if spelt and self in spelt:
            return spelt[self]
        dividend = self.dividend.render(name, spelt)
        if len(self.dividend.terms) > 1:
            dividend = f"({dividend})"
        return f"({dividend} {self.operator} {self.divisor})"


Atom: TypeAlias = Symbol | Division
Monomial: TypeAlias = tuple[Atom, ...]
Spelt: TypeAlias = Mapping[Division, str] | None  # divisions that have a text of their own


def atom_order(atom: Atom) -> tuple[int, bool, str]:
    """A total order in which an atom comes after every atom that it is made from."""
    if isinstance(atom, Symbol):
        return atom.rank, False, atom.name
    text = str(atom)
    return max(symbol.rank for symbol in atom.dividend.symbols), True, f"{len(text):09}{text}"


@lru_cache(maxsize=4096)
def _monomial_order(monomial: Monomial) -> tuple[int, list[tuple[int, bool, str]]]:
    return -len(monomial), [atom_order(atom) for atom in monomial]


@dataclass(frozen=True, slots=True)
class Poly:
    """A sum of monomials with non-zero coefficients, highest degree first."""

    terms: tuple[tuple[Monomial, int], ...] = ()

    @staticmethod
    def of(value: Poly | Atom | int) -> Poly:
        if isinstance(value, Poly):
            return value
        if isinstance(value, int):
            return Poly((((), value),) if value else ())
        return Poly((((value,), 1),))

    @staticmethod
    def sum(terms: Iterable[tuple[Monomial, int]]) -> Poly:
        totals: dict[Monomial, int] = {}
        for monomial, coefficient in terms:
            totals[monomial] = totals.get(monomial, 0) + coefficient
        kept = [term for term in totals.items() if term[1]]
        if len(kept) > 1:
            kept.sort(key=lambda term: _monomial_order(term[0]))
        return Poly(tuple(kept))

    @staticmethod
    def product(factors: Iterable[Poly]) -> Poly:
        result = Poly.of(1)
        for factor in factors:
            result *= factor
        return result

    def __add__(self, other: Poly | int) -> Poly:
        number = other if isinstance(other, int) else other.constant
        if number is None:
            return Poly.sum(self.terms + Poly.of(other).terms)
        terms = self.terms
        if terms and not terms[-1][0]:
            terms, number = terms[:-1], number + terms[-1][1]
        return Poly((*terms, ((), number)) if number else terms)

    def __neg__(self) -> Poly:
        return self._scaled(-1)

    def __sub__(self, other: Poly | int) -> Poly:
        return self + -other

    def __mul__(self, other: Poly | int) -> Poly:
        if (factor := other if isinstance(other, int) else other.constant) is not None:
            return self._scaled(factor)
        if (factor := self.constant) is not None:
            return Poly.of(other)._scaled(factor)
        return Poly.sum(
            (tuple(sorted(left + right, key=atom_order)), a * b)
            for left, a in self.terms
            for right, b in Poly.of(other).terms
        )

    def _scaled(self, factor: int) -> Poly:
        if factor == 1:
            return self
        return Poly(tuple([(monomial, c * factor) for monomial, c in self.terms if factor]))

    def quotient(self, divisor: int) -> Poly:
        """Division toward zero by a positive constant."""
        if (value := self.constant) is not None:
            return Poly.of(value // divisor if value >= 0 else -(-value // divisor))
        return Poly.of(Division(self, "/", divisor))

    def remainder(self, divisor: int) -> Poly:
        """What `quotient` leaves; it has the dividend's sign."""
        if self.constant is not None:
            return self - self.quotient(divisor) * divisor
        return Poly.of(Division(self, "%", divisor))

    def divided_by(self, factor: Poly) -> Poly | None:
        """The polynomial that `factor` multiplies to this one, if `factor` is one such term."""
        if self == factor:
            return Poly.of(1)
        if len(factor.terms) != 1:
            return None
        ((atoms, scale),) = factor.terms
        terms = []
        for monomial, coefficient in self.terms:
            rest = list(monomial)
            for atom in atoms:
                if atom not in rest:
                    return None
                rest.remove(atom)
            if coefficient % scale:
                return None
            terms.append((tuple(rest), coefficient // scale))
        return Poly.sum(terms)

    @property
    def constant(self) -> int | None:
        """The value, if there are no unknowns."""
        if not self.terms:
            return 0
        monomial, coefficient = self.terms[0]
        return None if monomial else coefficient

    @property
    def atoms(self) -> tuple[Atom, ...]:
        return tuple(dict.fromkeys(atom for monomial, _ in self.terms for atom in monomial))

    @property
    def symbols(self) -> tuple[Symbol, ...]:
        """Every symbol mentioned, those under a division included."""
        found: dict[Symbol, None] = {}
        for atom in self.atoms:
            found |= dict.fromkeys([atom] if isinstance(atom, Symbol) else atom.dividend.symbols)
        return tuple(found)

    def linear_in(self, atom: Atom) -> tuple[Poly, Poly] | None:
        """`(slope, rest)` with `self == slope * atom + rest`, unless `atom` has a power."""
        slope, rest = [], []
        for monomial, coefficient in self.terms:
            if atom not in monomial:
                rest.append((monomial, coefficient))
            elif monomial.count(atom) == 1:
                at = monomial.index(atom)
                slope.append((monomial[:at] + monomial[at + 1 :], coefficient))
            else:
                return None
        return Poly.sum(slope), Poly(tuple(rest))

    def substitute(self, values: Mapping[Symbol, Poly]) -> Poly:
        if not values or self.constant is not None:
            return self

        def replaced(atom: Atom) -> Poly:
            if isinstance(atom, Symbol):
                return values.get(atom, Poly.of(atom))
            dividend = atom.dividend.substitute(values)
            divide = dividend.quotient if atom.operator == "/" else dividend.remainder
            return divide(atom.divisor)

        return Poly.sum(
            term
            for monomial, coefficient in self.terms
            for term in (Poly.product(map(replaced, monomial)) * coefficient).terms
        )

    def evaluate(self, values: Mapping[Symbol, int]) -> int:
        """The value, given one for every symbol."""
        result = self.substitute({name: Poly.of(values[name]) for name in self.symbols}).constant
        assert result is not None
        return result

    def render(self, name: Callable[[Symbol], str], spelt: Spelt = None) -> str:
        """The usual infix notation, which Mapal and C++ share."""
        text = ""
        for monomial, coefficient in self.terms:
            factors = [
                name(a) if isinstance(a, Symbol) else a.render(name, spelt) for a in monomial
            ]
            if abs(coefficient) != 1 or not factors:
                factors.insert(0, str(abs(coefficient)))
            sign = (" - " if coefficient < 0 else " + ") if text else "-" * (coefficient < 0)
            text += sign + " * ".join(factors)
        return text or "0"

    def __str__(self) -> str:
        return self.render(str)
