"""Maps that are split, interchanged or versioned: each gets good launches and keeps its bits."""

import re

import numpy as np
import pytest

from mapal import pipeline
from tests.emit.test_schedules import kernels, random
from tests.harness import running
from tests.harness.running import raw_ir

STAGED = """
fn inner<K>(xs: [f32; K], ys: [f32; K]) -> f32 {
    (0.0, zip(xs, ys)) -> fold { acc, (x, y) -> acc + x * y }
}
pub fn attention<B, S, D>(q: [[[f32; D]; S]; B], v: [[[f32; D]; S]; B]) -> [[[f32; D]; S]; B] {
    zip(q, v) -> map { (q, v) -> q -> map { query ->
        q -> map { key -> inner(query, key) } -> scores;
        maximum(scores) -> top;
        scores -> map { score -> exp(score - top) } -> weights;
        sum(weights) -> total;
        [0..D] -> map { d ->
            (0.0, [0..S]) -> fold { acc, s -> acc + weights[s] * v[s][d] } -> / total
        }
    } }
}
pub fn shares<M, N>(table: [[f32; N + 1]; M], picks: [i32; M]) -> [[f32; N + 1]; M] {
    picks -> map { pick ->
        table[pick] -> scan { a, b -> a + b } -> running;
        running -> map { x -> x / running[N] }
    }
}
"""

LIFTED = """
fn mix<N>(a: [f32; N], b: [f32; N]) -> [f32; N] { zip(a, b) -> map { (x, y) -> x * 0.5 - y } }
pub fn reduced<M, N>(rows: [[f32; N]; M]) -> [f32; N] {
    ([1.0; N], rows) -> reduce { a, b -> mix(a, b) }
}
pub fn folded<M, N>(rows: [[f32; N]; M]) -> [f32; N] {
    ([1.0; N], rows) -> fold { a, b -> mix(a, b) }
}
pub fn scanned<M, N>(rows: [[f32; N]; M]) -> [[f32; N]; M] { rows -> scan { a, b -> mix(a, b) } }
"""

BATCHES = """
fn shifted<N>(u: [f32; N], k: i32) -> [f32; N] {
    [0..N] -> map { i -> u[max(i - 1, 0)] * 0.5 + u[i] + k as f32 }
}
pub fn stepped<B, N>(rods: [[f32; N]; B], steps: i32) -> [[f32; N]; B] {
    rods -> map { rod -> (rod, [1..steps]) -> fold { u, k -> shifted(u, k) } }
}
pub fn thrice<B, N>(rods: [[f32; N]; B]) -> [f32; B] {
    rods -> map { rod -> (rod, [0..3]) -> fold { u, k -> shifted(u, k) } -> sum }
}
pub fn counted<B, N>(rows: [[i32; N]; B]) -> [([i32; 250], i32); B] {
    rows -> map { row ->
        ([0; 250], row, row) -> scatter { a, b -> a + b } -> totals;
        (totals, totals[7])
    }
}
pub fn smoothed<M, N>(rows: [[f32; N]; M]) -> [[f32; N]; M] {
    rows -> map { row ->
        row -> map { x -> (0.9, x) } -> scan { (a, x), (b, y) -> (a * b, x * b + y) } -> pairs;
        pairs -> map { (_, y) -> y }
    }
}
"""

