"""Tiles are chosen for whatever is like a matrix product, and give the oracle's bits."""

import re

import numpy as np
import pytest

from mapal import pipeline
from mapal.ir import tuning
from mapal.ir.types import Scalar
from tests.emit.test_schedules import SUITE, random
from tests.harness.running import raw_ir

# Without `@fma`, which the oracle is slow at.
PRODUCT = (SUITE / "matmul_f32.mapal").read_text("utf-8").removeprefix("@fma")

FOLDS = """
@fma
pub fn transposed<M, K, N>(a: [[f32; M]; K], b: [[f32; K]; N], bias: [f32; N]) -> [[f32; N]; M] {
    [0..M] -> map { i -> [0..N] -> map { j ->
        (0.0, [0..K]) -> fold { acc, k -> acc + a[k][i] * b[j][k] }
    } } -> map { row -> zip(row, bias) -> map { (x, b) -> max(x + b, 0.0) } }
}
pub fn batched<B, M, K, N>(a: [[[f64; K]; M]; B], b: [[[f64; N]; K]; B]) -> [[[f64; N]; M]; B] {
    zip(a, b) -> map { (left, right) -> left -> map { row -> [0..N] -> map { j ->
        (j as f64, [0..K]) -> fold { acc, k -> acc - row[k] * right[k][j] }
    } } }
}
pub fn nearest<M, N>(a: [[u8; N]; M], b: [[i32; N]; N]) -> [[(i32, i32); N]; M] {
    a -> map { row -> [0..N] -> map { j ->
        ((1000 + j, -1), [0..N]) -> fold { (best, via), k ->
            row[k] as i32 + b[k][j] -> cost;
            (min(best, cost), select(cost < best, k, via))
        }
    } }
}
pub fn flat(m: size, n: size, a: [f32; m * n], b: [f32; n * n]) -> [f32; m * n] {
    [0..m * n] -> map { t ->
        (0.0, [0..n]) -> fold { acc, k -> acc + a[t / n * n + k] * b[k * n + t % n] }
    }
}
"""

OPERANDS = """
pub fn prologue<K>(a: [[bf16; K]; 21], scale: [f32; K], b: [[f32; 18]; K]) -> [[f32; 18]; 21] {
    [0..21] -> map { i -> [0..18] -> map { j ->
        (0.0, [0..K]) -> fold { acc, k ->
            acc + select(k <= i + 20, exp(a[i][k] as f32) * scale[k], 0.0) * b[K - 1 - k][17 - j]
        } -> sin
    } }
}
pub fn convolve(image: [[[f32; 12]; 12]; 5], kernels: [[f32; 45]; 11]) -> [[f32; 100]; 11] {
    kernels -> map { kernel -> [0..100] -> map { p ->
        (0.0, [0..45]) -> fold { acc, k ->
            acc + kernel[k] * image[k / 9][p / 10 + k % 9 / 3][p % 10 + k % 3]
        }
    } }
}
pub fn ratios<K>(a: [[f32; K]; 21], b: [[f32; K]; 18]) -> [[f32; 18]; 21] {
    a -> map { p -> b -> map { q ->
        (1.0, [0..K]) -> fold { s, k -> s + abs(p[k] - q[k]) } -> distance;
        dot(p, q) / distance
    } }
}
"""

COSINES = """
pub fn cosines<K>(a: [[f32; K]; 21], b: [[f32; K]; 18]) -> [[f32; 18]; 21] {
    a -> map { p -> b -> map { q -> dot(p, q) / sqrt(dot(p, p) * dot(q, q)) } }
}
"""

