"""Floats print with the fewest digits that read back, nearest first and ties upward."""

import itertools
import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mapal.ir.forms import Group, Leaf, Rows
from mapal.ir.numerics import nearest_float
from mapal.oracle.text import float_text, form_text


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (np.float64(3), "3"),
        (np.float64(0.0), "0"),
        (np.float32(-0.0), "-0"),
        (np.float64(-math.inf), "-inf"),
        (np.float32(math.inf), "inf"),
        (-np.float64(math.nan), "NaN"),
        (np.float64(1e-5), "0.00001"),
        (np.float32(0.1), "0.1"),
        (np.float64(np.float32(0.1)), "0.10000000149011612"),
        (np.float32(2**30), "1073741800"),
        (np.float64(1125899906842624.25), "1125899906842624.3"),
        (np.float32(-2097152.25), "-2097152.3"),
        (np.float64(1e23), "1" + "0" * 23),
        (np.float64(5e-324), "0." + "0" * 323 + "5"),
        (np.finfo(np.float32).max, "34028235" + "0" * 31),
    ],
)
def test_float_text(value, text):
    assert float_text(value) == text


def by_search(value):
    """The rule of the language, applied to both neighbours at each number of digits."""
    exact = Fraction(float(value))
    for exponent in itertools.count(Decimal(float(value)).adjusted(), -1):
        unit = Fraction(10) ** exponent
        below = exact // unit * unit
        if fits := [x for x in (below + unit, below) if nearest_float(x, value.dtype) == value]:
            return min(fits, key=lambda x: abs(x - exact))
    raise AssertionError


@given(st.data(), st.sampled_from([np.float32, np.float64]))
def test_any_float_follows_the_rule(data, kind):
    info = np.finfo(kind)
    anywhere = st.floats(0, float(info.max), exclude_min=True, width=info.bits)
    near_ties = st.integers(2**info.nmant, 2 ** (info.nmant + 1)).map(lambda n: n / 4)
    value = kind(data.draw(anywhere | near_ties))
    assert Fraction(float_text(value)) == by_search(value)


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_powers_of_two_follow_the_rule(kind):
    """The gap below a power of two is half the gap above it."""
    info = np.finfo(kind)
    for exponent in range(info.minexp - info.nmant, info.maxexp):
        value = kind(2.0**exponent)
        assert Fraction(float_text(value)) == by_search(value)


def test_an_array_of_structs_prints_element_by_element():
    form = Rows(Group(("P { on: ", Leaf(), ", xs: ", Rows(Leaf()), " }")))
    fields = [np.array([True, False]), np.array([[1, 2], [3, 255]], np.uint8)]
    assert form_text(form, fields) == "[P { on: true, xs: [1, 2] }, P { on: false, xs: [3, 255] }]"
    assert form_text(form, [field[:0] for field in fields]) == "[]"
