"""Sorts, scatters, filters and guarded operators inside a map, with a block for each row."""

import numpy as np
import pytest

from tests.emit.test_schedules import kernels, random

ROWS = """
pub fn sorted<M, N>(a: [[f32; N]; M]) -> [([f32; N], [i32; N]); M] {
    a -> map { row -> (sort(row), argsort(row)) }
}
pub fn middle<M, N>(a: [[i16; N]; M]) -> [i16; M] {
    a -> map { row -> row -> map { x -> x * x } -> sort -> squares; squares[N / 2] }
}
pub fn tallies<M, N, K>(a: [[i32; N]; M], first: [i32; K]) -> [[i32; K]; M] {
    a -> map { row -> (first, row, row) -> scatter { x, y -> x + y } }
}
pub fn kept<M, N>(a: [[f32; N]; M]) -> [([f32; N], i32); M] {
    a -> map { row ->
        (0.5, row) -> reduce { x, y -> 0.5 * x - y } -> level;
        row -> filter { x -> x * x > level }
    }
}
"""
ODD = np.array([np.nan, -np.nan, 0.0, -0.0, np.inf, -np.inf, 1.5], "f4")


def test_each_has_a_block_for_each_row():
    assert kernels(ROWS).count("A block for each element") == 4


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize(("m", "n"), [(0, 5), (2, 0), (3, 9), (3, 32), (2, 521), (1, 5600)])
def test_rows(build, m, n):
    a, bins = random("f4", m, n), random("i4", m, n)
    build(ROWS).check("sorted", np.where(bins < 50, ODD[bins % 7], a))
    build(ROWS).check("middle", random("i2", m, n))
    build(ROWS).check("kept", a)
    for slots in (200, 250, 12301):  # too few, enough, and too many for shared memory
        build(ROWS).check("tallies", bins, random("i4", slots))


CONTROLLED = """
fn mix<N>(xs: [f32; N]) -> f32 { (0.25, xs) -> reduce { a, b -> a * 0.75 - b } }
pub fn guarded<M, N>(a: [[f32; N]; M], ks: [i32; M]) -> [f32; M] {
    zip(a, ks) -> map { (row, k) -> k % 2 == 0 -> { -true-> mix(row); -false-> 1.0; } }
}
pub fn scaled<M, N>(a: [[f32; N]; M], ks: [i32; M]) -> [[f32; N]; M] {
    zip(a, ks) -> map { (row, k) -> k % 2 == 0 -> {
        -true-> { mix(row) -> total; row -> map { x -> x * total } }
        -false-> row;
    } }
}
pub fn swapped<M, N>(a: [[f32; N]; M], ks: [i32; M]) -> [([f32; N], [f32; N], f32); M] {
    zip(a, ks) -> map { (row, k) ->
        row -> map { x -> x * x } -> squares;
        (sort(row), sort(squares)) -> (p, q);
        k % 2 == 0 -> { -true-> (p, q, mix(row)); -false-> (q, p, 0.0); }
    }
}
pub fn halved<M, N>(a: [[f32; N]; M], ks: [i32; M]) -> [f32; M] {
    a -> map { row ->
        (0.0, [0..3]) -> fold { level, _ -> row -> map { x -> x - level } -> mix }
    }
}
pub fn searched<M, N>(a: [[f32; N]; M], ks: [i32; M]) -> [f32; M] {
    a -> map { row ->
        mut level <- 0.01;
        loop {
            row -> map { x -> x > level } -> any -> {
                -true-> { level * 3.0 -> level; -> loop; }
                -false-> {}
            }
        }
        level
    }
}
pub fn checked<M, N>(a: [[f32; N]; M], ks: [i32; M]) -> [f32; M] {
    zip(a, ks) -> map { (row, k) -> k % 2 == 0 -> {
        -true-> enumerate(row) -> map { (j, x) -> x * row[j + k / 2 * (j % 2)] } -> mix;
        -false-> 1.0;
    } }
}
"""


def test_operators_within_guards_and_loops_are_shared_too():
    assert kernels(CONTROLLED).count("A block for each element") == 6


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize("n", [0, 127, 128, 257, 2049, 20_001])
def test_guards_and_loops(build, n):
    a, ks = random("f4", 4, n), np.array([1, 0, 3, 0], "i4")
    for name in ("guarded", "scaled", "swapped", "halved", "searched", "checked"):
        build(CONTROLLED).check(name, a, ks)
    build(CONTROLLED).check("checked", a, np.array([1, 40, 2, 90], "i4"))


def test_a_long_fold_is_left_to_one_thread():
    assert kernels(CONTROLLED.replace("[0..3]", "[0..9999]")).count("A block for each element") == 5
