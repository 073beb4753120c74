// Compiled by mapalc from row_sort.mapal.
// Build it with: nvcc -c row_sort.cu
// Its results are the same, bit for bit, on every GPU and with any compiler flags.

#include <cuda_runtime.h>

#include <cstdint>
#include <exception>
#include <new>
#include <string>
#include <type_traits>

namespace mapal_row_sort {

// ---- Runtime ----

[[maybe_unused]] constexpr int FRAME_MOST_THREADS = 262144;

[[maybe_unused]] constexpr int FRAME_TOTAL_BYTES = 1073741824;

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

template <class T>
__host__ __device__ constexpr T from_bits(uint64_t bits) {
  if constexpr (sizeof(T) == 2) return T(uint16_t(bits));
  else if constexpr (sizeof(T) == 4) return __builtin_bit_cast(T, uint32_t(bits));
  else return __builtin_bit_cast(T, bits);
}

__host__ __device__ inline uint32_t raw_bits(float a) { return __builtin_bit_cast(uint32_t, a); }
__host__ __device__ inline uint64_t raw_bits(double a) { return __builtin_bit_cast(uint64_t, a); }

template <class T>
__host__ __device__ inline bool equal(T a, T b) {
  return a == b;
}

#ifdef __CUDA_ARCH__
__host__ __device__ inline bool equal(float a, float b) {  // in PTX, so that no flag flushes
  int holds;
  asm("{ .reg .pred p; setp.eq.f32 p, %1, %2; selp.s32 %0, 1, 0, p; }"
      : "=r"(holds) : "f"(a), "f"(b));
  return holds;
}
#endif

template <class T>
__host__ __device__ inline bool is_nan(T a) {
  return !equal(a, a);
}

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

// Passes NaN on, and puts -0 below +0.
template <class T>
__host__ __device__ inline T minimum(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    const bool is_less = less(a, b), keeps_nan = is_nan(a);
    const auto sign = decltype(raw_bits(a))(1) << (8 * sizeof(T) - 1);
    return from_bits<T>(raw_bits(is_less | keeps_nan ? a : b) | (raw_bits(a) & sign));
  } else {
    return less(a, b) ? a : b;
  }
}

#if __CUDA_ARCH__ >= 800
__host__ __device__ inline float minimum(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#endif

// Passes NaN on, and puts +0 above -0.
template <class T>
__host__ __device__ inline T maximum(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    const bool is_greater = less(b, a), keeps_nan = is_nan(a);
    const auto sign = decltype(raw_bits(a))(1) << (8 * sizeof(T) - 1);
    return from_bits<T>(raw_bits(is_greater | keeps_nan ? a : b) & (raw_bits(a) | ~sign));
  } else {
    return less(b, a) ? a : b;
  }
}