SPELLINGS = """
pub fn turned(a: [[f32; 21]; 37], b: [[f32; 37]; 18]) -> [[f32; 18]; 21] {
    transpose(a) -> map { row -> row -> map { x -> x * 3.0 } } -> left;
    transpose(b) -> right;
    left -> map { row -> [0..18] -> map { j ->
        (0.0, [0..37]) -> fold { acc, k -> acc + row[k] * right[k][j] }
    } }
}
pub fn stacked(a: [f32; 3 * 20 * 37], b: [f32; 3 * 37 * 18]) -> [f32; 3 * 20 * 18] {
    [0..3 * 20 * 18] -> map { t ->
        (t / 360, t % 360 / 18, t % 18) -> (z, i, j);
        (0.0, [0..37]) -> fold { s, k -> s + a[(z * 20 + i) * 37 + k] * b[z * 666 + k * 18 + j] }
    }
}
pub fn causal(q: [[f32; 37]; 40], keys: [[f32; 37]; 40]) -> [[f32; 40]; 40] {
    [0..40] -> map { i -> [0..40] -> map { j ->
        j > i -> { -true-> -INF; -false-> dot(q[i], keys[j]) * 0.5; }
    } }
}
pub fn triangular(a: [[u8; 37]; 21], b: [[i32; 18]; 37]) -> [[i32; 18]; 21] {
    [0..21] -> map { i -> [0..18] -> map { j ->
        (0, [0..37]) -> fold { acc, k ->
            k <= i + j -> { -true-> acc * 3 + a[i][k] as i32 * b[k][j]; -false-> acc; }
        }
    } }
}
"""

# Only the guards keep these reads in range.
GUARDED = """
pub fn rows(a: [[f32; 37]; 20], b: [[f32; 37]; 18]) -> [[f32; 18]; 21] {
    [0..21] -> map { i -> [0..18] -> map { j ->
        i < 20 -> {
            -true-> (0.0, [0..37]) -> fold { acc, k -> acc + a[i][k] * b[j][k] };
            -false-> 0.0;
        }
    } }
}
pub fn steps(a: [[f32; 37]; 21], b: [[f32; 37]; 18]) -> [[f32; 18]; 21] {
    [0..21] -> map { i -> [0..18] -> map { j ->
        (0.0, [0..37]) -> fold { acc, k ->
            k > 0 -> { -true-> acc + a[i][k - 1] * b[j][k]; -false-> acc; }
        }
    } }
}
"""

TREES = """
pub fn dots<B, M, K, N>(a: [[[f32; K]; M]; B], b: [[f32; K]; N]) -> [[[f32; N]; M]; B] {
    a -> map { rows -> rows -> map { row -> b -> map { column -> 1.0 + dot(row, column) } } }
}
"""

OPERATORS = """
pub fn hashes<K>(a: [[u32; K]; 17], b: [[u32; 9]; K]) -> [[(u32, u8); 9]; 17] {
    [0..17] -> map { i -> [0..9] -> map { j ->
        [0..K] -> map { k -> (a[i][k] ^ b[k][j], k as u8) } -> terms;
        ((j as u32, 3), terms) -> reduce { (x, m), (y, n) -> (x * 31 + y * i as u32, m * 3 - n) }
    } }
}
pub fn totals<K>(a: [[i32; K]; 17], b: [[i32; 9]; K]) -> [[(i32, i32); 9]; 17] {
    [0..17] -> map { i -> [0..9] -> map { j ->
        [0..K] -> map { k -> (a[i][k] * b[k][j], a[i][k] + b[k][j] | 1) } -> terms;
        ((i, 7), terms) -> reduce { (s, p), (t, q) -> (s + t, p * q) }
    } }
}
pub fn via<K>(a: [[f32; K]; 17], b: [[f32; 9]; K]) -> [[i32; 9]; 17] {
    [0..17] -> map { i -> [0..9] -> map { j ->
        [0..K] -> map { k -> floor(9.0 * a[i][k]) + floor(9.0 * b[k][j]) } -> argmin
    } }
}
"""

EVERY_SHAPE = "128x128 64x64 32x128 128x32 32x32 8x64 16x16"

# At `-O0` no check is proved, so nothing is tiled.
pytestmark = pytest.mark.parametrize("optimised", [True])
on_devices = pytest.mark.parametrize(
    "backend", ["emu", pytest.param("cuda", marks=pytest.mark.gpu)]
)


def emitted(source, optimised, **sizes):
    program = raw_ir(source, {name: str(size) for name, size in sizes.items()})
    return pipeline.to_cuda(program, optimised=optimised, main=False)


def shapes(text):
    return " ".join(map("x".join, re.findall(r"= Tile<(\d+), (\d+)", text)))


