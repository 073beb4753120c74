"""`inverse` refines the hardware's guess itself, so it is checked for every float and guess."""

import pytest

from tests.runtime.building import build, run, with_runtime

# The device's steps, on the host. Other exponents only scale them, but for the last with a guess.
ANY_GUESS = """
#include <cfenv>
#include <cmath>
#include <cstdio>
#include <initializer_list>

int main() {
  long tried = 0, wrong = 0;
  for (float low : {1.0f, 0x1p126f}) {
    for (float a = low; a < 2 * low; a = std::nextafter(a, INFINITY)) {
      const float nearest = 1 / a;
      float guess = nearest;
      for (int n = 0; n < 4; ++n) guess = std::nextafter(guess, 0.0f);
      for (int n = 0; n < 9; ++n, guess = std::nextafter(guess, 2.0f)) {
        const volatile float error = std::fma(-a, guess, 1.0f);
        if (!std::isnormal(guess) || std::fabs(error) > 0x1p-23f) continue;
        std::fesetround(FE_UPWARD);
        const volatile float correction = std::fma(error, error, error);
        std::fesetround(FE_TONEAREST);
        ++tried, wrong += std::fma(guess, correction, guess) != nearest;
      }
      if (a > 0x1.0001p126f) break;
    }
  }
  std::printf("%ld %ld", tried, wrong);
}
"""

EVERY_FLOAT = """
#include <cstdio>
using namespace unit;
__device__ unsigned long long right;

__global__ void compare() {
  unsigned count = 0;
  for (unsigned n = 0; n < 4096; ++n) {
    const float a = from_bits<float>(n << 20 | blockIdx.x << 8 | threadIdx.x);
    count += to_bits(inverse(a)) == to_bits(divide(1.0f, a));
  }
  atomicAdd(&right, count);
}

int main() {
  unsigned long long count = 0;
  compare<<<4096, 256>>>();
  cudaMemcpyFromSymbol(&count, right, sizeof count);
  std::printf("%llu", count);
}
"""


def test_any_close_guess_gives_the_nearest_float(tmp_path):
    tried, wrong = map(
        int, run(build(tmp_path, ANY_GUESS, "-O2", "-frounding-math")).stdout.split()
    )
    assert (tried > 2 * 2**23, wrong) == (True, 0)


@pytest.mark.gpu
@pytest.mark.parametrize("flags", [(), ("--use_fast_math", "-arch=native")], ids=" ".join)
def test_every_float_on_the_device(tmp_path, flags):
    executable = build(tmp_path, with_runtime(EVERY_FLOAT), *flags, compiler="nvcc")
    assert run(executable).stdout == str(2**32)
