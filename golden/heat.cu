// Compiled by mapalc from heat.mapal.
// Build it with: nvcc -c heat.cu
// Its results are the same, bit for bit, on every GPU and with any compiler flags.

#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>
#include <exception>
#include <new>
#include <string>
#include <type_traits>

namespace mapal_heat {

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
    if (equal(a, b)) return from_bits<T>(raw_bits(a) | raw_bits(b));
    if (is_nan(a)) return a;
  }
  return less(a, b) ? a : b;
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
    if (equal(a, b)) return from_bits<T>(raw_bits(a) & raw_bits(b));
    if (is_nan(a)) return a;
  }
  return less(b, a) ? a : b;
}

#if __CUDA_ARCH__ >= 800
__host__ __device__ inline float maximum(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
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
__host__ __device__ inline T wrapping_sub(T a, T b) {
  return T(Modular<T>(a) - Modular<T>(b));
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
  return {(exact + Bytes{255}).count & ~uint64_t(255)};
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

// The one allocation of a call. It is kept for the next call, and replaced only to grow.
inline Arena reserve_arena(Context& ctx, Bytes bytes) {
  if (bytes.count > ctx.capacity) {
    void* const outgrown = ctx.memory;
    ctx.memory = nullptr, ctx.capacity = 0;
    if (outgrown) check_cuda(cudaFree(outgrown), "cudaFree");
    void* memory = nullptr;
    const cudaError_t error = cudaMalloc(&memory, bytes.count);
    if (error == cudaErrorMemoryAllocation) {
      cudaGetLastError();  // the context stays usable
      const std::string needed = (bytes.count >> 63 ? "over 2^63" : std::to_string(bytes.count)) +
                                 " bytes of scratch memory";
      throw Failure{Status::broken, "error: cudaMalloc failed: the GPU has no room for " + needed};
    }
    check_cuda(error, "cudaMalloc");
    ctx.memory = memory, ctx.capacity = bytes.count;
  }
  return {static_cast<char*>(ctx.memory)};
}

template <class T>
void transfer_elements(Context& ctx, T* to, const T* from, int64_t count, cudaMemcpyKind kind) {
  if (count == 0) return;
  check_cuda(cudaMemcpyAsync(to, from, count * sizeof(T), kind, ctx.stream), "cudaMemcpyAsync");
  ctx.is_busy = true;
}

template <class T>
void copy_on_device(Context& ctx, T* to, const T* from, int64_t count) {
  if (to != from) transfer_elements(ctx, to, from, count, cudaMemcpyDeviceToDevice);
}

// Double buffering: the contents stay where they are.
template <class T>
void swap_buffers(T*& a, T*& b) {
  T* const held = a;
  a = b, b = held;
}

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

// heat.mapal:3  [0..H] -> map { i ->
// A thread for every 4 elements.
__global__ void __launch_bounds__(256) heat_map(float* __restrict__ out,
    const float* __restrict__ u, int64_t H, int64_t W) {
  const int64_t run = thread_rank();
  if (run >= H * ((W + 3) / 4)) return;
  const int32_t i = int32_t(run / ((W + 3) / 4));
  const float* row = u + i * W;
  const int64_t first = run % ((W + 3) / 4) * 4;
  const int count = at_most(W - first, 4);
  Run<float, 4> out_run = {};
  const auto u_run = load_run<4>(u + W * int64_t(i) + first, count);
  #pragma unroll
  for (int n = 0; n < 4; ++n) {
    if (n >= count) break;
    const int32_t j = int32_t(first + n);
    // heat.mapal:5  u[max(i - 1, 0)][j] + u[min(i + 1, H - 1)][j] -> vertical;
    const int32_t t = minimum(wrapping_add(i, 1), wrapping_sub(int32_t(H), 1));
    const float vertical = add(u[maximum(wrapping_sub(i, 1), 0) * W + j], u[t * W + j]);
    // heat.mapal:6  u[i][max(j - 1, 0)] + u[i][min(j + 1, W - 1)] -> horizontal;
    const int32_t t2 = minimum(wrapping_add(j, 1), wrapping_sub(int32_t(W), 1));
    const float horizontal = add(row[maximum(wrapping_sub(j, 1), 0)], row[t2]);
    // heat.mapal:7  u[i][j] + 0.2 * (vertical + horizontal - 4.0 * u[i][j])
    const float t3 = u_run.at[n];
    const float t4 = fused_mul_add(-4.0f, t3, add(vertical, horizontal));
    out_run.at[n] = fused_mul_add(0.2f, t4, t3);
  }
  store_run(out + run / ((W + 3) / 4) * W + first, out_run, count);
}

}  // namespace kernels

// ---- Host code ----

inline Bytes heat_entry_scratch(int64_t H, int64_t W) {
  return bytes_of<float>(H, W);
}

// heat.mapal:12  pub fn heat<H, W>(plate: [[f32; W]; H], steps: i32) -> [[f32; W]; H] {
inline void heat_entry(Context& ctx, int64_t H, int64_t W, const float* plate, int32_t steps,
    float* result) {
  Arena arena = reserve_arena(ctx, heat_entry_scratch(H, W));
  float* u = result;
  float* buffer = arena.take<float>(bytes_of<float>(H, W));
  // heat.mapal:13  (plate, [0..steps]) -> fold { u, _ -> diffuse(u) } -> ret;
  copy_on_device(ctx, u, plate, H * W);
  int32_t k = 0;
  while (true) {
    if (k < steps) {
      // heat.mapal:3  [0..H] -> map { i ->
      launch_kernel(ctx, "heat_map", kernels::heat_map, ceil_div(H * ((W + 3) / 4), 256), 256,
          buffer, u, H, W);
      // heat.mapal:13  (plate, [0..steps]) -> fold { u, _ -> diffuse(u) } -> ret;
      k = wrapping_add(k, 1);
      swap_buffers(u, buffer);
    } else {
      break;
    }
  }
  copy_on_device(ctx, result, u, H * W);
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

}  // namespace mapal_heat

// ---- C interface ----

// Owns the scratch memory and the last error. One host thread may use it at a time.
struct heat_context : mapal_heat::CallerContext<mapal_heat::Context> {
  static void check_heat(int64_t H, int64_t W) {
    mapal_heat::check_dimension(H, "error: the size `H` of `heat`");
    mapal_heat::check_dimension(W, "error: the size `W` of `heat`");
  }
};

extern "C" int heat_context_create(heat_context** context) {
  if (!context) return 2;
  *context = new (std::nothrow) heat_context;
  return *context ? 0 : 102;
}

extern "C" void heat_context_destroy(heat_context* context) { delete context; }

extern "C" const char* heat_context_error(const heat_context* context) {
  return context ? context->error : "error: the context is null";
}

extern "C" int heat_heat(heat_context* context, cudaStream_t stream, int64_t H, int64_t W,
    const float* plate, int32_t steps, float* result) {
  return mapal_heat::status_of_call(context, [&](mapal_heat::Context& ctx) {
    heat_context::check_heat(H, W);
    ctx.begin(stream);
    mapal_heat::heat_entry(ctx, H, W, plate, steps, result);
  });
}
