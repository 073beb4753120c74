"""Many planes that turn out small at run time get a thread for each result, and no idle blocks."""

import re

import pytest

from mapal import pipeline
from mapal.backends.executable import Executable
from tests.emit.test_schedules import random
from tests.harness.compilers import TIME_LIMIT
from tests.harness.running import Built, raw_ir
from tests.runtime import building as native

BATCHES = """
pub fn turned<B, N>(u: [[[f32; N]; N]; B]) -> [[[f32; N]; N]; B] { u -> map { v -> transpose(v) } }
pub fn squared<B, N>(u: [[[f32; N]; N]; B]) -> [[[f32; N]; N]; B] {
    u -> map { v -> [0..N] -> map { i -> [0..N] -> map { j ->
        (0.0, [0..N]) -> fold { total, k -> total + v[i][k] * v[k][j] }
    } } }
}
"""


@pytest.fixture(scope="module")
def timed(tmp_path_factory):
    program = raw_ir(BATCHES)
    path = native.build(tmp_path_factory.mktemp("planes"), pipeline.to_cuda(program, perf=True))
    return Built(program, Executable((str(path),), TIME_LIMIT))


@pytest.mark.xdist_group("small planes")
@pytest.mark.parametrize(
    ("entry", "count", "side", "kind"),
    [
        ("turned", 900, 9, "map"),
        ("turned", 90, 9, "patches"),
        ("turned", 20, 60, "patches"),
        ("squared", 4100, 4, "map"),
        ("squared", 41, 4, "tiles"),
        ("squared", 300, 16, "tiles"),
    ],
)
def test_the_sizes_choose_the_kernel(timed, entry, count, side, kind):
    output = timed.run(entry, random("f4", count, side, side)).output
    assert re.findall(rf"launch={entry}_([a-z]+)", output) == [kind]


@pytest.mark.parametrize("optimised", [True])
def test_their_bits(build):
    build(BATCHES).check("turned", random("f4", 900, 9, 9))
    build(BATCHES).check("squared", random("f4", 4100, 4, 4))
