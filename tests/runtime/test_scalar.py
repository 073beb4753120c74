"""The scalar table's C++ gives the bits of its NumPy column, on the host and on the device."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from mapal.ir.scalar_ops import FLOATS, SCALAR_OPS, ScalarOp
from mapal.ir.types import Scalar
from tests.ir.ties import around_ties
from tests.runtime.building import SANITIZERS, build, run, with_runtime

HARNESS = """
#include <cstdio>
#include <cstring>
#include <vector>
using namespace unit;

struct Trial { uint64_t check, operands[3]; };

template <class T> __host__ __device__ T unpack(uint64_t bits) {
  T value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

template <class Expected, class T> __host__ __device__ uint64_t pack(T value) {
  static_assert(std::is_same_v<Expected, T>);
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof value);
  return bits;
}

__host__ __device__ uint64_t apply(Trial trial) {
  const uint64_t a = trial.operands[0], b = trial.operands[1], c = trial.operands[2];
  switch (trial.check) {
CASES
  }
  return 0;
}

__global__ void apply_all(const Trial* trials, uint64_t* results, size_t count) {
  const size_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) results[i] = apply(trials[i]);
}

int main() {
  std::vector<Trial> trials;
  FILE* input = fopen("trials", "rb");
  for (Trial trial; fread(&trial, sizeof trial, 1, input) == 1;) trials.push_back(trial);
  size_t count = trials.size();
  std::vector<uint64_t> results(2 * count);
  for (size_t i = 0; i < count; ++i) results[i] = apply(trials[i]);
  Trial* from;
  uint64_t* to;
  void* arguments[] = {&from, &to, &count};
  if (cudaMalloc(&from, count * sizeof(Trial)) || cudaMalloc(&to, count * 8) ||
      cudaMemcpy(from, trials.data(), count * sizeof(Trial), cudaMemcpyHostToDevice) ||
      cudaLaunchKernel(apply_all, dim3(count / 128 + 1), dim3(128), arguments, 0, nullptr) ||
      cudaMemcpy(&results[count], to, count * 8, cudaMemcpyDeviceToHost) ||
      cudaFree(from) || cudaFree(to)) return 1;
  FILE* output = fopen("results", "wb");
  fwrite(results.data(), 8, results.size(), output);
  return fclose(output) || fclose(input);
}
"""


@dataclass(frozen=True)
class Check:
    cxx: str
    operands: tuple[Scalar, ...]
    result: Scalar
    numpy: Callable[..., Any]

    def case(self, number: int) -> str:
        operands = [f"unpack<{s.cxx}>({n})" for s, n in zip(self.operands, "abc", strict=False)]
        value = self.cxx.format(*operands, type=self.result.cxx)
        return f"    case {number}: return pack<{self.result.cxx}>({value});"


def edge_values(scalar: Scalar, few: bool) -> Any:
    if scalar is Scalar.BOOL:
        return np.array([False, True])
    if scalar.is_half:
        return np.arange(0, 2**16, 2**12 if few else 1).astype(np.uint16).view(scalar.dtype)
    if scalar.is_integer:
        least, most = scalar.limits
        powers = [2**bits + step for bits in (3, 4, 5, 6, 24, 53) for step in (-1, 0, 1)]
        rounded_twice = [2**60 + 2**36 + 1, 2**63 + 2**39 + 1]
        values = [least, least + 1, -7, -2, -1, 0, 1, 2, 3, most // 2 + 1, most - 1, most]
        values += [] if few else powers + rounded_twice
        return np.array([value for value in values if least <= value <= most], scalar.dtype)
    info = np.finfo(scalar.dtype)
    floats = [0, info.smallest_subnormal, info.tiny, 0.1, 1, 1 + info.eps, info.max, np.inf, np.nan]
    if not few:
        limits = np.array([2.0**bits for bits in (7, 8, 15, 16, 31, 32, 63, 64)], scalar.dtype)
        floats += [3 * info.smallest_subnormal, info.tiny / 3, 1e-40, 2.0**-150, 0.5, 2.5, 3, 1e30]
        floats += [1.5, 0.5 - info.eps / 4, 1 / info.eps - 0.5]
        floats += [*limits, *np.nextafter(limits, 0), *(limits + 1), 1 + 2.0**-24 + 2.0**-52]
    positive = np.array(floats, scalar.dtype)
    return np.concatenate([positive, -positive])


def _evaluate(op: ScalarOp, result: Scalar, *operands: Any) -> Any:
    return op.evaluate(operands, result)


def table_checks() -> Iterator[Check]:
    for op in SCALAR_OPS:
        for scalars in filter(op.accepts, itertools.product(Scalar, repeat=len(op.operands))):
            numbers = [scalar for scalar in Scalar if scalar is not Scalar.BOOL]
            for result in numbers if op.name == "cast" else [op.result_of(scalars)]:
                yield Check(op.cxx, scalars, result, partial(_evaluate, op, result))


def contraction_checks() -> Iterator[Check]:
    """What a compiler would like to turn into one fused multiply-add."""
    tempting: dict[str, Callable[..., Any]] = {
        "add(mul({0}, {1}), {2})": lambda a, b, c: a * b + c,
        "sub({2}, mul({0}, {1}))": lambda a, b, c: c - a * b,
        "add(negate(mul({0}, {1})), {2})": lambda a, b, c: -(a * b) + c,
        "add(divide({0}, {type}(2)), {2})": lambda a, _, c: a / 2 + c,
        "add(add({0}, {0}), {2})": lambda a, _, c: a + a + c,
        "mul(add({0}, {type}(0)), {type}(1))": lambda a, *_: a + 0,
    }
    for scalar in sorted(FLOATS, key=str):
        for cxx, function in tempting.items():
            yield Check(cxx, (scalar,) * 3, scalar, function)


@cache
def trials() -> list[tuple[Check, list[Any], Any]]:
    """Each check with every combination of edge values, and the results to expect."""
    found = []
    for check in [*table_checks(), *contraction_checks()]:
        values = [edge_values(scalar, few=len(check.operands) == 3) for scalar in check.operands]
        if check.result.is_half and check.operands[0].bytes >= 4:
            values = [np.append(values[0], around_ties(check.operands[0], check.result))]
        if check.cxx.startswith("raw_bits"):  # of a NaN it may give any NaN's
            values = [values[0][~np.isnan(values[0])]]
        operands = [grid.ravel() for grid in np.meshgrid(*values)]
        with np.errstate(all="ignore"):
            found.append((check, operands, check.numpy(*operands)))
    return found


def bits(values: Any) -> Any:
    return values.view(f"u{values.itemsize}")


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("g++", SANITIZERS),
        ("g++", ("-O3", "-march=native", "-ffp-contract=fast")),
        ("clang++", ("-O3", "-march=native", "-ffp-contract=fast")),
        pytest.param("nvcc", (), marks=pytest.mark.gpu),
        pytest.param("nvcc", ("--use_fast_math",), marks=pytest.mark.gpu),
        pytest.param("nvcc", ("--use_fast_math", "-O3", "-arch=native"), marks=pytest.mark.gpu),
    ],
    ids=lambda value: value if isinstance(value, str) else " ".join(value),
)
def test_every_row_matches_numpy(tmp_path: Path, compiler: str, flags: tuple[str, ...]) -> None:
    cases, records = [], []
    for number, (check, operands, expected) in enumerate(trials()):
        cases.append(check.case(number))
        record = np.full((len(expected), 4), number, np.uint64)
        record[:, 1 : 1 + len(operands)] = np.stack([bits(x) for x in operands], axis=1)
        records.append(record)
    np.concatenate(records).tofile(tmp_path / "trials")
    source = with_runtime(HARNESS.replace("CASES", "\n".join(cases)))
    done = run(build(tmp_path, source, *flags, compiler=compiler))
    assert (done.returncode, done.stderr) == (0, "")

    results = np.fromfile(tmp_path / "results", np.uint64).reshape(2, -1)
    differences = []
    for place, rest in zip(("host", "device"), results, strict=True):
        for check, operands, expected in trials():
            packed, rest = np.split(rest, [len(expected)])
            actual = packed.astype(bits(expected).dtype).view(check.result.dtype)
            both_nan = np.isnan(actual) & np.isnan(expected)
            for at in np.flatnonzero((bits(actual) != bits(expected)) & ~both_nan)[:1]:
                given = [operand[at] for operand in operands]
                differences.append(f"{place} {check.cxx} {given}: {actual[at]} for {expected[at]}")
    assert differences == []


@pytest.mark.parametrize("compiler", ["g++", "nvcc"])
def test_from_bits_can_fill_a_device_table(tmp_path: Path, compiler: str) -> None:
    source = """
    using namespace unit;
    __device__ const float table[] = {from_bits<float>(0x7fc00000), from_bits<float>(0xff800000)};
    __global__ void read_table(float* out) { *out = table[threadIdx.x]; }
    int main() { return from_bits<double>(0x4045000000000000) == 42 ? 42 : 1; }
    """
    assert run(build(tmp_path, with_runtime(source), compiler=compiler)).returncode == 42
