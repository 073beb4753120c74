"""Maps over short odd rows, which pass through shared memory, give the oracle's bits."""

import re

import numpy as np
import pytest

from mapal.oracle import Trapped
from tests.emit.test_schedules import kernels, random

SHELVED = """
pub fn losses<M>(scores: [[f32; 10]; M], labels: [i32; M]) -> [f32; M] {
    zip(scores, labels) -> map { (row, label) ->
        maximum(row) -> top;
        row -> map { x -> exp(x - top) } -> weights;
        log(sum(weights)) + top - row[label]
    }
}
pub fn shares<M>(rows: [[f32; 33]; M]) -> [[f32; 33]; M] {
    rows -> map { row -> sum(row) -> total; row -> map { x -> x / total } }
}
pub fn several<B, M>(a: [[[u8; 37]; M]; B], b: [[[f64; 5]; M]; B], gains: [u8; B])
    -> [[([u8; 37], f64, [bool; 37]); M]; B] {
    zip(a, b, gains) -> map { (bytes, doubles, gain) ->
        zip(bytes, doubles) -> map { (p, q) ->
            (0.5, q) -> reduce { x, y -> x - y } -> mixed;
            p -> scan { x, y -> x * gain - y } -> running;
            running -> map { x -> x as f64 > mixed } -> above;
            (running, mixed, above)
        }
    }
}
pub fn quotients<M>(rows: [[i32; 35]; M]) -> [[i32; 35]; M] {
    rows -> map { row ->
        row -> map { x -> 999 / x } -> sum -> total;
        row -> map { x -> total / (x - 1) }
    }
}
pub fn spaced<M>(rows: [[f32; 40]; M], keys: [[u8; 32]; M]) -> [[f32; 40]; M] {
    zip(rows, keys) -> map { (row, key) ->
        row -> scan { a, b -> a * 0.5 - b } -> running;
        [0..40] -> map { j -> running[key[j % 32] % 40] }
    }
}
"""

APART = """
pub fn sectors<M>(rows: [[f32; 16]; M]) -> [f32; M] { rows -> map { row -> sum(row) } }
pub fn long<M>(rows: [[f32; 201]; M]) -> [f32; M] { rows -> map { row -> sum(row) } }
pub fn cells<M>(rows: [[f32; 33]; M]) -> [[f32; 33]; M] {
    rows -> map { row -> row -> map { x -> -x } }
}
pub fn picked<M, N>(rows: [[f32; 10]; M], picks: [i32; N]) -> [f32; N] {
    picks -> map { i -> sum(rows[i]) }
}
"""


@pytest.mark.parametrize("m", [0, 1, 127, 128, 129, 1000])
def test_short_odd_rows(build, m):
    built = build(SHELVED)
    built.check("losses", random("f4", m, 10), random("i4", m) % 10)
    built.check("shares", random("f4", m, 33))
    built.check("several", random("u1", 3, m, 37), random("f8", 3, m, 5), random("u1", 3))
    built.check("quotients", random("i4", m, 35) + 2)
    built.check("spaced", random("f4", m, 40), random("u1", m, 32))


def test_the_first_trap_of_the_lowest_row_wins(build):
    rows = np.full((300, 35), 5, "i4")
    rows[[140, 141, 299], [30, 0, 0]] = 1, 0, 0
    labels = np.zeros(300, "i4")
    labels[[131, 140, 290]] = 10, -1, 11
    built = build(SHELVED)
    assert isinstance(built.check("quotients", rows).outcome, Trapped)
    assert "index 10 " in built.check("losses", random("f4", 300, 10), labels).outcome.message


def test_no_row_is_fetched_before_the_check_that_it_exists(build):
    source = """
    pub fn rows<N>(n: size, a: [[f32; 11]; N]) -> [f32; n] { [0..n] -> map { i -> sum(a[i]) } }
    pub fn second<N>(n: size, a: [[f32; 11]; N], b: [f32; N]) -> [f32; n] {
        [0..n] -> map { i -> b[i] + sum(a[i]) }
    }
    pub fn scalars<M, N>(a: [[f32; 11]; M], b: [f32; N]) -> [f32; M] {
        [0..M] -> map { i -> sum(a[i]) + b[i] }
    }
    pub fn first<B, M>(a: [[[f32; 11]; M]; B]) -> [f32; M] { [0..M] -> map { i -> sum(a[0][i]) } }
    """
    built, many = build(source), 300_000
    runs = [
        built.check("rows", many, random("f4", 3, 11)),
        built.check("second", many, random("f4", 3, 11), random("f4", 3)),
        built.check("scalars", random("f4", many, 11), random("f4", 3)),
        built.check("first", random("f4", 0, many, 11)),
    ]
    assert all(isinstance(run.outcome, Trapped) for run in runs)
    assert re.findall(r"(\w+)_shelf.fill", kernels(source)) == ["a"]  # that of `scalars`


def test_shelves_take_only_short_rows_that_lie_together_and_suit_no_team():
    assert [kernels(text).count("await_block_copies()") for text in (SHELVED, APART)] == [5, 0]
