"""Each node gives what plain Python gives, alone and in the lanes of a map."""

import numpy as np
import pytest

from mapal import oracle
from mapal.ir.forms import Group, Leaf, Rows
from mapal.ir.nodes import Constant
from mapal.ir.types import I32, Scalar
from mapal.oracle import batches, lanes, machine
from tests.harness.building import (
    array,
    branch,
    fold,
    function,
    i32,
    loop,
    map_,
    program,
    reduce,
    region,
    size,
)
from tests.oracle.running import results

VECTOR = array(Scalar.I32, "N")
MATRIX = array(Scalar.I32, "M", "N")


@pytest.fixture(autouse=True, params=["usual", "narrow", "serial"])
def batch_limits(request, monkeypatch):
    """No limit on batches may change a result."""
    if request.param != "usual":
        width = {"narrow": 5, "serial": 1}[request.param]
        monkeypatch.setattr(batches, "MAX_LANES", width)
        monkeypatch.setattr(batches, "FIRST_PATIENCE", 2)
        monkeypatch.setattr(machine, "MAX_LANES", width)
        monkeypatch.setattr(machine, "REDUCE_BLOCK", 4)
        monkeypatch.setattr(lanes, "MAX_SCALARS", 20)


def numbered(*shape):
    return np.arange(np.prod(shape), dtype=np.int32).reshape(shape) * 7 % 23


@pytest.mark.parametrize("shape", [(4, 6), (1, 1), (0, 3), (3, 0), (9, 30)])
def test_nested_maps_transpose(shape):
    def transpose(b, a):
        return map_(b, "N", lambda b, j: map_(b, "M", lambda b, i: b.index(b.index(a, i), j)))

    assert results(program([MATRIX], transpose), numbered(*shape)) == [numbered(*shape).T.tolist()]


def test_a_map_may_give_what_does_not_depend_on_the_element():
    def body(b, xs):
        def row(b, i):
            return xs, map_(b, 2, lambda b, j: j), *map_(b, 2, lambda b, j: (i, xs))

        return map_(b, 3, row)

    assert results(program([VECTOR], body), [4, 5]) == [
        [[4, 5]] * 3,
        [[0, 1]] * 3,
        [[0, 0], [1, 1], [2, 2]],
        [[[4, 5]] * 2] * 3,
    ]


def test_fold_runs_left_to_right():
    def horner(b, a):
        def digit(i):
            return lambda b, k, n: b.prim("add", b.prim("mul", n, i32(10)), b.index(a, i, k))

        return map_(b, "M", lambda b, i: fold(b, "N", [i32(0)], digit(i)))

    assert results(program([MATRIX], horner), [[1, 2, 3], [4, 5, 6]]) == [[123, 456]]


def tree(values):
    while len(values) > 1:
        pairs = [a - b for a, b in zip(values[::2], values[1::2], strict=False)]
        values = pairs + values[2 * len(pairs) :]
    return values[0]


@pytest.mark.parametrize("length", [0, 1, 2, 3, 7, 8, 13, 37])
def test_reduce_combines_neighbours(length):
    def rows(b, a):
        def row(b, i):
            return reduce(
                b, "N", [i], lambda b, k: b.index(a, i, k), lambda b, x, y: b.prim("sub", x, y)
            )

        return map_(b, "M", row)

    data = numbered(3, length)
    expected = [i - tree(row) if row else i for i, row in enumerate(data.tolist())]
    assert results(program([MATRIX], rows), data) == [expected]


def test_reduce_combines_arrays():
    def columns(b, a):
        def subtract(b, x, y):
            return map_(b, "N", lambda b, j: b.prim("sub", b.index(x, j), b.index(y, j)))

        return reduce(b, "M", [b.blank(VECTOR)], lambda b, i: b.index(a, i), subtract)

    data = numbered(11, 3)
    assert results(program([MATRIX], columns), data) == [[-tree(c) for c in data.T.tolist()]]


def test_only_the_arm_taken_runs():
    def body(b, xs):
        def element(b, i):
            x = b.index(xs, i)
            arms = [
                region([], lambda b: b.pack(i32(-1), i)),
                region([], lambda b: b.table(Scalar.I32, np.array([7, 7], np.int32))),
                region([], lambda b: b.pack(b.prim("div", i32(60), b.check_divisor(x)), x)),
            ]
            return b.switch(x, [0, 5], arms)

        return map_(b, "N", element)

    expected = [[20, 3], [-1, 1], [7, 7], [15, 4], [-1, 4]]
    assert results(program([VECTOR], body), [3, 0, 5, 4, 0]) == [expected]


def test_lanes_leave_a_loop_at_different_passes():
    def body(b, xs):
        def step(b, n, steps):
            odd = b.prim("equal", b.prim("and", n, i32(1)), i32(1))
            n = branch(
                b,
                odd,
                lambda b: b.prim("add", b.prim("mul", n, i32(3)), i32(1)),
                lambda b: b.prim("div", n, i32(2)),
            )
            return b.prim("not_equal", n, i32(1)), n, b.prim("add", steps, i32(1))

        return map_(b, "N", lambda b, i: loop(b, [b.index(xs, i), i32(0)], step)[1])

    collatz_steps = [111, 1, 7, 2, 5, 8, 16, 3]
    assert results(program([VECTOR], body), [27, 2, 3, 4, 5, 6, 7, 8]) == [collatz_steps]


def test_each_lane_updates_its_own_copy():
    def body(b, xs):
        def clear_up_to(b, i):
            def step(b, k, ys):
                return b.prim("less", k, i), b.prim("add", k, i32(1)), b.update(ys, [k], i)

            return loop(b, [i32(0), xs], step)[1]

        return map_(b, "N", clear_up_to), xs

    expected = [[0, 8, 7], [1, 1, 7], [2, 2, 2]]
    assert results(program([VECTOR], body), [9, 8, 7]) == [expected, [9, 8, 7]]


def test_updates_leave_old_versions_and_arguments_alone():
    def body(b, a):
        first = b.update(a, [i32(0), i32(0)], i32(-1))
        row = b.index(first, i32(0))
        second = b.update(first, [i32(0)], b.index(first, i32(1)))
        third = b.update(second, [i32(1)], row)
        return b.update(row, [i32(1)], i32(-2)), b.copy(first), second, third

    given = np.array([[1, 2], [3, 4]], np.int32)
    assert results(program([MATRIX], body), given) == [
        [-1, -2],
        [[-1, 2], [3, 4]],
        [[3, 4], [3, 4]],
        [[3, 4], [-1, 2]],
    ]
    assert given.tolist() == [[1, 2], [3, 4]]


def test_a_callee_has_its_own_sizes():
    length = function("length", [VECTOR], lambda b, xs: b.size(size("N")))

    def body(b, xs):
        doubled = size("N") * 2
        longer = map_(b, doubled, lambda b, i: i)
        return *b.call(length, [doubled], [longer]), *b.call(length, [size("N")], [xs])

    assert results(program([VECTOR], body, length), [1, 2, 3]) == [6, 3]


def test_print_writes_in_order_and_time_never_goes_back():
    def body(b, n):
        before = b.time()
        pair = Group(("(", Leaf(), ", ", Leaf(), ")"))
        b.print(Rows(pair), *map_(b, 2, lambda b, i: (i, Constant(Scalar.F32, 0.1))))
        b.print(Group((" ", Leaf(), " ", Leaf())), n, b.prim("less_equal", before, b.time()))

    built, printed = program([I32], body), []
    oracle.run(built, built.entries[0], {}, [5], printed.append)
    assert "".join(printed) == "[(0, 0.1), (1, 0.1)] 5 true"
