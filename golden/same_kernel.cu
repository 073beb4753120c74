// Compiled by mapalc from same_kernel.mapal.
// Build it with: nvcc -c same_kernel.cu
// Its results are the same, bit for bit, on every GPU and with any compiler flags.

#include <cuda_runtime.h>

#include <cstdint>
#include <exception>
#include <new>
#include <string>
#include <type_traits>

namespace mapal_same_kernel {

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

// same_kernel.mapal:2  pub fn brighten<N>(pixels: [f32; N], gain: f32) -> [f32; N] { pixels ...
// A thread for every 4 elements.
__global__ void __launch_bounds__(256) brighten_map(float* __restrict__ out,
    const float* __restrict__ pixels, float gain, int64_t N) {
  const int64_t run = thread_rank();
  if (run >= (N + 3) / 4) return;
  const int64_t first = run * 4;
  const int count = at_most(N - first, 4);
  Run<float, 4> out_run = {};
  const auto pixels_run = load_run<4>(pixels + first, count);
  #pragma unroll
  for (int n = 0; n < 4; ++n) {
    if (n >= count) break;
    const float p = pixels_run.at[n];
    out_run.at[n] = mul(p, gain);
  }
  store_run(out + first, out_run, count);
}

}  // namespace kernels

// ---- Host code ----

// same_kernel.mapal:2  pub fn brighten<N>(pixels: [f32; N], gain: f32) -> [f32; N] { pixels ...
inline void brighten_entry(Context& ctx, int64_t N, const float* pixels, float gain,
    float* result) {
  launch_kernel(ctx, "brighten_map", kernels::brighten_map, ceil_div((N + 3) / 4, 256), 256, result,
      pixels, gain, N);
}

// same_kernel.mapal:3  pub fn amplify<T>(samples: [f32; T], volume: f32) -> [f32; T] { ...
inline void amplify_entry(Context& ctx, int64_t T, const float* samples, float volume,
    float* result) {
  launch_kernel(ctx, "brighten_map", kernels::brighten_map, ceil_div((T + 3) / 4, 256), 256, result,
      samples, volume, T);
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

}  // namespace mapal_same_kernel

// ---- C interface ----

// Owns the scratch memory and the last error. One host thread may use it at a time.
struct same_kernel_context : mapal_same_kernel::CallerContext<mapal_same_kernel::Context> {
  static void check_brighten(int64_t N) {
    mapal_same_kernel::check_dimension(N, "error: the size `N` of `brighten`");
  }

  static void check_amplify(int64_t T) {
    mapal_same_kernel::check_dimension(T, "error: the size `T` of `amplify`");
  }
};

extern "C" int same_kernel_context_create(same_kernel_context** context) {
  if (!context) return 2;
  *context = new (std::nothrow) same_kernel_context;
  return *context ? 0 : 102;
}

extern "C" void same_kernel_context_destroy(same_kernel_context* context) { delete context; }

extern "C" const char* same_kernel_context_error(const same_kernel_context* context) {
  return context ? context->error : "error: the context is null";
}

extern "C" int same_kernel_brighten(same_kernel_context* context, cudaStream_t stream, int64_t N,
    const float* pixels, float gain, float* result) {
  return mapal_same_kernel::status_of_call(context, [&](mapal_same_kernel::Context& ctx) {
    same_kernel_context::check_brighten(N);
    ctx.begin(stream);
    mapal_same_kernel::brighten_entry(ctx, N, pixels, gain, result);
  });
}

extern "C" int same_kernel_amplify(same_kernel_context* context, cudaStream_t stream, int64_t T,
    const float* samples, float volume, float* result) {
  return mapal_same_kernel::status_of_call(context, [&](mapal_same_kernel::Context& ctx) {
    same_kernel_context::check_amplify(T);
    ctx.begin(stream);
    mapal_same_kernel::amplify_entry(ctx, T, samples, volume, result);
  });
}
