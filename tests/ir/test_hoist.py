"""Work that is the same for every element runs once, wherever it is safe to run it."""

import pytest

from mapal import pipeline
from mapal.ir.analysis.links import plan_links
from mapal.ir.nodes import Combining, Fold, Loop, Map, Reduce, Scan, Scatter, Sort
from tests.emit.test_schedules import random
from tests.harness import running

HELPERS = """
fn scaled<N>(y: [f32; N], by: f32) -> f32 { y -> map { u -> u * by } -> sum }
fn picked<N>(y: [f32; N], k: i32) -> f32 { y -> map { u -> u * y[k] } -> sum }
fn first<M, N>(x: [f32; M], y: [f32; N]) -> f32 { y -> map { u -> u * x[0] } -> sum }
fn divided<N>(y: [f32; N], k: i32) -> f32 { y -> map { u -> (u as i32 / k) as f32 } -> sum }
fn pairs<N>(y: [f32; N]) -> f32 { y -> map { u -> scaled(y, u) } -> sum }
fn shares<N>(y: [f32; N]) -> f32 { y -> map { u -> exp(u - maximum(y)) } -> sum }
fn harmonic(N: size) -> f32 { [0..N] -> map { i -> 1.0 / (i + 1) as f32 } -> sum }
fn halvings<N>(y: [f32; N], k: i32) -> f32 {
    y -> map { u ->
        k -> mut t;
        loop { t & 1 -> { -0-> { t >> 1 -> t; -> loop; } -_-> {} } }
        u * t as f32
    } -> sum
}
"""
SIZES = ((5, 7, 2), (0, 3, 9), (4, 0, 1), (0, 0, 0), (3, 2, 2), (2, 3, -1))


def program_of(body):
    head = "pub fn f<M, N>(x: [f32; M], y: [f32; N], k: i32) -> [f32; M]"
    return running.raw_ir(f"{HELPERS}{head} {{ {body} }}")


def depths(program, kind):
    """For each such node, how many operators and loops repeat it."""
    found = set()
    for function in running.lowered(program, optimised=True).functions.values():
        links = plan_links(function.body)
        for node in (node for node in function.body.walk() if isinstance(node, kind)):
            found.add(sum(isinstance(n, Map | Combining | Fold | Loop) for n in links.around(node)))
    return found


def check(program):
    built = running.build("oracle", program, True, None)
    for m, n, k in SIZES:
        built.check("f", random("f4", m) - 0.5, random("f4", n), k)


def if_positive(then):
    return f"x -> map {{ v -> v > 0.0 -> {{ -true-> {then}; -false-> v; }} }}"


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("x -> map { v -> v / sum(x) }", Reduce),
        ("x -> map { v -> v - scaled(y, k as f32 + 1.0) }", Reduce),
        (if_positive("v / sum(y)"), Reduce),
        (if_positive("harmonic(M)"), Reduce),
        ("[0..k] -> map { i -> x[i] / sum(y) } -> sum -> t; [t; M]", Reduce),
        ("x -> map { v -> exp(v - maximum(x)) / shares(x) }", Reduce),
        ("x -> map { v -> (v, [0..9]) -> fold { s, i -> s * 0.5 + sum(y) } }", Reduce),
        ("x -> scan { l, r -> l + r * sum(y) }", Reduce),
        ("x -> map { v -> (1.0, y) -> fold { s, u -> s * 0.5 + u } -> t; v * t }", Fold),
        ("[0..M] -> map { i -> x -> scan { l, r -> l + r } -> t; t[M - 1 - i] }", Scan),
        ("[0..M] -> map { i -> x -> map { u -> u - sum(y) } -> t; sort(t)[i] }", Sort | Reduce),
        (
            """x -> map { v -> y -> map { u -> u as i32 & 3 } -> at;
                ([0.0; 4], at, y) -> scatter { l, r -> max(l, r) } -> t; t[v as i32 & 3] }""",
            Scatter,
        ),
        (
            """x -> mut z; 0.0 -> mut t;
            loop { t < 3.0 -> {
                -true-> { t + 1.0 -> t; z -> map { v -> v + sum(y) } -> z; -> loop; }
                -false-> {} } }
            z""",
            Reduce,
        ),
        # These may run only if there is an element.
        ("x -> map { v -> v + picked(y, k) }", Reduce),
        ("x -> map { v -> v + first(x, y) }", Reduce),
        ("x -> map { v -> v + divided(y, M) }", Reduce),
        ("x -> map { v -> v + halvings(y, k) }", Reduce),
    ],
)
def test_it_leaves_everything_that_repeats_it(body, kind):
    program = program_of(body)
    assert depths(program, kind) == {0}
    check(program)


@pytest.mark.parametrize(
    "body",
    [
        "x -> map { v -> scaled(y, v) }",
        # Another trap could come first, or none at all.
        "x -> map { v -> y[v as i32 + 2] + picked(y, k) }",
        if_positive("picked(y, k)"),
        if_positive("halvings(y, k)"),
        # Only a guard, or there being an element, makes a read or a division safe.
        "x -> map { v -> k >= 0 && k < N -> { -true-> v + picked(y, k); -false-> v; } }",
        "x -> map { v -> k > 0 -> { -true-> v + divided(y, k); -false-> v; } }",
        if_positive("first(x, y)"),
        # The guard spares more than a pass over the arrays.
        "x -> map { v -> N < 100 -> { -true-> v + pairs(y); -false-> v; } }",
    ],
)
def test_it_stays(body):
    program = program_of(body)
    assert 0 not in depths(program, Reduce)
    check(program)


