"""Every benchmark program gives the oracle's bits, at sizes that divide by nothing."""

import functools
from dataclasses import replace

import pytest

from benchmarks.speed.case import PROGRAMS, CoreProduct
from benchmarks.speed.cases import CASES
from mapal.backends.interpreted import Interpreter
from mapal.backends.protocol import Run
from mapal.oracle import Finished
from mapal.verify.differences import run_difference
from tests.harness.batches import in_batches, sanitized_runs
from tests.harness.running import lowered

# By the number of sizes, for the cases that have none of their own.
ODD_SIZES = {1: [20011], 2: [37, 301], 3: [131, 37, 133], 4: [3, 37, 19, 35], 5: [2, 5, 9, 13, 11]}
OWN_SIZES = {
    "histogram": [150001],
    "serial_sum": [5003],
    "tally": [5003, 301],
    "group_sums": [5003, 301],
    "gradients": [301],
    "heat": [37, 53],
    "nbody": [301],
    "mandelbrot": [67],
    "kmeans": [1009, 7, 5],
    "spmv": [331, 6607, 307],
    "gather": [5003, 7001],
    "fir_taps": [5003, 301],
    "conv_channels": [5, 37, 133],
    "rotary": [3, 37, 19],
    "softmax_causal": [3, 133],
    "laplace3d": [9, 21, 37],
    "matmul_core": [131],
    "matmul_loops": [17],
}
FEWER_STEPS = {"heat": {"steps": 11}}
NAMES = [name for name, case in CASES.items() if not case.variant]


@functools.cache
def program_and_call(name):
    case = replace(CASES[name], inputs={**CASES[name].inputs, **FEWER_STEPS.get(name, {})})
    sizes = dict(zip(case.sizes, OWN_SIZES.get(name, ODD_SIZES[len(case.sizes)]), strict=True))
    return case.translated(sizes), case.invocation(sizes)


def assert_as_the_oracle(name, run):
    program, call = program_and_call(name)
    expected = Run.of(Interpreter(program), call)
    assert isinstance(expected.outcome, Finished)
    if isinstance(CASES[name], CoreProduct):  # the second line is a time
        run, expected = (replace(each, output=each.output.split()[0]) for each in (run, expected))
    assert run_difference(call.entry, run, expected) is None


def test_no_program_is_left_out():
    programs = {PROGRAMS / f"{case.program}.mapal" for case in CASES.values()}
    assert programs >= set(PROGRAMS.glob("*/*.mapal"))


@pytest.mark.parametrize("name", NAMES)
def test_the_rewrites(name):
    program, call = program_and_call(name)
    assert_as_the_oracle(name, Run.of(Interpreter(lowered(program, optimised=True)), call))


@in_batches({name: name for name in NAMES}, program_and_call, batches=4, unoptimised_share=1 / 2)
def test_native(batch, subject, request):
    assert_as_the_oracle(subject, batch.run(subject, request.session))


@pytest.mark.gpu
@pytest.mark.parametrize("number", range(8))
def test_kernels_are_clean_under_memcheck_and_racecheck(number):
    for name, run in sanitized_runs(NAMES[number::8], program_and_call, optimised=True):
        assert_as_the_oracle(name, run)
