"""Every benchmark program gives the oracle's bits, at sizes that divide by nothing."""

from pathlib import Path

import numpy as np
import pytest

from mapal.oracle import Finished

SUITE = Path(__file__).parents[1] / "benchmarks" / "suite"
RNG = np.random.default_rng(7)


def uniform(*shape, low=0.0, high=1.0):
    return RNG.uniform(low, high, shape).astype("f4")


def below(bound, count, dtype="i4"):
    return RNG.integers(0, bound, count).astype(dtype)


STARTS = np.concatenate([[0], np.cumsum(below(40, 331))]).astype("i4")
CALLS = {
    "saxpy": ("saxpy", 2.5, uniform(10007), uniform(10007)),
    "sum": ("total", uniform(20011)),
    "matmul_f32": ("matmul", uniform(131, 37), uniform(37, 133)),
    "black_scholes": (
        "prices",
        uniform(5003, low=5, high=30),
        uniform(5003, low=1, high=100),
        uniform(5003, low=0.25, high=10),
    ),
    "scan": ("running_total", uniform(20011)),
    "softmax": ("softmax", uniform(37, 301)),
    "layernorm": ("layernorm", uniform(37, 301), uniform(301), uniform(301)),
    "transpose": ("flip", uniform(67, 131)),
    "conv2d": ("conv2d", uniform(67, 131), uniform(3, 3)),
    "fir": ("fir", uniform(5003), uniform(64)),
    "gather": ("gather", uniform(5003), below(5003, 7001)),
    "histogram": ("histogram", below(256, 150001, "u1")),
    "heat": ("heat", uniform(37, 53), 11),
    "nbody": ("accelerations", *(uniform(301) for _ in range(4))),
    "mandelbrot": ("mandelbrot", 67),
    "kmeans": ("recentre", uniform(1009, 5), uniform(7, 5)),
    "spmv": ("spmv", STARTS, below(307, STARTS[-1]), uniform(STARTS[-1]), uniform(307)),
    "filter": ("above", uniform(20011), 0.5),
    "sort": ("ascending", uniform(20011, low=-1)),
}


def test_no_program_is_left_out():
    assert {path.stem for path in SUITE.glob("*.mapal")} == {*CALLS, "matmul_core"}


@pytest.mark.parametrize("name", CALLS)
def test_program(build, name):
    assert isinstance(build(SUITE / f"{name}.mapal").check(*CALLS[name]).outcome, Finished)


def test_a_smaller_copy_of_the_core_product(build):
    text = (SUITE / "matmul_core.mapal").read_text(encoding="utf-8")
    smaller = {"16777216": "17161", "4096": "131", "4097": "132", "stop - start": "stop >= start"}
    for old, new in smaller.items():
        text = text.replace(old, new)
    assert build(text).check().output.endswith("\ntrue\n")
