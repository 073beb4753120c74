// Compiled by mapalc from fusion.mapal.
// Build it with: nvcc -c fusion.cu
// Its results are the same, bit for bit, on every GPU and with any compiler flags.

#include <cuda_runtime.h>

#include <cstdint>
#include <exception>
#include <new>
#include <string>
#include <type_traits>

namespace mapal_fusion {

// ---- Runtime ----

enum class Status { ok = 0, refused = 2, trapped = 101, broken = 102 };

struct Failure {
  Status status;
  std::string message;
};

inline void check_cuda(cudaError_t error, const char* call) {
  if (error == cudaSuccess) return;
  std::string message = std::string("error: ") + call + " failed: " + cudaGetErrorString(error);
  if (error == cudaErrorNoDevice || error == cudaErrorInsufficientDriver) {
    message += "; this program needs an NVIDIA GPU and a driver as new as the nvcc that built it";
  }
  throw Failure{Status::broken, message};
}

// A float becomes an integer by truncating and saturating, and NaN gives 0. The rest is as in C.
template <class To, class From,
          std::enable_if_t<std::is_arithmetic_v<To> && std::is_arithmetic_v<From>, int> = 0>
__host__ __device__ inline To convert(From a) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    constexpr To most = To(~0ull >> (64 - 8 * sizeof(To) + std::is_signed_v<To>));
    constexpr To least = std::is_signed_v<To> ? To(~0ull - most) : To(0);
    return a >= From(most) ? most : a > From(least) ? To(a) : a <= From(least) ? least : To(0);
  } else {
    return To(a);
  }
}

#ifdef __CUDA_ARCH__  // in PTX, so that no flag flushes
template <>
__host__ __device__ inline double convert<double>(float a) {
  double wide;
  asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(a));
  return wide;
}

template <>
__host__ __device__ inline float convert<float>(double a) {
  float narrow;
  asm("cvt.rn.f32.f64 %0, %1;" : "=f"(narrow) : "d"(a));
  return narrow;
}
#endif

// Every float operation rounds by itself and keeps subnormals, whatever the flags. On the device
// it is written in PTX; on the host its result goes through here, out of the optimiser's sight.
template <class T>
inline T unfused(T value) {
#if defined(__FAST_MATH__)
#error "-ffast-math would change this program's results"
#elif defined(__x86_64__)
  asm("" : "+x"(value));
#else
  asm("" : "+m"(value));
#endif
  return value;
}

template <class T>
__host__ __device__ inline T add(T a, T b) {
#ifdef __CUDA_ARCH__
  T c;
  if constexpr (sizeof(T) == 4) asm("add.rn.f32 %0, %1, %2;" : "=f"(c) : "f"(a), "f"(b));
  if constexpr (sizeof(T) == 8) asm("add.rn.f64 %0, %1, %2;" : "=d"(c) : "d"(a), "d"(b));
  return c;
#else
  return unfused(a + b);
#endif
}

template <class T>
__host__ __device__ inline T mul(T a, T b) {
#ifdef __CUDA_ARCH__
  T c;
  if constexpr (sizeof(T) == 4) asm("mul.rn.f32 %0, %1, %2;" : "=f"(c) : "f"(a), "f"(b));
  if constexpr (sizeof(T) == 8) asm("mul.rn.f64 %0, %1, %2;" : "=d"(c) : "d"(a), "d"(b));
  return c;
#else
  return unfused(a * b);
#endif
}

template <class T>
__host__ __device__ inline T divide(T a, T b) {
#ifdef __CUDA_ARCH__
  T c;
  if constexpr (sizeof(T) == 4) asm("div.rn.f32 %0, %1, %2;" : "=f"(c) : "f"(a), "f"(b));
  if constexpr (sizeof(T) == 8) asm("div.rn.f64 %0, %1, %2;" : "=d"(c) : "d"(a), "d"(b));
  return c;
#else
  return unfused(a / b);
#endif
}

// Integers wrap, so they are computed in an unsigned type that C++ does not promote.
template <class T>
using Modular = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class T>
__host__ __device__ inline T wrapping_add(T a, T b) {
  return T(Modular<T>(a) + Modular<T>(b));
}

// The state of a caller. It touches the GPU only when the program first needs to.
struct Context {
  cudaStream_t stream = nullptr;
  bool is_busy = false;  // the stream may hold unfinished work
  void* memory = nullptr;
  uint64_t capacity = 0;

  Context() = default;
  Context(const Context&) = delete;
  ~Context() {  // nobody is left to tell of a failure here
    if (memory) cudaFree(memory);
  }

  void begin(cudaStream_t callers_stream) {
    stream = callers_stream;
    is_busy = false;
  }
};

// Calls `start`, which puts kernels on the stream and gives CUDA's status.
template <class Start>
void launching(Context& ctx, const char* name, Start start) {
  const cudaError_t error = start();
  if (error != cudaSuccess) check_cuda(error, ("cudaLaunchKernel of " + std::string(name)).c_str());
  ctx.is_busy = true;
}

template <class... Parameters>
void launch_kernel(Context& ctx, const char* name, void (*kernel)(Parameters...), int64_t blocks,
                   int threads, std::decay_t<Parameters>... arguments) {
  if (blocks == 0) return;
  void* pointers[] = {&arguments..., nullptr};
  const dim3 grid(blocks > INT32_MAX ? 0 : unsigned(blocks));  // CUDA refuses an empty grid
  launching(ctx, name, [&] {
    return cudaLaunchKernel(kernel, grid, dim3(threads), pointers, 0, ctx.stream);
  });
}

