"""Each schedule is chosen where it should be, and gives the oracle's bits at its edges."""

from pathlib import Path

import numpy as np
import pytest

from mapal import pipeline
from mapal.oracle import Trapped
from tests.harness.running import raw_ir

SUITE = Path(__file__).parents[2] / "benchmarks" / "suite"

POINTWISE = """
pub fn stencil<H, W>(u: [[f32; W]; H]) -> [[f32; W - 2]; H - 1] {
    [0..H - 1] -> map { i -> [0..W - 2] -> map { j -> u[i][j] - u[i + 1][j + 1] * u[i][j + 2] } }
}
pub fn mixed<N>(bytes: [u8; N], wide: [f64; N]) -> [(bool, i16, f64); N] {
    zip(bytes, wide) -> map { (b, w) -> (w > 0.0, b as i16 * 300, w * b as f64) }
}
pub fn bytes<N>(xs: [u8; N]) -> [u8; N] { xs -> map { x -> x * 3 } }
pub fn rows<M, N, P>(table: [[i32; N]; M], picks: [i32; P]) -> [[i32; N]; P] {
    picks -> map { i -> table[i] }
}
pub fn shuffled<M, N>(a: [[i32; N]; M]) -> [i32; M] {
    a -> map { row ->
        (row, [0..N]) -> fold { held, k -> mut next <- held; next[N - 1 - k] <- held[k] + k; next }
            -> moved;
        (0, moved) -> reduce { x, y -> x * 3 - y }
    }
}
"""

TREES = """
pub fn hash<N>(xs: [u32; N]) -> u32 { (17, xs) -> reduce { a, b -> (a ^ a >> 7) * 31 + b * 3 } }
pub fn pairs<N>(xs: [u8; N], ys: [f64; N]) -> (u8, f64) {
    ((1, 0.5), zip(xs, ys)) -> reduce { (a, x), (b, y) -> (a * 3 - b, x - y * 0.5) }
}
pub fn gathered<N, M>(xs: [f32; N], picks: [i32; M]) -> f32 {
    picks -> map { i -> xs[i] } -> picked;
    (0.0, picked) -> reduce { a, b -> a - b }
}
pub fn columns<M, N>(rows: [[f32; N]; M]) -> [f32; N] {
    ([1.0; N], rows) -> reduce { a, b -> zip(a, b) -> map { (x, y) -> x - y } }
}
"""


def random(dtype, *shape):
    rng = np.random.default_rng(shape)
    if np.dtype(dtype).kind == "f":
        return (rng.random(shape) - 0.4).astype(dtype)
    return rng.integers(0, 250, shape).astype(dtype)


def kernels(source):
    text = pipeline.to_cuda(raw_ir(source), main=False)
    return text[text.index("namespace kernels") : text.index("// namespace kernels")]


@pytest.mark.parametrize(
    ("source", "mark", "count"),
    [
        (SUITE / "saxpy.mapal", "contiguous(", 2),
        (SUITE / "sum.mapal", "TreeTile<float", 2),
        (POINTWISE, "store_values(", 2),
    ],
    ids=["saxpy", "sum", "runs"],
)
def test_tuned_path_is_taken(source, mark, count):
    assert kernels(source).count(mark) == count


@pytest.mark.parametrize("n", [0, 1, 3, 4, 5, 1023, 1025, 100003])
def test_saxpy(build, n):
    built = build(SUITE / "saxpy.mapal")
    assert built.check("saxpy", 2.5, random("f4", n), random("f4", n)[::-1]).results[0].size == n


@pytest.mark.parametrize("n", [0, 1, 2, 127, 129, 1025, 8191, 8192, 8193, 100003])
def test_sum(build, n):
    xs = random("f4", n)
    assert build(SUITE / "sum.mapal").check("total", xs).results[0] == pytest.approx(xs.sum(), 1e-3)


@pytest.mark.parametrize(("m", "n"), [(1, 2), (3, 7), (5, 18), (33, 301)])
def test_runs_and_nests(build, m, n):
    built = build(POINTWISE)
    built.check("stencil", random("f4", m, n))
    built.check("mixed", random("u1", m * n), random("f8", m * n))
    built.check("bytes", random("u1", m * n))
    built.check("rows", random("i4", m, n), random("i4", 9) % m)
    built.check("shuffled", random("i4", m, n))


