"""`scan`, `filter` and `scatter` on aggregates and in blocks, and the warning for a long `fold`."""

import pytest

from tests.frontend.programs import main, output, translation


def test_filter_zeroes_every_slot_of_an_aggregate():
    text = """
    type P { ok: bool, grid: [[f32; 1]; 2] }
    fn main() {
        [1..4] -> map { i -> P { ok: i == 2, grid: [[i as f32]; 2] } } -> filter { p -> p.ok } -> r;
        (r.0[0], r.0[2], r.1) -> println;
    }"""
    assert output(text) == [
        "(P { ok: true, grid: [[2], [2]] }, P { ok: false, grid: [[0], [0]] }, 1)"
    ]


def test_filter_with_a_size_that_may_be_zero():
    text = """
    fn odd<N>(xs: [i32; N]) -> ([i32; N], i32) { xs -> filter { x -> x % 2 == 1 } }
    fn main() { (odd([0; 0]), odd([2, 4]), odd([1, 3]), odd([1, 2, 4, 5])) -> println; }"""
    assert output(text) == ["(([], 0), ([0, 0], 0), ([1, 3], 2), ([1, 5, 0, 0], 2))"]


def test_operators_in_a_map_capture_its_element():
    body = """[1, 2] -> map { k ->
        [3, 1, 2] -> scan { a, b -> a * k + b } -> sums;
        sums -> filter { x -> x > 3 * k } -> (kept, count);
        ([0; 2], [1, 1, 0], kept) -> scatter { a, b -> a + b * k } -> slots;
        (count, slots, argsort(kept))
    } -> println;"""
    assert output(main(body)) == ["[(2, [0, 10], [2, 0, 1]), (2, [0, 78], [2, 0, 1])]"]


TOTAL = "fn total<N>(xs: [f32; N]) -> f32 { (0.0, xs) -> fold { s, x -> s + x } }\n"


@pytest.mark.parametrize(
    ("text", "warnings"),
    [
        (TOTAL + main("total([1.0; 65535]) -> a;"), 0),
        (TOTAL + main("total([1.0; 65536]) -> a; total([1.0; 70000]) -> b;"), 1),
        (TOTAL + main("[[1.0; 65536]] -> map { row -> total(row) } -> a;"), 0),
        (TOTAL + main(""), 0),
        (f"pub {TOTAL}", 1),
        (main("n <- 3; (0.0, [0..n]) -> fold { s, i -> s + 1.0 };"), 1),
        (main("((0, 0.0), [0..65536]) -> fold { s, i -> s };"), 1),
        (main("(0, [0..65536]) -> fold { s, i -> s + i };"), 0),
        (main("([0.0], [0..65536]) -> fold { s, i -> s };"), 0),
    ],
)
def test_a_long_outermost_fold_of_floats_draws_a_warning(text, warnings):
    reports = translation(text).warnings
    assert len(reports) == warnings
    assert all("`reduce`" in report for report in reports)


def test_a_pinned_size_can_make_a_fold_short():
    assert translation(f"pub {TOTAL}", N="100").warnings == ()