@pytest.mark.parametrize("source", [FOLDS, OPERANDS, SPELLINGS, TREES, OPERATORS], ids=range(5))
def test_every_kernel_is_tiled(source, optimised):
    text = emitted(source, optimised)
    for_tiny_matrices = len(re.findall(rf"if \(.* <= {tuning.FEW_CELLS} \|\|", text))
    others = text.count("store_argument(") + for_tiny_matrices
    assert text.count("\n__global__") - others == text.count("using Shape")


@pytest.mark.parametrize(
    ("sizes", "sides"),
    [
        ({}, EVERY_SHAPE),
        ({"M": 4096, "N": 4096}, "128x128"),
        ({"M": 1000, "N": 1000}, "64x64"),
        ({"M": 32, "N": 4096}, "32x32"),
        ({"M": 64, "N": 10**6}, "64x256"),
        ({"M": 3, "N": 10**6}, "8x64"),
        ({"N": 16}, "64x16 16x16"),
        ({"N": 2}, ""),
        ({"N": 3, "K": 32}, ""),
        ({"M": 8, "K": 8, "N": 8}, ""),
    ],
    ids=str,
)
def test_only_the_shapes_that_can_win_are_compiled(sizes, sides, optimised):
    text = emitted(SUITE / "matmul_f32.mapal", optimised, **sizes)
    assert shapes(text) == sides


def test_a_batch_may_be_large_where_its_matrices_are_small(optimised):
    text = emitted(SUITE.parent / "related" / "matmul_batched.mapal", optimised)
    assert shapes(text) == EVERY_SHAPE


def test_no_read_leaves_a_guard_that_it_needs(optimised):
    text = emitted(GUARDED, optimised)
    assert "index_trap" not in text
    assert "_panel" not in text


def test_no_loop_counts_to_what_lies_past_an_edge(optimised):
    source = """pub fn f<N>(a: [[i32; N]; N]) -> [[i32; N]; N] {
        [0..N] -> map { i -> [0..N] -> map { j ->
            (0, [0..N]) -> fold { acc, k -> acc + a[i][k] * a[k][j] } -> n;
            [0..n] -> sum
        } }
    }"""
    assert "_panel" not in emitted(source, optimised)


def test_a_flat_product_copies_both_operands(optimised):
    assert emitted(SUITE / "matmul_core.mapal", optimised).count("= strided_panel<") == 2


def test_a_prologue_runs_once_for_a_row_of_the_tile(optimised):
    text = emitted(OPERANDS.partition("pub fn convolve")[0], optimised)
    (step,) = re.findall(r"tile.fold\(K.*?_panel\);", text, re.DOTALL)
    assert "exp_f32" not in step


# The emulated GPU has two multiprocessors, so small matrices take each shape in turn there.
SIZES = [
    *((0, 3, 2), (2, 0, 3), (3, 2, 0), (1, 1, 1), (5, 7, 3), (16, 16, 16), (17, 150, 9)),
    *((31, 145, 63), (127, 81, 63), (255, 49, 250), (7, 37, 290), (30, 17, 250), (250, 17, 30)),
    *(
        pytest.param(*sizes, marks=pytest.mark.gpu)
        for sizes in [(200, 145, 380), (701, 81, 760), (1401, 35, 1530)]
    ),
]
each_size = pytest.mark.parametrize(("m", "k", "n"), SIZES)


@pytest.fixture(autouse=True)
def _large_sizes_are_for_a_gpu(request):
    given = request.node.callspec.params
    if given.get("backend") == "emu" and given.get("m", 0) > 300:
        pytest.skip("too slow for the emulator")


@on_devices
@each_size
def test_matmul(build, m, k, n):
    a, b = random("f4", m, k), random("f4", k, n)
    (product,) = build(PRODUCT).check("matmul", a, b).results
    np.testing.assert_allclose(product, a @ b, atol=1e-4)


