// Compiled by mapalc from conv2d.mapal.
// Build it with: nvcc -c conv2d.cu
// Its results are the same, bit for bit, on every GPU and with any compiler flags.

#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>
#include <exception>
#include <new>
#include <string>
#include <type_traits>

namespace mapal_conv2d {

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
__host__ __device__ inline T fused_mul_add(T a, T b, T c) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) asm("fma.rn.f32 %0, %1, %2, %0;" : "+f"(c) : "f"(a), "f"(b));
  if constexpr (sizeof(T) == 8) asm("fma.rn.f64 %0, %1, %2, %0;" : "+d"(c) : "d"(a), "d"(b));
  return c;
#else
  return unfused(std::fma(a, b, c));
#endif
}

// Integers wrap, so they are computed in an unsigned type that C++ does not promote.
template <class T>
using Modular = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class T>
__host__ __device__ inline T wrapping_add(T a, T b) {
  return T(Modular<T>(a) + Modular<T>(b));
}

template <class T>
__host__ __device__ inline T wrapping_neg(T a) {
  return T(0 - Modular<T>(a));
}

// The caller traps on a zero divisor.
template <class T>
__host__ __device__ inline T wrapping_div(T a, T b) {
  if (std::is_signed_v<T> && b == T(-1)) return wrapping_neg(a);
  return b == 0 ? T(0) : T(a / b);
}

// The caller traps on a zero divisor.
template <class T>
__host__ __device__ inline T wrapping_rem(T a, T b) {
  return b == 0 || (std::is_signed_v<T> && b == T(-1)) ? T(0) : T(a % b);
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

__device__ inline int64_t thread_rank() { return int64_t(blockIdx.x) * blockDim.x + threadIdx.x; }

// ---- Kernels ----

namespace kernels {

// conv2d.mapal:3  [0..H - 2] -> map { i ->
// A thread for each element.
__global__ void __launch_bounds__(256) conv2d_map(float* __restrict__ out,
    const float* __restrict__ weights, const float* __restrict__ image, int64_t H, int64_t W) {
  const int64_t cell = thread_rank();
  if (cell >= (H - 2) * (W - 2)) return;
  const int32_t i = int32_t(cell / (W - 2));
  const int32_t j = int32_t(cell % (W - 2));
  // conv2d.mapal:5  (0.0, [0..9]) -> fold { acc, k -> acc + weights[k / 3][k % 3] * ...
  float acc = 0.0f;
  for (int32_t k = 0; k < 9; ++k) {
    const int32_t t = wrapping_div(k, 3);
    const int32_t t2 = wrapping_rem(k, 3);
    const float t3 = image[wrapping_add(i, t) * W + wrapping_add(j, t2)];
    acc = fused_mul_add(weights[t * 3 + t2], t3, acc);
  }
  out[cell] = acc;
}

}  // namespace kernels

// ---- Host code ----

// conv2d.mapal:2  pub fn conv2d<H, W>(image: [[f32; W]; H], weights: [[f32; 3]; 3]) -> ...
inline void conv2d_entry(Context& ctx, int64_t H, int64_t W, const float* image,
    const float* weights, float* result) {
  // conv2d.mapal:3  [0..H - 2] -> map { i ->
  launch_kernel(ctx, "conv2d_map", kernels::conv2d_map, ceil_div((H - 2) * (W - 2), 256), 256,
      result, weights, image, H, W);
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

}  // namespace mapal_conv2d

// ---- C interface ----

// Owns the scratch memory and the last error. One host thread may use it at a time.
struct conv2d_context : mapal_conv2d::CallerContext<mapal_conv2d::Context> {
  static void check_conv2d(int64_t H, int64_t W) {
    mapal_conv2d::check_dimension(H, "error: the size `H` of `conv2d`");
    mapal_conv2d::check_dimension(W, "error: the size `W` of `conv2d`");
    mapal_conv2d::check_dimension(H - 2, "conv2d.mapal:2:85: error: the dimension `H - 2`");
    mapal_conv2d::check_dimension(W - 2, "conv2d.mapal:2:77: error: the dimension `W - 2`");
  }
};

extern "C" int conv2d_context_create(conv2d_context** context) {
  if (!context) return 2;
  *context = new (std::nothrow) conv2d_context;
  return *context ? 0 : 102;
}

extern "C" void conv2d_context_destroy(conv2d_context* context) { delete context; }

extern "C" const char* conv2d_context_error(const conv2d_context* context) {
  return context ? context->error : "error: the context is null";
}

extern "C" int conv2d_conv2d(conv2d_context* context, cudaStream_t stream, int64_t H, int64_t W,
    const float* image, const float* weights, float* result) {
  return mapal_conv2d::status_of_call(context, [&](mapal_conv2d::Context& ctx) {
    conv2d_context::check_conv2d(H, W);
    ctx.begin(stream);
    mapal_conv2d::conv2d_entry(ctx, H, W, image, weights, result);
  });
}
