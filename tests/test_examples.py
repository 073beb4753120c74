"""Each example is right, and gives the oracle's bits on every backend."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import mapal
from mapal.ir.types import Scalar

EXAMPLES = Path(__file__).parents[1] / "examples"


def normal(dtype, *shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def test_every_example_has_a_test():
    tested = {
        *globals(),
        *re.findall(r"\w+", Path(__file__).with_name("test_drivers.py").read_text()),
    }
    names = (path.relative_to(EXAMPLES).parts[0] for path in EXAMPLES.rglob("*.mapal"))
    untested = {name for name in names if f"test_{name.removesuffix('.mapal')}" not in tested}
    assert untested == {"cmake"}  # which tests/c builds


def test_saxpy(build):
    example = build(EXAMPLES / "saxpy.mapal")
    assert example.check().output == "[12.5, 25, 37.5]\n"
    for length in 0, 1, 1027:
        x = normal(np.float32, length)
        assert example.check("saxpy", 2.0, x, x[::-1]).results[0] == pytest.approx(2 * x + x[::-1])


def test_matmul(build):
    example = build(EXAMPLES / "matmul.mapal")
    assert example.check().output == "[[2.5, 3.5], [7, 8]]\n"
    for m, k, n in (33, 17, 65), (2, 0, 3), (0, 4, 2):
        a, b = normal(np.float32, m, k), normal(np.float32, k, n)
        assert example.check("matmul", a, b).results[0] == pytest.approx(a @ b, abs=1e-4)


def test_line_fit(build):
    example = build(EXAMPLES / "line_fit.mapal")
    assert example.check().output == "Line { slope: 1.9, intercept: 1.1500000000000004 }\n"
    x, noise = normal(np.float64, 2, 5001)
    y = 3 * x + noise
    assert np.array(example.check("fit", x, y).results) == pytest.approx(np.polyfit(x, y, 1))


def test_sieve(build):
    example = build(EXAMPLES / "sieve.mapal")
    assert example.check().output == "primes below 1000: 168\n"
    counts = [example.check("count_primes", below).results[0] for below in (0, 3, 26, 100)]
    assert counts == [0, 1, 9, 25]


@pytest.mark.parametrize("backend", ["emu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_dask_sum(backend):
    distributed, da = pytest.importorskip("distributed"), pytest.importorskip("dask.array")
    distributed_sum = runpy.run_path(EXAMPLES / "dask_sum/dask_sum.py")["distributed_sum"]
    module, xs = mapal.load(EXAMPLES / "dask_sum/sum.mapal", backend), normal(np.float32, 20_011)
    whole = mapal.load(EXAMPLES / "dask_sum/sum.mapal", "oracle").total(xs)
    assert whole != module.total(np.float32([module.total(part) for part in np.array_split(xs, 7)]))
    with (
        distributed.LocalCluster(n_workers=1, dashboard_address=None) as cluster,
        distributed.Client(cluster) as client,
    ):
        for workers, chunk in (1, 4096), (2, 512), (3, 1024):
            cluster.scale(workers)
            client.wait_for_workers(workers)
            assert distributed_sum(module, da.from_array(xs), chunk).tobytes() == whole.tobytes()


def test_attention(build):
    example = build(EXAMPLES / "attention.mapal")
    assert example.check().output.count("[") == 3
    q, k, v = normal(Scalar.BF16.dtype, 3, 2, 19, 9)
    weights = np.exp(q.astype("f8") @ k.astype("f8").swapaxes(1, 2) / 3)
    expected = weights / weights.sum(2, keepdims=True) @ v.astype("f8")
    (mixed,) = example.check("attention", q, k, v).results
    assert mixed.astype("f8") == pytest.approx(expected, abs=0.02)


def test_perceptron(build):
    example = build(EXAMPLES / "perceptron.mapal")
    assert example.check().output.count("\n") == 2
    xs, w1, w2 = (normal(Scalar.BF16.dtype, *shape) for shape in ((7, 33), (21, 33), (5, 21)))
    b1, b2 = normal(np.float32, 21), normal(np.float32, 5)
    hidden = np.maximum(xs.astype("f8") @ w1.astype("f8").T + b1, 0)
    (scores,) = example.check("perceptron", xs, w1, b1, w2, b2).results
    assert scores == pytest.approx(hidden @ w2.astype("f8").T + b2, abs=0.2)
