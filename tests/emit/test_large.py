"""Sizes past what a thread's stack, a C++ value, 32-bit offsets and 32-bit counts can hold."""

import numpy as np
import pytest

from mapal.ir import tuning
from tests.emit.test_schedules import kernels, random

on_gpu_only = pytest.mark.parametrize("backend", [pytest.param("cuda", marks=pytest.mark.gpu)])


def test_a_thread_may_hold_a_large_array(build):
    source = """pub fn f<N>(seeds: [i32; N]) -> [i32; N] {
        seeds -> map { seed ->
            mut own <- [0..50000];
            own[seed] <- -1;
            own[seed] + own[49999 - seed]
        }
    }"""
    (sums,) = build(source).check("f", np.arange(70, dtype="i4")).results
    assert sums.tolist() == [49998 - seed for seed in range(70)]


@pytest.mark.parametrize("optimised", [True])
@on_gpu_only
def test_threads_take_turns_when_frames_would_not_fit(build):
    source = """pub fn f(count: size, n: size) -> i64 {
        [0..count] -> map { i ->
            mut own <- [i; n];
            own[i % n] <- 1;
            (own[i % n] + own[(i + 1) % n]) as i64
        } -> sums;
        (0, sums) -> reduce { a, b -> a + b }
    }"""
    count = 1000003
    assert build(source).run("f", count, 3000).results[0] == count * (count + 1) // 2


@pytest.mark.parametrize("optimised", [True])
@on_gpu_only
def test_an_array_may_have_more_than_2_to_the_32_elements(build):
    source = """pub fn f(m: size, n: size) -> (u8, u8, i64) {
        [0..m] -> map { i -> [0..n] -> map { j -> (i % 7 + j % 5) as u8 } } -> mut grid;
        grid[m - 1][n - 1] <- 200;
        grid -> map { row -> row[n - 1] as i64 } -> last;
        (0, last) -> reduce { a, b -> a + b } -> total;
        (grid[m - 1][n - 2], grid[m - 1][n - 1], total)
    }"""
    m, n = 70001, 70003
    total = sum(i % 7 + (n - 1) % 5 for i in range(m - 1)) + 200
    assert build(source).run("f", m, n).results == ((m - 1) % 7 + (n - 2) % 5, 200, total)


def with_fields(count):
    def each(text):
        return f"({', '.join(text.format(k=k, next=(k + 1) % count) for k in range(count))})"

    type_, first, wide = each("f64"), each("0.5"), each("x + {k}.0")
    block = f"{{ a, b -> {each('a.{k} - b.{next}')} }}"
    return f"""pub fn f<N>(xs: [f64; N], at: [i32; N]) -> ({type_}, [{type_}; N], [{type_}; 3]) {{
        xs -> map {{ x -> {wide} }} -> ys;
        ({first}, ys) -> reduce {block} -> total;
        ys -> scan {block} -> running;
        ([{first}; 3], at, ys) -> scatter {block} -> slots;
        (total, running, slots)
    }}"""


def test_threads_do_not_pass_each_other_elements_of_many_fields():
    assert "Fields<double, double, double>" in kernels(with_fields(3))
    assert "Fields<double, double, double" not in kernels(with_fields(200))


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize("n", [0, 1, 37])
def test_an_element_may_have_many_fields(build, n):
    build(with_fields(tuning.MOST_FIELDS + 1)).check("f", random("f8", n), random("i4", n) % 3)


@pytest.mark.parametrize("last", [2**31 - 2, 2**31 - 7, 3])
def test_a_length_is_exact_though_its_steps_pass_64_bits(build, last):
    source = """pub fn f(a: size, b: size, c: size) -> [[i32; a * b * c % 7]; 2] {
        [0..a * b * c % 7] -> map { i -> i + 1 } -> row;
        [row, reverse(row)]
    }"""
    (rows,) = build(source).check("f", 2**31 - 1, 2**31 - 3, last).results
    assert rows.shape[1] == (2**31 - 1) * (2**31 - 3) * last % 7


def test_a_part_of_a_length_needs_no_more_than_64_bits():
    source = """pub fn f<A, B, C>(a: [[[u8; C]; B]; A]) -> [i32; A * B * C / 2] {
        [0..A * B * C] -> all;
        [0..A * B * C / 2] -> map { i -> all[2 * i] }
    }"""
    assert "ExactInteger" not in kernels(source)
