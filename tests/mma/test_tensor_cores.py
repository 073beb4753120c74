"""Each way to compute a product is taken where it should be, and gives the same bits."""

import numpy as np
import pytest

from mapal import pipeline
from mapal.backends.architectures import code_flags
from mapal.backends.driver import gpu_architecture
from mapal.backends.executable import Executable
from mapal.backends.toolchain import find_nvcc
from tests.harness.compilers import STRICT_NVCC_FLAGS, TIME_LIMIT
from tests.harness.running import Built, assert_same_bits, raw_ir
from tests.mma.factors import EVERY_LAYOUT, KINDS, LAYOUTS, as_given, entry_name, factors
from tests.runtime.building import build, emitted, run, with_runtime

ONE_PRODUCT = "pub fn f<M, K, N>(a: [[T; K]; M], b: [[T; N]; K]) -> [[S; N]; M] { mma(a, b) }"

CHOICES = """
#include <cstdio>
using namespace unit;
template <class T>
void show(product_plan::Target target, int64_t side) {
  Product<T, true, false> product({nullptr, side, 64, 1}, {nullptr, side, 1, side}, 64, 1);
  const auto grid = product_plan::choose(product, target);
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


@pytest.fixture(scope="module", params=["all features", "mma.sync", "no flag"])
def on_gpu(request, tmp_path_factory):
    flags = {
        "all features": code_flags(gpu_architecture(), portable=False),
        "mma.sync": (f"-arch={gpu_architecture().rstrip('a')}",),
    }.get(request.param, ())
    program, folder = raw_ir(EVERY_LAYOUT), tmp_path_factory.mktemp("products")
    built = find_nvcc().build(pipeline.to_cuda(program), folder, *flags, *STRICT_NVCC_FLAGS)
    return Built(program, Executable((str(built),), TIME_LIMIT))


@pytest.mark.gpu
@pytest.mark.long
@pytest.mark.parametrize("layout", LAYOUTS, ids=entry_name)
def test_hard_numbers(on_gpu, layout):
    for shape in (1, 144, 336, 160), (2, 131, 277, 67):
        batches = zip(*(factors(layout[0], kind, *shape) for kind in KINDS), strict=True)
        on_gpu.check(entry_name(layout), *as_given(layout, *map(np.concatenate, batches)))


@pytest.mark.gpu
@pytest.mark.long
@pytest.mark.parametrize("layout", LAYOUTS, ids=entry_name)
def test_every_shape_of_tile(on_gpu, layout):
    """Small whole numbers sum exactly in any order, so these need no oracle and can be large."""
    scalar, random = layout[0], np.random.default_rng(0)
    for batch, m, k, n in (1, 2576, 656, 2320), (130, 201, 139, 131), (260, 16, 48, 144):
        a, b = (random.integers(-8, 9, s, np.int8) for s in ((batch, m, k), (batch, k, n)))
        given = as_given(layout, a.astype(scalar.dtype), b.astype(scalar.dtype))
        expected = a.astype(np.float32) @ b.astype(np.float32) + 0.0
        (actual,) = on_gpu.run(entry_name(layout), *given).results
        assert_same_bits(actual, expected.astype(actual.dtype))
