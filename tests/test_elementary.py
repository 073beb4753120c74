"""The elementary functions: their accuracy, their special cases, and that their bits never move."""

import hashlib
import itertools
import math
import subprocess
import sys
from functools import cache
from math import inf, nan
from pathlib import Path

import numpy as np
import pytest

from benchmarks.accuracy_cases import CASES, DTYPES, Case, samples, worst_error
from mapal import pipeline
from mapal.backends.interpreted import Interpreter
from mapal.ir.scalar_ops import ScalarOp
from tests.harness.running import Built, assert_same_bits, raw_ir

ROOT = Path(__file__).parents[1]
PROGRAM = "".join(case.source for case in CASES)

SPECIALS = (0.0, -0.0, inf, -inf, nan)
AT_SPECIALS = {
    "exp": (1, 1, inf, 0, nan),
    "exp2": (1, 1, inf, 0, nan),
    "log": (-inf, -inf, inf, nan, nan),
    "log2": (-inf, -inf, inf, nan, nan),
    "sin": (0, -0.0, nan, nan, nan),
    "cos": (1, 1, nan, nan, nan),
    "tan": (0, -0.0, nan, nan, nan),
    "tanh": (0, -0.0, 1, -1, nan),
    "erf": (0, -0.0, 1, -1, nan),
    "rsqrt": (inf, -inf, 0, nan, nan),
}
ORDINARY = [sign * x for x in (1e-40, 0.5, 1, 2, 2.5, 3, 2**23 + 1, 1e38) for sign in (1, -1)]

# A release freezes these. To change one is to change the results of users' programs.
DIGESTS = {
    "exp_f32": "b49b106a2ea51935",
    "exp_f64": "39e36e83cc4a48f6",
    "exp2_f32": "222d9f3bd0057472",
    "exp2_f64": "dd7a0ed66fa95ab1",
    "log_f32": "74fdb5c7dac4b0ac",
    "log_f64": "176b18e621d4d1c2",
    "log2_f32": "b881814b9d1e71c3",
    "log2_f64": "b61c46e640ef67e6",
    "sin_f32": "6becf2c351314986",
    "sin_f64": "71c07f39505f473e",
    "cos_f32": "58e63b6c02e6b091",
    "cos_f64": "b106780724606c31",
    "tanh_f32": "ef954bd9ed1f7e48",
    "tanh_f64": "86a91834cb4ebb98",
    "erf_f32": "5f2a535baaf4ce2a",
    "erf_f64": "4c215baf49748548",
    "rsqrt_f32": "4f6afb7acd9ac215",
    "rsqrt_f64": "d7324e025174295d",
    "tan_f32": "a993cb3ed9d01346",
    "tan_f64": "56a5e67cdb1ce848",
    "atan2_f32": "f1af5241855eed99",
    "atan2_f64": "8ea8a4050af56c9b",
    "pow_f32": "a4ce204d5e623618",
    "pow_f64": "61d15b239fcfddd1",
}

each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.entry)
each_type = pytest.mark.parametrize("type_", DTYPES)


@cache
def oracle():
    program = raw_ir(PROGRAM)
    return Built(program, Interpreter(program))


def evaluate(case, *columns):
    (results,) = oracle().run(case.entry, *(np.array(c, case.dtype) for c in columns)).results
    return results


def fixed_arguments(case):
    """Scattered bit patterns and moderate numbers, which depend on no random generator."""
    width = 8 * case.dtype.itemsize
    steps = np.arange(1, 2049, dtype=np.uint64)
    columns = []
    for multiplier in (0x9E3779B97F4A7C15, 0xC13FA9A902A6328F)[: case.arity]:
        words = steps * np.uint64(multiplier)
        patterns = (words >> 64 - width).astype(f"u{width // 8}").view(case.dtype)
        moderate = (words.view(np.int64) / 2.0**60).astype(case.dtype)
        columns.append(np.concatenate([patterns, moderate]))
    return columns


def special_arguments(case):
    rows = itertools.product([*SPECIALS, *ORDINARY], repeat=case.arity)
    return list(np.array(list(rows), case.dtype).T)


@each_case
def test_error_is_within_the_bound(case):
    columns = samples(case, 2000)
    worst = worst_error(case, columns, evaluate(case, *columns))
    assert worst.error <= case.bound, worst


