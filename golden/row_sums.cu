// Compiled by mapalc from row_sums.mapal.
// Build it with: nvcc -c row_sums.cu
// Its results are the same, bit for bit, on every GPU and with any compiler flags.

#include <cuda_runtime.h>

#include <cstdint>
#include <exception>
#include <new>
#include <string>
#include <type_traits>

namespace mapal_row_sums {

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

// For one thread with a stack of finished subtrees: how many of them element `i` completes.
__host__ __device__ inline int subtrees_completed(int64_t i) {
  int count = 0;
  for (; i % 2; i /= 2) ++count;
  return count;
}

// In a reduction the last element joins them all, and so the first value at the bottom too.
__host__ __device__ inline int subtrees_to_join(int64_t i, int64_t extent, int depth) {
  return i == extent - 1 ? depth : subtrees_completed(i);
}

// ---- Kernels ----

namespace kernels {

// row_sums.mapal:3  a -> map { row -> (0.0, row) -> reduce { x, y -> x + y } } -> ret;
// A thread for each element.
__global__ void __launch_bounds__(256) row_sums_map(float* __restrict__ out,
    const float* __restrict__ a, int64_t M, int64_t N) {
  const int64_t cell = thread_rank();
  if (cell >= M) return;
  const int32_t i = int32_t(cell);
  const float* row = a + i * N;
  float subtrees[34];
  subtrees[0] = 0.0f;
  int depth = 1;
  for (int32_t i2 = 0; i2 < N; ++i2) {
    float top = row[i2];
    for (int joins = subtrees_to_join(i2, N, depth); joins > 0; --joins) {
      --depth;
      const float x = subtrees[depth];
      const float y = top;
      top = add(x, y);
    }
    subtrees[depth] = top;
    ++depth;
  }
  const float t = subtrees[0];
  out[cell] = t;
}

}  // namespace kernels

// ---- Host code ----

// row_sums.mapal:2  pub fn row_sums<M, N>(a: [[f32; N]; M]) -> [f32; M] {
inline void row_sums_entry(Context& ctx, int64_t M, int64_t N, const float* a, float* result) {
  // row_sums.mapal:3  a -> map { row -> (0.0, row) -> reduce { x, y -> x + y } } -> ret;
  launch_kernel(ctx, "row_sums_map", kernels::row_sums_map, ceil_div(M, 256), 256, result, a, M, N);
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

}  // namespace mapal_row_sums

// ---- C interface ----

// Owns the scratch memory and the last error. One host thread may use it at a time.
struct row_sums_context : mapal_row_sums::CallerContext<mapal_row_sums::Context> {
  static void check_row_sums(int64_t M, int64_t N) {
    mapal_row_sums::check_dimension(M, "error: the size `M` of `row_sums`");
    mapal_row_sums::check_dimension(N, "error: the size `N` of `row_sums`");
  }
};

extern "C" int row_sums_context_create(row_sums_context** context) {
  if (!context) return 2;
  *context = new (std::nothrow) row_sums_context;
  return *context ? 0 : 102;
}

extern "C" void row_sums_context_destroy(row_sums_context* context) { delete context; }

extern "C" const char* row_sums_context_error(const row_sums_context* context) {
  return context ? context->error : "error: the context is null";
}

extern "C" int row_sums_row_sums(row_sums_context* context, cudaStream_t stream, int64_t M,
    int64_t N, const float* a, float* result) {
  return mapal_row_sums::status_of_call(context, [&](mapal_row_sums::Context& ctx) {
    row_sums_context::check_row_sums(M, N);
    ctx.begin(stream);
    mapal_row_sums::row_sums_entry(ctx, M, N, a, result);
  });
}