TORUS = """
pub fn torus<H, W>(u: [[i32; W]; H]) -> [[i32; W]; H] {
    [0..H] -> map { i -> [0..W] -> map { j ->
        u[(i + H - 1) % H][(j + 1) % W] * 5 - u[(i + 1) % H][(j + W - 1) % W]
    } }
}
"""


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize(("m", "n"), [(0, 0), (1, 3), (37, 21)])
def test_results(build, m, n):
    built = build(STAGED + LIFTED + TORUS)
    built.check("attention", random("f4", 2, m, n), -random("f4", 2, m, n))
    built.check("shares", random("f4", m, n + 1), np.arange(m, dtype="i4")[::-1])
    built.check("shares", random("f4", m, n + 1), np.arange(m, dtype="i4") * 2)
    for entry in ("reduced", "folded", "scanned"):
        built.check(entry, random("f4", m, n))
    built.check("torus", random("i4", m, n))


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize(("b", "n"), [(0, 4), (2, 0), (9, 70), (2, 2500)])
def test_batches(build, b, n):
    built, rows = build(BATCHES), random("i4", b, n)
    built.check("stepped", random("f4", b, n), n % 6)
    built.check("thrice", random("f4", b, n))
    built.check("smoothed", random("f4", b, n))
    built.check("counted", rows)
    rows[b // 2 :, n // 2 :] += 200
    built.check("counted", rows)


@pytest.mark.parametrize("optimised", [True])
def test_an_empty_batch_makes_no_passes(build):
    source = """pub fn f<B, N>(rods: [[f32; N]; B], n: i64) -> [[f32; N]; B] {
        rods -> map { rod -> mut k <- 0; mut u <- rod; loop { k < n -> {
            -true-> { k + 1 -> k; u -> map { x -> x * 0.5 + u[0] } -> u; -> loop; }
            -false-> {}
        } } u }
    }"""
    assert "arena.take(frame" not in kernels(source)
    build(source).check("f", random("f4", 2, 5), 3)
    build(source).check("f", random("f4", 0, 5), 2**62)


def test_a_pass_may_read_the_test_of_its_loop():
    source = """pub fn f<B, N>(rods: [[i32; N]; B], n: i32) -> [[i32; N]; B] {
        rods -> map { rod -> mut k <- 0; mut u <- rod; loop { k < n -> goes; goes -> {
            -true-> {
                k + 1 -> k;
                u -> map { x -> x > 9 -> { -true-> goes; -false-> false; } -> y; y as i32 } -> u;
                -> loop;
            }
            -false-> {}
        } } u }
    }"""
    running.build("oracle", raw_ir(source), True, None).check("f", random("i4", 2, 5), 3)


def test_no_thread_takes_a_whole_simulation_or_a_long_row():
    text = kernels(BATCHES)
    assert "arena.take(frame" not in text
    assert "By atomics" in text
    assert text.count("scan_in_team") == 1


def test_each_stage_has_its_own_schedule():
    text = kernels(STAGED)
    assert (text.count("Team<"), text.count("128 x 128 tile")) == (2, 2)


def test_stages_that_would_store_too_much_are_not_given_scratch():
    text = pipeline.to_cuda(raw_ir(STAGED), main=False)
    assert re.search(r"\(bytes_of<float>\(B, S,\s+S\)\) \* less_equal", text)
    assert "tile.fold(" not in pipeline.to_cuda(raw_ir(STAGED, {"B": "1", "S": "99999", "D": "64"}))


def test_an_operator_on_rows_is_one_on_columns():
    text = kernels(LIFTED)
    marks = ("Teams::columns", "in_order<", "scan_in_team")
    assert [text.count(mark) for mark in marks] == [2, 2, 1]  # a short fold has its own kernel


def test_a_stencil_that_could_wrap_has_a_version_that_cannot():
    assert kernels(TORUS).count(".wrapped(") == 2


def test_choosing_by_size_assumes_nothing_of_a_part_of_a_length():
    rows = "[[i32; (N - 3) / 2 + 2]; M]"
    source = f"""pub fn f<M, N>(a: {rows}, n: [u8; N]) -> ({rows}, [i32; M]) {{
        a -> map {{ row -> sort(row) }} -> sorted;
        a -> map {{ row -> row[1] }} -> seconds;
        (sorted, seconds)
    }}"""
    built = running.build("oracle", raw_ir(source), True, None)
    assert built.check("f", [[5]], []).outcome.kind == "index_oob"
