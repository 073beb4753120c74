"""Sorts, scatters and filters inside a map, with a block for each row."""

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
