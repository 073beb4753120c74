// Compiled by mapalc from fir.mapal.
// Build it with: nvcc -c fir.cu
// Its results are the same, bit for bit, on every GPU and with any compiler flags.

#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>
#include <exception>
#include <new>
#include <string>
#include <type_traits>

namespace mapal_fir {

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

// fir.mapal:5  [0..N - TAPS + 1] -> map { t ->
// A thread for each element.
__global__ void __launch_bounds__(256) fir_map(float* __restrict__ out,
    const float* __restrict__ taps, const float* __restrict__ signal, int64_t N) {
  const int64_t cell = thread_rank();
  if (cell >= N - 63) return;
  const int32_t t = int32_t(cell);
  // fir.mapal:6  (0.0, [0..TAPS]) -> fold { acc, k -> acc + taps[k] * signal[t + k] }
  float acc = 0.0f;
  for (int32_t k = 0; k < 64; ++k) {
    const float t2 = fused_mul_add(taps[k], signal[wrapping_add(t, k)], acc);
    acc = t2;
  }
  out[cell] = acc;
}

}  // namespace kernels

// ---- Host code ----

// fir.mapal:4  pub fn fir<N>(signal: [f32; N], taps: [f32; TAPS]) -> [f32; N - TAPS ...
inline void fir_entry(Context& ctx, int64_t N, const float* signal, const float* taps,
    float* result) {
  // fir.mapal:5  [0..N - TAPS + 1] -> map { t ->
  launch_kernel(ctx, "fir_map", kernels::fir_map, ceil_div(N - 63, 256), 256, result, taps, signal,
      N);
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

}  // namespace mapal_fir

// ---- C interface ----

// Owns the scratch memory and the last error. One host thread may use it at a time.
struct fir_context : mapal_fir::CallerContext<mapal_fir::Context> {
  static void check_fir(int64_t N) {
    mapal_fir::check_dimension(N, "error: the size `N` of `fir`");
    mapal_fir::check_dimension(N - 63, "fir.mapal:4:61: error: the dimension `N - 63`");
  }
};

extern "C" int fir_context_create(fir_context** context) {
  if (!context) return 2;
  *context = new (std::nothrow) fir_context;
  return *context ? 0 : 102;
}

extern "C" void fir_context_destroy(fir_context* context) { delete context; }

extern "C" const char* fir_context_error(const fir_context* context) {
  return context ? context->error : "error: the context is null";
}

extern "C" int fir_fir(fir_context* context, cudaStream_t stream, int64_t N, const float* signal,
    const float* taps, float* result) {
  return mapal_fir::status_of_call(context, [&](mapal_fir::Context& ctx) {
    fir_context::check_fir(N);
    ctx.begin(stream);
    mapal_fir::fir_entry(ctx, N, signal, taps, result);
  });
}