#if __CUDA_ARCH__ >= 800
__host__ __device__ inline float maximum(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#endif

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

// Saturates, so that a size beyond 64 bits fails to allocate instead of wrapping to a small one.
struct Bytes {
  uint64_t count;

  __host__ __device__ Bytes operator+(Bytes other) const {
    return {count > UINT64_MAX - other.count ? UINT64_MAX : count + other.count};
  }
  __host__ __device__ Bytes operator*(int64_t times) const {
    return {times && count > UINT64_MAX / uint64_t(times) ? UINT64_MAX : count * uint64_t(times)};
  }
};

// The slot for an array with these extents. Slots are multiples of 256 bytes.
template <class T, class... Extents>
__host__ __device__ Bytes bytes_of(Extents... extents) {
  const Bytes exact = (Bytes{sizeof(T)} * ... * int64_t(extents));
  return Bytes{(exact + Bytes{255}).count & ~uint64_t(255)};  // nvcc 13.5 drops bare braces here
}

// Passed by value: what a function takes is free again when it returns.
struct Arena {
  char* next;

  template <class T = void>
  __host__ __device__ T* take(Bytes bytes) {
    void* slot = next;
    next += bytes.count;
    return static_cast<T*>(slot);
  }
};

// When each thread needs a frame, there may be fewer threads than cells.
inline int64_t cells_per_thread(int64_t cells, Bytes frame) {
  const bool is_small = frame.count <= FRAME_TOTAL_BYTES / FRAME_MOST_THREADS;
  const int64_t threads = is_small ? FRAME_MOST_THREADS : FRAME_TOTAL_BYTES / frame.count + 1;
  return cells <= threads ? 1 : (cells - 1) / threads + 1;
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

// The one allocation of a call. It is kept for the next call, and replaced only to grow or
// to follow the caller to another GPU.
inline Arena reserve_arena(Context& ctx, Bytes bytes) {
  if (bytes.count > ctx.capacity || (ctx.memory && ctx.device != current_device())) {
    void* const outgrown = ctx.memory;
    ctx.memory = nullptr, ctx.capacity = 0;
    if (outgrown) check_cuda(cudaFree(outgrown), "cudaFree");
    void* memory = nullptr;
    const cudaError_t error = cudaMalloc(&memory, bytes.count);
    if (error == cudaErrorMemoryAllocation) {
      cudaGetLastError();  // as `check_cuda` does
      const std::string needed = (bytes.count >> 63 ? "over 2^63" : std::to_string(bytes.count)) +
                                 " bytes of scratch memory";
      throw Failure{Status::broken, "error: cudaMalloc failed: the GPU has no room for " + needed};
    }
    check_cuda(error, "cudaMalloc");
    ctx.memory = memory, ctx.capacity = bytes.count, ctx.device = current_device();
  }
  return {static_cast<char*>(ctx.memory)};
}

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

// row_sort.mapal:3  rows -> map { row ->
// A thread for each element.
__global__ void __launch_bounds__(64, 4) medians_map(int32_t* __restrict__ out,
    const int32_t* __restrict__ rows, int64_t M, int64_t N, Arena arena, int64_t share,
    Bytes frame) {
  const int64_t first = thread_rank() * share;
  if (first >= M) return;
  arena.take(frame * thread_rank());
  int32_t* passed = arena.take<int32_t>(bytes_of<int32_t>(N + 1));
  for (int64_t cell = first; cell < first + share && cell < M; ++cell) {
    const int32_t i = int32_t(cell);
    const int32_t* row = rows + i * (N + 1);
    // row_sort.mapal:4  (row, [0..N]) -> fold { passed, _ ->
    for (int64_t at = 0; at < N + 1; ++at) {
      passed[at] = row[at];
    }
    for (int32_t k = 0; k < N; ++k) {
      // row_sort.mapal:5  (passed, [0..N]) -> fold { held, k ->
      for (int32_t k2 = 0; k2 < N; ++k2) {
        // row_sort.mapal:6  (held[k], held[k + 1]) -> pair;
        const int32_t pair_0 = passed[k2];
        const int32_t t = wrapping_add(k2, 1);
        const int32_t pair_1 = passed[t];
        // row_sort.mapal:8  next[k] <- min(pair);
        passed[k2] = minimum(pair_0, pair_1);
        // row_sort.mapal:9  next[k + 1] <- max(pair);
        passed[t] = maximum(pair_0, pair_1);
      }
    }
    // row_sort.mapal:13  sorted[N / 2]
    out[cell] = passed[wrapping_div(int32_t(N), 2)];
  }
}

}  // namespace kernels

// ---- Host code ----

inline Bytes medians_entry_scratch(int64_t M, int64_t N) {
  return (bytes_of<int32_t>(N + 1)) * ceil_div(M, cells_per_thread(M, bytes_of<int32_t>(N + 1)));
}

// row_sort.mapal:2  pub fn medians<M, N>(rows: [[i32; N + 1]; M]) -> [i32; M] {
inline void medians_entry(Context& ctx, int64_t M, int64_t N, const int32_t* rows,
    int32_t* result) {
  Arena arena = reserve_arena(ctx, medians_entry_scratch(M, N));
  // row_sort.mapal:3  rows -> map { row ->
  launch_kernel(ctx, "medians_map", kernels::medians_map,
      ceil_div(ceil_div(M, cells_per_thread(M, bytes_of<int32_t>(N + 1))), 64), 64, result, rows, M,
      N, arena, cells_per_thread(M, bytes_of<int32_t>(N + 1)), bytes_of<int32_t>(N + 1));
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

}  // namespace mapal_row_sort

// ---- C interface ----

// Owns the scratch memory and the last error. One host thread may use it at a time.
struct row_sort_context : mapal_row_sort::CallerContext<mapal_row_sort::Context> {
  static void check_medians(int64_t M, int64_t N) {
    mapal_row_sort::check_dimension(M, "error: the size `M` of `medians`");
    mapal_row_sort::check_dimension(N, "error: the size `N` of `medians`");
    mapal_row_sort::check_dimension(N + 1, "row_sort.mapal:2:35: error: the dimension `N + 1`");
  }
};

extern "C" int row_sort_context_create(row_sort_context** context) {
  if (!context) return 2;
  *context = new (std::nothrow) row_sort_context;
  return *context ? 0 : 102;
}

extern "C" void row_sort_context_destroy(row_sort_context* context) { delete context; }

extern "C" const char* row_sort_context_error(const row_sort_context* context) {
  return context ? context->error : "error: the context is null";
}

extern "C" int row_sort_medians(row_sort_context* context, cudaStream_t stream, int64_t M,
    int64_t N, const int32_t* rows, int32_t* result) {
  return mapal_row_sort::status_of_call(context, [&](mapal_row_sort::Context& ctx) {
    row_sort_context::check_medians(M, N);
    ctx.begin(stream);
    mapal_row_sort::medians_entry(ctx, M, N, rows, result);
  });
}
