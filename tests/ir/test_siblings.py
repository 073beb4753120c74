"""Independent operators over one extent become one, where the first trap stays the first."""

import numpy as np
import pytest

from mapal.ir.nodes import Map, Reduce
from tests.emit.test_schedules import random
from tests.harness.running import build, lowered, raw_ir

PICKED = "at -> map { i -> xs[i] } -> sum"


@pytest.mark.parametrize(
    ("body", "operators"),
    [
        ("sum(xs) / 3.0 -> mean; (mean, dot(xs, xs) - minimum(xs) * mean)", 1),
        ("sum(xs) -> a; (a, argmax(xs) as f32)", 1),
        (f"{PICKED} -> a; (a, sum(xs))", 1),
        ("sum(xs) -> a; xs -> map { x -> x - a } -> sum -> b; (a, b)", 2),
        (f"{PICKED} -> a; at -> map {{ i -> xs[N - 1 - i] }} -> maximum -> b; (a, b)", 2),
        ("xs[sum(at)] -> a; [0..N] -> map { i -> xs[0] } -> sum -> b; (a, b)", 2),
    ],
)
def test_reductions(body, operators):
    program = raw_ir(f"pub fn f<N>(xs: [f32; N], at: [i32; N]) -> (f32, f32) {{ {body} }}")
    assert count(program, Reduce) == operators
    built = build("oracle", program, True, None)
    for at in ([0, 1, 0, 2, 1], [0, -1, 7, 2, 1], []):
        built.check("f", random("f4", len(at)), np.array(at, "i4"))


def test_nests_of_maps_that_share_a_read():
    program = raw_ir("""pub fn f<M, N>(a: [[i32; N]; M]) -> ([[i32; N]; M], [[i32; N]; M]) {
        a -> map { row -> row -> map { x -> x * x } } -> squares;
        a -> map { row -> row -> map { x -> x / 3 } } -> thirds;
        (squares, thirds)
    }""")
    assert count(program, Map) == 2  # the two levels of one nest
    build("oracle", program, True, None).check("f", random("i4", 3, 5))


def count(program, kind):
    (function,) = lowered(program, optimised=True).functions.values()
    return sum(isinstance(node, kind) for node in function.body.walk())
