"""Loop plans, and what they tell of effects."""

import pytest

from mapal.ir.analysis.effects import Effect, plan_effects
from mapal.ir.analysis.loops import invariants, plan_loop
from mapal.ir.nodes import Loop
from mapal.ir.types import Scalar
from tests.harness import building
from tests.ir.analysis.programs import nodes_of, optimised, tidied


def counting(type_, first, test, step):
    return f"""pub fn f(n: {type_}) -> {type_} {{
        mut i: {type_} <- {first};
        loop {{ {test} -> {{ -true-> {{ {step} -> i; -> loop; }} -false-> i -> ret; }} }}
    }}"""


def plan_of(source):
    (loop,) = nodes_of(tidied(source), Loop)
    return plan_loop(loop)


@pytest.mark.parametrize(
    ("loop", "passes"),
    [
        (("i32", 0, "i < 10", "i + 1"), 11),
        (("i32", 0, "i <= 10", "i + 3"), 5),
        (("i32", 9, "0 < i && n > 0", "i - 2"), 6),
        (("i32", 20, "i < 10", "i + 1"), 1),
        (("i32", 0, "i < n", "i + 1"), None),
    ],
)
def test_a_counted_loop_ends(loop, passes):
    plan = plan_of(counting(*loop))
    assert (len(plan.counters), plan.passes) == (1, passes)
    assert plan.guard is not None


@pytest.mark.parametrize(
    "loop",
    [
        ("i32", 0, "i <= n", "i + 1"),
        ("i32", 0, "i < n", "i + 2"),
        ("u8", 0, "i <= 255", "i + 1"),
        ("u8", 9, "i >= 0", "i - 1"),
        ("i32", 0, "i < 10", "i - 1"),
        ("i32", 1, "i < 10 || n > 0", "i + 1"),
    ],
)
def test_a_counter_that_could_wrap_is_none(loop):
    source = counting(*loop)
    assert plan_of(source).counters == ()
    assert plan_effects(optimised(source)).functions["f"] == Effect.DIVERGE


@pytest.mark.parametrize(("other_step", "counters"), [("i + 1", 1), ("i + 0 * n", 0)])
def test_a_counter_moves_on_every_path(other_step, counters):
    source = f"""pub fn f(n: i32) -> i32 {{
        mut i <- 0;
        loop {{ i < 9 -> {{ -false-> i -> ret; -true-> n -> {{
            -0-> -1 -> ret;
            -1-> {{ i + 1 -> i; -> loop; }}
            -_-> {{ {other_step} -> i; -> loop; }}
        }} }} }}
    }}"""
    assert len(plan_of(source).counters) == counters


def test_state_that_passes_through_is_invariant():
    def body(builder, x):
        def one_pass(inner, kept, moved):
            return inner.prim("less", moved, kept), kept, inner.prim("add", moved, kept)

        return building.loop(builder, [x, building.i32(0)], one_pass)

    (loop,) = nodes_of(building.program([building.array(Scalar.I32)], body), Loop)
    assert invariants(loop) == {loop.body.params[0]: loop.inputs[0]}


def test_effects_reach_through_calls_and_bodies():
    source = """
    fn half(x: f32) -> f32 { x / 2.0 }
    fn share(n: i32) -> i32 { 100 / n }
    fn all(xs: [i32; 2]) -> [i32; 2] { xs -> map { x -> share(x) } }
    fn stamp() -> f64 { time() }
    fn main() { println((half(1.0), all([1, 2]), stamp())); }
    """
    assert plan_effects(tidied(source)).functions == {
        "half": Effect.NONE,
        "share": Effect.TRAP,
        "all": Effect.TRAP,
        "stamp": Effect.CLOCK,
        "main": Effect.TRAP | Effect.CLOCK | Effect.OUTPUT,
    }


def test_an_unused_loop_goes_only_if_it_ends():
    def loops_left(test):
        source = f"""pub fn f(n: i32) -> i32 {{
            mut i <- 0;
            loop {{ {test} -> {{ -true-> {{ i + 1 -> i; -> loop; }} -false-> {{}} }} }}
            n
        }}"""
        return len(nodes_of(optimised(source), Loop))

    assert (loops_left("i < n"), loops_left("i * i != n")) == (0, 1)
