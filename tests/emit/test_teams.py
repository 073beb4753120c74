"""Operators within maps give the oracle's bits with a lane, a warp, a block or many for a cell."""

import numpy as np
import pytest

from mapal.ir import tuning
from tests.emit.test_schedules import SUITE, kernels, random

# No operator here is associative or commutative, so any other order shows.
ROWS = """
fn mix<N>(xs: [f32; N]) -> f32 { (0.25, xs) -> reduce { a, b -> a * 0.75 - b } }
pub fn mixed<M, N>(rows: [[f32; N]; M]) -> [(f32, i32); M] {
    rows -> map { row -> (mix(row), argmax(row)) }
}
pub fn scaled<M, N>(rows: [[f32; N]; M], gain: [f32; N]) -> [([f32; N], f32); M] {
    rows -> map { row ->
        maximum(row) -> top;
        row -> map { x -> exp(x - top) } -> weights;
        mix(weights) -> total;
        zip(weights, gain) -> map { (w, g) -> w * total + g } -> out;
        (out, total)
    }
}
pub fn running<M, N>(rows: [[u32; N]; M]) -> [[u32; N]; M] {
    rows -> map { row -> row -> scan { a, b -> (a ^ a >> 7) * 31 + b * 3 } }
}
pub fn columns<M, N>(rows: [[f32; N]; M]) -> [f32; N] {
    [0..N] -> map { j -> [0..M] -> map { i -> rows[i][j] } -> mix }
}
pub fn in_order<M, N>(rows: [[f32; N]; M], xs: [f32; N]) -> [f32; M] {
    rows -> map { row -> (0.0, zip(row, xs)) -> fold { acc, (a, x) -> acc * 0.5 + a * x } }
}
pub fn down<M, N>(rows: [[f64; N]; M], xs: [i32; M]) -> [f64; N] {
    [0..N] -> map { j -> (0.0, [0..M]) -> fold { acc, i -> acc * 0.5 + rows[i][j] * xs[i] as f64 } }
}
pub fn nearest<M, N>(rows: [[f32; N]; M]) -> [f32; M] {
    rows -> map { p ->
        rows -> map { q -> (0.0, zip(p, q)) -> fold { acc, (a, b) -> acc * 0.5 + a * b } } -> mix
    }
}
pub fn picked<M, N, T>(rows: [[i32; N]; M], table: [f32; T]) -> [f32; M] {
    rows -> map { row ->
        row -> map { k -> table[k] } -> mix -> first;
        row -> map { k -> table[100 / (k + 1)] } -> sum -> + first
    }
}
"""
COLUMNS = """
pub fn running<M, N>(rows: [[u32; N]; M]) -> [[u32; N]; M] {
    rows -> scan { p, q -> zip(p, q) -> map { (a, b) -> (a ^ a >> 7) * 31 + b * 3 } }
}
pub fn scaled<B, M, N>(batch: [[[f32; N]; M]; B]) -> [[[(f32, bool); N]; M]; B] {
    batch -> map { rows ->
        transpose(rows) -> map { column ->
            maximum(column) -> top;
            column -> map { x -> x - top } -> gaps;
            (0.25, gaps) -> reduce { a, b -> a * 0.75 - b } -> total;
            gaps -> map { gap -> (gap * total, gap < -1.0) }
        } -> transpose
    }
}
pub fn left_turned<M, N>(rows: [[f32; N]; M]) -> [[f32; M]; N] {
    transpose(rows) -> map { column -> column -> scan { a, b -> a * 0.75 - b } }
}
"""
FOLDS = """
pub fn pulled<M, N>(ps: [f32; M], qs: [f32; N], ws: [u8; N]) -> [(f32, f64); M] {
    ps -> map { p ->
        ((1.0, 0.5 as f64), enumerate(zip(qs, ws))) -> fold { (a, b), (k, (q, w)) ->
            exp(-abs(p - q)) * log(2.0 + abs(p * q) + w as f32) -> pull;
            (a * 0.5 + pull, b - k as f64 * b * 0.001)
        }
    }
}
pub fn batched<B, M, N>(batch: [[[f32; N]; M]; B], xs: [[f32; N]; B]) -> [[f32; M]; B] {
    zip(batch, xs) -> map { (rows, x) ->
        rows -> map { row -> (1.0, zip(row, x)) -> fold { acc, (a, b) -> acc * 0.5 + a * b } }
    }
}
pub fn counted<M>(seeds: [u32; M], n: size) -> [f32; M] {
    seeds -> map { s ->
        (0.0, [0..n]) -> fold { acc, k -> acc * 0.5 + sin((s % 9 + k as u32) as f32) }
    }
}
"""
CORNERS = """
pub fn either<M, N>(rows: [[f32; N]; M], flips: bool) -> [f32; M] {
    [0..M] -> map { i ->
        flips -> { -true-> M - 1 - i; -false-> i; } -> chosen;
        max(min(chosen, M - 1), 0) -> other;
        (0.0, [0..N]) -> fold { acc, k -> acc + rows[i][k] * rows[other][k] }
    }
}
pub fn checked<M, N>(rows: [[i32; N]; M], ds: [i32; M]) -> [i32; M] {
    ds -> map { d -> 1 / (d + 1) };
    zip(rows, ds) -> map { (row, d) -> 100 / d + ds[sum(row)] }
}
fn odd_part(mut x: i32) -> i32 {
    loop { x & 1 -> { -0-> { x >> 1 -> x; -> loop; } -_-> x -> ret; } }
}
pub fn odd_parts<M, N>(rows: [[i32; N]; M]) -> [i32; M] {
    rows -> map { row -> row -> map { x -> odd_part(x) } -> sum }
}
pub fn sent<M>(slots: [f32; M], at: [i32; 3], xs: [f32; 3]) -> [f32; M] {
    (slots, at, xs) -> scatter { a, b -> a * 0.5 + b }
}
pub fn scaled_by_first<N>(given: [f32; 4], at: [i32; N], xs: [f32; N]) -> [f32; 4] {
    sort(given) -> slots;
    (slots, at, xs) -> scatter { a, b -> a * 0.5 + b * slots[0] }
}
"""

