// Compiled by mapalc from extremes.mapal.
// Build it with: nvcc -c extremes.cu
// Its results are the same, bit for bit, on every GPU and with any compiler flags.

#include <cuda_runtime.h>

#include <cstdint>
#include <cstring>
#include <exception>
#include <new>
#include <string>
#include <type_traits>

namespace mapal_extremes {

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

__device__ inline int at_most(int64_t count, int most) { return count < most ? int(count) : most; }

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
__device__ __forceinline__ Run<T, length> load_one_by_one(const T* first, int count) {
  Run<T, length> run{};
#pragma unroll
  for (int k = 0; k < length; ++k) {
    if (k < count) run.at[k] = first[k];
  }
  return run;
}

// Reads `count` elements: in one access if they fill the run and are aligned, or else one by one.
template <int length, class T>
__device__ __forceinline__ Run<T, length> load_run(const T* first, int count) {
  const bool is_whole = is_whole_run<length>(first, count);
  if constexpr (sizeof(T) >= 4 || length < 8) {
    if (is_whole) return *reinterpret_cast<const Run<T, length>*>(first);
    return load_one_by_one<length>(first, count);
  } else {
    // Without a real loop, a whole run would pay for issuing all the narrow loads too. It shifts
    // words in from the last to the first, since registers cannot be indexed.
    constexpr int each = 4 / sizeof(T);
    Run<uint32_t, length / each> words{};
    if (is_whole) words = *reinterpret_cast<const decltype(words)*>(first);
#pragma unroll 1
    for (int k = is_whole ? -1 : length - each; k >= 0; k -= each) {
#pragma unroll
      for (int n = length / each - 1; n > 0; --n) words.at[n] = words.at[n - 1];
      words.at[0] = __builtin_bit_cast(uint32_t, load_one_by_one<each>(first + k, count - k));
    }
    using Whole = Run<T, length>;
    return __builtin_bit_cast(Whole, words);
  }
}

// An element that has several values.
template <class First, class... Rest>
struct Fields {
  First first;
  Fields<Rest...> rest;
};

template <class Last>
struct Fields<Last> {
  Last first;
};

template <class First, class... Rest>
__device__ Fields<First, Rest...> make_fields(First first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) return {first};
  else return {first, make_fields(rest...)};
}

template <int k, class... Types>
__device__ auto field_of(const Fields<Types...>& fields) {
  if constexpr (k == 0) return fields.first;
  else return field_of<k - 1>(fields.rest);
}

// Any value, moved between lanes a word at a time.
template <class T, class Shuffle>
__device__ __forceinline__ T shuffled(T value, Shuffle shuffle) {
  uint32_t words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof value);
  for (uint32_t& word : words) word = shuffle(word);
  memcpy(&value, words, sizeof value);
  return value;
}

// The `value` of another lane, counted round the warp. Every lane in `mask` must call it.
template <class T>
__device__ __forceinline__ T from_lane(T value, int lane, unsigned mask = ~0u) {
  return shuffled(value, [=](uint32_t word) { return __shfl_sync(mask, word, lane); });
}

// The tree of values that stand `span` elements apart, when `count` elements exist.
template <int length, class T, class Combine>
__device__ __forceinline__ T register_tree(Run<T, length> run, int span, int count,
                                           Combine combine) {
#pragma unroll
  for (int step = 1; step < length; step *= 2) {
#pragma unroll
    for (int k = 0; k + step < length; k += 2 * step) {
      if ((k + step) * span < count) run.at[k] = combine(run.at[k], run.at[k + step]);
    }
  }
  return run.at[0];
}

// The same across the first `lanes` lanes of a warp. Lane 0 gets the result.
template <int lanes, class T, class Combine>
__device__ __forceinline__ T shuffle_tree(T value, int span, int count, Combine combine) {
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int step = 1; step < lanes; step *= 2) {
    const T right = from_lane(value, lane + step);
    if ((lane + step) * span < count) value = combine(value, right);
  }
  return value;
}

// A block's share of a tree. `load(first, count, run)` gives `count` elements, at least one.
template <class T, int warps, int rows, int run_length>
struct TreeTile {
  static constexpr int row_size = 32 * run_length, warp_size = rows * row_size;
  static constexpr int size = warps * warp_size;
  using OneRow = TreeTile<T, warps, 1, run_length>;

