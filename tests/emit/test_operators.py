"""Scans, scatters, sorts, streams and long folds: the path that each takes, and its bits."""

import numpy as np
import pytest

from tests.emit.test_schedules import kernels, random

SCANS = """
pub fn hash<N>(xs: [u32; N]) -> [u32; N] { xs -> scan { a, b -> (a ^ a >> 7) * 31 + b * 3 } }
pub fn bytes<N>(xs: [u8; N]) -> [u8; N] { xs -> scan { a, b -> a * 3 - b } }
pub fn pairs<N>(xs: [i16; N], ys: [f64; N]) -> [(i16, f64); N] {
    zip(xs, ys) -> scan { (a, x), (b, y) -> (a * 3 - b, x - y * 0.5) }
}
pub fn rows<M, N>(a: [[f32; N]; M]) -> ([[f32; N]; M], [[f32; N]; M]) {
    a -> map { row -> row -> scan { x, y -> x - y } } -> across;
    a -> scan { p, q -> zip(p, q) -> map { (x, y) -> x - y } } -> down;
    (across, down)
}
pub fn kept<M, N>(xs: [f32; M], a: [[i32; N]; M]) -> ([(f32, [i32; N]); M], i32) {
    zip(xs, a) -> filter { (x, _) -> x > 0.0 }
}
pub fn sifted<N>(xs: [f32; N], ys: [u8; N]) -> ([(f32, i64); N], [u8; N], i32, i32) {
    zip(xs, ys) -> map { (x, y) -> (x * x, y as i64) } -> both;
    both -> filter { (x, y) -> x > 0.1 || y < 9 } -> p;
    ys -> filter { y -> y > 3 } -> (bytes, count);
    ys -> filter { y -> 999 / (y as i32 - 251) < -9 } -> (_, only);
    (p.0, bytes, count - p.1, only)
}
pub fn heavy<N>(xs: [u32; N]) -> ([u32; N], i32) {
    xs -> filter { x -> (x, [0..50]) -> fold { h, _ -> h * 31 + 7 } -> % 3 == 0 }
}
pub fn followed<N>(xs: [f32; N], at: [i32; N]) -> [(f64, bool); N] {
    xs -> scan { a, b -> a - b } -> zs;
    [0..N] -> map { i -> (zs[i] as f64 + xs[at[i]] as f64, zs[i] > xs[i]) }
}
"""

ATOMIC = """
pub fn exact<D, N>(into: [i32; D], at: [i32; N], xs: [f32; N]) -> [(i32, i64, f32, u32); D] {
    into -> map { x -> (x, x as i64, 0.25, x as u32) } -> first;
    zip(at, xs) -> map { (i, x) -> (i * 99999999, 2 * i as i64 + 1, x, to_bits(x)) } -> sent;
    (first, at, sent) -> scatter { (a, b, c, d), (e, f, g, h) ->
        (a + e, b * f, max(c, g), min(d, h))
    }
}
pub fn narrow<D, N>(into: [u8; D], at: [i32; N], xs: [u8; N]) -> [(u8, bool); D] {
    into -> map { x -> (x, x > 99) } -> first;
    xs -> map { x -> (x, x > 9) } -> sent;
    (first, at, sent) -> scatter { (a, p), (b, q) -> (a + b, p != q) }
}
pub fn last<D, N>(into: [i32; D], at: [i32; N], xs: [i32; N]) -> [i32; D] { scatter(into, at, xs) }
"""

SORTED = """
pub fn ordered<D, N>(into: [f32; D], at: [i32; N], xs: [f32; N]) -> [f32; D] {
    (into, at, xs) -> scatter { a, b -> a - b }
}
pub fn rows<D, N, W>(into: [[f64; W]; D], at: [i32; N], a: [[f64; W]; N]) -> [[f64; W]; D] {
    (into, at, a) -> scatter { p, q -> zip(p, q) -> map { (x, y) -> x * 0.5 - y } }
}
pub fn counted<N>(at: [i32; N], a: [[f64; 3]; N]) -> [(i32, [f64; 3]); 90] {
    ([(0, [0.5; 3]); 90], at, zip([1; N], a)) -> scatter { (m, p), (n, q) ->
        zip(p, q) -> map { (x, y) -> x + y } -> sums;
        (m + n, sums)
    }
}
pub fn numbers<N>(xs: [f32; N], ys: [i8; N]) -> ([f32; N], [i32; N], [i8; N]) {
    (sort(xs), argsort(xs), sort(ys))
}
pub fn nested<M, N>(a: [[f32; N]; M], at: [i32; N]) -> [([i32; N], [f32; N]); M] {
    a -> map { row ->
        (sort(row), at, row) -> scatter { x, y -> x - y } -> sums;
        (argsort(row), sums)
    }
}
"""

FOLDS = """
pub fn exact<N>(xs: [i32; N], ys: [f32; N]) -> (i32, i32, f32, bool) {
    ((7, 0, INF, true), zip(xs, ys)) -> fold { (total, top, low, all), (x, y) ->
        x > top -> { -true-> x; -false-> top; } -> higher;
        (x * x + total - 3, higher, min(y, low), all && x != 17)
    }
}
pub fn stored<N>(xs: [f32; N], ys: [u8; N]) -> ([f64; N], f64) {
    zip(xs, ys) -> map { (x, y) -> x as f64 / (7 / y) as f64 } -> zs;
    (zs, sum(zs) * zs[0])
}
pub fn inexact<N>(xs: [f32; N], ys: [u8; N]) -> (f32, i32) {
    ((0.0, 1), enumerate(zip(xs, ys))) -> fold { (total, hash), (i, (x, y)) ->
        (total + x * x, hash * 31 + y as i32 + i)
    }
}
"""

