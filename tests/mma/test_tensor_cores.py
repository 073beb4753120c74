"""Each way to compute a product is taken where it should be, and gives the same bits."""

import functools
import itertools
import shutil

import numpy as np
import pytest

from mapal import pipeline
from mapal.arguments.binding import bind, find_entry
from mapal.backends.architectures import code_flags
from mapal.backends.batch import Launcher, Unit, run_batch
from mapal.backends.driver import gpu_architecture
from mapal.backends.toolchain import find_nvcc
from mapal.oracle.products import multiply
from tests.harness.compilers import STRICT_NVCC_FLAGS, TIME_LIMIT
from tests.harness.running import assert_same_bits, raw_ir
from tests.mma.factors import EVERY_LAYOUT, KINDS, LAYOUTS, as_given, entry_name, factors
from tests.runtime.building import build, emitted, run, with_runtime

ONE_PRODUCT = "pub fn f<M, K, N>(a: [[T; K]; M], b: [[T; N]; K]) -> [[S; N]; M] { mma(a, b) }"

CHOICES = """
#include <cstdio>
using namespace unit;
using unit::launch_product;
template <class T>
void show(tensor_cores::Target target, int64_t side) {
  Product<T, true, false> product({nullptr, side, 64, 1}, {nullptr, side, 1, side}, 64, 1);
  const auto grid = tensor_cores::choose(product, target);
  std::printf("%d %d %d\\n", product.on_tensor_cores, grid.block.threads, int(grid.blocks));
}
int main() {
  show<bf16>({90, 90, 384, 132}, 4096);
  show<bf16>({90, 90, 384, 132}, 128);
  show<bf16>({90, 90, 256, 132}, 256);
  show<bf16>({90, 100, 256, 148}, 256);
  show<f16>({80, 80, 256, 108}, 256);
  show<f16>({75, 90, 256, 132}, 256);
  show<int8_t>({80, 86, 256, 84}, 256);
  show<int8_t>({90, 120, 256, 170}, 256);
  show<int8_t>({75, 90, 256, 132}, 256);
}
"""


def test_floats_take_only_hoppers_tensor_cores_and_bytes_any(tmp_path):
    tensor, software = "1 256 4", "0 256 256"
    assert run(build(tmp_path, with_runtime(CHOICES))).stdout.splitlines() == [
        *("1 384 132", "1 384 2", tensor, software, software, software),
        *(tensor, tensor, software),
    ]


@pytest.mark.parametrize(
    ("architecture", "types", "wanted", "unwanted"),
    [
        ("sm_90a", "bf16 f32", ["wgmma.mma_async", "cp.async.bulk.tensor"], ["mma.sync"]),
        ("sm_90", "f16 f32", ["mma.sync.aligned.m16n8k16"], ["wgmma"]),
        ("sm_80", "i8 i32", ["mma.sync.aligned.m16n8k32"], ["wgmma"]),
    ],
)
def test_instructions(tmp_path, architecture, types, wanted, unwanted):
    factor, total = types.split()
    text = emitted(ONE_PRODUCT.replace("T", factor).replace("S", total), "one", main=False)
    ptx = build(tmp_path, text, "--ptx", f"-arch={architecture}", compiler="nvcc").read_text()
    assert [word for word in wanted + unwanted if word in ptx] == wanted


@functools.cache
def hard_numbers(scalar, *shape):
    batches = zip(*(factors(scalar, kind, *shape) for kind in KINDS), strict=True)
    a, b = map(np.concatenate, batches)
    return a, b, multiply(a, b)


@functools.cache
def whole_numbers(scalar, batch, m, k, n):
    """Small ones sum exactly in any order, so they need no oracle and can be many."""
    random = np.random.default_rng(0)
    a, b = (random.integers(-8, 9, s).astype("f4") for s in ((batch, m, k), (batch, k, n)))
    return (
        a.astype(scalar.dtype),
        b.astype(scalar.dtype),
        (a @ b + 0).astype(scalar.mma_total.dtype),
    )


RAGGED = [
    (hard_numbers, 1, 144, 336, 80),
    (hard_numbers, 1, 131, 277, 35),
    (whole_numbers, 3, 2, 7, 3),
    (whole_numbers, 2, 5, 0, 7),
]
# On 132 multiprocessors these take teams, wide tiles alone, and more than one tile for a block.
LARGE = [
    (whole_numbers, 1, 1552, 656, 2320),
    (whole_numbers, 66, 201, 139, 131),
    (whole_numbers, 260, 16, 48, 144),
]


def assert_right_on_gpu(flags, cases, *wrapper):
    """Every layout, in one build and one process."""
    program, calls, expected = raw_ir(EVERY_LAYOUT), [], []
    for layout, (make, *shape) in itertools.product(LAYOUTS, cases):
        a, b, product = make(layout[0], *shape)
        entry = find_entry(program, entry_name(layout))
        calls.append(bind(program, entry, as_given(layout, a, b)))
        expected.append(product)
    unit = Unit("layouts", pipeline.to_cuda(program, module="layouts", main=False), tuple(calls))
    compiler = find_nvcc().with_flags(*flags, *STRICT_NVCC_FLAGS)
    attempts = run_batch(compiler, [unit], [Launcher(wrapper, time_limit=TIME_LIMIT)])
    for attempt, product in zip(attempts, expected, strict=True):
        if isinstance(attempt.result, Exception):
            raise attempt.result
        assert_same_bits(attempt.result.results[0], product)


def flags_for(build_kind):
    return {
        "all features": code_flags(gpu_architecture(), portable=False),
        "portable": (f"-arch={gpu_architecture()}",),
        "no flag": (),
    }[build_kind]


@pytest.mark.gpu
@pytest.mark.parametrize("build_kind", ["all features", "portable", "no flag"])
def test_every_layout_and_tile(build_kind):
    assert_right_on_gpu(flags_for(build_kind), RAGGED + LARGE)


@pytest.mark.gpu
@pytest.mark.long
@pytest.mark.parametrize("build_kind", ["all features", "portable"])
def test_no_access_strays(build_kind):
    if not shutil.which("compute-sanitizer"):
        pytest.skip("compute-sanitizer is not installed")
    checker = ("compute-sanitizer", "--tool=memcheck", "--error-exitcode=9")
    assert_right_on_gpu(flags_for(build_kind), [*RAGGED, LARGE[1]], *checker)
