"""Loops of launches: graphs, scalars that stay on the device, and arrays that are not copied."""

import numpy as np
import pytest

from mapal.oracle import Trapped
from tests.emit.test_schedules import kernels, random
from tests.emit.test_traffic import counted
from tests.runtime import building

LOOPS = """
fn apply<N>(p: [f64; N]) -> [f64; N] {
    [0..N] -> map { i -> 4.0 * p[i] - p[max(i - 1, 0)] - p[min(i + 1, N - 1)] }
}
fn plus<N>(xs: [f64; N], scale: f64, ys: [f64; N]) -> [f64; N] {
    zip(xs, ys) -> map { (x, y) -> x + scale * y }
}
pub fn solve<N>(b: [f64; N], steps: i32) -> ([f64; N], f64) {
    (([0.0; N], b, b, dot(b, b)), [0..steps]) -> fold { (x, r, p, old), _ ->
        apply(p) -> q;
        old / dot(p, q) -> alpha;
        plus(r, -alpha, q) -> rest;
        dot(rest, rest) -> new;
        (plus(x, alpha, p), rest, plus(rest, new / old, p), new)
    } -> (solution, _, _, residual);
    (solution, residual)
}
pub fn smooth<N>(first: [f64; N], steps: i32) -> [f64; N] {
    (first, [0..steps]) -> fold { u, _ -> apply(u) }
}
pub fn walk<N>(first: [i32; N], steps: i32) -> [i32; N] {
    (first, [0..steps]) -> fold { at, _ ->
        at -> map { i -> i + 1 + first[i] / 9999 } -> scan { a, b -> max(a, b) }
    }
}
pub fn perhaps<N>(mut rows: [[f64; N]; 2], smooths: bool) -> ([f64; N], [[f64; N]; 2]) {
    mut row <- rows[0];
    rows[0] <- rows[1];
    smooths -> { -true-> { (row, [0..3]) -> fold { u, _ -> apply(u) } -> row; } -false-> {} }
    (row, rows)
}
"""


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize("steps", [0, 1, 2, 151])
def test_results(build, steps):
    build(LOOPS).check("solve", random("f8", 30), steps)
    build(LOOPS).check("smooth", random("f8", 30), steps)


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize("n", [9, 60, 90])
def test_a_trap_in_a_graph_is_still_the_first(build, n):
    run = build(LOOPS).check("walk", np.arange(n, dtype="i4") % 3, 70)
    assert isinstance(run.outcome, Trapped) == (n < 72)


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize("smooths", [False, True])
def test_a_copy_is_made_if_anything_but_the_loop_may_take_it(build, smooths):
    build(LOOPS).check("perhaps", random("f8", 2, 9), smooths)


@pytest.fixture(scope="module")
def executable(tmp_path_factory):
    return building.build(tmp_path_factory.mktemp("loops"), building.emitted(LOOPS, "loops"))


@pytest.fixture
def counts(executable):
    return lambda entry, steps: counted(executable, "--entry", entry, "[1, 0, 1]", str(steps))[1]


def test_carried_scalars_stay_on_the_device(counts):
    few, many = counts("solve", 2), counts("solve", 102)
    assert many["launches"] - few["launches"] == 100 * 5
    for kind in ("uploads", "downloads", "syncs", "device_copies", "allocations"):
        assert many[kind] == few[kind]


@pytest.mark.parametrize("steps", [1, 2, 500, 501])
def test_the_first_array_is_read_where_it_lies_and_the_last_is_built_in_place(counts, steps):
    found = counts("smooth", steps)
    assert (found["launches"], found["device_copies"]) == (steps, 0)


@pytest.mark.parametrize(
    "call", ["cudaStreamEndCapture", "cudaGraphInstantiateWithFlags", "cudaGraphLaunch"]
)
@pytest.mark.parametrize("entry", ["solve", "smooth", "walk"])
def test_a_long_loop_runs_as_graphs_and_a_short_one_does_not(executable, entry, call):
    short, long = (
        building.run(executable, "--entry", entry, "[0, 0]", steps, MAPAL_EMU_FAIL=call)
        for steps in ("1", "200")
    )
    assert (short.returncode, long.returncode) == (0, 102)
    assert call in long.stderr


STENCILS = """
pub fn clamped<H, W>(first: [[f32; W]; H], source: [[f32; W]; H], steps: i32) -> [[f32; W]; H] {
    (first, [1..steps]) -> fold { u, _ ->
        steps as f32 * 0.01 -> rate;
        [0..H] -> map { i -> [0..W] -> map { j ->
            u[max(i - 1, 0)][j] - u[min(i + 1, H - 1)][max(j - 1, 0)] -> slope;
            u[i][min(j + 1, W - 1)] + rate * slope + source[i][j]
        } }
    }
}
pub fn wrapped<H, W>(first: [[(u8, i32); W]; H]) -> [[(u8, i32); W]; H] {
    (first, [0..7]) -> fold { u, _ ->
        [0..H] -> map { i -> [0..W] -> map { j ->
            j > 1 -> { -true-> u[i][j - 2].1; -false-> i; } -> left;
            (u[(i + 1) % H][j].1 as u8, left * 3 + u[i][j].0 as i32)
        } }
    }
}
pub fn periodic<H, W>(first: [[f32; W]; H], steps: i32) -> [[f32; W]; H] {
    first -> mut u;
    0 -> mut t;
    loop { t < steps -> {
        -true-> {
            [0..H] -> map { i -> [0..W] -> map { j ->
                u[(i + H - 1) % H][j] - u[(i + 2) % H][(j + W - 1) % W] * 0.5
            } } -> u;
            t + 1 -> t;
            -> loop;
        }
        -false-> {}
    } }
    u
}
pub fn mixed<H, W>(first: [[i32; W]; H]) -> [[i32; W]; H] {
    (first, [0..7]) -> fold { u, _ ->
        [0..H] -> map { i -> [0..W] -> map { j -> u[(i + 1) % H][j] - 3 * u[max(i - 1, 0)][j] } }
    }
}
"""


def test_a_loop_of_stencils_makes_several_passes_in_a_launch():
    assert kernels(STENCILS).count("Burst<") == 3


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize(
    "shape", [(0, 3), (1, 1), (2, 5), (48, 112), (50, 131), (56, 116), (5000, 1)]
)
def test_stencils(build, shape):
    for steps in (-5, 20):
        build(STENCILS).check("clamped", random("f4", *shape), random("f4", *shape) * 2, steps)
        build(STENCILS).check("periodic", random("f4", *shape), steps)
    build(STENCILS).check("wrapped", random("u1", *shape), random("i4", *shape))
    build(STENCILS).check("mixed", random("i4", *shape))
