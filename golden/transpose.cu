// Compiled by mapalc from transpose.mapal.
// Build it with: nvcc -c transpose.cu
// Its results are the same, bit for bit, on every GPU and with any compiler flags.

#include <cuda_runtime.h>

#include <cstdint>
#include <exception>
#include <new>
#include <string>
#include <type_traits>

namespace mapal_transpose {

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

// transpose.mapal:2  [0..N] -> map { j -> [0..M] -> map { i -> a[i][j] } } -> ret;
// A thread for every 4 elements.
__global__ void __launch_bounds__(256) flip_map(float* __restrict__ out,
    const float* __restrict__ a, int64_t M, int64_t N) {
  const int64_t run = thread_rank();
  if (run >= N * ((M + 3) / 4)) return;
  const int32_t j = int32_t(run / ((M + 3) / 4));
  const int64_t first = run % ((M + 3) / 4) * 4;
  const int count = at_most(M - first, 4);
  Run<float, 4> out_run = {};
  #pragma unroll
  for (int n = 0; n < 4; ++n) {
    if (n >= count) break;
    const int32_t i = int32_t(first + n);
    out_run.at[n] = a[i * N + j];
  }
  store_run(out + run / ((M + 3) / 4) * M + first, out_run, count);
}

}  // namespace kernels

// ---- Host code ----

// transpose.mapal:1  pub fn flip<M, N>(a: [[f32; N]; M]) -> [[f32; M]; N] {
inline void flip_entry(Context& ctx, int64_t M, int64_t N, const float* a, float* result) {
  // transpose.mapal:2  [0..N] -> map { j -> [0..M] -> map { i -> a[i][j] } } -> ret;
  launch_kernel(ctx, "flip_map", kernels::flip_map, ceil_div(N * ((M + 3) / 4), 256), 256, result,
      a, M, N);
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

}  // namespace mapal_transpose

// ---- C interface ----

// Owns the scratch memory and the last error. One host thread may use it at a time.
struct transpose_context : mapal_transpose::CallerContext<mapal_transpose::Context> {
  static void check_flip(int64_t M, int64_t N) {
    mapal_transpose::check_dimension(M, "error: the size `M` of `flip`");
    mapal_transpose::check_dimension(N, "error: the size `N` of `flip`");
  }
};

extern "C" int transpose_context_create(transpose_context** context) {
  if (!context) return 2;
  *context = new (std::nothrow) transpose_context;
  return *context ? 0 : 102;
}

extern "C" void transpose_context_destroy(transpose_context* context) { delete context; }

extern "C" const char* transpose_context_error(const transpose_context* context) {
  return context ? context->error : "error: the context is null";
}

extern "C" int transpose_flip(transpose_context* context, cudaStream_t stream, int64_t M, int64_t N,
    const float* a, float* result) {
  return mapal_transpose::status_of_call(context, [&](mapal_transpose::Context& ctx) {
    transpose_context::check_flip(M, N);
    ctx.begin(stream);
    mapal_transpose::flip_entry(ctx, M, N, a, result);
  });
}
