"""Other ways to write one computation get its schedule, and keep their own bits and traps."""

import numpy as np
import pytest

from mapal.oracle.outcome import Finished
from tests.emit.test_schedules import kernels, random

PASSES = {
    "staged": """<M, N>(a: [[f32; N]; M]) -> ([[f32; N]; M], [f32; M]) {
        a -> map { row -> mix(row) } -> means;
        zip(a, means) -> map { (r, m) -> r -> map { x -> (x - m) * (x - m) } -> mix } -> spreads;
        [0..M] -> map { i -> [0..N] -> map { j -> (a[i][j] - means[i]) * spreads[i] } } -> scaled;
        (scaled, means)
    }""",
    "flat": """(m: size, n: size, a: [f32; m * n]) -> [f32; m * n] {
        [0..m] -> map { i -> [0..n] -> map { j -> a[i * n + j] } -> mix } -> totals;
        [0..m * n] -> map { k -> a[k] * totals[k / n] + (k % n) as f32 }
    }""",
    "crossed": """<M, N>(a: [[f32; N]; M]) -> [[f32; N]; M] {
        a -> map { row -> mix(row) } -> means;
        [0..M] -> map { i -> a[i] -> map { x -> x - means[i] - means[M - 1 - i] } }
    }""",
    "channels": """<M, N>(a: [[[f32; N]; 3]; M]) -> [f32; 3] {
        [0..3] -> map { c -> a -> map { image -> mix(image[c]) } -> mix }
    }""",
}
GATHERS = {
    "rows": "a[ids[i]][k] * a[k][j]",
    "columns": "a[i][k] * a[k][ids[j]]",
    "steps": "a[i][ids[k]] * a[100 / (ids[k] + 1)][j]",
    "both": "a[ids[i]][k] * a[k][ids[j] + 1]",
}
PIXELS = """
pub fn grey<N>(rgb: [[u8; 3]; N]) -> [u8; N] { rgb -> map { p -> p[0] ^ p[1] * 3 + p[2] * 5 } }
pub fn pairs<M, N>(rows: [[[i16; 2]; N]; M]) -> [[i16; N]; M] {
    rows -> map { row -> row -> map { p -> p[1] - 3 * p[0] } }
}
pub fn ends<N>(pixels: [[u8; 3]; N]) -> [u8; N] { pixels -> map { p -> p[0] - p[2] } }
pub fn total<N>(xs: [u8; N]) -> i64 {
    xs -> map { x -> x as i64 } -> wide;
    (1, wide) -> reduce { a, b -> (a ^ a >> 7) * 31 + b }
}
"""
DIGITS = """
pub fn f(a: [f32; 512]) -> [f32; 1024] {
    [0..1024] -> map { t ->
        (0.0, [0..16]) -> fold { s, k -> s * 0.5 + a[(t >> 5 << 4) + k] * a[k * 32 + (t & 31)] }
    }
}
"""


def passes(*names):
    mix = "fn mix<N>(xs: [f32; N]) -> f32 { (0.25, xs) -> reduce { a, b -> a * 0.75 - b } }\n"
    return mix + "\n".join(f"pub fn {name}{PASSES[name]}" for name in names)


def gathers(*names):
    return "\n".join(
        f"""pub fn {name}<N>(a: [[f32; N]; N], ids: [i32; N]) -> [[f32; N]; N] {{
            [0..N] -> map {{ i -> [0..N] -> map {{ j ->
                (0.0, [0..N]) -> fold {{ s, k -> s * 0.5 + {GATHERS[name]} }}
            }} }}
        }}"""
        for name in names
    )


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize(("m", "n"), [(0, 5), (3, 0), (70, 8), (9, 21), (2, 1029), (2, 40001)])
def test_passes_over_rows(build, m, n):
    built, rows = build(passes(*PASSES)), random("f4", m, n)
    built.check("staged", rows)
    built.check("flat", m, n, rows.reshape(-1))
    built.check("crossed", rows)
    built.check("channels", random("f4", m, 3, n))


def test_passes_share_a_kernel_only_if_each_row_needs_no_other():
    counts = {name: kernels(passes(name)).count("__global__") for name in PASSES}
    assert counts == {"staged": 1, "flat": 1, "crossed": 2, "channels": 2}


