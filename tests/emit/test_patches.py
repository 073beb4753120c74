"""Stencils and transposes go through shared memory, and give the oracle's bits at every edge."""

import re

import pytest

from mapal import pipeline
from tests.emit.test_schedules import kernels, random
from tests.harness.running import raw_ir

PLANES = """
pub fn clamped<H, W>(u: [[f32; W]; H]) -> [[(f32, f32); W]; H] {
    [0..H] -> map { i -> [0..W] -> map { j ->
        u[clamp(i - 3, 0, H - 1)][j] - u[min(i + 1, H - 1)][max(j - 2, 0)] -> difference;
        (difference, u[i][j] * j as f32)
    } }
}
pub fn padded<H, W>(u: [[u8; W]; H]) -> [[i32; W]; H] {
    [0..H] -> map { i -> [0..W] -> map { j ->
        (0, [0..9]) -> fold { total, k ->
            (i + k / 3 - 1, j + k % 3 - 1) -> (y, x);
            y >= 0 && y < H && x >= 0 && x < W -> {
                -true-> total * 3 + u[y][x] as i32;
                -false-> total;
            }
        }
    } }
}
pub fn torus<H, W>(u: [[i16; W]; H]) -> [[i16; W]; H] {
    [0..H] -> map { i -> [0..W] -> map { j ->
        u[(i + H - 1) % H][(j + 1) % W] * 5 - u[(i + 1) % H][j] + u[i][(j + W - 1) % W] * 3
    } }
}
pub fn turned<M, N>(a: [[f64; N]; M], b: [[f64; M]; N]) -> [[f64; M]; N] {
    [0..N] -> map { j -> [0..M] -> map { i -> a[i][j] - b[j][i] } }
}
pub fn flat(h: size, w: size, u: [f32; h * w]) -> [f32; h * w] {
    [0..h * w] -> map { t ->
        t >= w && t < h * w - 1 && t % w > 0 -> { -true-> u[t - w] - u[t + 1]; -false-> u[t]; }
    }
}
pub fn along_rows<H, W>(u: [[f32; W + 12]; H], bias: [[f32; W]; H]) -> [[f32; W]; H] {
    [0..H] -> map { i -> [0..W] -> map { j ->
        [0..13] -> map { k -> u[i][j + k] } -> sum -> + bias[i][j]
    } }
}
"""

OTHERS = """
pub fn line<N>(xs: [f32; N + 40], taps: [f32; 41]) -> [f32; N] {
    [0..N] -> map { t ->
        ((xs[t], 1.0), [0..41]) -> fold { (a, b), k -> (b, a + taps[k] * xs[t + 40 - k]) } -> pair;
        pair.0 - pair.1 * xs[t + 1]
    }
}
pub fn volume<B, D, H, W>(u: [[[[f32; W]; H]; D + 2]; B]) -> [[[[f32; W]; H]; D]; B] {
    u -> map { v -> [0..D] -> map { z -> [0..H] -> map { y -> [0..W] -> map { x ->
        (0.0, [0..3]) -> fold { acc, k -> acc * 0.5 + v[z + k][max(y - k, 0)][min(x + 1, W - 1)] }
    } } } }
}
pub fn reversed<D, H, W>(u: [[[i32; W]; H]; D]) -> [[[i32; D]; H]; W] {
    [0..W] -> map { x -> [0..H] -> map { y -> [0..D] -> map { z -> u[z][y][x] } } }
}
"""


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize(
    ("h", "w"), [(0, 3), (1, 1), (3, 2), (9, 300), (270, 5), (32, 128), (67, 259)]
)
def test_planes(build, h, w):
    built = build(PLANES)
    built.check("clamped", random("f4", h, w))
    built.check("padded", random("u1", h, w))
    built.check("torus", random("i2", h, w))
    built.check("turned", random("f8", h, w), random("f8", w, h))
    built.check("flat", h, w, random("f4", h * w))
    built.check("along_rows", random("f4", h, w + 12), random("f4", h, w))


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize(("d", "h", "w"), [(0, 1, 1), (1, 2, 3), (35, 9, 33)])
def test_lines_and_volumes(build, d, h, w):
    built = build(OTHERS)
    built.check("line", random("f4", d * h * w + 40), random("f4", 41))
    built.check("volume", random("f4", 2, d + 2, h, w))
    built.check("reversed", random("i4", d, h, w))


