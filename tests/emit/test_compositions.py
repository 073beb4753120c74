"""Whole-matrix helpers that are composed become one pass over memory, with the oracle's bits."""

import re

import pytest

from mapal.ir.nodes import Index, Map
from mapal.oracle import Trapped
from tests.emit.test_schedules import kernels, random
from tests.harness.running import lowered, raw_ir

HELPERS = """
fn mix<N>(xs: [f32; N]) -> f32 { (0.25, xs) -> reduce { a, b -> a * 0.75 - b } }
fn join<M, N>(a: [[f32; N]; M], b: [[f32; N]; M]) -> [[f32; N]; M] {
    zip(a, b) -> map { (p, q) -> zip(p, q) -> map { (x, y) -> x * x - y } }
}
fn across<M, N>(u: [[f32; N]; M]) -> [[f32; N]; M] {
    u -> map { r -> [0..N] -> map { j -> r[max(j - 1, 0)] - r[j] * r[min(j + 1, N - 1)] } }
}
fn down<M, N>(u: [[f32; N]; M]) -> [[f32; N]; M] {
    [0..M] -> map { i -> [0..N] -> map { j -> u[max(i - 1, 0)][j] - u[min(i + 1, M - 1)][j] } }
}
fn pad<M, N>(u: [[f32; N]; M]) -> [[f32; N + 2]; M + 1] {
    [0..M + 1] -> map { i -> [0..N + 2] -> map { j ->
        i > 0 && j > 0 && j <= N -> { -true-> u[i - 1][j - 1]; -false-> 7.0; }
    } }
}
fn shares<M, N>(a: [[f32; N]; M]) -> [[f32; N]; M] {
    a -> map { row -> mix(row) -> total; row -> map { x -> x / total } }
}
"""
# Each with the type of its result, and its kernels when the sizes are pinned.
COMPOSED = {
    "whole": ("f32", "join(a, b) -> flatten -> mix", 2),
    "edges": ("f32", "down(across(a)) -> flatten -> mix", 2),
    "columns": ("[f32; N]", "join(a, b) -> transpose -> map { c -> mix(c) }", 1),
    "turned": ("[[f32; M]; N]", "transpose(join(a, b))", 1),
    "flat": ("[f32; M * N]", "flatten(transpose(join(a, b)))", 1),
    "stacked": ("[[f32; N]; 2 * M]", "concat(join(a, b), join(b, a))", 1),
    "padded": ("[[f32; N + 2]; M + 1]", "pad(join(a, b))", 1),
    "separable": ("[[f32; N]; M]", "down(across(a))", 1),
    "abreast": (
        "[[f32; 2 * N]; M]",
        "zip(join(a, b), join(b, a)) -> map { (p, q) -> concat(p, q) }",
        1,
    ),
}


def program(*functions, m="M", n="N"):
    head = "<M, N>" if m == "M" else ""
    text = "\n".join(
        f"pub fn {name}{head}(a: [[f32; N]; M], b: [[f32; N]; M]) -> {type_} {{ {body} -> ret; }}"
        for name, type_, body in functions
    )
    return HELPERS + re.sub(r"\bN\b", str(n), re.sub(r"\bM\b", str(m), text))


def composed(*names, **sizes):
    return program(*((name, *COMPOSED[name][:2]) for name in names), **sizes)


@pytest.mark.parametrize("name", COMPOSED)
def test_nothing_is_stored_on_the_way(name):
    assert kernels(composed(name, m=4096, n=2048)).count("__global__") == COMPOSED[name][2]


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize(("m", "n"), [(0, 5), (3, 0), (1, 1), (5, 3), (70, 131)])
def test_compositions(build, m, n):
    for name in COMPOSED:
        build(composed(*COMPOSED)).check(name, random("f4", m, n), random("f4", 2, m, n)[1])


@pytest.mark.parametrize("optimised", [True])
def test_lanes_take_single_elements_of_a_flattened_stencil(build):
    source = composed("edges", m=97, n=211)
    assert re.search(r"TreeTile<float, \d+, \d+, 1>::reduce", kernels(source))
    build(source).check("edges", random("f4", 97, 211), random("f4", 97, 211))


def test_a_row_is_not_reduced_again_for_each_of_its_elements():
    source = program(("f", "[[f32; M]; N]", "transpose(shares(a))"), m=100_000, n=8)
    assert kernels(source).count("__global__") == 2


@pytest.mark.parametrize("optimised", [True])
def test_a_map_that_traps_does_so_in_its_own_order(build):
    source = """
    pub fn f<M, N>(a: [[i32; N]; M], t: [i32; 4]) -> [[i32; M]; N] {
        a -> map { row -> row -> map { k -> t[k] + k } } -> transpose -> ret;
    }
    """
    a = random("i4", 40, 50) % 4
    a[3, 30], a[20, 1] = 5, 6
    outcome = build(source).check("f", a, random("i4", 4)).outcome
    assert isinstance(outcome, Trapped)
    assert "index 5 " in outcome.message


BLOCK = "[[[f32; C]; B]; A]"
REPEATING = {
    "deep": f"""pub fn f<D, A, B, C>(a: [{BLOCK}; D], b: [{BLOCK}; D]) -> [{BLOCK}; 3 * D] {{
        concat(concat(a, b), b)
    }}""",
    "picked": program(
        (
            "f",
            "[[f32; M]; N]",
            "join(a, b) -> t; [0..N] -> map { i -> t[i % M] -> r;"
            "[0..M] -> map { j -> r[(i + j) % N] } }",
        )
    ),
}


@pytest.mark.parametrize("name", REPEATING)
def test_no_cell_makes_a_row_to_read_from(name):
    optimised = lowered(raw_ir(REPEATING[name]), optimised=True)
    maps = [n for f in optimised.callees_first() for n in f.body.walk() if isinstance(n, Map)]
    rows = {row for outer in maps for n in outer.body.walk() if n in maps for row in n.results}
    reads = (n for outer in maps for n in outer.body.walk() if isinstance(n, Index))
    assert rows
    assert rows.isdisjoint(read.array for read in reads)
