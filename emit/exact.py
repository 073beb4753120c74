"""Sizes with steps that 64 bits might not hold, such as `A * B * C % 7`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from math import prod

from mapal.emit.code import call
from mapal.ir.poly import Division, Poly, Symbol
from mapal.ir.program import Function, Program
from mapal.ir.types import MAX_DIMENSION


def fits_64_bits(poly: Poly) -> bool:
    return _magnitude(poly) < 2**63


def exactly(poly: Poly, name: Callable[[Symbol], str], scope: str = "") -> str:
    """`poly` in an integer type that is wide enough for every step of it."""
    if fits_64_bits(poly):
        return poly.render(name)
    wide = f"{scope}ExactInteger<{(_magnitude(poly).bit_length() + 2) // 32 + 1}>"

    def constant(value: int) -> str:
        high, low = divmod(value, 10**18)
        return f"({constant(high)} * {10**18} + {low})" if high else f"{wide}({low})"

    text = poly.render(lambda size: f"{wide}({name(size)})")
    return re.sub(r"\b\d{19,}\b", lambda digits: constant(int(digits[0])), text)


def wide_divisions(
    program: Program, function: Function, name: Callable[[Symbol], str]
) -> dict[Division, str]:
    """Those that an `int64_t` could get wrong, each with a text that cannot.

    Sums and products come right again as they wrap, and so does a dividend that is near a length.
    """
    if not function.sizes:
        return {}
    lengths = {extent for param in function.body.params for extent in param.type.shape}
    lengths.update(*(e.dimensions for e in program.entries if e.function == function.name))
    for node in function.body.walk():
        lengths.update(node.sizes, *(value.type.shape for value in node.results))

    def may_overflow(division: Division) -> bool:
        if fits_64_bits(Poly.of(division)):
            return False
        gaps = ((division.dividend - length).constant for length in lengths)
        is_near = any(gap is not None and abs(gap) <= MAX_DIMENSION for gap in gaps)
        return not (is_near and division.divisor <= MAX_DIMENSION)

    wide = filter(may_overflow, set(_divisions(lengths)))
    return {each: call("int64_t", exactly(Poly.of(each), name)) for each in wide}


def _divisions(polys: Iterable[Poly]) -> Iterator[Division]:
    for atom in (atom for poly in polys for atom in poly.atoms):
        if isinstance(atom, Division):
            yield atom
            yield from _divisions([atom.dividend])


def _magnitude(poly: Poly) -> int:
    """A bound on every number met in computing `poly`, when each size is in range."""
    return sum(
        abs(coefficient)
        * prod(
            MAX_DIMENSION
            if isinstance(atom, Symbol)
            else max(_magnitude(atom.dividend), atom.divisor)
            for atom in monomial
        )
        for monomial, coefficient in poly.terms
    )
