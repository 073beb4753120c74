"""Polynomials are canonical, and compute what Python's integers do."""

from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mapal.ir.poly import Poly, Symbol

m, n = Symbol("M"), Symbol("N")
M, N = Poly.of(m), Poly.of(n)
VALUES = {m: -7, n: 12}


def combined(children):
    """Each strategy gives a polynomial together with its value at `VALUES`."""
    pairs, divisions = st.tuples(children, children), st.tuples(children, st.integers(1, 5))
    return st.one_of(
        pairs.map(lambda p: (p[0][0] + p[1][0], p[0][1] + p[1][1])),
        pairs.map(lambda p: (p[0][0] - p[1][0], p[0][1] - p[1][1])),
        pairs.map(lambda p: (p[0][0] * p[1][0], p[0][1] * p[1][1])),
        divisions.map(lambda d: (d[0][0].quotient(d[1]), int(Fraction(d[0][1], d[1])))),
        divisions.map(
            lambda d: (d[0][0].remainder(d[1]), d[0][1] - d[1] * int(Fraction(d[0][1], d[1])))
        ),
    )


leaves = st.sampled_from([m, n, -3, 0, 1, 2]).map(lambda x: (Poly.of(x), VALUES.get(x, x)))
valued = st.recursive(leaves, combined, max_leaves=6)
polys = valued.map(lambda pair: pair[0])


@given(valued)
def test_evaluation_is_exact(pair):
    poly, value = pair
    assert poly.evaluate(VALUES) == value


@given(polys, polys, polys)
def test_ring_laws_hold_as_equality(a, b, c):
    assert (a + b) + c == c + (b + a)
    assert (a * b) * c == c * (b * a)
    assert a * (b + c) == a * b + a * c
    assert a - a == Poly.of(0)


@given(polys, valued)
def test_substitution_commutes_with_evaluation(poly, pair):
    replacement, value = pair
    assert poly.substitute({n: replacement}).evaluate(VALUES) == poly.evaluate(VALUES | {n: value})


def test_a_quotient_is_one_more_unknown():
    assert (N * 2).quotient(2) != N
    assert (N + 1).quotient(2) == (Poly.of(1) + N).quotient(2)
    assert (N + M).quotient(2).symbols == (m, n)
    assert N.quotient(2).constant is None
    assert (Poly.of(-7).quotient(2).constant, Poly.of(-7).remainder(2).constant) == (-3, -1)


@pytest.mark.parametrize(
    ("poly", "factor", "expected"),
    [
        (M * N * 6 + N * 2, N * 2, M * 3 + 1),
        (N + 1, N + 1, Poly.of(1)),
        (Poly.of(0), N, Poly.of(0)),
        (M * N + 1, N, None),
        (N * 3, N * 2, None),
        (N, N * N, None),
        (N, Poly.of(0), None),
    ],
)
def test_divided_by(poly, factor, expected):
    assert poly.divided_by(factor) == expected


def test_linear_in():
    assert (M * N + N * 2 + M + 5).linear_in(n) == (M + 2, M + 5)
    assert M.linear_in(n) == (Poly.of(0), M)
    assert (N * N).linear_in(n) is None


@pytest.mark.parametrize(
    ("poly", "text"),
    [
        (Poly.of(0), "0"),
        (-N - 1, "-N - 1"),
        (N * M * 2 - N + 3, "2 * M * N - N + 3"),
        ((N + 1).quotient(2) * M, "M * ((N + 1) / 2)"),
        (N.remainder(4), "(N % 4)"),
    ],
)
def test_text(poly, text):
    assert str(poly) == text