@pytest.mark.parametrize(
    ("result", "rest"),
    [
        ("[f64; M]", "e -> map { r -> sum(r) / r[0] }"),
        ("[f64; M * 99]", "[0..M * 99] -> map { t -> e[t / 99][t % 99] }"),
        ("[f64; M]", "e -> map { r -> SUMS }"),
    ],
    ids=["another column", "a flat copy", "many sums"],
)
def test_passes_stay_apart_if_no_team_could_take_them_together(result, rest):
    sums = " ".join(f"r -> map {{ x -> x * x - s{k} }} -> sum -> s{k + 1};" for k in range(5))
    source = f"""pub fn f<M>(a: [[f64; 99]; M]) -> ([[f64; 99]; M], {result}) {{
        a -> map {{ r -> maximum(r) -> top; r -> map {{ x -> exp(x - top) }} }} -> e;
        {rest.replace("SUMS", f"s0 <- 0.0; {sums} s5")} -> later;
        (e, later)
    }}"""
    assert "Team<" in kernels(source)


def test_long_folds_behind_a_guard_are_not_stored():
    source = """pub fn f(qs: [[f32; 64]; 9000], ps: [[f32; 64]; 500]) -> [f32; 9000] {
        qs -> map { q -> q[0] > 0.0 -> {
            -true-> ps -> map { p -> (0.0, zip(p, q)) -> fold { s, (a, b) -> s + a * b } } -> sum;
            -false-> 0.0;
        } }
    }"""
    assert "frame" not in kernels(source)


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize("name", GATHERS)
def test_a_product_of_gathered_operands(build, name):
    built, a = build(gathers(*GATHERS)), random("f4", 103, 103)
    ids = random("i4", 103) % 100
    assert isinstance(built.check(name, a, ids).outcome, Finished)
    built.check(name, a[:0, :0], ids[:0])
    ids[[7, 50, 90]] = 102, -1, 103
    assert built.check(name, a, ids).outcome.kind


def test_checks_of_one_index_leave_a_product_to_tiles():
    assert ["Tile<" in kernels(gathers(name)) for name in GATHERS] == [True, True, True, False]


@pytest.mark.parametrize("optimised", [True])
def test_a_check_inside_an_empty_fold_does_not_trap(build):
    source = """pub fn f<M, K>(a: [[f32; K]; M], ids: [i32; M]) -> [[f32; M]; M] {
        ids -> map { i -> a -> map { b -> (0.0, [0..K]) -> fold { s, k -> s + a[i][k] * b[k] } } }
    }"""
    assert isinstance(build(source).check("f", np.zeros((2, 0), "f4"), [0, 9]).outcome, Finished)


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize("n", [0, 5, 16, 1001, 70001])
def test_narrow_values(build, n):
    built, pixels = build(PIXELS), random("u1", n, 3)
    built.check("grey", pixels)
    built.check("ends", pixels)
    built.check("pairs", random("i2", 3, n, 2))
    built.check("total", pixels.reshape(-1))


def test_only_whole_groups_are_loaded_together():
    text = kernels(PIXELS)
    assert ["interleaved<" in kernel for kernel in text.split("__global__")[1:4]] == [1, 1, 0]
    assert "load_run<16>" in text


@pytest.mark.parametrize("optimised", [True])
def test_shifts_and_masks_of_an_index(build):
    assert "Tile<" in kernels(DIGITS)
    build(DIGITS).check("f", random("f4", 512))


@pytest.mark.parametrize("read", ["a[j][i]", "flat[j * N + i]"])
def test_passes_over_the_rows_and_the_columns_of_a_square_stay_apart(read):
    source = f"""pub fn f<N>(a: [[f32; N]; N], flat: [f32; N * N]) -> ([f32; N], [f32; N]) {{
        [0..N] -> map {{ i -> [0..N] -> map {{ j -> a[i][j] + flat[i * N + j] }} -> sum }} -> rows;
        [0..N] -> map {{ i -> [0..N] -> map {{ j -> {read} }} -> sum }} -> down;
        (rows, down)
    }}"""
    assert (kernels(source).count("__global__"), kernels(source).count("Teams::columns")) == (2, 1)