# Convolutions with the channels outermost and innermost, and a reduction along rows.
LAYERS = """
pub fn planar(u: [[[f32; 62]; 7]; 5], w: [[[f32; 3]; 7]; 70]) -> [[[f32; 60]; 70]; 5] {
    u -> map { line -> w -> map { taps -> [0..60] -> map { j ->
        (0.0, [0..7]) -> fold { s, c ->
            (s, [0..3]) -> fold { t, x -> t + taps[c][x] * line[c][j + x] }
        }
    } } }
}
pub fn packed(u: [[[f32; 9]; 62]; 5], w: [[[f32; 70]; 9]; 3]) -> [[[f32; 70]; 30]; 5] {
    u -> map { line -> [0..30] -> map { j -> [0..70] -> map { f ->
        (0.0, [0..3]) -> fold { s, x ->
            (s, [0..9]) -> fold { t, c -> t + w[x][c][f] * line[2 * j + x][c] }
        }
    } } }
}
pub fn least(a: [[i32; 21]; 270], b: [[i32; 21]; 301]) -> [i32; 270] {
    a -> map { p ->
        b -> map { q -> (0, zip(p, q)) -> fold { s, (x, y) -> s + x * y } } -> terms;
        (5, terms) -> reduce { x, y -> x * 3 - y }
    }
}
"""


@on_devices
@pytest.mark.parametrize("tile", tuning.TILES, ids=lambda tile: "-".join(map(str, tile[:4])))
def test_each_shape(build, monkeypatch, tile):
    monkeypatch.setattr(tuning, "TILES", (tile,))
    source = f"{PRODUCT}{LAYERS} // {tile}"
    assert shapes(emitted(source, True)).split() == [f"{tile.height}x{tile.width}"] * 4
    built = build(source)
    built.check("matmul", random("f4", 270, 37), random("f4", 37, 261))
    built.check("planar", random("f4", 5, 7, 62), random("f4", 70, 7, 3))
    built.check("packed", random("f4", 5, 62, 9), random("f4", 3, 9, 70))
    built.check("least", random("i4", 270, 21), random("i4", 301, 21))


@on_devices
@pytest.mark.parametrize("n", [9, 12])
def test_narrow_matrices_that_share_their_rows_are_tiled_side_by_side(build, n):
    source = """pub fn f<B, N>(w: [[f32; 20]; 33], xs: [[[f32; N]; 20]; B]) -> [[[f32; N]; 33]; B] {
        xs -> map { x -> w -> map { row -> [0..N] -> map { j ->
            (0.0, [0..20]) -> fold { acc, k -> acc + row[k] * x[k][j] }
        } } }
    }"""
    chosen = ["store_abreast(" in emitted(source, True, B=501, N=width) for width in (n, 128)]
    assert chosen == [True, False]
    build(source, B=501, N=n).check("f", random("f4", 33, 20), random("f4", 501, 20, n))


@on_devices
@each_size
def test_dots(build, m, k, n):
    build(TREES).check("dots", random("f4", 2 if m < 100 else 1, m, k), random("f4", n, k))


@on_devices
@pytest.mark.parametrize(("m", "k", "n"), [(0, 0, 0), (3, 5, 2), (62, 36, 31), (127, 17, 250)])
def test_other_folds(build, m, k, n):
    built = build(FOLDS)
    built.check("transposed", random("f4", k, m), random("f4", n, k), random("f4", n))
    built.check("batched", random("f8", 2, m, k), random("f8", 2, k, n))
    built.check("nearest", random("u1", m, n), random("i4", n, n))
    built.check("flat", m, n, random("f4", m * n), random("f4", n * n))


@on_devices
@pytest.mark.parametrize("k", [0, 1, 16, 47, 96])
def test_computed_operands_and_several_reductions(build, k):
    built, halves = build(OPERANDS), random("f4", 21, k).astype(Scalar.BF16.dtype)
    built.check("prologue", halves, random("f4", k), random("f4", k, 18))
    built.check("convolve", random("f4", 5, 12, 12), random("f4", 11, 45))
    built.check("ratios", random("f4", 21, k), random("f4", 18, k))
    build(COSINES).check("cosines", random("f4", 21, k), random("f4", 18, k))


AFTER_LOOPS = """
pub fn centred<M, N, K>(a: [[f32; K]; M], b: [[f32; K]; N]) -> [[f32; N]; M] {
    a -> map { p -> b -> map { q ->
        (sum(p), sum(q)) -> (u, v);
        (0.0, zip(p, q)) -> fold { s, (x, y) -> s + (x - u) * (y - v) }
    } }
}
pub fn closest<M, N, K>(a: [[f32; K]; M], b: [[f32; K]; N]) -> [i32; M] {
    a -> map { p -> b -> map { q ->
        sqrt(dot(q, q)) -> n;
        zip(p, q) -> map { (x, y) -> x * (y / n) } -> sum
    } -> argmax }
}
pub fn chosen<M, N, K>(a: [[f32; K]; M], b: [[f32; K]; N]) -> [[f32; N]; M] {
    a -> map { p -> b -> map { q -> dot(p, b[argmax(q) as u32 % N as u32]) } }
}
"""


