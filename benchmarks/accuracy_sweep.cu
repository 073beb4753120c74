// Follows the module `elementary` in one file, and compares its `f32` functions with the C
// library's in double precision: `sweep FUNCTION STRIDE` tries every STRIDE-th bit pattern, and
// prints the worst error in ulps, then the bits of its argument.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace sweep {

constexpr int BLOCKS = 512, THREADS = 256, LANES = BLOCKS * THREADS;
constexpr uint64_t PATTERNS = 1ull << 32, BATCH = 1 << 24;

enum Function { EXP, EXP2, LOG, LOG2, SIN, COS, TAN, TANH, ERF, RSQRT };

struct Case {
  const char* name;
  Function function;
  decltype(&elementary_exp_f32) entry;
};

constexpr Case CASES[] = {
    {"exp", EXP, elementary_exp_f32}, {"exp2", EXP2, elementary_exp2_f32},
    {"log", LOG, elementary_log_f32}, {"log2", LOG2, elementary_log2_f32},
    {"sin", SIN, elementary_sin_f32}, {"cos", COS, elementary_cos_f32},
    {"tan", TAN, elementary_tan_f32}, {"tanh", TANH, elementary_tanh_f32},
    {"erf", ERF, elementary_erf_f32}, {"rsqrt", RSQRT, elementary_rsqrt_f32},
};

struct Worst {
  double error;
  uint32_t bits;
};

__device__ double truth_of(Function function, double x) {
  switch (function) {
    case EXP: return ::exp(x);
    case EXP2: return ::exp2(x);
    case LOG: return ::log(x);
    case LOG2: return ::log2(x);
    case SIN: return ::sin(x);
    case COS: return ::cos(x);
    case TAN: return ::tan(x);
    case TANH: return ::tanh(x);
    case ERF: return ::erf(x);
    default: return 1 / ::sqrt(x);
  }
}

// Infinity counts as 2^128, as does all beyond it. A wrong NaN or sign is an infinite error.
__device__ double ulps(double got, double truth) {
  if (got != got || truth != truth) return got != got && truth != truth ? 0 : HUGE_VAL;
  if (::copysign(1.0, got) != ::copysign(1.0, truth)) return HUGE_VAL;
  const double actual = ::fmin(::fabs(got), 0x1p128), expected = ::fmin(::fabs(truth), 0x1p128);
  const double normal = ::fmin(::fmax(expected, 0x1p-126), 0x1p127);
  const uint64_t binade = __builtin_bit_cast(uint64_t, normal) & 0x7ff0000000000000;
  return ::fabs(actual - expected) * 0x1p23 / __builtin_bit_cast(double, binade);
}

__global__ void fill(float* xs, uint64_t count, uint64_t first, uint64_t stride) {
  for (uint64_t i = blockIdx.x * THREADS + threadIdx.x; i < count; i += LANES) {
    xs[i] = __builtin_bit_cast(float, uint32_t(first + i * stride));
  }
}

__global__ void compare(Function function, float* xs, float* ys, uint64_t count, Worst* worsts) {
  const uint64_t lane = blockIdx.x * THREADS + threadIdx.x;
  for (uint64_t i = lane; i < count; i += LANES) {
    const float x = xs[i];
    const double error = ulps(ys[i], truth_of(function, x));
    if (error > worsts[lane].error) worsts[lane] = {error, __builtin_bit_cast(uint32_t, x)};
  }
}

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "sweep: %s\n", what);
  std::exit(1);
}

template <class... Parameters>
void launch(void (*kernel)(Parameters...), Parameters... arguments) {
  void* pointers[] = {&arguments...};
  const cudaError_t status = cudaLaunchKernel(kernel, dim3(BLOCKS), dim3(THREADS), pointers, 0, 0);
  require(status == cudaSuccess, "a launch failed");
}

template <class T>
T* zeros(size_t count) {
  T* buffer;
  require(cudaMalloc(&buffer, count * sizeof(T)) == cudaSuccess, "out of device memory");
  require(cudaMemsetAsync(buffer, 0, count * sizeof(T)) == cudaSuccess, "clearing failed");
  return buffer;
}

Worst worst_of(const Case& chosen, uint64_t stride) {
  elementary_context* context;
  require(elementary_context_create(&context) == 0, "there is no context");
  float *xs = zeros<float>(BATCH), *ys = zeros<float>(BATCH);
  Worst* on_device = zeros<Worst>(LANES);
  for (uint64_t first = 0; first < PATTERNS; first += BATCH * stride) {
    const uint64_t count = std::min(BATCH, (PATTERNS - first + stride - 1) / stride);
    launch(fill, xs, count, first, stride);
    const int status = chosen.entry(context, nullptr, count, xs, ys);
    require(status == 0, elementary_context_error(context));
    launch(compare, chosen.function, xs, ys, count, on_device);
  }
  std::vector<Worst> worsts(LANES);
  const cudaError_t status =
      cudaMemcpy(worsts.data(), on_device, LANES * sizeof(Worst), cudaMemcpyDeviceToHost);
  require(status == cudaSuccess, "a kernel failed");
  elementary_context_destroy(context);
  return *std::max_element(worsts.begin(), worsts.end(),
                           [](Worst a, Worst b) { return a.error < b.error; });
}

}  // namespace sweep

int main(int argc, char** argv) {
  for (const sweep::Case& each : sweep::CASES) {
    if (argc != 3 || std::strcmp(each.name, argv[1]) != 0) continue;
    const sweep::Worst worst = sweep::worst_of(each, std::strtoull(argv[2], nullptr, 10));
    std::printf("%.17g %u\n", worst.error, worst.bits);
    return 0;
  }
  std::fprintf(stderr, "usage: sweep FUNCTION STRIDE\n");
  return 2;
}