  // Thread 0 gets the result.
  template <class Load, class Combine>
  __device__ static T reduce(int64_t tile, int64_t extent, Load load, Combine combine) {
    __shared__ T of_warp[warps];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const int64_t first = tile * size + warp * warp_size;
    const int count = at_most(extent - tile * size, size);
    const int left = count - warp * warp_size;
    const T own = left >= warp_size ? whole_tree(first, load, combine)
                                    : partial_tree(first, left, load, combine);
    if (lane == 0) of_warp[warp] = own;
    __syncthreads();
    if (warp > 0) return own;
    return shuffle_tree<warps>(of_warp[lane % warps], warp_size, count, combine);
  }

 private:
  // At each step two lanes exchange halves: one goes on with the even rows, and one with the odd.
  // So no lane idles, and in the end lane `r` has row `r`.
  template <class Load, class Combine>
  __device__ __forceinline__ static T whole_tree(int64_t first, Load load, Combine combine) {
    const int lane = threadIdx.x % 32;
    T trees[rows];
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      Run<T, run_length> run = {};
      load(first + row * row_size + lane * run_length, run_length, run);
      trees[row] = register_tree(run, 1, run_length, combine);
    }
#pragma unroll
    for (int step = 1; step < 32; step *= 2) {
      const bool is_right = lane & step;
      if (step >= rows) trees[0] = combine(trees[0], from_lane(trees[0], lane ^ step));
#pragma unroll
      for (int k = 0; k < rows / 2; ++k) {
        if (k >= rows / step / 2) break;
        const T even = trees[2 * k], odd = trees[2 * k + 1];
        const T other = from_lane(is_right ? even : odd, lane ^ step);
        trees[k] = combine(is_right ? other : even, is_right ? odd : other);
      }
    }
    return shuffle_tree<rows>(trees[0], 0, 1, combine);
  }

  template <class Load, class Combine>
  __device__ __forceinline__ static T partial_tree(int64_t first, int count, Load load,
                                                   Combine combine) {
    const int lane = threadIdx.x % 32;
    T of_row{};
#pragma unroll 1
    for (int row = 0; row * row_size < count; ++row) {
      const int left = count - row * row_size, at = lane * run_length;
      Run<T, run_length> run = {};
      if (at < left) load(first + row * row_size + at, at_most(left - at, run_length), run);
      const T own = register_tree(run, 1, left - at, combine);
      const T tree = from_lane(shuffle_tree<32>(own, run_length, left, combine), 0);
      if (lane == row) of_row = tree;
    }
    return shuffle_tree<rows>(of_row, row_size, count, combine);
  }
};

// One block reduces the tiles' results in place, and puts `first_value` on their left.
// Thread 0 gets the result.
template <class Shape, class T, class Combine>
__device__ T finish_tree(T first_value, T* subtrees, int64_t count, Combine combine) {
  const auto load = [&](int64_t first, int length, auto& run) {
    run = load_run<Shape::row_size / 32>(subtrees + first, length);
  };
  if (count == 0) return first_value;
  for (; count > Shape::OneRow::size; count = ceil_div(count, Shape::size)) {
    for (int64_t tile = 0; tile * Shape::size < count; ++tile) {
      const T root = Shape::reduce(tile, count, load, combine);
      if (threadIdx.x == 0) subtrees[tile] = root;
      __syncthreads();
    }
  }
  // With a row each, all warps wait for memory together.
  const T root = Shape::OneRow::reduce(0, count, load, combine);
  return threadIdx.x == 0 ? combine(first_value, root) : root;
}

// ---- Kernels ----

