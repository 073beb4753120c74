"""The compiler's work and its output grow linearly, and huge programs stay within C++'s limits."""

import cProfile

import numpy as np
import pytest

from benchmarks.scale_programs import HEAD, KINDS, VECTOR, entry, repeated
from mapal import pipeline
from mapal.emit.kernels import kernel
from mapal.source import Source
from mapal.syntax.lexer import MAX_NESTING
from tests.harness import running
from tests.runtime import building as native

ARGUMENTS = (3, [3, 1, 4, 1, 5], np.arange(25, dtype="i4").reshape(5, 5))


def calls_and_bytes(text):
    """Unlike seconds, the number of function calls is the same on every machine."""
    with cProfile.Profile() as profile:
        cuda = pipeline.to_cuda(pipeline.translate(Source("a", text), {}).program, main=False)
    return np.array([sum(function.callcount for function in profile.getstats()), len(cuda)])


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_work_and_text_grow_linearly(kind, monkeypatch):
    monkeypatch.setattr(pipeline, "on_deep_stack", lambda work: work())  # where it is counted
    source, unit = next(iter(kind.spellings.values())), min(max(kind.length // 25, 14), 80)
    pipeline.to_cuda(running.raw_ir(source(2)))  # fills the caches
    fixed, short, long = (calls_and_bytes(source(2 + length)) for length in (0, unit, 4 * unit))
    assert all(long - fixed < 5 * (short - fixed))


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_nesting_at_the_limit_builds(compiler, tmp_path):
    depth = MAX_NESTING - 3
    arms = repeated("e + # -> { -1000-> 1; -1001-> 2; -1002-> 3; -_-> ", depth)
    source = f"{HEAD} -> {VECTOR} {{ xs -> map {{ e -> {arms} xs[e & 1] {'}' * depth} }} }}"
    program = native.build(tmp_path, native.emitted(source, "deep"), compiler=compiler)
    done = native.run(program, "--entry", "f", "0", "[3, 1002]", "[[0, 0], [0, 0]]")
    assert done.stdout == "[1002, 3]\n"


@pytest.mark.parametrize("optimised", [True])
def test_a_kernel_may_read_more_values_than_a_launch_can_pass(build):
    count = kernel.MOST_PARAMETERS + 1
    total = repeated("v#", count, " + ")
    after = f"""xs -> map {{ e -> xs[e & 3] + {total} }} -> ys;
        (0, ys) -> reduce {{ a, b -> a + b + {total} }} -> sum;
        ys -> map {{ y -> y + sum }}"""
    source = entry(VECTOR, "", "x * # -> v#;", after)(count)
    assert "spill_arguments(ctx" in native.emitted(source, "wide")
    assert build(source).check("f", *ARGUMENTS).results
