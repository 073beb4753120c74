"""Launches, transfers and memory, as the emulator counts them."""

import re

import pytest

from tests.runtime.building import build, emitted, run

SIEVE = """
const N = {n};
fn mark(mut flags: [bool; N], at: i32) -> [bool; N] {{ flags[at] <- false; flags }}
fn main() {{
    mut is_prime <- [true; N];
    mut p <- 2;
    mut count <- 0;
    loop {{ p < N -> {{
        -true-> {{
            is_prime[p] -> {{ -false-> {{}} -true-> {{
                {each}
                count + 1 -> count;
                mut multiple <- 2 * p;
                loop {{ multiple < N -> {{ -false-> {{}} -true-> {{
                    mark(is_prime, multiple) -> is_prime;
                    multiple + p -> multiple;
                    -> loop;
                }} }} }}
            }} }}
            p + 1 -> p;
            -> loop;
        }}
        -false-> {{
            is_prime -> map {{ flag -> flag as i32 }} -> ones;
            (-2, ones) -> reduce {{ a, b -> a + b }} -> total;
            println((count, total));
        }}
    }} }}
}}
"""

STEPS = """
pub fn smooth(n: size, steps: i32) -> i32 {
    mut u <- [0..n];
    mut step <- 0;
    loop { step < steps -> {
        -true-> {
            [0..n] -> map { i -> u[max(i - 1, 0)] - u[min(i + 1, n - 1)] } -> u;
            step + 1 -> step;
            -> loop;
        }
        -false-> (0, u) -> reduce { a, b -> a + b } -> ret;
    } }
}
"""


def counted(executable, *arguments):
    done = run(executable, *arguments, MAPAL_EMU_STATS="1")
    assert done.returncode == 0, done.stderr
    return done.stdout, {name: int(n) for name, n in re.findall(r"(\w+)=(\d+)", done.stderr)}


@pytest.mark.parametrize("each", ["", "println(p);"], ids=["silent", "printing"])
def test_a_serial_loop_costs_nothing_for_each_element(each, tmp_path):
    output, counts = counted(build(tmp_path, emitted(SIEVE.format(n=20000, each=each), "sieve")))
    assert output.endswith("(2262, 2262)\n")
    traffic = ("launches", "uploads", "downloads", "device_copies")
    assert sum(counts[kind] for kind in traffic) <= 10
    assert counts["allocations"] == 1


def test_a_loop_of_launches_neither_grows_nor_reads_back(tmp_path):
    executable = build(tmp_path, emitted(STEPS, "steps"))
    few, many = (counted(executable, "--entry", "smooth", "5000", n)[1] for n in ("2", "202"))
    assert many.pop("launches") - few.pop("launches") == 200
    assert many == few
    assert many["peak_bytes"] < 2.1 * 5000 * 4


def test_a_check_that_passes_copies_nothing_back(tmp_path):
    source = "pub fn f<N>(xs: [i32; N]) -> [i32; N] { xs -> map { x -> 6 BY x } }"
    checked, plain = (
        counted(build(tmp_path, emitted(source.replace("BY", op), "f")), "--entry", "f", "[1, 2]")[
            1
        ]
        for op in "/*"
    )
    assert (checked["downloads"], checked["syncs"]) == (plain["downloads"], plain["syncs"] + 1)


def test_a_program_without_arrays_needs_no_gpu(tmp_path):
    output, counts = counted(build(tmp_path, emitted("fn main() { println(6 * 7); }", "answer")))
    assert output == "42\n"
    assert not any(counts.values())


@pytest.mark.parametrize(
    "call",
    [
        "cudaMalloc",
        "cudaHostAlloc",
        "cudaMemsetAsync",
        "cudaGetSymbolAddress",
        "cudaLaunchKernel",
        "cudaMemcpyAsync",
        "cudaStreamSynchronize",
    ],
)
def test_every_cuda_call_is_checked(call, uses_every_call):
    done = run(uses_every_call, MAPAL_EMU_FAIL=call)
    assert (done.returncode, done.stdout) == (102, "")
    assert call in done.stderr


@pytest.fixture(scope="module")
def uses_every_call(tmp_path_factory):
    source = "fn main() { [1, 2, 3] -> map { x -> 6 / x } -> ys; println(ys[1]); }"
    executable = build(tmp_path_factory.mktemp("calls"), emitted(source, "calls"))
    assert run(executable).stdout == "3\n"
    return executable


def test_running_out_of_memory_says_how_much_was_needed(tmp_path):
    source = """pub fn f(n: size) -> i32 {
        mut cube <- [[[0; n]; n]; n]; cube[0][0][0] <- 1; cube[0][0][n - 1]
    }"""
    executable = build(tmp_path, emitted(source, "cube"))
    large, past_64_bits = (run(executable, "--entry", "f", str(n)) for n in (2**19, 2**31 - 1))
    assert (large.returncode, past_64_bits.returncode) == (102, 102)
    assert int(re.search(r"(\d+) bytes", large.stderr)[1]) in range(2**59, 2**59 + 1024)
    assert "over 2^63 bytes" in past_64_bits.stderr