@each_type
def test_the_measure_counts_ulps(type_):
    case, two = Case("exp2", type_), DTYPES[type_].type(2)

    def error(result):
        return worst_error(case, [np.ones(1)], np.array([result])).error

    assert error(two + 3 * np.spacing(two)) == pytest.approx(3)
    assert error(-two) == error(nan) == inf


@each_type
@pytest.mark.parametrize("function", AT_SPECIALS)
def test_special_cases(function, type_):
    expected = np.array(AT_SPECIALS[function], DTYPES[type_])
    assert_same_bits(evaluate(Case(function, type_), SPECIALS), expected)


@each_type
@pytest.mark.parametrize(
    ("function", "in_c"), [("atan2", np.vectorize(math.atan2)), ("pow", np.power)]
)
def test_special_pairs_are_those_of_c(function, in_c, type_):
    case = Case(function, type_)
    pairs = np.array(special_arguments(case), np.float64)
    is_special = ((pairs == 0) | ~np.isfinite(pairs)).any(axis=0)
    if function == "pow":
        is_special |= abs(pairs[0]) == 1
    pairs = pairs[:, is_special]
    with np.errstate(all="ignore"):
        expected = in_c(*pairs).astype(case.dtype)
    assert_same_bits(evaluate(case, *pairs), expected)


@each_type
def test_powers_of_two_are_exact(type_):
    info = np.finfo(DTYPES[type_])
    exponents = np.arange(info.minexp - info.nmant, info.maxexp)
    powers = np.ldexp(info.dtype.type(1), exponents)
    assert_same_bits(evaluate(Case("exp2", type_), exponents), powers)
    assert_same_bits(evaluate(Case("log2", type_), powers), exponents.astype(info.dtype))
    assert_same_bits(evaluate(Case("log", type_), [1]), np.zeros(1, info.dtype))
    even = exponents % 2 == 0
    roots = np.ldexp(info.dtype.type(1), -exponents[even] // 2)
    assert_same_bits(evaluate(Case("rsqrt", type_), powers[even]), roots)


@each_type
def test_pow_is_exact_where_the_type_holds_the_power(type_):
    case = Case("pow", type_)
    limit = 2 ** (np.finfo(case.dtype).nmant + 1)
    rows = [(x, n, x**n) for x in range(-300, 300) for n in range(54) if abs(x**n) <= limit]
    rows += [(x * x, 0.5, x) for x in range(4096)]
    bases, exponents, powers = np.array(rows, case.dtype).T
    assert_same_bits(evaluate(case, bases, exponents), powers)


@each_case
def test_bits_are_frozen(case):
    results = evaluate(case, *fixed_arguments(case))
    canonical = np.where(np.isnan(results), case.dtype.type(nan), results)
    assert hashlib.sha256(canonical.tobytes()).hexdigest()[:16] == DIGESTS[case.entry]


@each_case
def test_every_nan_gives_the_same(case, monkeypatch):
    """A device's `raw_bits` shows a NaN's sign and payload, which the oracle's hides."""
    columns, evaluate_op = special_arguments(case), ScalarOp.evaluate
    expected, word = evaluate(case, *columns), np.dtype(f"u{case.dtype.itemsize}").type
    infinity, ones = case.dtype.type(inf).view(word), ~word(0)
    for pattern in (infinity + word(1), ones, ones >> word(1), ~(ones >> word(1)) + infinity + 3):

        def showing(op, operands, result, pattern=pattern):
            value = evaluate_op(op, operands, result)
            if op.name != "raw_bits" or result.dtype != word:
                return value
            return np.where(np.isnan(operands[0]), pattern, value)[()]

        monkeypatch.setattr(ScalarOp, "evaluate", showing)
        built = Built(oracle().program, Interpreter(oracle().program))
        assert_same_bits(built.run(case.entry, *columns).results[0], expected)


@pytest.mark.parametrize("backend", ["emu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_backends_give_the_oracles_bits(build):
    for case in CASES:
        tables = samples(case, 400), fixed_arguments(case), special_arguments(case)
        columns = [np.concatenate(parts) for parts in zip(*tables, strict=True)]
        (results,) = build(PROGRAM).run(case.entry, *columns).results
        assert_same_bits(results, evaluate(case, *columns))


def test_nothing_can_trap():
    assert "Traps" not in pipeline.to_cuda(oracle().program, optimised=False, main=False)


@pytest.mark.long
def test_the_librarys_numbers_are_the_scripts():
    script = ROOT / "tools" / "derive_coefficients.py"
    done = subprocess.run([sys.executable, script, "--check"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
