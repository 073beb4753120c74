"""Convolutions whose taps are not counted, or that sum over channels, give the oracle's bits."""

import pytest

from mapal.ir import tuning
from tests.emit.test_schedules import kernels, random

STAGED = """
pub fn line<N, K>(xs: [f32; N], taps: [f32; K]) -> [f32; N - K] {
    [0..N - K] -> map { t ->
        ((xs[t], 1.0), [0..K]) -> fold { (a, b), k -> (b, a + taps[k] * xs[t + K - k]) } -> pair;
        pair.0 - pair.1 * xs[t + K]
    }
}
pub fn plane<H, W, R, S>(u: [[f32; W]; H], w: [[f32; S]; R]) -> [[f32; W - S]; H - R] {
    [0..H - R] -> map { i -> [0..W - S] -> map { j ->
        (0.5, [0..R]) -> fold { above, y ->
            (above, [0..S]) -> fold { acc, x -> acc + w[y][S - 1 - x] * u[i + y][j + x] }
        }
    } }
}
pub fn edged<H, W, K>(u: [[i16; W]; H], w: [i16; K], centre: u8) -> [[i16; W]; H] {
    [0..H] -> map { i -> [0..W] -> map { j ->
        (0, [0..K]) -> fold { acc, y ->
            acc * 3 + w[y] * u[clamp(i + centre as i32 - y, 0, H - 1)][(j + 1) % W]
        }
    } }
}
pub fn layers<C, H, W>(u: [[[f32; W]; H]; C], w: [[f32; 9]; C]) -> [[f32; W]; H] {
    [0..H] -> map { i -> [0..W] -> map { j ->
        (0.0, [0..C]) -> fold { acc, c ->
            [0..9] -> map { k ->
                w[c][k] * u[c][clamp(i + k / 3 - 1, 0, H - 1)][clamp(j + k % 3 - 1, 0, W - 1)]
            } -> sum -> + acc
        }
    } }
}
pub fn pixels<H, W>(u: [[[f32; 3]; W + 1]; H + 1]) -> [[f32; W]; H] {
    [0..H] -> map { i -> [0..W] -> map { j ->
        (0.0, [0..3]) -> fold { acc, c -> acc * u[i][j + 1][c] - u[i + 1][j][2 - c] }
    } }
}
"""

# Ten filters keep the number of tile shapes, and so of kernels, small.
TILED = """
pub fn planar<B, C, H, W>(
    images: [[[[f32; W + 2]; H + 1]; C]; B], filters: [[[[f32; 3]; 2]; C]; 10]
) -> [[[[f32; W]; H]; 10]; B] {
    images -> map { image -> filters -> map { filter -> [0..H] -> map { i -> [0..W] -> map { j ->
        (j as f32, [0..C]) -> fold { before, c -> (before, [0..2]) -> fold { above, y ->
            (above, [0..3]) -> fold { acc, x -> acc + filter[c][y][x] * image[c][i + y][j + x] }
        } }
    } } } }
}
pub fn padded<H, W, C>(image: [[[i32; C]; W]; H], w: [[[i32; 10]; C]; 3]) -> [[[i32; 10]; W]; H] {
    [0..H] -> map { i -> [0..W] -> map { j -> [0..10] -> map { f ->
        (i, [0..3]) -> fold { above, y -> (above, [0..C]) -> fold { acc, c ->
            i + y >= 1 && i + y <= H -> { -true-> image[i + y - 1][j][c]; -false-> 0; } -> pixel;
            acc * 3 + w[y][c][f] * pixel + y
        } }
    } } }
}
"""


@pytest.fixture
def _however_few(monkeypatch):
    monkeypatch.setattr(tuning, "PATCH_LEAST_STAGED", 0)


@pytest.mark.usefixtures("_however_few")
@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize(
    ("n", "k"), [(0, 3), (2, 0), (1, 1), (3841, 31), (7700, 256), (70, 257), (3900, 555)]
)
def test_taps_along_a_line(build, n, k):
    build(STAGED).check("line", random("f4", n + k), random("f4", k))


@pytest.mark.usefixtures("_however_few")
@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize(
    ("h", "w", "r", "s"),
    [(0, 3, 1, 1), (2, 2, 0, 3), (2, 2, 3, 0), (1, 1, 1, 1), (67, 259, 7, 5), (33, 9, 19, 32),
     (3, 130, 2, 45), (40, 5, 70, 2)],
)  # fmt: skip
def test_taps_and_channels_in_a_plane(build, h, w, r, s):
    built = build(STAGED)
    built.check("plane", random("f4", h + r, w + s), random("f4", r, s))
    built.check("edged", random("i2", h, w), random("i2", r), s)
    built.check("layers", random("f4", s, h, w), random("f4", s, 9))
    built.check("pixels", random("f4", h + 1, w + 1, 3))


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize(
    ("b", "c", "h", "w"), [(0, 1, 2, 2), (1, 0, 2, 3), (1, 2, 0, 3), (1, 1, 1, 1), (2, 37, 9, 13)]
)
def test_several_filters(build, b, c, h, w):
    built = build(TILED)
    built.check("planar", random("f4", b, c, h + 1, w + 2), random("f4", 10, c, 2, 3))
    built.check("padded", random("i4", h, w, c), random("i4", 3, c, 10))


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize("backend", ["emu"])
def test_pinned_sizes(build):
    line = build(STAGED[: STAGED.index("pub fn plane")], K=1100)
    for n in (9, tuning.PATCH_LEAST_STAGED + 9):
        line.check("line", random("f4", n + 1100), random("f4", 1100))
    built = build(TILED, C=3, H=7, W=11)
    built.check("planar", random("f4", 2, 3, 8, 13), random("f4", 10, 3, 2, 3))
    built.check("padded", random("i4", 7, 11, 3), random("i4", 3, 3, 10))


def test_each_gets_its_schedule():
    staged, tiled = kernels(STAGED), kernels(TILED)
    for name in ("line", "plane", "edged", "layers", "pixels"):
        assert f" {name}_patches" in staged
    for name in ("planar", "padded"):
        assert f" {name}_tiles" in tiled
    assert "separable_panel<" in tiled


def test_a_few_long_folds_get_a_thread_each():
    assert " line_map" in kernels(STAGED)


def test_more_pixels_than_a_tile_can_count_get_a_thread_each():
    assert " planar_map" in kernels(TILED)


def test_folds_are_not_flattened_if_the_inner_reads_the_outer_state():
    source = TILED.replace("acc + filter[c][y][x] *", "acc + before + filter[c][y][x] *")
    assert " planar_tiles" not in kernels(source)