__host__ __device__ constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

__device__ inline int at_most(int64_t count, int most) { return count < most ? int(count) : most; }

__device__ inline int64_t thread_rank() { return int64_t(blockIdx.x) * blockDim.x + threadIdx.x; }

// Neighbouring elements in registers.
template <class T, int length>
struct alignas(sizeof(T) * length % 16 == 0 ? 16 : alignof(T) * length) Run {
  T at[length];
};

template <int length, class T>
__device__ bool is_whole_run(const T* first, int count) {
  return count == length && reinterpret_cast<uintptr_t>(first) % alignof(Run<T, length>) == 0;
}

// Reads `count` elements: in one access if they fill the run and are aligned, or else one by one.
template <int length, class T>
__device__ __forceinline__ Run<T, length> load_run(const T* first, int count) {
  if (is_whole_run<length>(first, count)) return *reinterpret_cast<const Run<T, length>*>(first);
  Run<T, length> run{};
#pragma unroll
  for (int k = 0; k < length; ++k) {
    if (k < count) run.at[k] = first[k];
  }
  return run;
}

template <int length, class T>
__device__ __forceinline__ void store_run(T* first, const Run<T, length>& run, int count) {
  if (is_whole_run<length>(first, count)) {
    *reinterpret_cast<Run<T, length>*>(first) = run;
    return;
  }
#pragma unroll
  for (int k = 0; k < length; ++k) {
    if (k < count) first[k] = run.at[k];
  }
}

// ---- Kernels ----

namespace kernels {

// fusion.mapal:5  enumerate(shifted) -> map { (i, x) -> x / (i + 1) as f32 } -> ret;
// A thread for every 4 elements.
__global__ void __launch_bounds__(256) weigh_map(float* __restrict__ out,
    const float* __restrict__ xs, float gain, int64_t N) {
  const int64_t run = thread_rank();
  if (run >= (N + 3) / 4) return;
  const int64_t first = run * 4;
  const int count = at_most(N - first, 4);
  Run<float, 4> out_run = {};
  const auto xs_run = load_run<4>(xs + first, count);
  #pragma unroll
  for (int n = 0; n < 4; ++n) {
    if (n >= count) break;
    const int32_t i = int32_t(first + n);
    // fusion.mapal:3  xs -> map { x -> x * gain } -> scaled;
    const float x = xs_run.at[n];
    const float x2 = mul(x, gain);
    // fusion.mapal:4  zip(scaled, fill(0.5, N)) -> map { (x, half) -> x + half } -> shifted;
    const float x3 = add(x2, 0.5f);
    // fusion.mapal:5  enumerate(shifted) -> map { (i, x) -> x / (i + 1) as f32 } -> ret;
    out_run.at[n] = divide(x3, convert<float>(wrapping_add(i, 1)));
  }
  store_run(out + first, out_run, count);
}

}  // namespace kernels

// ---- Host code ----

// fusion.mapal:2  pub fn weigh<N>(xs: [f32; N], gain: f32) -> [f32; N] {
inline void weigh_entry(Context& ctx, int64_t N, const float* xs, float gain, float* result) {
  // fusion.mapal:5  enumerate(shifted) -> map { (i, x) -> x / (i + 1) as f32 } -> ret;
  launch_kernel(ctx, "weigh_map", kernels::weigh_map, ceil_div((N + 3) / 4, 256), 256, result, xs,
      gain, N);
}

// ---- Runtime for the callers below ----

template <class State>
struct CallerContext {
  State state;
  const char* error = "";  // why the last call failed
  std::string error_storage;
};

// Runs `call`, and turns whatever it throws into a status and a message.
template <class State, class Call>
int status_of_call(CallerContext<State>* context, Call call) noexcept {
  if (!context) return int(Status::refused);
  Status status = Status::ok;
  context->error = "";
  try {
    call(context->state);
  } catch (Failure& failure) {
    status = failure.status;
    context->error_storage.swap(failure.message);
    context->error = context->error_storage.c_str();
  } catch (const std::exception&) {
    status = Status::broken;
    context->error = "error: out of host memory";
  }
  return int(status);
}

template <class Integer>
void check_dimension(Integer value, const char* subject) {
  using std::to_string;
  if (!(value < 0 || INT32_MAX < value)) return;
  const std::string problem = " is " + to_string(value) + ", but must be from 0 to 2147483647";
  throw Failure{Status::refused, subject + problem};
}

}  // namespace mapal_fusion

// ---- C interface ----

// Owns the scratch memory and the last error. One host thread may use it at a time.
struct fusion_context : mapal_fusion::CallerContext<mapal_fusion::Context> {
  static void check_weigh(int64_t N) {
    mapal_fusion::check_dimension(N, "error: the size `N` of `weigh`");
  }
};

extern "C" int fusion_context_create(fusion_context** context) {
  if (!context) return 2;
  *context = new (std::nothrow) fusion_context;
  return *context ? 0 : 102;
}

extern "C" void fusion_context_destroy(fusion_context* context) { delete context; }

extern "C" const char* fusion_context_error(const fusion_context* context) {
  return context ? context->error : "error: the context is null";
}

extern "C" int fusion_weigh(fusion_context* context, cudaStream_t stream, int64_t N,
    const float* xs, float gain, float* result) {
  return mapal_fusion::status_of_call(context, [&](mapal_fusion::Context& ctx) {
    fusion_context::check_weigh(N);
    ctx.begin(stream);
    mapal_fusion::weigh_entry(ctx, N, xs, gain, result);
  });
}
