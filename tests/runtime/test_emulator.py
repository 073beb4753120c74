"""The emulator runs CUDA as a GPU does, and reports what a GPU would get wrong silently."""

from __future__ import annotations

from pathlib import Path

import pytest

from tests.runtime.building import SANITIZERS, build, run

CASES = Path(__file__).with_name("emulator_cases.cu").read_text(encoding="utf-8")
MIRRORED = [1000 * block + 70 - thread for block in range(2) for thread in range(70)]
EMULATED = {"sanitized": ("g++", *SANITIZERS), "g++": ("g++", "-O3"), "clang++": ("clang++", "-O2")}
on_the_emulator = pytest.mark.parametrize("cases", EMULATED, indirect=True)
on_both = pytest.mark.parametrize(
    "cases", [*EMULATED, pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True
)
in_each_order = pytest.mark.parametrize("order", ["forward", "reverse"])


@pytest.fixture(scope="module")
def executables() -> dict[str, Path]:
    return {}


@pytest.fixture
def cases(request: pytest.FixtureRequest, executables: dict[str, Path], tmp_path: Path) -> Path:
    if request.param not in executables:
        compiler, *flags = EMULATED.get(request.param, ("nvcc",))
        executables[request.param] = build(tmp_path, CASES, *flags, compiler=compiler)
    return executables[request.param]


def numbers(cases: Path, *arguments: str, order: str) -> list[int]:
    done = run(cases, *arguments, MAPAL_EMU_ORDER=order)
    assert (done.returncode, done.stderr) == (0, "")
    return [int(word) for word in done.stdout.split()]


@on_both
@in_each_order
def test_a_barrier_orders_shared_memory(cases: Path, order: str) -> None:
    assert numbers(cases, "mirror", "1", order=order) == MIRRORED


@on_the_emulator
def test_a_missing_barrier_shows_differently_in_each_order(cases: Path) -> None:
    forward, reverse = (numbers(cases, "mirror", "0", order=o) for o in ("forward", "reverse"))
    assert MIRRORED != forward != reverse != MIRRORED


@on_both
@in_each_order
@pytest.mark.parametrize("width", [8, 32])
def test_shuffles(cases: Path, order: str, width: int) -> None:
    assert numbers(cases, "shuffles", str(width), order=order) == [
        *(t - t % width + (t + 3) % width for t in range(64)),
        *(t - 2 if t % width >= 2 else t for t in range(64)),
        *(t + 2 if t % width + 2 < width else t for t in range(64)),
        *(t ^ 5 for t in range(64)),
    ]


@on_both
@in_each_order
def test_partial_masks_and_threads_that_have_ended(cases: Path, order: str) -> None:
    sums = [sum(range(first, first + 16)) for first in (16, 32, 0)]
    assert numbers(cases, "divergent", order=order) == [sums[t // 16] for t in range(48)]


@on_the_emulator
def test_atomic_minimum(cases: Path) -> None:
    assert numbers(cases, "least", order="forward") == [7, 0]


@on_the_emulator
@pytest.mark.parametrize(
    ("how", "cause"),
    [("0", "different calls of __syncthreads"), ("1", "wait for each other"), ("2", "the mask")],
)
def test_a_block_that_cannot_finish_fails_its_launch_only(
    cases: Path, how: str, cause: str
) -> None:
    done = run(cases, "stuck", how)
    assert (done.returncode, done.stdout) == (0, "unspecified launch failure\n2 1 \n")
    assert cause in done.stderr


@on_the_emulator
def test_invalid_launch_shapes_are_refused(cases: Path) -> None:
    assert run(cases, "shapes").stdout == "invalid configuration argument\n" * 4


@on_the_emulator
def test_memory_events_and_statistics(cases: Path) -> None:
    done = run(cases, "memory", MAPAL_EMU_STATS="1")
    assert done.stdout == "2 0 7 7b7b7b7b, offset 0, timed 1, out of memory\n"
    assert done.stderr == (
        "MAPAL_EMU launches=0 uploads=1 downloads=1 device_copies=1 syncs=2 allocations=3 "
        "peak_bytes=150\n"
    )


@on_the_emulator
@pytest.mark.parametrize("call", ["cudaLaunchKernel", "cudaMemcpy"])
def test_a_call_can_be_made_to_fail(cases: Path, call: str) -> None:
    assert run(cases, "least", MAPAL_EMU_FAIL=call).stdout == "unknown error\n"


@pytest.mark.parametrize("cases", ["sanitized"], indirect=True)
@pytest.mark.parametrize("index", ["-1", "256"])
def test_address_sanitizer_sees_an_access_outside_an_allocation(cases: Path, index: str) -> None:
    assert "ERROR: AddressSanitizer" in run(cases, "overrun", index).stderr