STREAMS = """
pub fn tree(lo: i32, hi: i32) -> i32 {
    [lo..hi] -> map { i -> i * i } -> squares;
    (5, squares) -> reduce { a, b -> a * 3 - b }
}
pub fn of_arrays(lo: i32, hi: i32) -> [i32; 2] {
    [lo..hi] -> map { i -> [i, i * i] } -> rows;
    ([1, 2], rows) -> reduce { a, b -> [a[1] * 3 - b[0], a[0] - b[1]] }
}
pub fn total(lo: i32, hi: i32) -> i64 { (0, [lo..hi]) -> fold { s, i -> s + i as i64 } }
"""


@pytest.mark.parametrize(
    ("source", "mark", "count"),
    [
        (SCANS, "scan_tile<", 4),
        (SCANS, "filter_tile<", 4),
        (SORTED, ".grow(", 3),
        (ATOMIC, "ScatterSlots<", 7),
        (FOLDS, ">::reduce(", 2),
        (FOLDS, "relay_fold<", 1),
        (STREAMS, ">::reduce(", 2),
    ],
    ids=["scans", "filters", "trees", "atomics", "exact fold", "inexact fold", "streams"],
)
def test_parallel_path_is_taken(source, mark, count):
    assert kernels(source).count(mark) == count


@pytest.mark.parametrize("n", [0, 1, 2, 37, 1025, 4096, 4097, 70001])
def test_scans(build, n):
    built = build(SCANS)
    built.check("hash", random("u4", n))
    built.check("bytes", random("u1", n))
    built.check("pairs", random("i2", n), random("f8", n))
    built.check("rows", random("f4", n % 50, n % 13))
    built.check("kept", random("f4", n % 9000), random("i4", n % 9000, 2))
    built.check("sifted", random("f4", n), random("u1", n))
    built.check("heavy", random("u4", n))
    built.check("followed", random("f4", n), random("i4", n) % 37)


@pytest.mark.parametrize("backend", [pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_scan_looks_back_over_several_levels(build):
    build(SCANS).check("hash", random("u4", 4096 * 1057 + 5))


@pytest.mark.parametrize(("slots", "n"), [(0, 0), (3, 0), (1, 70), (200, 9000), (9000, 9001)])
def test_scatters(build, slots, n):
    at = np.random.default_rng(n).integers(0, max(slots, 1), n, "i4")
    build(ATOMIC).check("exact", random("i4", slots), at, random("f4", n))
    build(ATOMIC).check("narrow", random("u1", slots), at, random("u1", n))
    build(ATOMIC).check("last", random("i4", slots), at, random("i4", n))
    build(SORTED).check("ordered", random("f4", slots), at, random("f4", n))
    build(SORTED).check("rows", random("f8", slots, 3), at // 100, random("f8", n, 3))
    build(SORTED).check("counted", at % 90, random("f8", n, 3))


def test_a_scatter_traps_at_its_first_bad_index(build):
    at = np.zeros(40000, "i4")
    at[30001:] = np.arange(9, 10008)
    for source, entry, dtype in [(ATOMIC, "exact", "i4"), (SORTED, "ordered", "f4")]:
        run = build(source).check(entry, np.zeros(9, dtype), at, random("f4", 40000))
        assert "index 9 " in run.outcome.message


@pytest.mark.parametrize("n", [0, 1, 9, 5003])
def test_sorts(build, n):
    odd = np.array([np.nan, -np.nan, 0.0, -0.0, np.inf, -np.inf, 1e-45, 1.5, -1.5], "f4")
    xs = np.where(random("i4", n) < 99, odd[random("i4", n) % 9], random("f4", n))
    build(SORTED).check("numbers", xs, random("i1", n))
    width = n % 40
    build(SORTED).check("nested", np.resize(xs, (3, width)), random("i4", width) % max(width, 1))


@pytest.mark.parametrize("n", [0, 1, 5, 2047, 2049, 10001])
def test_long_folds(build, n):
    build(FOLDS).check("exact", random("i4", n), random("f4", n))
    for ys in (random("u1", n), random("u1", n) % 7 + 1):
        build(FOLDS).check("stored", random("f4", n), ys)
    build(FOLDS).check("inexact", random("f4", n), random("u1", n))


@pytest.mark.parametrize(("lo", "hi"), [(3, 3), (9, -9), (-2, -1), (-7, 30), (5, 9000)])
def test_streams(build, lo, hi):
    build(STREAMS).check("tree", lo, hi)
    build(STREAMS).check("of_arrays", lo, hi)
    assert build(STREAMS).check("total", lo, hi).results == (sum(range(lo, hi)),)


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize("backend", [pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_stream_may_be_longer_than_any_array(build):
    assert build(STREAMS).run("total", -(2**31), 2**31 - 1).results == (-(2**32) + 1,)
