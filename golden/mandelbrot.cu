// Compiled by mapalc from mandelbrot.mapal.
// Build it with: nvcc -c mandelbrot.cu
// Its results are the same, bit for bit, on every GPU and with any compiler flags.

#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>
#include <exception>
#include <new>
#include <string>
#include <type_traits>

namespace mapal_mandelbrot {

// ---- Runtime ----

enum class Status { ok = 0, refused = 2, trapped = 101, broken = 102 };

struct Failure {
  Status status;
  std::string message;
};

inline void check_cuda(cudaError_t error, const char* call) {
  if (error == cudaSuccess) return;
  cudaGetLastError();  // clears it, or CUB would report it again in a later call
  std::string message = std::string("error: ") + call + " failed: " + cudaGetErrorString(error);
  if (error == cudaErrorNoDevice || error == cudaErrorInsufficientDriver) {
    message += "; this program needs an NVIDIA GPU and a driver as new as the nvcc that built it";
  }
  throw Failure{Status::broken, message};
}

inline int current_device() {
  int device = 0;
  check_cuda(cudaGetDevice(&device), "cudaGetDevice");
  return device;
}

inline int device_attribute(cudaDeviceAttr attribute) {
  int value = 0;
  check_cuda(cudaDeviceGetAttribute(&value, attribute, current_device()), "cudaDeviceGetAttribute");
  return value;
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

template <class T>
__host__ __device__ inline bool less(T a, T b) {
  return a < b;
}

#ifdef __CUDA_ARCH__
__host__ __device__ inline bool less(float a, float b) {  // in PTX, so that no flag flushes
  int holds;
  asm("{ .reg .pred p; setp.lt.f32 p, %1, %2; selp.s32 %0, 1, 0, p; }"
      : "=r"(holds) : "f"(a), "f"(b));
  return holds;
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
__host__ __device__ inline T sub(T a, T b) {
#ifdef __CUDA_ARCH__
  T c;
  if constexpr (sizeof(T) == 4) asm("sub.rn.f32 %0, %1, %2;" : "=f"(c) : "f"(a), "f"(b));
  if constexpr (sizeof(T) == 8) asm("sub.rn.f64 %0, %1, %2;" : "=d"(c) : "d"(a), "d"(b));
  return c;
#else
  return unfused(a - b);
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

template <class T>
__host__ __device__ inline T fused_mul_add(T a, T b, T c) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) asm("fma.rn.f32 %0, %1, %2, %0;" : "+f"(c) : "f"(a), "f"(b));
  if constexpr (sizeof(T) == 8) asm("fma.rn.f64 %0, %1, %2, %0;" : "+d"(c) : "d"(a), "d"(b));
  return c;
#else
  return unfused(std::fma(a, b, c));
#endif
}

template <class T>
__host__ __device__ inline T negate(T a) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) asm("neg.f32 %0, %0;" : "+f"(a));
  if constexpr (sizeof(T) == 8) asm("neg.f64 %0, %0;" : "+d"(a));
  return a;
#else
  return unfused(-a);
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
  int device = 0;  // that `memory` is on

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

struct BlockShape {
  int threads;
  int64_t shared_bytes;  // beyond what the kernel declares
  BlockShape(int count, int64_t bytes = 0) : threads(count), shared_bytes(bytes) {}
};

// Refuses a launch that this GPU cannot hold, and otherwise allows it its shared memory.
template <class Kernel>
void fit_to_device(const char* name, Kernel* kernel, int64_t blocks, BlockShape block) {
  const auto require = [&](int64_t needed, cudaDeviceAttr attribute, const char* what) {
    const int limit = device_attribute(attribute);
    if (needed <= limit) return limit;
    throw Failure{Status::broken, "error: " + (name + (" needs " + std::to_string(needed))) + what +
                                      ", and this GPU allows " + std::to_string(limit)};
  };
  cudaFuncAttributes fixed;
  check_cuda(cudaFuncGetAttributes(&fixed, kernel), "cudaFuncGetAttributes");
  require(blocks, cudaDevAttrMaxGridDimX, " blocks");
  require(block.threads, cudaDevAttrMaxThreadsPerBlock, " threads in a block");
  const int declared = int(fixed.sharedSizeBytes);
  const int most = require(declared + block.shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                           " bytes of shared memory");
  if (block.shared_bytes <= fixed.maxDynamicSharedSizeBytes) return;
  // All host threads share a kernel's allowance, so none may lower it under another's launch.
  const auto allowance = cudaFuncAttributeMaxDynamicSharedMemorySize;
  check_cuda(cudaFuncSetAttribute(kernel, allowance, most - declared), "cudaFuncSetAttribute");
}

template <class... Parameters>
cudaError_t start_kernel(Context& ctx, void (*kernel)(Parameters...), int64_t blocks,
                         BlockShape block, std::decay_t<Parameters>... arguments) {
  ctx.is_busy = true;
  void* pointers[] = {&arguments..., nullptr};
  return cudaLaunchKernel(kernel, dim3(unsigned(blocks)), dim3(block.threads), pointers,
                          size_t(block.shared_bytes), ctx.stream);
}

template <class... Parameters>
void launch_kernel(Context& ctx, const char* name, void (*kernel)(Parameters...), int64_t blocks,
                   BlockShape block, std::decay_t<Parameters>... arguments) {
  if (blocks == 0) return;
  const bool fits_any_gpu = blocks <= INT32_MAX && block.threads <= 1024 && !block.shared_bytes;
  if (!fits_any_gpu) fit_to_device(name, kernel, blocks, block);
  launching(ctx, name, [&] { return start_kernel(ctx, kernel, blocks, block, arguments...); });
}

__host__ __device__ constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

__device__ inline int64_t thread_rank() { return int64_t(blockIdx.x) * blockDim.x + threadIdx.x; }

// ---- Kernels ----

namespace kernels {

// mandelbrot.mapal:19  [0..n] -> map { i ->
// A thread for each element.
__global__ void __launch_bounds__(64, 4) mandelbrot_map(int32_t* __restrict__ out, int64_t n) {
  const int64_t cell = thread_rank();
  if (cell >= n * n) return;
  const int32_t i = int32_t(cell / n);
  const int32_t j = int32_t(cell % n);
  // mandelbrot.mapal:21  escape_time(3.0 * j as f32 / n as f32 - 2.0, 3.0 * i as f32 / n as ...
  const float t = convert<float>(int32_t(n));
  const float t2 = sub(divide(mul(3.0f, convert<float>(j)), t), 2.0f);
  const float t3 = sub(divide(mul(3.0f, convert<float>(i)), t), 1.5f);
  // mandelbrot.mapal:6  loop {
  float x = 0.0f;
  float y = 0.0f;
  int32_t steps = 0;
  while (true) {
    // mandelbrot.mapal:7  (steps < 256 && x * x + y * y < 4.0) -> {
    const float t4 = mul(x, x);
    const bool t5 = (steps < 256) && less(fused_mul_add(y, y, t4), 4.0f);
    if (t5) {
      // mandelbrot.mapal:9  (x * x - y * y + re, 2.0 * x * y + im) -> (x, y);
      // mandelbrot.mapal:10  steps + 1 -> steps;
      const float next_y = fused_mul_add(mul(2.0f, x), y, t3);
      x = add(fused_mul_add(negate(y), y, t4), t2);
      y = next_y;
      steps = wrapping_add(steps, 1);
    } else {
      break;
    }
  }
  out[cell] = steps;
}

}  // namespace kernels

// ---- Host code ----

// mandelbrot.mapal:18  pub fn mandelbrot(n: size) -> [[i32; n]; n] {
inline void mandelbrot_entry(Context& ctx, int64_t n, int32_t* result) {
  // mandelbrot.mapal:19  [0..n] -> map { i ->
  launch_kernel(ctx, "mandelbrot_map", kernels::mandelbrot_map, ceil_div(n * n, 64), 64, result, n);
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

}  // namespace mapal_mandelbrot

// ---- C interface ----

// Owns the scratch memory and the last error. One host thread may use it at a time.
struct mandelbrot_context : mapal_mandelbrot::CallerContext<mapal_mandelbrot::Context> {
  static void check_mandelbrot(int64_t n) {
    mapal_mandelbrot::check_dimension(n, "error: the size `n` of `mandelbrot`");
  }
};

extern "C" int mandelbrot_context_create(mandelbrot_context** context) {
  if (!context) return 2;
  *context = new (std::nothrow) mandelbrot_context;
  return *context ? 0 : 102;
}

extern "C" void mandelbrot_context_destroy(mandelbrot_context* context) { delete context; }

extern "C" const char* mandelbrot_context_error(const mandelbrot_context* context) {
  return context ? context->error : "error: the context is null";
}

extern "C" int mandelbrot_mandelbrot(mandelbrot_context* context, cudaStream_t stream, int64_t n,
    int32_t* result) {
  return mapal_mandelbrot::status_of_call(context, [&](mapal_mandelbrot::Context& ctx) {
    mandelbrot_context::check_mandelbrot(n);
    ctx.begin(stream);
    mapal_mandelbrot::mandelbrot_entry(ctx, n, result);
  });
}