def test_a_scatter_stays_if_only_a_guard_keeps_its_slots_in_range():
    program = program_of("""x -> map { v -> k >= 0 && k < 4 -> {
        -true-> { ([0.0; 4], [k; N], y) -> scatter { l, r -> max(l, r) } -> t; t[v as i32 & 3] }
        -false-> v; } }""")
    assert depths(program, Scatter) == {1}
    check(program)


def test_it_stays_in_a_loop_that_reads_the_clock():
    program = running.raw_ir("""fn main() {
        [0..999] -> map { i -> i as f32 } -> y;
        0 -> mut n;
        loop { n < 3 -> {
            -true-> { time() -> t; (sum(y), time() - t) -> println; n + 1 -> n; -> loop; }
            -false-> {} } }
    }""")
    assert depths(program, Reduce) == {1}


def test_long_work_waits_until_there_is_an_element():
    program = program_of("x -> map { v -> v / pairs(y) }")
    (function,) = running.lowered(program, optimised=True).functions.values()
    assert depths(program, Reduce) == {0, 1}
    assert not any(isinstance(node, Reduce) for node in function.body.nodes)
    check(program)


def test_a_size_guard_keeps_the_square_of_one_side_of_a_matrix():
    program = running.raw_ir("""pub fn f<M, N>(a: [[f32; N + 1]; M]) -> [f32; M] {
        a -> map { r -> M < 100 -> {
            -true-> { a -> map { p -> a -> map { q -> abs(p[0] - q[0]) } -> sum } -> sum }
            -false-> r[0];
        } }
    }""")
    assert depths(program, Reduce) == {1, 2}


@pytest.mark.parametrize(
    ("body", "mark"),
    [
        (
            "at -> map { i -> b -> map { q -> dot(a[i], q) / sqrt(dot(a[i], a[i])) } }",
            "Tile<",
        ),
        (
            """[0..M] -> map { i -> [0..N] -> map { j ->
                c[i][max(j - 1, 0)] + c[max(i - 1, 0)][j] + c[i][j] + rate(i as f32) } }""",
            "Patch<",
        ),
    ],
)
def test_a_nest_keeps_its_schedule(body, mark):
    program = running.raw_ir(f"""
    fn rate(n: f32) -> f32 {{ pow(n, 0.3) * exp(-n) }}
    pub fn f<M, N, K>(a: [[f32; K]; M], b: [[f32; K]; N], c: [[f32; N]; M], at: [i32; M])
    -> [[f32; N]; M] {{ {body} }}""")
    assert mark in pipeline.to_cuda(program)


def test_the_tables_of_all_rows_count_together():
    program = running.raw_ir("""pub fn f<M, N, K>(a: [[f32; K]; M], b: [[f32; K]; N])
    -> [[f32; K]; M] {
        a -> map { p -> [0..K] -> map { d -> b -> map { q -> exp(dot(p, q)) * q[d] } -> sum } }
    }""")
    assert depths(program, Reduce) == {2, 3}


def test_a_table_is_no_larger_than_the_arrays_at_hand():
    program = running.raw_ir("""pub fn f<M, K>(x: [f32; M], y: [f32; K], N: size) -> [f32; M] {
        x -> map { v ->
            [0..N] -> map { j -> y -> map { u -> u * j as f32 } -> t; v * sum(t) } -> sum
        }
    }""")
    assert depths(program, Reduce) == {1, 2}


MATRICES = """
pub fn rows<M, N>(a: [[f32; N]; M]) -> [[f32; N]; M] {
    a -> map { row -> row -> map { v -> v / sum(row) } }
}
pub fn columns<M, N>(a: [[f32; N]; M]) -> [[f32; N]; M] {
    [0..M] -> map { i -> [0..N] -> map { j -> a[i][j] - maximum(transpose(a)[j]) } }
}
pub fn whole<M, N>(a: [[f32; N]; M]) -> [[f32; N]; M] {
    a -> map { row -> row -> map { v -> a -> map { r -> sum(r) } -> totals; v / sum(totals) } }
}
pub fn cosines<M, N>(a: [[f32; N]; M]) -> [[f32; M]; M] {
    a -> map { p -> a -> map { q -> dot(p, q) / sqrt(dot(p, p) * dot(q, q)) } }
}
pub fn chosen<M>(a: [[f32; M]; M]) -> [f32; M] {
    [0..M] -> map { i -> i % 3 == 1 -> { -true-> a[i]; -false-> transpose(a)[i]; } -> sum }
}
"""


def test_no_element_of_a_matrix_goes_over_a_row_or_a_column():
    found = [depths(running.raw_ir(f"pub {f}"), Reduce) for f in MATRICES.split("pub ")[1:]]
    assert found == [{1}, {1}, {0, 1}, {1, 2}, {1}]


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize(("m", "n"), [(0, 3), (3, 0), (1, 1), (70, 130)])
def test_matrices(build, m, n):
    for entry in ("rows", "columns", "whole", "cosines"):
        build(MATRICES).check(entry, random("f4", m, n))
    build(MATRICES).check("chosen", random("f4", n, n))
