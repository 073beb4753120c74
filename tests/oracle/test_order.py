"""The first trap in program order wins, however the elements are batched."""

import numpy as np
import pytest

from mapal.ir.nodes import Span
from mapal.ir.types import I32, Scalar, Type
from mapal.oracle import Finished, OutOfFuel, Trapped
from tests.harness.building import array, fold, i32, loop, map_, program, size
from tests.oracle.running import outcome

VECTOR = array(Scalar.I32, "N")
MATRIX = array(Scalar.I32, "M", "N")
LOOP, DIVISION, INDEXING = Span(1, 1), Span(2, 1), Span(3, 1)
DIV_ZERO = Trapped("div_zero", DIVISION, "division by zero")
FOREVER = -1


def count_down(b, start):
    """Makes `start` passes, or passes without end if it is negative."""

    def step(b, n):
        n = b.prim("max", b.prim("sub", n, i32(1)), i32(FOREVER))
        return b.prim("not_equal", n, i32(0)), n

    b.span = LOOP
    loop(b, [start], step)


def loop_then_divide(b, passes, divisors, *at):
    count_down(b, b.index(passes, *at))
    b.span = DIVISION
    return b.check_divisor(b.index(divisors, *at))


FLAT = program(
    [VECTOR, VECTOR], lambda b, p, d: map_(b, "N", lambda b, i: loop_then_divide(b, p, d, i))
)
NESTED = program(
    [MATRIX, MATRIX],
    lambda b, p, d: map_(
        b, "M", lambda b, i: map_(b, "N", lambda b, j: loop_then_divide(b, p, d, i, j))
    ),
)


def test_the_report_names_file_position_kind_and_cause():
    assert DIV_ZERO.report("a.mapal") == "a.mapal:2:1: trap: div_zero: division by zero"


@pytest.mark.parametrize(
    ("scalar", "position"),
    [(Scalar.I32, -1), (Scalar.I32, 4), (Scalar.I64, 2**32), (Scalar.U64, 2**64 - 1)],
)
def test_an_index_is_judged_at_its_full_width(scalar, position):
    checked = program([Type(scalar)], lambda b, i: b.check_index(i, size(4)))
    assert outcome(checked, position) == Trapped(
        "index_oob", Span(), f"index {position} is outside 0..4"
    )


def test_a_low_element_that_traps_late_beats_a_high_one_that_traps_early():
    def body(b, divisors, positions):
        def element(b, i):
            b.span = DIVISION
            b.check_divisor(b.index(divisors, i))
            b.span = INDEXING
            return b.check_index(b.index(positions, i), size(3))

        return map_(b, "N", element)

    divisors, positions = np.ones(100_000, np.int32), np.zeros(100_000, np.int32)
    divisors[70_002], positions[70_001], positions[70_003] = 0, 5, 9
    assert outcome(program([VECTOR, VECTOR], body), divisors, positions) == Trapped(
        "index_oob", INDEXING, "index 5 is outside 0..3"
    )


def test_a_window_that_runs_off_the_end_traps_in_its_first_such_element():
    def body(b, xs):
        def window(b, i):
            def step(b, k, last):
                return b.check_index(b.prim("add", i, b.prim("mul", k, i32(7))), size("N"))

            return fold(b, 50, [i32(0)], step)

        return map_(b, "N", window)

    assert outcome(program([VECTOR], body), np.zeros(1000, np.int32)) == Trapped(
        "index_oob", Span(), "index 1000 is outside 0..1000"
    )


@pytest.mark.parametrize("fuel", [None, 5000])
def test_a_later_endless_loop_does_not_hide_a_trap(fuel):
    assert outcome(FLAT, [1, 3000, FOREVER], [1, 0, 1], fuel=fuel) == DIV_ZERO
    assert outcome(NESTED, [[1, FOREVER], [1, 1]], [[0, 1], [1, 1]], fuel=fuel) == DIV_ZERO


def test_a_later_trap_does_not_hide_an_endless_loop():
    def body(b, passes, divisors):
        def element(b, i):
            b.check_divisor(b.index(divisors, i))
            count_down(b, b.index(passes, i))

        return map_(b, "N", element)

    divide_then_loop = program([VECTOR, VECTOR], body)
    assert outcome(divide_then_loop, [1, FOREVER, 1], [1, 1, 0], fuel=5000) == OutOfFuel(LOOP)


def test_fuel_counts_the_passes_that_serial_execution_would_make():
    passes, ones = [[3, 1500], [2, 5]], [[1, 1], [1, 1]]
    assert isinstance(outcome(NESTED, passes, ones, fuel=1510), Finished)
    assert outcome(NESTED, passes, ones, fuel=1509) == OutOfFuel(LOOP)
    assert outcome(NESTED, passes, [[1, 1], [0, 1]], fuel=1505) == DIV_ZERO
    assert outcome(NESTED, passes, [[1, 1], [0, 1]], fuel=1504) == OutOfFuel(LOOP)


def test_a_loop_that_all_elements_agree_on_costs_each_of_them_fuel():
    def body(b, n):
        return map_(b, 3, lambda b, i: map_(b, 2, lambda b, j: count_down(b, n)))

    assert isinstance(outcome(program([I32], body), 10, fuel=60), Finished)
    assert outcome(program([I32], body), 10, fuel=59) == OutOfFuel(LOOP)
