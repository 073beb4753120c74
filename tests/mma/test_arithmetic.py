"""`mma` gives the bits that were recorded on an H200, and the oracle's on every path."""

from pathlib import Path

import numpy as np
import pytest

from mapal.ir.types import Scalar
from mapal.oracle.products import multiply
from tests.harness.running import assert_same_bits
from tests.mma.factors import EVERY_LAYOUT, KINDS, LAYOUTS, as_given, entry_name, factors

RECORDED = dict(np.load(Path(__file__).parents[1] / "conformance" / "mma" / "h200.npz"))
CASES = [name.removesuffix("_d") for name in RECORDED if name.endswith("_d")]


def recorded(case):
    """The factors, the sums to start from and the results, each as a batch of one."""
    a, b, c, d = (RECORDED[f"{case}_{part}"][np.newaxis] for part in "abcd")
    dtype = Scalar(case.split("_")[0]).dtype
    return a.astype(dtype), b.astype(dtype), c, d


@pytest.mark.parametrize("case", CASES)
def test_the_oracle_reproduces_the_hardware(case):
    a, b, start, expected = recorded(case)
    assert_same_bits(multiply(a, b, start), expected)


@pytest.mark.parametrize("optimised", [True])
def test_programs_reproduce_the_hardware(build):
    compared = 0
    for case in CASES:
        a, b, start, expected = recorded(case)
        (actual,) = build(EVERY_LAYOUT).check(f"{case.split('_')[0]}_nn", a, b).results
        from_zero = start.view(np.uint32) == 0
        assert_same_bits(actual[from_zero], expected[from_zero])
        compared += from_zero.sum()
    assert compared > 1000


@pytest.mark.parametrize("optimised", [True])
@pytest.mark.parametrize("layout", LAYOUTS, ids=entry_name)
def test_every_layout_on_hard_numbers(build, layout):
    shapes = [(2, 9, 35, 17), (1, 1, 16, 1), (3, 2, 0, 3), (1, 0, 5, 2), (0, 2, 2, 2)]
    for kind, shape in [
        *((kind, shapes[0]) for kind in KINDS),
        *zip(KINDS, shapes[1:], strict=False),
    ]:
        given = as_given(layout, *factors(layout[0], kind, *shape))
        build(EVERY_LAYOUT).check(entry_name(layout), *given)


@pytest.mark.parametrize("optimised", [True])
def test_sums_of_bytes_wrap(build):
    steps = 2**17 + 3
    a, b = np.full((1, 1, steps), -128, np.int8), np.full((1, steps, 1), -128, np.int8)
    assert build(EVERY_LAYOUT).check("i8_nn", a, b).results[0].item() == steps * 2**14 - 2**32
