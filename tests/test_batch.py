"""A batch makes every call, and lays each failure at the right door."""

from dataclasses import replace

import numpy as np
import pytest

from mapal import pipeline
from mapal.arguments.binding import bind
from mapal.backends.batch import Launcher, Unit, run_batch
from mapal.backends.protocol import Run
from mapal.errors import BackendError
from tests.harness.compilers import strict_compiler
from tests.harness.running import raw_ir

PICK = """
pub fn pick<N>(n: size, xs: [u8; N], at: i64) -> ([u8; n], bool) {
    at -> println;
    ([xs[at]; n], at > 0)
}"""


def unit(name, body="", extra=""):
    """What `PICK` would give, but written by hand."""
    program = raw_ir(PICK)
    call = bind(program, program.entries[0], [np.array(0), np.uint8([1]), np.int64(0)])
    text = f"""
#include <cuda_runtime.h>
struct {name}_context {{}};
int {name}_context_create({name}_context**) {{ return 0; }}
const char* {name}_context_error({name}_context*) {{ return ""; }}
int {name}_pick({name}_context*, void*, int64_t, int64_t, [[maybe_unused]] uint8_t* xs, int64_t,
                uint8_t*, bool*) {{ {body}; return 0; }}
{extra}"""
    return Unit(name, text, (call,))


def results(*units, **launcher):
    attempts = run_batch(strict_compiler("emu"), units, [Launcher(**launcher)])
    return [attempt.result for attempt in attempts]


@pytest.mark.parametrize("backend", ["emu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_calls_keep_their_own_output_results_and_traps(backend):
    program = raw_ir(PICK)
    calls = tuple(
        bind(program, program.entries[0], [np.array(n), np.uint8([5, 6]), np.int64(at)])
        for n, at in [(3, 1), (1, 2), (0, 0)]
    )
    picking = Unit("m", pipeline.to_cuda(program, module="m", main=False), calls)
    attempts = run_batch(strict_compiler(backend), [picking], [Launcher()])
    first, trapped, empty = (attempt.result for attempt in attempts)
    assert (first.output, trapped.output, empty.output) == ("1\n", "2\n", "0\n")
    assert [result.tolist() for result in first.results] == [[6, 6, 6], True]
    assert trapped.outcome.message == "index 2 is outside 0..2"
    assert [result.tolist() for result in empty.results] == [[], False]


def test_a_failed_build_names_the_guilty_unit():
    found = results(unit("a"), unit("b", extra="static int unused;"), unit("c"))
    assert list(map(type, found)) == [Run, BackendError, Run]
    assert "unused" in str(found[1])


def test_units_that_clash_fail_though_each_builds_alone():
    found = results(*(unit(name, extra="int shared;") for name in "ab"))
    assert ["redefinition" in str(error) for error in found] == [True, True]


def test_a_call_that_ends_badly_is_no_result_and_spares_the_next():
    endings = {
        "std::abort()": "was ended by signal 6",
        "pause()": "ran for more than 1 s",
        "return 102": "failed with status 102",
        "xs[0] = 2": "the call changed an argument",
    }
    bad = [unit(f"bad{number}", body) for number, body in enumerate(endings)]
    *errors, last = results(*bad, unit("good"), time_limit=1)
    for error, ending in zip(errors, endings.values(), strict=True):
        assert isinstance(error, BackendError)
        assert ending in str(error)
    assert isinstance(last, Run)


def test_a_wrapper_that_objects_at_the_end_fails_every_call():
    twice = replace(unit("a"), calls=unit("a").calls * 2)
    found = results(twice, wrapper=("sh", "-c", '"$@"; echo hazard; exit 1', "sh"))
    assert ["hazard" in str(error) for error in found] == [True, True]
