"""Proves that integer polynomials are not negative, from others known not to be.

The method is to eliminate unknowns, newest first, each by one of its bounds. It is sound and
deliberately incomplete: a proof that would take long is given up.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from mapal.ir.poly import Atom, Division, Monomial, Poly, Symbol, atom_order
from mapal.ir.types import MAX_DIMENSION

_STEPS_PER_PROOF = 80
# Once one function has spent this many steps on proofs that failed, it tries only short ones.
_STEPS_IN_VAIN, _STEPS_PER_SHORT_PROOF = 20_000, 4
_BOUNDS_PER_ATOM = 6  # the latest ones, which are the likeliest to matter
_ONE = Poly.of(1)
_Item = TypeVar("_Item")
_Terms: TypeAlias = tuple[tuple[Monomial, int], ...]  # of a polynomial, and far quicker to hash


@dataclass(frozen=True, slots=True)
class _Bound:
    """`scale * atom` is at least, or at most, `limit`. The scale is positive."""

    scale: Poly
    limit: Poly


class Facts:
    """A symbol of which nothing is known is a size."""

    def __init__(self) -> None:
        self._ranges: dict[_Terms, list[tuple[int | None, int | None]]] = defaultdict(list)
        self._bounds: dict[tuple[Atom, bool], list[_Bound]] = defaultdict(list)
        self._types: dict[Atom, tuple[int, int]] = {}
        self._cases: dict[Atom, tuple[Poly, ...]] = {}
        self._undo: list[Callable[[], object]] = []
        self._steps = self._steps_in_vain = 0

    @contextmanager
    def scope(self) -> Iterator[None]:
        """What is assumed inside is forgotten afterwards."""
        mark = len(self._undo)
        yield
        while len(self._undo) > mark:
            self._undo.pop()()

    def declare(self, symbol: Symbol, least: int, greatest: int) -> None:
        self._types[symbol] = least, greatest

    def declare_one_of(self, symbol: Symbol, *cases: Poly) -> None:
        self._cases[symbol] = cases
        lows, highs = zip(*map(self.interval, cases), strict=True)
        self.assume_between(Poly.of(symbol), Poly.of(min(lows)), Poly.of(max(highs)))

    def assume_between(self, value: Poly, least: Poly, greatest: Poly) -> None:
        self.assume(value - least)
        self.assume(greatest - value)

    def assume(self, poly: Poly) -> None:
        """`poly >= 0`."""
        if poly.constant is not None:
            return
        self._assume_range(poly)
        atom = max(poly.atoms, key=atom_order)
        if (line := poly.linear_in(atom)) and (slope := line[0].constant):
            limit = -line[1] if slope > 0 else line[1]
            self.assume_scaled(atom, Poly.of(abs(slope)), limit, is_lower=slope > 0)

    def assume_scaled(self, atom: Atom, scale: Poly, limit: Poly, *, is_lower: bool) -> None:
        """`scale * atom` is at least, or at most, `limit`, where `scale` is positive."""
        if limit.constant is None or scale.constant is None:
            self._push(self._bounds[atom, is_lower], _Bound(scale, limit))
        low, high = self.interval(limit)
        if scale.constant is not None:
            slack = (
                Poly.of(atom) + -low // scale.constant
                if is_lower
                else Poly.of(high // scale.constant) - Poly.of(atom)
            )
            self._assume_range(slack)

    def _assume_range(self, poly: Poly) -> None:
        shape, sign, offset = _normal(poly)
        low, high = self._range(shape)
        if sign > 0:
            low = -offset if low is None else max(low, -offset)
        else:
            high = offset if high is None else min(high, offset)
        self._push(self._ranges[shape], (low, high))

    def _push(self, stack: list[_Item], item: _Item) -> None:
        stack.append(item)
        self._undo.append(stack.pop)

    def _range(self, shape: _Terms) -> tuple[int | None, int | None]:
        known = self._ranges.get(shape)
        return known[-1] if known else (None, None)

    def interval(self, poly: Poly) -> tuple[int, int]:
        """Constants between which `poly` lies."""
        least = greatest = 0
        for monomial, coefficient in poly.terms:
            low = high = coefficient
            for atom in monomial:
                bottom, top = self._atom_interval(atom)
                corners = (low * bottom, low * top, high * bottom, high * top)
                low, high = min(corners), max(corners)
            least, greatest = least + low, greatest + high
        return least, greatest

    def _atom_interval(self, atom: Atom) -> tuple[int, int]:
        if isinstance(atom, Symbol):
            least, greatest = self._types.get(atom, (0, MAX_DIMENSION))
        else:
            least, greatest = self.interval(atom.dividend)
            if atom.operator == "/":
                least, greatest = least // atom.divisor, max(greatest, 0) // atom.divisor
            else:
                least, greatest = (1 - atom.divisor) * (least < 0), atom.divisor - 1
        low, high = self._range((((atom,), 1),))
        return (
            least if low is None else max(least, low),
            greatest if high is None else min(greatest, high),
        )

    @property
    def is_hopeful(self) -> bool:
        return self._steps_in_vain < _STEPS_IN_VAIN

    def between(self, value: Poly, least: Poly | int, greatest: Poly | int) -> bool:
        return self.nonnegative(value - least) and self.nonnegative(-value + greatest)

    def nonnegative(self, poly: Poly) -> bool:
        self._steps = allowed = _STEPS_PER_PROOF if self.is_hopeful else _STEPS_PER_SHORT_PROOF
        if self._prove(poly):
            return True
        self._steps_in_vain += allowed - self._steps
        return False

    def _prove(self, poly: Poly) -> bool:
        self._steps -= 1
        if (value := poly.constant) is not None:
            return value >= 0
        least, greatest = self.interval(poly)
        if least >= 0 or greatest < 0 or self._steps < 0:
            return least >= 0
        shape, sign, offset = _normal(poly)
        known = self._range(shape)[sign < 0]
        if known is not None and sign * known + offset >= 0:
            return True
        atom = max(poly.atoms, key=atom_order)
        if (line := poly.linear_in(atom)) is None:
            return False
        slope, rest = line
        if atom in self._cases and all(self._prove(slope * c + rest) for c in self._cases[atom]):
            return True
        rises = self._prove(slope)
        if not (rises or self._prove(-slope)):
            return False
        # Among integers, `scale * poly > -scale` is enough.
        return any(
            self._prove(slope * bound.limit + (rest + 1) * bound.scale - 1)
            for bound in self._bounds_of(atom, is_lower=rises)
        )

    def _bounds_of(self, atom: Atom, *, is_lower: bool) -> Iterator[_Bound]:
        yield from self._bounds.get((atom, is_lower), [])[: -_BOUNDS_PER_ATOM - 1 : -1]
        if isinstance(atom, Division) and atom.operator == "/" and self._prove(atom.dividend):
            yield _Bound(Poly.of(atom.divisor), atom.dividend - (atom.divisor - 1) * is_lower)
        yield _Bound(_ONE, Poly.of(self._atom_interval(atom)[not is_lower]))


def _normal(poly: Poly) -> tuple[_Terms, int, int]:
    """`(shape, sign, offset)` with `poly == sign * shape + offset`. `p` and `-p` share one."""
    offset = 0 if poly.terms[-1][0] else poly.terms[-1][1]
    sign = 1 if poly.terms[0][1] > 0 else -1
    terms = (poly * sign).terms
    return terms[:-1] if offset else terms, sign, offset
