"""Maps over short rows, and long folds of short vectors, give the oracle's bits."""

import pytest

from tests.emit.test_schedules import kernels, random

BUNDLED = """
pub fn swapped<H, W>(image: [[[u8; 3]; W]; H], gains: [u8; H]) -> [[[u8; 3]; W]; H] {
    zip(image, gains) -> map { (row, gain) -> row -> map { p -> [p[2] * gain, p[1] / 2, p[0]] } }
}
pub fn units<N>(ps: [[f32; 3]; N], scales: [f64; N]) -> [([f32; 3], f64, [f32; 3]); N] {
    enumerate(zip(ps, scales)) -> map { (i, (p, scale)) ->
        dot(p, p) -> square;
        p -> map { x -> x / square } -> scaled;
        p -> scan { a, b -> a - b } -> running;
        (scaled, scale * i as f64, running)
    }
}
pub fn looked_up<N>(ps: [[u8; 2]; N], table: [i16; 256]) -> [[i16; 2]; N] {
    ps -> map { p -> p -> map { x -> table[x] + p[x % 2] as i16 } }
}
pub fn eights<N>(xs: [[f32; 8]; N]) -> [[f32; 8]; N] { xs -> map { x -> sort(x) } }
pub fn turned<N>(ms: [[[i32; 3]; 3]; N]) -> [[[i32; 3]; 3]; N] { ms -> map { m -> transpose(m) } }
pub fn woven<N>(planes: [[u8; N]; 3]) -> [[u8; 3]; N] { transpose(planes) }
"""

APART = """
pub fn mirrored<N>(planes: [[u8; N]; 3]) -> [[u8; 3]; N] {
    [0..N] -> map { j -> planes -> map { plane -> plane[N - 1 - j] } }
}
pub fn checked<N>(ps: [[i32; 3]; N]) -> [[i32; 3]; N] { ps -> map { p -> p -> map { x -> 9 / x } } }
pub fn fours<N>(ps: [[f32; 4]; N]) -> [[f32; 4]; N] { ps -> map { p -> p -> map { x -> -x } } }
"""

VECTORS = """
pub fn forces<M, N>(ps: [[f32; 3]; M], qs: [[f32; 3]; N], ws: [f32; N]) -> [[f32; 3]; M] {
    ps -> map { p ->
        (p, zip(qs, ws)) -> fold { total, (q, w) ->
            zip(q, p) -> map { (x, y) -> x - y } -> d;
            w * rsqrt(0.01 + dot(d, d)) -> pull;
            zip(total, d) -> map { (s, x) -> s * 0.5 + x * pull }
        }
    }
}
pub fn tallies<M, N>(rows: [[[u8; 2]; N]; M]) -> [([i32; 4], i32); M] {
    rows -> map { row ->
        (([1; 4], 0), row) -> fold { (counts, last), pair ->
            mut next <- counts;
            next[pair[0] % 4] <- counts[pair[1] % 4] + last;
            (7, counts) -> reduce { a, b -> a * 3 - b } -> hash;
            (next, hash)
        }
    }
}
pub fn walks<M, N>(starts: [f32; M], xs: [f32; N], table: [i32; 8]) -> [i32; M] {
    starts -> map { start ->
        (0, xs) -> fold { state, x ->
            (exp(x * start) * log(2.0 + abs(x)) * 50.0) as i32 -> symbol;
            table[(state ^ symbol) & 7]
        }
    }
}
"""

pytestmark = pytest.mark.parametrize("optimised", [True])


@pytest.mark.parametrize("n", [0, 1, 127, 128, 512, 5003])
def test_short_rows(build, n):
    built = build(BUNDLED)
    built.check("swapped", random("u1", 3, n, 3), random("u1", 3))
    built.check("units", random("f4", n, 3), random("f8", n))
    built.check("looked_up", random("u1", n, 2), random("i2", 256))
    built.check("eights", random("f4", n, 8))
    built.check("turned", random("i4", n, 3, 3))
    built.check("woven", random("u1", 3, n))


def test_bundles_take_only_rows_that_lie_together_and_are_odd(optimised):
    assert [kernels(source).count("in_bundle<") for source in (BUNDLED, APART)] == [5, 0]


@pytest.mark.parametrize(
    ("m", "n"), [(0, 300), (3, 0), (9, 255), (1, 256), (33, 257), (70, 303), (300, 275)]
)
def test_long_folds_of_vectors(build, m, n):
    built = build(VECTORS)
    built.check("forces", random("f4", m, 3), random("f4", n, 3), random("f4", n))
    built.check("tallies", random("u1", m, n, 2))
    built.check("walks", random("f4", m), random("f4", n), random("i4", 8))


def test_vectors_are_read_whole_and_lanes_share_their_folds(optimised):
    text = kernels(VECTORS)
    assert "interleaved<3, 2>(" in text
    assert "in_rota<16, true>(" in text
    assert text.count(", false>(place") == 1  # the read of the table waits for its turn