@pytest.mark.parametrize(("source", "count"), [(PLANES, 9), (OTHERS, 4)], ids=["planes", "others"])
def test_reads_share_windows(source, count):
    assert kernels(source).count("__shared__ Window<") == count


CHANNELS = """
pub fn blur<B, H, W>(u: [[[[u8; 3]; W + 2]; H + 1]; B], gain: [u8; 3]) -> [[[[u8; 3]; W]; H]; B] {
    u -> map { v -> [0..H] -> map { i -> [0..W] -> map { j -> [0..3] -> map { c ->
        (j as u8, [0..6]) -> fold { s, k -> s * gain[c] + v[i + k / 3][j + k % 3][c] }
    } } } }
}
pub fn stereo<N>(xs: [[f32; 2]; N + 8]) -> [[f32; 2]; N] {
    [0..N] -> map { t -> [0..2] -> map { c ->
        [0..9] -> map { k -> xs[t + k][c] } -> sum -> - xs[t][1 - c]
    } }
}
"""


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize(("h", "w"), [(0, 3), (2, 0), (1, 1), (33, 43), (35, 130)])
def test_a_pixels_channels_are_part_of_its_row(build, h, w):
    assert kernels(CHANNELS).count("__shared__ Window<") == 2
    build(CHANNELS).check("blur", random("u1", 2, h + 1, w + 2, 3), random("u1", 3))
    build(CHANNELS).check("stereo", random("f4", h * w + 8, 2))


SMALL = """
pub fn cross<H, W>(u: [[[f32; W + 2]; H + 2]; 3]) -> [[[f32; W]; H]; 3] {
    u -> map { v -> [0..H] -> map { i -> [0..W] -> map { j ->
        v[i][j + 1] - v[i + 1][j] * v[i + 1][j + 2] + v[i + 2][j + 1]
    } } }
}
pub fn turned<H, W>(u: [[[f32; H]; W]; 3]) -> [[[f32; W]; H]; 3] { u -> map { v -> transpose(v) } }
"""


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize(
    ("h", "w", "boxes"),
    [(30, 31, ["32, 32"] * 2), (56, 57, ["64, 64"] * 2), (120, 29, ["128, 32"] * 2),
     (33, 31, ["64, 32"]), (14, 14, []), (5000, 3, ["512, 4"]), (5000, 17, ["128, 32"] * 2)],
)  # fmt: skip
def test_small_planes_get_patches_that_they_fill(build, h, w, boxes):
    text = pipeline.to_cuda(raw_ir(SMALL, {"H": str(h), "W": str(w)}))
    assert re.findall(r"const Patch<1, (\d+, \d+)", text) == boxes
    build(SMALL, H=h, W=w).check("cross", random("f4", 3, h + 2, w + 2))
    build(SMALL, H=h, W=w).check("turned", random("f4", 3, w, h))


def test_a_pooling_reads_each_element_once_and_needs_no_window():
    source = """pub fn f(u: [[f32; 64]; 64]) -> [[f32; 32]; 32] {
        [0..32] -> map { i -> [0..32] -> map { j ->
            u[2 * i][2 * j] + u[2 * i][2 * j + 1] + u[2 * i + 1][2 * j] + u[2 * i + 1][2 * j + 1]
        } }
    }"""
    assert "Window<" not in kernels(source)


def test_a_loop_whose_length_is_data_never_sees_what_lies_past_an_edge():
    source = """pub fn f<N>(ends: [i64; N + 1]) -> [i64; N] { [0..N] -> map { i ->
        mut k <- ends[i + 1]; mut s <- 0; ends[i] -> stop;
        loop { k < stop -> { -true-> { s * 3 + k -> s; k + 1 -> k; -> loop; } -false-> {} } } s
    } }"""
    assert "Window<" not in kernels(source)


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize(("few", "many"), [(1, 2100), (2, 1025), (3, 700), (7, 512), (13, 300)])
def test_a_few_long_rows_get_a_patch_of_their_own_shape(build, few, many):
    for h, w in ((few, many), (many, few)):
        build(SMALL, H=h, W=w).check("turned", random("f4", 3, w, h))
