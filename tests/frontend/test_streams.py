"""Streams: what they capture, when they trap, and the IR that consumes them."""

import pytest

from mapal import oracle
from mapal.ir import nodes
from tests.frontend.programs import main, nodes_of, output, program

PRELUDE = "n <- 4; xs <- [1, 2, 3];\n"


def passes_for_traps(body):
    calls = nodes_of(main(PRELUDE + body), nodes.StreamCall)
    return sum(".traps." in call.callee for call in calls)


def printed_and_trap(body):
    ir, printed = program(main(PRELUDE + body)), []
    outcome = oracle.run(ir, ir.entries[0], {}, [], printed.append)
    return "".join(printed), outcome.kind


@pytest.mark.parametrize(
    ("body", "passes"),
    [
        ("[0..n] -> map { i -> i / 2 + xs[1] };", 0),
        ("[0..n] -> map { i -> xs[i] };", 1),
        ("[0..n] -> map { i -> xs[i] } -> sum -> r;", 0),
        ("[0..n] -> map { i -> xs[i] } -> map { x -> x * x } -> argmin -> r;", 0),
        ("[0..n] -> map { i -> xs[i] } -> map { x -> 1 / x } -> sum -> r;", 1),
        ("[0..n] -> map { i -> xs[i] } -> s; (0, s) -> fold { a, x -> a + x };", 0),
        ("[0..n] -> map { i -> xs[i] } -> s; (0, s) -> fold { a, x -> a / x };", 1),
        ("[0..n] -> map { i -> xs[i] } -> s; 1 -> println; sum(s) -> r;", 1),
        ("[0..n] -> map { i -> xs[i] } -> s; [1] -> map { k -> sum(s) };", 1),
    ],
)
def test_a_map_runs_for_its_traps_only_if_they_could_be_missed(body, passes):
    assert passes_for_traps(body) == passes


@pytest.mark.parametrize(
    "rest",
    [
        "1 -> println; sum(s) -> println;",
        "s -> map { x -> 1 / (x - 1) } -> sum -> println;",
        "(1 / (n - 4), s) -> reduce { a, b -> a + b } -> println;",
        "n < 0 -> { -true-> sum(s); -false-> 0; } -> println;",
        "([0], s) -> fold { a, x -> [a[0] / (x - 1)] } -> println;",
    ],
)
def test_a_map_traps_before_what_follows(rest):
    assert printed_and_trap(f"[0..n] -> map {{ i -> xs[i] }} -> s; {rest}") == ("", "index_oob")


@pytest.mark.parametrize(
    ("body", "loops"),
    [
        ("(0, [0..n]) -> fold { s, i -> s + i };", 0),
        ("(xs, [0..n]) -> fold { s, i -> s };", 1),
        ("xs -> map { x -> (0, [0..x]) -> fold { s, i -> s + i } };", 1),
        ("loop { (0, [0..n]) -> fold { s, i -> s + i }; }", 2),
    ],
)
def test_only_an_outermost_fold_of_scalars_is_no_loop(body, loops):
    assert len(nodes_of(main(PRELUDE + body), nodes.Loop)) == loops


def test_bounds_at_the_limits_of_i32():
    body = """top <- 2147483647;
    [top - 2..top] -> map { i -> i as i64 } -> sum -> println;
    [1] -> map { k -> (0, [top - 2..top]) -> fold { s, i -> s + k } } -> println;
    (sum([top..-top]), argmax([-top - 1..-top + 2])) -> println;"""
    assert output(main(body)) == ["4294967291", "[2]", "(0, 2)"]


def test_streams_of_aggregates_nest_and_use_sizes():
    text = """
    type P { x: i32, row: [i32; 2] }
    fn triangle<N>(xs: [i32; N], n: i32) -> [i32; N] {
        [0..n] -> map { i -> xs -> map { x -> [0..i] -> map { j -> x * j + N } -> sum } } -> rows;
        ([0; N], rows) -> reduce { a, b -> zip(a, b) -> map { (p, q) -> p + q } }
    }
    fn main() {
        triangle([1, 10], 4) -> println;
        n <- 3;
        [0..n] -> map { i -> P { x: i, row: [i, n] } } -> ps;
        ((0, 0), ps) -> fold { (a, b), p -> (a + p.x, b + p.row[1]) } -> println;
    }"""
    assert output(text) == ["[16, 52]", "(3, 9)"]


def test_a_stream_keeps_its_captures_when_it_leaves_a_loop():
    body = """mut k <- 1;
    loop {
        k < 3 -> {
            -true-> { k + 1 -> k; -> loop; }
            -false-> [0..k] -> map { i -> i * k } -> s;
        }
    }
    100 -> k;
    sum(s) -> println;"""
    assert output(main(body)) == ["9"]


def test_nested_maps_are_each_lowered_once():
    body = f"{'[0..n] -> map { i -> ' * 30} xs[i] {'} -> s; xs[n] -> r; sum(s) ' * 30} -> total;"
    assert len(program(main(PRELUDE + body)).functions) == 1 + 3 * 30
