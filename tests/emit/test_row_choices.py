"""Rows that are chosen, updated, packed or passed on are written by many threads each."""

import numpy as np
import pytest

from mapal import pipeline
from mapal.oracle import Trapped
from tests.emit.test_schedules import random
from tests.harness.running import raw_ir

ROWS = """
pub fn stacked<M, N>(a: [[f32; N]; M], b: [[f32; N]; M], ks: [i32; M])
    -> [([f32; N], i32); 2 * M] {
    concat(zip(a, ks), zip(b, reverse(ks)))
}
pub fn chosen<M, N>(a: [[f32; N]; M], b: [[f32; N]; M], ks: [i32; M]) -> [f32; M] {
    zip(a, b, ks) -> map { (p, q, k) -> sum(select(k % 3 == 0, p, q)) }
}
pub fn updated<M, N>(a: [[f32; N]; M], b: [[f32; N]; M], ks: [i32; M]) -> [[f32; N]; M] {
    zip(a, b, ks) -> map { (p, q, k) ->
        mut row <- p;
        row[k] <- q[0];
        row[k / 2] <- p[k] + 1.0;
        row
    }
}
pub fn planes<M, N>(a: [[f32; N]; M], b: [[f32; N]; M], ks: [i32; M]) -> [[[f32; N]; 3]; M] {
    zip(a, b, ks) -> map { (p, q, k) ->
        mut plane <- [p; 3];
        plane[k % 3] <- q;
        plane[1][k] <- 9.0;
        plane
    }
}
pub fn packed<M, N>(a: [[f32; N]; M], b: [[f32; N]; M], ks: [i32; M]) -> [[[f32; N]; 3]; M] {
    zip(a, b) -> map { (p, q) -> p -> map { x -> x * x } -> squares; [q, squares, p] }
}
pub fn totals<M, N>(a: [[f32; N]; M], b: [[f32; N]; M], ks: [i32; M]) -> [[f32; 3]; M] {
    zip(a, b, ks) -> map { (p, q, k) -> [sum(p), k as f32, maximum(q)] }
}
pub fn guarded<M, N>(a: [[f32; N]; M], b: [[f32; N]; M], ks: [i32; M]) -> [[f32; 2]; M] {
    zip(a, ks) -> map { (p, k) -> k > 2 -> { -true-> sum(p); -false-> 0.0; } -> s; [s, -s] }
}
pub fn picked<M, N>(a: [[f32; N]; M], b: [[f32; N]; M], ks: [i32; M]) -> [([f32; N], i32); M] {
    ks -> map { k -> (a[k % M], ks[k % M]) }
}
"""
NAMES = ("stacked", "chosen", "updated", "planes", "packed", "totals", "guarded", "picked")

PLANES = """
pub fn labelled<M, H, W>(a: [[[f32; W]; H]; M], ks: [i32; M]) -> [([[f32; W]; H], i32); M] {
    ks -> map { k -> (a[k], k) }
}
pub fn gathered<M, H, W>(a: [[[f32; W]; H]; M], ks: [i32; M]) -> [[[f32; W]; H]; M] {
    ks -> map { k -> a[k] }
}
pub fn squared<M, H, W>(a: [[[f32; W]; H]; M], ks: [i32; M]) -> [([[f32; W]; H], i32); M] {
    zip(a, ks) -> map { (p, k) -> p -> map { r -> r -> map { x -> x * x } } -> q; (q, k + 1) }
}
"""


@pytest.mark.parametrize("source", [ROWS, PLANES], ids=["rows", "planes"])
def test_no_thread_writes_a_whole_row(source):
    sizes = {name: "512" for name in "MNHW" if f"; {name}]" in source}
    text = pipeline.to_cuda(raw_ir(source, sizes), main=False)
    assert "__global__" in text
    assert "A thread for each element" not in text


@pytest.mark.parametrize(("m", "n"), [(0, 5), (3, 1), (7, 9), (5, 1031)])
def test_rows(build, m, n):
    for name in NAMES:
        build(ROWS).check(name, random("f4", m, n), random("f4", 2, m, n)[1], random("i4", m) % n)


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize("n", [0, 40])
def test_an_update_outside_its_row_traps(build, n):
    a, ks = random("f4", 4, n), np.array([3, 41, -1, 7], "i4")
    for name in ("updated", "planes"):
        assert isinstance(build(ROWS).check(name, a, a, ks).outcome, Trapped)


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize("shape", [(0, 3, 3), (4, 0, 9), (4, 9, 0), (5, 3, 2), (4, 17, 33)])
def test_planes(build, shape):
    a, ks = random("f4", *shape), random("i4", shape[0])
    for name in ("labelled", "gathered", "squared"):
        build(PLANES).check(name, a, ks % 4)
        build(PLANES).check(name, a, ks)