def test_an_outer_map_traps_though_the_inner_one_is_empty(build):
    outcome = build(POINTWISE).check("rows", np.zeros((2, 0), "i4"), [0, 1, 7, 9]).outcome
    assert "index 7" in outcome.message


@pytest.mark.parametrize("n", [0, 1, 3, 33, 513, 2049, 8193, 20000])
def test_trees(build, n):
    built = build(TREES)
    built.check("hash", random("u4", n))
    built.check("pairs", random("u1", n), random("f8", n))
    built.check("gathered", random("f4", 250), random("i4", n))
    built.check("columns", random("f4", n % 100, 3))


def test_a_fused_producer_traps_at_its_lowest_element(build):
    picks = np.zeros(20000, "i4")
    picks[9001:] = np.arange(5, 11004)
    outcome = build(TREES).check("gathered", random("f4", 5), picks).outcome
    assert isinstance(outcome, Trapped)
    assert "index 5 " in outcome.message


ENDLESS = """
fn settle(mut x: i32) -> i32 {
    loop { 100 / x > 0 -> { -true-> x -> ret; -false-> { x * 1 -> x; -> loop; } } }
}
pub fn plain<N>(xs: [i32; N]) -> [i32; N] { xs -> map { x -> settle(x) } }
pub fn summed<N>(xs: [i32; N]) -> i32 {
    xs -> map { x -> settle(x) } -> ys;
    (0, ys) -> reduce { a, b -> a + b }
}
pub fn framed<N>(xs: [i32; N], n: size) -> [i32; N] {
    xs -> map { x -> mut own <- [1; n]; own[n - 1] <- settle(x); own[x % 2] }
}
"""


@pytest.mark.parametrize("first_bad", [0, 5, 700])
def test_a_later_endless_loop_does_not_hide_a_trap(build, first_bad):
    xs = np.ones(3000, "i4")
    xs[first_bad], xs[first_bad + 1 :] = 0, 101
    for call in [("plain", xs), ("summed", xs), ("framed", xs, 2)]:
        assert build(ENDLESS).check(*call).outcome.kind == "div_zero"


@pytest.mark.parametrize("scalar", ["i32", "u8"])
def test_nor_does_one_in_an_earlier_block_of_a_scatter(build, scalar):
    source = f"""{ENDLESS} pub fn f<N>(xs: [i32; N]) -> [{scalar}; 2] {{
        ([0; 2], xs) -> fold {{ old, x -> mut c <- old; settle(x) -> s; c[s] <- c[s] + 1; c }}
    }}"""
    xs = np.ones(9000, "i4")
    xs[3500], xs[3501:] = 0, 101
    assert "By atomics" in kernels(source)
    assert build(source).check("f", xs).outcome.kind == "div_zero"


def test_the_first_trap_wins_among_many(build):
    source = "pub fn f<N, M>(xs: [u8; N], at: [i64; M]) -> [u8; M] { at -> map { i -> xs[i] } }"
    picks = np.zeros(200000, "i8")
    picks[77777:] = -np.arange(2**40, 2**40 + 122223)[::-1]
    for _ in range(3):
        assert str(picks[77777]) in build(source).run("f", [1], picks).outcome.message


def test_short_rows_whose_helper_needs_the_arena(build):
    source = """
    fn spread(x: i32) -> i32 { sum([x as i64; 130]) as i32 }
    pub fn f<N>(ps: [[i32; 4]; N]) -> [[i32; 4]; N] { ps -> map { p -> [spread(sum(p)), 1, 2, 3] } }
    """
    build(source).check("f", random("i4", 300, 4))


@pytest.mark.parametrize("n", [1, 2, 17, 4099, 70_001])
def test_runs_of_narrow_values_that_are_not_aligned(build, n):
    source = """
    pub fn bytes<N>(xs: [u8; N + 3]) -> u8 {
        [0..N] -> map { i -> xs[i] * 3 - xs[i + 3] } -> mixed;
        (1, mixed) -> reduce { a, b -> a * 5 - b }
    }
    pub fn shorts<N>(xs: [i16; N + 1]) -> [i16; N] {
        [0..N] -> map { i -> xs[i + 1] } -> scan { a, b -> a * 5 - b }
    }
    """
    build(source).check("bytes", random("u1", n + 3))
    build(source).check("shorts", random("i2", n + 1) * 129)