namespace kernels {

// extremes.mapal:5  (Range { low: INF, high: -INF }, ranges) -> reduce { a, b ->
// A block for each tile of the tree.
__global__ void __launch_bounds__(512) hull_reduce(const float* __restrict__ ranges_low,
    const float* __restrict__ ranges_high, int64_t N, Fields<float, float>* __restrict__ subtrees) {
  const auto load = [&]([[maybe_unused]] int64_t first, int count, auto& run) {
    const auto ranges_low_run = load_run<4>(ranges_low + first, count);
    const auto ranges_high_run = load_run<4>(ranges_high + first, count);
    #pragma unroll
    for (int n = 0; n < 4; ++n) {
      if (n >= count) break;
      run.at[n] = make_fields(ranges_low_run.at[n], ranges_high_run.at[n]);
    }
  };
  const auto combine = [&](Fields<float, float> left, Fields<float, float> right) {
    // extremes.mapal:6  Range { low: min(a.low, b.low), high: max(a.high, b.high) }
    return make_fields(minimum(field_of<0>(left), field_of<0>(right)),
        maximum(field_of<1>(left), field_of<1>(right)));
  };
  const auto root = TreeTile<Fields<float, float>, 16, 4, 4>::reduce(blockIdx.x, N, load, combine);
  if (threadIdx.x == 0) subtrees[blockIdx.x] = root;
}

// extremes.mapal:5  (Range { low: INF, high: -INF }, ranges) -> reduce { a, b ->
// One block joins the tiles' subtrees.
__global__ void __launch_bounds__(1024) hull_reduce_root(float* __restrict__ out,
    float* __restrict__ out2, int64_t N, Fields<float, float>* __restrict__ subtrees) {
  const auto combine = [&](Fields<float, float> left, Fields<float, float> right) {
    // extremes.mapal:6  Range { low: min(a.low, b.low), high: max(a.high, b.high) }
    return make_fields(minimum(field_of<0>(left), field_of<0>(right)),
        maximum(field_of<1>(left), field_of<1>(right)));
  };
  const auto root = finish_tree<TreeTile<Fields<float, float>, 32, 4,
      2>>(make_fields(from_bits<float>(0x7f800000u), from_bits<float>(0xff800000u)), subtrees,
      ceil_div(N, 8192), combine);
  if (threadIdx.x == 0) {
    out[0] = field_of<0>(root);
    out2[0] = field_of<1>(root);
  }
}

}  // namespace kernels

// ---- Host code ----

inline Bytes hull_entry_scratch(int64_t N) {
  return bytes_of<Fields<float, float>>(ceil_div(N, 8192));
}

// extremes.mapal:4  pub fn hull<N>(ranges: [Range; N]) -> Range {
inline void hull_entry(Context& ctx, int64_t N, const float* ranges_low, const float* ranges_high,
    float* result, float* result2) {
  Arena arena = reserve_arena(ctx, hull_entry_scratch(N));
  // extremes.mapal:5  (Range { low: INF, high: -INF }, ranges) -> reduce { a, b ->
  launch_kernel(ctx, "hull_reduce", kernels::hull_reduce, ceil_div(N, 8192), 512, ranges_low,
      ranges_high, N, reinterpret_cast<Fields<float, float>*>(arena.next));
  launch_kernel(ctx, "hull_reduce_root", kernels::hull_reduce_root, 1, 1024, result, result2, N,
      reinterpret_cast<Fields<float, float>*>(arena.next));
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

}  // namespace mapal_extremes

// ---- C interface ----

// Owns the scratch memory and the last error. One host thread may use it at a time.
struct extremes_context : mapal_extremes::CallerContext<mapal_extremes::Context> {
  static void check_hull(int64_t N) {
    mapal_extremes::check_dimension(N, "error: the size `N` of `hull`");
  }
};

extern "C" int extremes_context_create(extremes_context** context) {
  if (!context) return 2;
  *context = new (std::nothrow) extremes_context;
  return *context ? 0 : 102;
}

extern "C" void extremes_context_destroy(extremes_context* context) { delete context; }

extern "C" const char* extremes_context_error(const extremes_context* context) {
  return context ? context->error : "error: the context is null";
}

extern "C" int extremes_hull(extremes_context* context, cudaStream_t stream, int64_t N,
    const float* ranges_low, const float* ranges_high, float* result_low, float* result_high) {
  return mapal_extremes::status_of_call(context, [&](mapal_extremes::Context& ctx) {
    extremes_context::check_hull(N);
    ctx.begin(stream);
    mapal_extremes::hull_entry(ctx, N, ranges_low, ranges_high, result_low, result_high);
  });
}