@on_devices
@pytest.mark.parametrize("sizes", [{}, {"M": 300, "N": 221, "K": 17}], ids=["open", "pinned"])
def test_an_operand_that_reads_what_an_earlier_loop_gave(build, sizes):
    for entry in ("centred", "closest", "chosen"):
        build(AFTER_LOOPS, **sizes).check(entry, random("f4", 300, 17), random("f4", 221, 17))


@on_devices
def test_other_spellings(build):
    built = build(SPELLINGS)
    built.check("turned", random("f4", 37, 21), random("f4", 18, 37))
    built.check("stacked", random("f4", 3 * 20 * 37), random("f4", 3 * 37 * 18))
    built.check("causal", random("f4", 40, 37), random("f4", 40, 37)[::-1])
    built.check("triangular", random("u1", 21, 37), random("i4", 37, 18))


@on_devices
@pytest.mark.parametrize("k", [0, 1, 31, 32, 33, 224, 512, 513, 1537])
def test_reductions_keep_their_order_when_blocks_share_them(build, k):
    built = build(OPERATORS)
    built.check("hashes", random("u4", 17, k), random("u4", k, 9))
    built.check("totals", random("i4", 17, k), random("i4", k, 9))
    built.check("via", random("f4", 17, k), random("f4", k, 9))


@on_devices
@pytest.mark.parametrize("k", [513, 17000])
def test_blocks_share_a_batch_of_long_dots(build, k):
    build(TREES).check("dots", random("f4", 2, 3, k), random("f4", 5, k))


DOUBLES = """
@fma
pub fn f<M, K, N>(a: [[f64; K]; M], b: [[f64; N]; K], first: [f64; N]) -> [[f64; N]; M] {
    a -> map { row -> [0..N] -> map { j ->
        (first[j], [0..K]) -> fold { sum, k -> sum + b[k][j] * row[k] }
    } }
}
"""


@pytest.mark.parametrize(("m", "k", "n"), [(19, 0, 9), (21, 45, 35)])
@pytest.mark.parametrize(
    "scales", [[1], [1, 2.0**30], [2.0**-530, 2.0**-520, 0], [1] * 99 + [1e308]]
)
def test_a_product_of_doubles_rounds_after_each_step(build, m, k, n, scales):
    """The scales make terms that are absorbed, subnormals and zeros, and infinities and NaNs."""
    pick = np.random.default_rng(0).choice
    a, b = (random("f8", *shape) * pick(scales, shape) for shape in ((m, k), (k, n)))
    build(DOUBLES).check("f", a, b, random("f8", n) * min(scales))


@on_devices
@pytest.mark.parametrize("side", [300, 700, 1450])
def test_a_product_of_doubles_in_larger_tiles(build, side):
    """Small whole numbers are multiplied and added exactly, so NumPy can judge."""
    a, b, first = (random("i4", *shape).astype("f8") for shape in ((side, 9), (9, side), (side,)))
    assert (build(DOUBLES).run("f", a, b, first).results[0] == a @ b + first).all()


@on_devices
@pytest.mark.parametrize(("m", "n"), [(8, 128), (16, 200), (32, 256), (256, 32), (250, 9)])
def test_lopsided_products_of_doubles(build, m, n):
    build(DOUBLES).check("f", random("f8", m, 17), random("f8", 17, n), random("f8", n))


def test_only_a_plain_product_of_doubles_goes_to_the_tensor_cores(optimised):
    others = DOUBLES.replace("f64", "f32"), DOUBLES.replace("sum + b", "0.5 * sum + b")
    texts = (pipeline.to_cuda(raw_ir(text), optimised=optimised) for text in (DOUBLES, *others))
    assert ["multiply_in_tile(" in text for text in texts] == [True, False, False]