SHAPES = [
    (0, 5),
    (3, 0),
    (300, 1),
    (70, 8),
    (9, 21),
    (37, 50),
    (3, 512),
    (2, 1029),
    (2, 16384),
    (2, 40001),
]


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize(("m", "n"), SHAPES)
def test_rows_of_every_length(build, m, n):
    built, rows = build(ROWS), random("f4", m, n)
    built.check("mixed", rows)
    built.check("scaled", rows, random("f4", n))
    built.check("running", random("u4", m, n))
    built.check("columns", random("f4", n, m))
    built.check("in_order", rows[:, :3000], random("f4", n)[:3000])
    built.check("nearest", rows[:37, :50])
    built.check("picked", random("i4", m, n), random("f4", 250))


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize(("n", "m"), [*SHAPES, (300, 530), (40, 2100)])
def test_columns_of_every_length(build, m, n):
    built = build(COLUMNS)
    built.check("running", random("u4", m, n))
    built.check("scaled", random("f4", 2, m, n))
    built.check("left_turned", random("f4", m, n))


def test_columns_are_taken_abreast_and_stored_in_place():
    text = kernels(COLUMNS)
    assert (text.count("Teams::columns"), text.count("column_of("), "Patch" in text) == (
        3,
        3,
        False,
    )


@pytest.mark.parametrize(
    "layout",
    [
        "[f32; M * N] { MAKER -> c; [0..M * N] -> map { t -> c[t / N][t % N] } }",
        "[[f32; M]; N] { MAKER -> transpose }",
    ],
    ids=["flattened", "transposed"],
)
@pytest.mark.parametrize(
    "maker",
    [
        "mma(transpose(a), b)",
        """[0..M] -> map { i -> [0..N] -> map { j ->
            (0.0, [0..K]) -> fold { s, k -> s + a[k][i] as f32 * b[k][j] as f32 }
        } }""",
    ],
    ids=["mma", "folds"],
)
def test_a_product_that_is_laid_out_anew_keeps_its_schedule(maker, layout):
    head = "pub fn f<M, N, K>(a: [[f16; M]; K], b: [[f16; N]; K]) -> "
    assert "Team<" not in kernels(head + layout.replace("MAKER", maker))


