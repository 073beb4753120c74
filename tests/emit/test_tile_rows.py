"""A reduction along the rows of a product is tiled, stores no product, and keeps its order."""

import numpy as np
import pytest

from mapal import pipeline
from mapal.emit import runtime
from mapal.ir import tuning
from tests.emit.test_schedules import kernels, random
from tests.harness.running import raw_ir

ROWS = """
pub fn hashed<M, N, K>(a: [[u32; K]; M], b: [[u32; N]; K], seeds: [u32; M]) -> [(u32, u8); M] {
    zip(a, seeds) -> map { (row, seed) ->
        [0..N] -> map { j ->
            (j as u32, [0..K]) -> fold { s, k -> s * 3 + (row[k] ^ b[k][j]) } -> term;
            (term, j as u8)
        } -> terms;
        ((seed, 3), terms) -> reduce { (x, m), (y, n) -> (x * 31 + y * (seed | 1), m * 3 - n) }
            -> h;
        (h.0 + seed, h.1)
    }
}
"""

SPELLINGS = """
pub fn labelled<M>(a: [[f32; 37]; M], b: [[f32; 37]; 70], labels: [i32; 50]) -> [i32; M] {
    a -> map { p ->
        b -> map { q -> (0.0, zip(p, q)) -> fold { s, (x, y) -> s + x * y } } -> argmax -> at;
        labels[at]
    }
}
pub fn cosines(a: [[[f32; 37]; 21]; 3], b: [[[f32; 37]; 70]; 3]) -> [[f32; 21]; 3] {
    zip(a, b) -> map { (ps, qs) -> ps -> map { p ->
        sqrt(dot(p, p)) -> norm;
        qs -> map { q -> exp(dot(p, q) / norm) } -> sum -> log
    } }
}
pub fn palette<H, W>(image: [[[u8; 16]; W]; H], b: [[u8; 16]; 67]) -> [[[u8; 16]; W]; H] {
    image -> map { row -> row -> map { p ->
        b -> map { q -> (0, zip(p, q)) -> fold { s, (x, y) -> s + abs(x as i32 - y as i32) } } -> d;
        b[argmin(d)]
    } }
}
pub fn others<N>(a: [[f32; 37]; N]) -> [i32; N] {
    [0..N] -> map { i -> [0..N] -> map { j ->
        i == j -> { -true-> -INF; -false-> dot(a[i], a[j]); }
    } -> argmax }
}
@fma
pub fn doubles(a: [[f64; 37]; 21], b: [[f64; 70]; 37]) -> [f64; 21] {
    a -> map { p -> [0..70] -> map { j ->
        (0.0, [0..37]) -> fold { s, k -> s + p[k] * b[k][j] }
    } -> sum }
}
"""

pytestmark = pytest.mark.parametrize("optimised", [True])


def hashed(built, m, n, k):
    built.check("hashed", random("u4", m, k), random("u4", k, n), random("u4", m))


# The emulated GPU has two multiprocessors, so small matrices take several shapes there.
@pytest.mark.parametrize(
    ("m", "n", "k"),
    [(0, 9, 30), (3, 0, 9), (3, 300, 0), (1, 40, 9), (9, 2, 100), (16, 16, 16), (5, 7, 33),
     (7, 1100, 3), (17, 129, 5), (63, 31, 17), (127, 250, 17), (257, 128, 2)],
)  # fmt: skip
def test_blocks_that_take_a_tile_each(build, m, n, k):
    hashed(build(ROWS), m, n, k)


@pytest.mark.parametrize(("m", "n"), [(70, 1), (70, 16), (70, 47), (70, 112), (9, 700), (3, 2001)])
def test_blocks_that_go_along_their_rows(build, monkeypatch, m, n):
    monkeypatch.setattr(tuning, "TILES", tuning.TILES[-1:])
    monkeypatch.setattr(tuning, "TILE_PARTIAL_ROWS", 64)
    monkeypatch.setattr(runtime, "_pieces", runtime._pieces.__wrapped__)
    hashed(build(f"{ROWS} // with few subtrees"), m, n, 200 // n + 2)


@pytest.mark.parametrize("backend", [pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("m", "n"), [(140_000, 141), (9000, 5000), (12, 500_000)])
def test_long_rows_and_many(build, m, n):
    hashed(build(ROWS), m, n, 2)


def test_what_comes_before_and_after(build):
    built, points = build(SPELLINGS), random("f4", 70, 37)
    built.check("labelled", points[:50], points, random("i4", 50))
    assert "index 50 " in built.check("labelled", points, points, random("i4", 50)).outcome.message
    built.check("cosines", random("f4", 3, 21, 37), random("f4", 3, 70, 37))
    built.check("palette", random("u1", 5, 9, 16), random("u1", 67, 16))
    built.check("others", points)
    built.check("doubles", random("f8", 21, 37), random("f8", 37, 70))


def test_an_operator_that_reads_what_a_loop_gave_its_row(build):
    source = """pub fn f(a: [[[u32; 16]; 9]; 300], w: [[u32; 8]; 300], b: [[u32; 16]; 128])
    -> [[u32; 9]; 300] {
        zip(a, w) -> map { (ps, ws) ->
            (1, ws) -> fold { s, x -> s * 5 + x } -> norm;
            ps -> map { p ->
                b -> map { q -> (0, zip(p, q)) -> fold { s, (x, y) -> s * 3 + (x ^ y) } } -> terms;
                (0, terms) -> reduce { x, y -> x * norm + y }
            }
        }
    }"""
    build(source).check("f", random("u4", 300, 9, 16), random("u4", 300, 8), random("u4", 128, 16))


def test_blocks_share_the_long_dots_of_a_small_product(optimised):
    source = """pub fn f(a: [[f32; 4000000]; 32]) -> [i32; 32] {
        a -> map { p -> a -> map { q -> dot(p, q) } -> argmax }
    }"""
    assert "Parts(1024, 4000000," in pipeline.to_cuda(raw_ir(source))


def test_a_nan_is_the_greatest(build):
    points = random("f4", 70, 37)
    points[[33, 41], 5] = np.nan
    build(SPELLINGS).check("labelled", points[:9], points, random("i4", 50))


def test_each_is_tiled(optimised):
    for function in SPELLINGS.replace("@fma", "").split("pub ")[1:]:
        assert "RowTrees<" in kernels(f"pub {function}")


def test_no_product_is_stored(optimised):
    program = raw_ir(ROWS, {"M": "5000", "N": "7000", "K": "64"})
    assert "5000, 7000)" not in pipeline.to_cuda(program).partition("_scratch()")[2].split("}")[0]
    assert "Tile<" in pipeline.to_cuda(program)


def test_a_short_row_is_left_to_its_thread(optimised):
    texts = (pipeline.to_cuda(raw_ir(ROWS, {"N": n, "K": "16"})) for n in ("16", "64"))
    assert ["RowTrees<" in text for text in texts] == [False, True]
