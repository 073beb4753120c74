"""Where nodes and functions run, and where code must look for a trap."""

from mapal.ir.analysis.placement import Place, Role
from mapal.ir.analysis.plans import plan_program
from mapal.ir.rewrite import make_explicit
from tests.ir.analysis.programs import explicit, tidied

TOTAL = "(0, xs) -> reduce { a, b -> a + b }"


def planned(body, result=""):
    plans = plan_program(explicit(f"pub fn f<N>(xs: [i32; N], k: i32) {result} {{ {body} }}"))
    instance = plans.placement.instances[-1]
    return plans, plans.placement.steps[instance][instance.function.body]


def away(steps):
    """The places of the steps that are not plain host code."""
    return [step.place for step in steps if step.place is not Place.HOST]


def test_a_function_has_a_copy_only_where_it_is_called():
    source = """
    fn inside(x: f32) -> f32 { x * x }
    fn outside(x: f32) -> f32 { x + x }
    fn both(x: f32) -> f32 { -x }
    fn never(x: f32) -> f32 { x }
    fn main() {
        [1.0, 2.0] -> map { x -> both(inside(x)) } -> println;
        println(both(outside(1.0)));
    }
    """
    instances = plan_program(make_explicit(tidied(source))).placement.instances
    assert {(instance.function.name, instance.role) for instance in instances} == {
        ("main", Role.ENTRY),
        ("inside", Role.DEVICE),
        ("outside", Role.HOST),
        ("both", Role.DEVICE),
        ("both", Role.HOST),
    }


def test_a_reduction_stays_on_the_device_until_the_host_needs_it():
    _, steps = planned(f"{TOTAL} -> * k -> s; xs -> map {{ x -> x - s }}", "-> [i32; N]")
    assert away(steps) == [Place.GRID, Place.GRID]  # the reduction's last thread multiplies
    assert not any(step.fetched for step in steps)
    _, steps = planned(f"{TOTAL} -> * k -> println;")
    assert away(steps) == [Place.GRID]
    assert len(steps[0].fetched) == 1


def serial_loop(each="", exit_="{}"):
    return f"""mut ys <- xs; mut i <- 1;
    loop {{ i < N -> {{
        -true-> {{ ys[i] <- ys[i - 1] + ys[i]; {each} i + 1 -> i; -> loop; }}
        -false-> {exit_}
    }} }}"""


def test_a_serial_loop_is_one_step():
    assert away(planned(serial_loop() + "ys", "-> [i32; N]")[1]) == [Place.THREAD]
    assert away(planned(serial_loop(each="println(ys[i]);"))[1]) == [Place.SERIAL]


def test_parallel_work_in_the_exit_arm_does_not_break_up_a_serial_loop():
    body = serial_loop(exit_="ys -> map { y -> y * i } -> ret;")
    assert away(planned(body, "-> [i32; N]")[1]) == [Place.THREAD, Place.GRID]


def test_only_kernels_after_a_trapping_one_are_guarded():
    spread = "xs -> map {{ x -> (x, {0}) -> fold {{ s, y -> s * y }} }}"
    body = f"{spread.format('xs')} -> a; a -> map {{ x -> a[x] }} -> b; {spread.format('b')}"
    plans, steps = planned(body, "-> [i32; N]")
    assert [step in plans.traps.guarded for step in steps] == [False, False, True]
    assert not plans.traps.settle_before
    assert not plans.traps.settle_after


def test_the_host_settles_once_before_it_prints():
    plans, steps = planned("xs -> map { x -> k / x }; println(1); println(2);")
    assert [step in plans.traps.settle_before for step in steps] == [False, True, False]


def test_a_program_that_cannot_trap_records_nothing():
    plans, _ = planned(f"xs -> map {{ x -> x / 3 }} -> println; {TOTAL} -> println;")
    assert not (plans.traps.recording or plans.traps.guarded or plans.traps.settle_before)