def test_columns_of_many_fields_are_transposed_afterwards():
    types, fields = (
        ", ".join(text.format(k) for k in range(tuning.MOST_FIELDS + 1))
        for text in ("f32", "x * total + {}.0")
    )
    source = f"""pub fn f<M, N>(a: [[f32; N]; M]) -> [[({types}); N]; M] {{
        transpose(a) -> map {{ c -> sum(c) -> total; c -> map {{ x -> ({fields}) }} }} -> transpose
    }}"""
    assert "Team<" not in kernels(source)


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize("n", [40, 700, 9000])
def test_the_first_trap_is_that_of_the_first_row_operator_and_element(build, n):
    rows = np.zeros((5, n), "i4")
    rows[2, 3] = -1
    rows[1, n // 2 :] = np.arange(1000, 1000 + n - n // 2)
    assert "index 1000 " in build(ROWS).check("picked", rows, random("f4", 101)).outcome.message
    # With a short table, the first row passes its first operator and traps in the second.
    assert "index 100 " in build(ROWS).check("picked", rows, random("f4", 2)).outcome.message


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize("longest", [3, 70, 3000])
def test_streams_of_different_lengths(build, longest):
    starts = np.cumsum([0, *random("i4", 40) * longest // 250], dtype="i4")
    columns, values = random("i4", starts[-1]), random("f4", starts[-1])
    built = build(SUITE / "spmv.mapal")
    built.check("spmv", starts, columns, values, random("f4", 250))
    starts[20] = 2**31 - 1
    assert built.check("spmv", starts, columns, values, random("f4", 250)).outcome.kind


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize(("m", "n"), [(1, 256), (33, 700), (70, 255), (68, 260), (64, 301)])
def test_few_long_folds(build, m, n):
    build(ROWS).check("in_order", random("f4", m, n), random("f4", n))
    build(ROWS).check("down", random("f8", n, m), random("i4", n))
    build(FOLDS).check("pulled", random("f4", m), random("f4", n), random("u1", n))
    build(FOLDS).check("batched", random("f4", 3, m, n), random("f4", 3, n))
    build(FOLDS).check("counted", random("u4", m), n)


@pytest.mark.parametrize("optimised", [True])
def test_a_row_that_a_guard_chooses_differs_among_cells(build):
    build(CORNERS).check("either", random("f4", 5, 300), True)


@pytest.mark.parametrize("optimised", [True])
def test_checks_on_both_sides_of_a_long_reduction_keep_their_order(build):
    outcome = build(CORNERS).check("checked", np.ones((2, 20000), "i4"), [1, 0]).outcome
    assert "index 20000 " in outcome.message


@pytest.mark.parametrize("optimised", [True])
def test_a_short_run_computes_only_elements_that_exist(build):
    """Filled with zeros, a loop would never end, and an empty slot would seem to be used."""
    build(CORNERS).check("odd_parts", random("i4", 3, 21) + 1)
    build(CORNERS).check("sent", random("f4", 7), [0, 1, 1], random("f4", 3))


@pytest.mark.parametrize("optimised", [True])
def test_an_operator_reads_the_slots_as_they_were_before_the_scatter(build):
    build(CORNERS).check("scaled_by_first", random("f4", 4), random("i4", 50) % 4, random("f4", 50))


def test_columns_whose_padding_would_overflow_shared_memory_are_not_taken_abreast():
    def source(flags):
        joined = "".join(f"a.{k} != b.{k}, " for k in range(flags))
        type_ = f"({'bool, ' * flags}f64)"
        return f"""pub fn f<M, N>(rows: [[{type_}; N]; M], first: {type_}) -> [{type_}; N] {{
            [0..N] -> map {{ j ->
                [0..M] -> map {{ i -> rows[i][j] }} -> column;
                (first, column) -> reduce {{ a, b -> ({joined} a.{flags} + b.{flags}) }}
            }}
        }}"""

    assert ["Teams::columns" in kernels(source(flags)) for flags in (2, 12)] == [True, False]


def test_teams_and_lookahead_are_chosen():
    text = kernels(ROWS)
    assert (text.count("Team<"), text.count("Teams::columns"), text.count("in_order<")) == (6, 2, 5)
    assert text.count("in_convoy<") == 2
    assert [kernels(FOLDS).count(f"in_{kind}<") for kind in ("convoy", "rota")] == [1, 2]


@pytest.mark.parametrize("optimised", [True])
def test_a_row_with_zeros_is_divided_by_any_number(build):
    source = """
    pub fn f<M, N>(a: [[f32; N]; M], divisors: [f32; M]) -> [([f32; N], f32); M] {
        zip(a, divisors) -> map { (row, d) -> row -> map { x -> x / d } -> q; (q, sum(row)) }
    }
    """
    sizes = np.array([0, 1e-45, 1e-39, 2e-38, 0.3, 1, 7, 3e38, np.inf, np.nan], "f4")
    odd = np.concatenate([sizes, -sizes])
    assert "divide_row(" in kernels(source)
    build(source).check("f", np.tile(odd, (len(odd), 1)), odd)


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize("bound", [250, 240], ids=["inside", "trapping"])
def test_lanes_take_neighbouring_columns_of_gathered_rows(build, bound):
    source = """
    pub fn f<V, D, N, K>(table: [[f32; D]; V], bags: [[i32; K]; N]) -> [[f32; D]; N] {
        bags -> map { bag -> [0..D] -> map { d -> bag -> map { i -> table[i][d] } -> sum } }
    }
    """
    assert "Teams::columns" in kernels(source)
    build(source).check("f", random("f4", bound, 37), random("i4", 5, 70))


def test_what_a_row_reads_once_is_no_gathered_column():
    source = """
    pub fn f<M, N>(a: [[f32; N]; M], gain: [f32; M], bias: [f32; M]) -> [f32; M] {
        [0..M] -> map { i -> a[i] -> map { x -> x * gain[i] + bias[i] } -> sum }
    }
    """
    assert "Team<" in kernels(source)
    assert "Teams::columns" not in kernels(source)
