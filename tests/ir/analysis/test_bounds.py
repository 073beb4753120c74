"""Checks go exactly where they are proved to pass."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mapal.ir.analysis.facts import Facts
from mapal.ir.nodes import CheckDivisor, CheckIndex
from mapal.ir.poly import Poly, Symbol
from tests.ir.analysis.programs import nodes_of, optimised

SUITE = Path(__file__).parents[3] / "benchmarks" / "suite"
HELPERS = """
fn at<N>(xs: [i32; N], i: i32) -> i32 { xs[i] }
fn cell(row: i32, column: i32, width: i32) -> i32 { row * width + column }
"""


def checks(source):
    return len(nodes_of(optimised(source), CheckIndex | CheckDivisor))


def over(extent, element):
    return f"""{HELPERS}
    pub fn f<N, M>(xs: [i32; N], ys: [i32; M], flat: [i32; N * M], table: [i32; 256], u: i32)
        -> [i32; {extent}] {{ [0..{extent}] -> map {{ i -> {element} }} }}"""


@pytest.mark.parametrize("name", ["matmul_core", "matmul_f32"])
def test_matrix_products_keep_no_check(name):
    assert checks(SUITE / f"{name}.mapal") == 0


@pytest.mark.parametrize(
    ("extent", "safe", "unsafe"),
    [
        ("N", "xs[i]", "ys[i]"),
        ("N - 1", "xs[i + 1]", "xs[i + 2]"),
        ("N", "xs[N - 1 - i]", "xs[N - i]"),
        ("N", "at(xs, i)", "at(xs, i - 1)"),
        ("N", "xs[max(i - 1, 0)] + xs[min(i + 1, N - 1)]", "xs[min(i + 1, N)]"),
        ("N", "xs[clamp(u, 0, N - 1)]", "xs[clamp(u, -1, N - 1)]"),
        ("N / 2", "xs[2 * i + 1]", "xs[2 * i + 2]"),
        ("N", "xs[i / 3] + xs[i % 7]", "xs[u % 7]"),
        ("N * M", "xs[i / M] + ys[i % M]", "ys[i / M]"),
        ("N * M", "flat[i / M * M + i % M]", "flat[i / M * M + M]"),
        (
            "N",
            "(0, [0..M]) -> fold { s, j -> s + flat[cell(i, j, M)] }",
            "(0, [0..M]) -> fold { s, j -> s + flat[cell(i, j, N)] }",
        ),
        (
            "N",
            "u >= 0 && u < M -> { -true-> ys[u]; -false-> 0; }",
            "u >= 0 || u < M -> { -true-> ys[u]; -false-> 0; }",
        ),
        (
            "N",
            "i == 0 -> { -true-> 0; -false-> xs[i - 1]; }",
            "i == 1 -> { -true-> 0; -false-> xs[i - 1]; }",
        ),
        (
            "N",
            "i == 0 || i == N - 1 -> { -true-> 0; -false-> xs[i - 1] + xs[i + 1]; }",
            "i == 0 && i == N - 1 -> { -true-> 0; -false-> xs[i - 1]; }",
        ),
        ("N", "table[u as u8] + table[u & 255]", "table[u & 256]"),
        ("N", "table[(u % 256 + 256) % 256]", "table[u % 256]"),
        ("N", "u / 7 + u % -3 + u / (i + 1)", "u / i"),
        # `u + 1` and `i * 65536` may wrap, so what holds for their polynomials says nothing.
        (
            "N",
            "u >= 0 && u < M - 1 -> { -true-> ys[u + 1]; -false-> 0; }",
            "u >= 0 && u + 1 < M -> { -true-> ys[u]; -false-> 0; }",
        ),
        ("256", "table[i * 65536 / 65536]", "table[i * 16777216 / 16777216]"),
    ],
)
def test_only_safe_checks_go(extent, safe, unsafe):
    assert checks(over(extent, safe)) == 0
    assert checks(over(extent, unsafe)) == 1


def test_a_passed_check_proves_later_ones():
    assert checks(over("N", "xs[u] + xs[u / 2] + xs[N - 1 - u]")) == 1


@pytest.mark.parametrize(
    ("first", "test", "step", "kept"),
    [
        ("0", "i < N", "+", 0),
        ("N - 1", "i >= 0", "-", 0),
        ("0", "i <= N", "+", 1),
        ("-1", "i < N", "+", 1),
    ],
)
def test_a_counter_stays_on_its_side_of_its_start(first, test, step, kept):
    source = f"""pub fn f<N>(xs: [i32; N]) -> i32 {{
        mut i <- {first}; mut s <- 0;
        loop {{ {test} -> {{
            -true-> {{ s + xs[i] -> s; i {step} 1 -> i; -> loop; }}
            -false-> s -> ret;
        }} }}
    }}"""
    assert checks(source) == 2 * kept  # the greatest sizes have a copy of the loop


SYMBOLS = [Symbol(name, rank) for rank, name in enumerate("xyz", 1)]
_atoms = st.sampled_from([Poly.of(symbol) for symbol in SYMBOLS])
polys = st.recursive(
    _atoms | st.integers(-4, 4).map(Poly.of),
    lambda parts: (
        st.builds(Poly.__add__, parts, parts)
        | st.builds(Poly.__sub__, parts, parts)
        | st.builds(Poly.__mul__, parts, parts)
        | st.builds(Poly.quotient, parts, st.integers(1, 3))
        | st.builds(Poly.remainder, parts, st.integers(1, 3))
    ),
    max_leaves=5,
)


@given(st.tuples(*[st.integers(-6, 6)] * 3), st.lists(polys, max_size=5), polys)
def test_nothing_false_is_proved(point, assumptions, goal):
    values, facts = dict(zip(SYMBOLS, point, strict=True)), Facts()
    for symbol in SYMBOLS:
        facts.declare(symbol, -6, 6)
    for poly in assumptions:
        facts.assume(poly - poly.evaluate(values))  # true at the point, and only just
    assert not facts.nonnegative(goal - goal.evaluate(values) - 1)


def test_a_scope_forgets_its_assumptions():
    facts, size = Facts(), Poly.of(Symbol("N"))
    with facts.scope():
        facts.assume(size - 5)
        assert facts.nonnegative(size * size - 25)
    assert not facts.nonnegative(size - 1)
