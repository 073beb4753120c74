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

[[maybe_unused]] constexpr int BLOCK_THREADS = 256;

[[maybe_unused]] constexpr int PATCH_HELD_READS = 24;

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

__host__ __device__ constexpr int64_t at_least_one(int64_t count) { return count > 0 ? count : 1; }

__device__ inline int at_most(int64_t count, int most) { return count < most ? int(count) : most; }

// Neighbouring elements in registers.
template <class T, int length>
struct alignas(sizeof(T) * length % 16 == 0 ? 16 : alignof(T) * length) Run {
  T at[length];
};

// The compiler would rather work each address out from the start, in 64 bits, than keep this one.
template <class T>
__device__ __forceinline__ T* opaque(T* pointer) {
#ifdef __CUDA_ARCH__
  asm("" : "+l"(pointer));
  __builtin_assume(__isGlobal(pointer));
#endif
  return pointer;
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

// Starts a copy of 4, 8 or 16 bytes to shared memory, if `wanted`. An older GPU makes it at once.
template <class T>
__device__ __forceinline__ void copy_ahead(T* to, const T* from, bool wanted) {
#if __CUDA_ARCH__ >= 800
  const auto place = uint32_t(__cvta_generic_to_shared(to));
  if constexpr (sizeof(T) == 16) {  // these stream through rows, so L2 may fetch whole lines
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0;"
                 "@p cp.async.ca.shared.global.L2::128B [%0], [%1], 16; }"
                 :: "r"(place), "l"(from), "r"(int(wanted)) : "memory");
  } else {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %3, 0;"
                 "@p cp.async.ca.shared.global [%0], [%1], %2; }"
                 :: "r"(place), "l"(from), "n"(sizeof(T)), "r"(int(wanted)) : "memory");
  }
#else
  if (wanted) *to = *from;
#endif
}

__device__ __forceinline__ void end_copy_group() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits for all but the thread's last `pending` groups.
template <int pending>
__device__ __forceinline__ void await_copy_groups() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" :: "n"(pending) : "memory");
#endif
}

__device__ inline void await_block_copies() {
  end_copy_group();
  await_copy_groups<0>();
  __syncthreads();
}

// One result: where it is among the thread's cells, in the patch, and in the whole.
struct Spot {
  int cell, at[3];
  int32_t index[3];
};

// The steps of a fold, up to `span` at a time: now `count` of them, from `first` on.
struct Steps {
  int32_t first = 0, count, left;

  __device__ Steps(int64_t all, int span) : count(at_most(all, span)), left(int32_t(all)) {}

  __device__ int32_t last() const { return first + (count - 1); }
  __device__ void advance() { first += count, left -= count, count = at_most(left, count); }
};

// Where a window lies along one axis, and what becomes of positions beyond the array's edges.
struct Reach {
  int64_t first, last, stride;
  int length = INT32_MAX;  // how much of the window is read, even by threads past the edge
  int64_t least = INT64_MIN, most = INT64_MAX;
  bool wraps = false;

  __device__ Reach clamped(int64_t low, int64_t high) const {
    return {first, last, stride, length, low, high};
  }

  __device__ Reach wrapped(int64_t period) const {
    return {first, last, stride, length, 0, period - 1, true};
  }

  // Whether it fills what is read of a window of that size, and meets no edge.
  __device__ bool is_plain(int size) const {
    return (first >= least) & (last <= most) & (int(last - first) == at_most(length, size) - 1);
  }

  __device__ int64_t within(int64_t at) const { return at < least ? least : at > most ? most : at; }

  __device__ int64_t position(int at) const {
    if (!wraps) return within(first + at);
    const int64_t period = at_least_one(most + 1);
    return ((first + at) % period + period) % period;
  }

  // Every position lies from `start` to `start + span`.
  __device__ int64_t start() const { return wraps ? 0 : within(first); }
  __device__ int64_t span() const { return wraps ? most : within(last) - within(first); }

  __device__ bool is_near() const {
    return !wraps || (most < 1 << 30 && first >= -most - 1 && last <= 2 * most + 1);
  }

  // `position(at) - start()` in 32 bits, if it `is_near`. Past `last` it repeats.
  __device__ __forceinline__ int from_start(int at) const {
    if (wraps) {
      const int place = int(first) + minimum(at, int(last - first)), period = int(most) + 1;
      return place + (place < 0 ? period : 0) - (place >= period ? period : 0);
    }
    const int before = at_most(start() > first ? start() - first : 0, length);
    return minimum(maximum(at - before, 0), int(span()));
  }
};

// Each thread takes `cells` results along the axis `along`. They are neighbours, unless rows are
// so short that a warp must write several in a row to fill whole sectors.
template <int layers, int rows, int columns, int along>
struct Patch {
  static constexpr int cells = layers * rows * columns / BLOCK_THREADS;
  static constexpr int apart = along == 1 && columns < 32 ? rows / cells : 1;
  __device__ static constexpr int size(int axis) {
    return axis == 0 ? layers : axis == 1 ? rows : columns;
  }

  int32_t extent[3], origin[3];
  int own[3];  // the thread's first result
  int64_t batch;

  // Blocks count through the patches from axis `outermost` on; before axis 0 comes the batch.
  __device__ Patch(int64_t depth, int64_t height, int64_t width, int outermost = -1)
      : extent{int32_t(depth), int32_t(height), int32_t(width)} {
    unsigned block = blockIdx.x, thread = threadIdx.x % BLOCK_THREADS;
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) {
      const unsigned patches = (unsigned(extent[axis]) + size(axis) - 1) / size(axis);
      origin[axis] = (axis > outermost ? block % patches : block) * size(axis);
      block = axis > outermost ? block / patches : 0;
      if (axis != along) own[axis] = thread % size(axis), thread /= size(axis);
    }
    own[along] = apart > 1 ? thread : thread * cells, batch = block;
  }

  __device__ int count(int axis) const { return at_most(extent[axis] - origin[axis], size(axis)); }

  // For reads that are shifted by `least` to `most` from `scale` times their result's index.
  __device__ Reach reach(int axis, int64_t least, int64_t most, int64_t stride,
                         int scale = 1) const {
    const int64_t start = int64_t(origin[axis]) * scale;
    const int length = (size(axis) - 1) * scale + 1 + int(most - least);
    return {start + least, start + (count(axis) - 1) * scale + most, stride, length};
  }

  // Past the edge a thread repeats the last index, so that its other reads are in range.
  template <class Element>
  __device__ __forceinline__ auto cell(int n, Element element) const {
    Spot spot;
    spot.cell = n;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      spot.at[axis] = own[axis] + n * apart * (axis == along);
      spot.index[axis] = origin[axis] + at_most(spot.at[axis], count(axis) - 1);
    }
    return element(spot);
  }

  template <class Visit>
  __device__ __forceinline__ void each_cell(Visit visit) const {
#pragma unroll
    for (int n = 0; n < cells; ++n) cell(n, visit);
  }

  // Calls `step(spot, k)` for each cell and rising `k`. Written out in full, a long fold would be
  // bound by fetching its instructions; a pass of it still shares most reads among the cells.
  // A pass goes cell by cell, or `by_steps`, which ptxas orders better if `count` is no constant.
  template <int pass, bool by_steps, class Step>
  __device__ __forceinline__ void fold(Step step, int32_t count) const {
    const int32_t passed = count & -pass;
#pragma unroll 1
    for (int32_t first = 0; first < passed; first += pass) take<pass, by_steps>(step, first);
    take_rest<pass / 2, by_steps>(step, passed, count);
  }

  template <int count, bool by_steps, class Step>
  __device__ __forceinline__ void take(Step step, int32_t first) const {
    if constexpr (by_steps) {
#pragma unroll
      for (int k = 0; k < count; ++k) each_cell([&](Spot spot) { step(spot, first + k); });
    } else {
      each_cell([&](Spot spot) {
#pragma unroll
        for (int k = 0; k < count; ++k) step(spot, first + k);
      });
    }
  }

  // The bits of `count` from `bit` down. Branches never meet again, so each keeps what it has read.
  template <int bit, bool by_steps, class Step>
  __device__ __forceinline__ void take_rest(Step step, int32_t first, int count) const {
    if constexpr (bit > 0) {
      if (!(count & bit)) return take_rest<bit / 2, by_steps>(step, first, count);
      take<bit, by_steps>(step, first);
      take_rest<bit / 2, by_steps>(step, first + bit, count);
    }
  }

  // Stores each field of `element(spot)` in its own array.
  template <bool is_unrolled, class Element, class... T>
  __device__ __forceinline__ void store(Element element, T*... arrays) const {
    Run<decltype(cell(0, element)), 1> results[cells];
#pragma unroll(is_unrolled ? cells : 1)
    for (int n = 0; n < cells; ++n) results[n].at[0] = cell(n, element);
    store_fields<0>(results, arrays...);
  }

  template <int k, class Result, class T, class... Rest>
  __device__ __forceinline__ void store_fields(const Result (&results)[cells], T* array,
                                               Rest*... rest) const {
    const auto result = [&](int n) {
      if constexpr (k + sizeof...(rest) == 0) return results[n].at[0];
      else return field_of<k>(results[n].at[0]);
    };
    const int64_t pitch[3] = {int64_t(extent[1]) * extent[2], extent[2], 1};
    array += (batch * extent[0] + origin[0]) * pitch[0] + origin[1] * pitch[1] + origin[2];
    if constexpr (along < 2) {
      const bool exists = own[1 - along] < count(1 - along) && own[2] < count(2);
      const int left = exists ? (count(along) - own[along] + apart - 1) / apart : 0;
      array += own[0] * pitch[0] + own[1] * pitch[1] + own[2];
      if (left >= cells) write_line(array, apart * pitch[along], cells, result);
      else write_line(array, apart * pitch[along], left, result);
    } else {  // neighbouring threads must write neighbours, so they exchange their results first
      __shared__ T turned[rows][columns | 1];
#pragma unroll
      for (int n = 0; n < cells; ++n) turned[own[1]][own[2] + n] = result(n);
      __syncthreads();
      constexpr int down = rows > 1 ? BLOCK_THREADS / columns : 0, over = down ? 0 : BLOCK_THREADS;
      const int y = down ? threadIdx.x / columns : 0, x = threadIdx.x - y * columns;
      const auto value = [&](int n) { return turned[y + n * down][x + n * over]; };
      const int ahead = down ? count(1) - y : count(2) - x, gap = down + over;
      const int left = x < count(2) ? (ahead + gap - 1) / gap : 0;
      array += y * pitch[1] + x;
      if (left >= cells) write_line(array, down * pitch[1] + over, cells, value);
      else write_line(array, down * pitch[1] + over, left, value);
    }
    if constexpr (sizeof...(rest) > 0) store_fields<k + 1>(results, rest...);
  }

  template <class T, class Value>
  __device__ __forceinline__ static void write_line(T* to, int64_t gap, int count, Value value) {
#pragma unroll
    for (int n = 0; n < cells; ++n, to = opaque(to + gap)) {
      if (n < count) *to = value(n);
    }
  }
};

// Shared memory. Its rows are an odd number of banks apart, so that columns read as fast as rows.
template <class T, int depth, int height, int width>
struct alignas(16) Window {
  static constexpr int per_bank = sizeof(T) < 4 ? 4 / sizeof(T) : 1;
  static constexpr int pitch = ((width + per_bank - 1) / per_bank | 1) * per_bank;
  // Each thread copies some lines of a column, and then some of the columns that are left over.
  static constexpr int lines = depth * height;
  static constexpr int columns =
      lines == 1 || width < 32 ? 0 : width >= 128 ? 128 : width >= 64 ? 64 : 32;
  static constexpr int together = columns ? BLOCK_THREADS / columns : 1, rest = width - columns;
  static constexpr int in_column = columns ? ceil_div(lines, together) : 0;
  static constexpr int share = in_column + ceil_div(lines * rest, BLOCK_THREADS);

  T at[depth][height][pitch];

  // Starts to copy from `array[base + ...]`. A read outside its `count` elements is never used.
  // If the thread `may_wait` for its reads, they go through registers, which is a little faster.
  template <bool may_wait = false>
  __device__ __forceinline__ void fill(const T* array, int64_t count, int64_t base, Reach z,
                                       Reach y, Reach x) {
    const Reach reaches[3] = {z, y, x};
    int64_t corner = base;
    const bool is_whole = lies_whole(reaches, count, corner);
    if (!is_whole && !lies_near(reaches, count, corner = base)) {
      return fill_with_care(array, count, base, z, y, x);
    }
    const T* const from = opaque(array + corner);
    const auto plain = [](int, int at) { return at; };
    const auto bent = [&](int axis, int at) { return reaches[axis].from_start(at); };
    const auto each = [&](auto visit) {
      if (is_whole) each_place<true>(from, z, y, x, plain, visit);
      else each_place<false>(from, z, y, x, bent, visit);
    };
    if constexpr ((may_wait || sizeof(T) < 4) && share <= PATCH_HELD_READS) {
      T held[share];  // all are asked for before any is stored
      each([&](int n, T*, const T* source, bool is_read) { held[n] = is_read ? *source : T{}; });
      each_place<true>(from, z, y, x, plain, [&](int n, T* to, const T*, bool is_read) {
        if (is_read) *to = held[n];
      });
    } else {
      each([](int, T* to, const T* source, bool is_read) { start_copy(to, source, is_read); });
    }
  }

  // Whether it is a plain box within the array, as most are. It adds the box's place to `corner`.
  __device__ __forceinline__ static bool lies_whole(const Reach (&reaches)[3], int64_t count,
                                                    int64_t& corner) {
    bool is_plain = true;
    uint32_t highest = 0;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      const Reach& reach = reaches[axis];
      const int size = axis == 0 ? depth : axis == 1 ? height : width;
      is_plain &= reach.is_plain(size) & (uint64_t(reach.stride) <= INT32_MAX / (3u * size));
      corner += reach.first * reach.stride;
      highest += (at_most(reach.length, size) - 1) * uint32_t(reach.stride);
    }
    return is_plain & (corner >= 0) & (corner + highest < count);
  }

  // Whether all its positions are in the array, within 32 bits of a start that it adds likewise.
  __device__ __forceinline__ static bool lies_near(const Reach (&reaches)[3], int64_t count,
                                                   int64_t& corner) {
    bool is_near = true;
    int64_t lowest = 0, highest = 0;
#pragma unroll
    for (const Reach& reach : reaches) {
      is_near &= reach.is_near();
      corner += reach.start() * reach.stride;
      (reach.stride < 0 ? lowest : highest) += reach.span() * reach.stride;
    }
    const bool is_inside = (corner + lowest >= 0) & (corner + highest < count);
    return is_near & is_inside & (highest - lowest <= INT32_MAX);
  }

  // Calls `visit(n, to, from, is_read)` for the thread's `share` of the window. `step(axis, at)` is
  // how far from the corner position `at` lies in the array.
  template <bool is_whole, class Step, class Visit>
  __device__ __forceinline__ void each_place(const T* corner, Reach z, Reach y, Reach x, Step step,
                                             Visit visit) {
    const int thread = threadIdx.x % BLOCK_THREADS;
    const auto is_within = [](int at, int read, int size) { return read >= size || at < read; };
    const auto take = [&](int n, int line, int column) {
      const bool exists = line < lines;
      line = exists ? line : 0;
      const int layer = depth > 1 ? unsigned(line) / height : 0, row = line - layer * height;
      const int offset = step(0, layer) * int(z.stride) + step(1, row) * int(y.stride);
      const bool is_read = exists & is_within(layer, z.length, depth) &
                           is_within(row, y.length, height) & is_within(column, x.length, width);
      visit(n, &at[layer][row][column], corner + (offset + step(2, column)), is_read);
    };
    if constexpr (columns > 0) {
      const int top = thread / columns, column = thread % columns;
      const int left = is_within(column, x.length, columns) ? at_most(y.length, height) - top : 0;
      const T* from = corner + (top * uint32_t(y.stride) + column);
#pragma unroll
      for (int n = 0; n < in_column; ++n, from = opaque(from + together * uint32_t(y.stride))) {
        const int line = top + n * together;
        if constexpr (!is_whole || depth > 1) take(n, line, column);
        else visit(n, &at[0][0][0] + (line * pitch + column), from, n * together < left);
      }
    }
    if constexpr (rest > 0) {
#pragma unroll
      for (int n = in_column; n < share; ++n) {
        const int own = (n - in_column) * BLOCK_THREADS + thread, line = unsigned(own) / rest;
        if constexpr (lines > 1) take(n, line, columns + own - line * rest);
        else take(n, own >= rest, own < rest ? own : 0);
      }
    }
  }

  __device__ void fill_with_care(const T* array, int64_t count, int64_t base, Reach z, Reach y,
                                 Reach x) {
#pragma unroll 1
    for (int own = threadIdx.x; own < depth * height * width; own += BLOCK_THREADS) {
      const int layer = own / width / height, row = own / width % height, column = own % width;
      const int64_t offset = base + z.position(layer) * z.stride + y.position(row) * y.stride +
                             x.position(column);
      if (offset >= 0 && offset < count) start_copy(&at[layer][row][column], array + offset, true);
      else at[layer][row][column] = T{};
    }
  }

  __device__ __forceinline__ static void start_copy(T* to, const T* from, bool is_wanted) {
    if constexpr (sizeof(T) >= 4) copy_ahead(to, from, is_wanted);
    else if (is_wanted) *to = *from;
  }
};

// ---- Kernels ----

namespace kernels {

// fir.mapal:5  [0..N - TAPS + 1] -> map { t ->
// A block for each 3840 results, through shared memory.
__global__ void __launch_bounds__(256) fir_patches(float* __restrict__ out,
    const float* __restrict__ taps, const float* __restrict__ signal, int64_t N) {
  const Patch<1, 1, 3840, 2> patch(1, 1, N - 63, 2);
  __shared__ Window<float, 1, 1, 3903> signal_window;
  signal_window.fill(signal, N, 0, Reach{}, Reach{}, patch.reach(2, 0, 63, 1));
  __shared__ Window<float, 1, 1, 64> taps_window;
  taps_window.fill(taps, 64, 0, Reach{}, Reach{}, Reach{0, 63, 1});
  await_block_copies();
  float acc_cells[patch.cells];
  patch.each_cell([&]([[maybe_unused]] Spot spot) {
    acc_cells[spot.cell] = 0.0f;
  });
  patch.fold<16, false>([&]([[maybe_unused]] Spot spot, [[maybe_unused]] int32_t k) {
    const float acc = acc_cells[spot.cell];
    // fir.mapal:6  (0.0, [0..TAPS]) -> fold { acc, k -> acc + taps[k] * signal[t + k] }
    const float t3 = fused_mul_add(taps_window.at[0][0][int(k)],
        signal_window.at[0][0][spot.at[2] + int(k)], acc);
    acc_cells[spot.cell] = t3;
  }, 64);
  patch.store<true>([&]([[maybe_unused]] Spot spot) {
    return acc_cells[spot.cell];
  }, out);
}

}  // namespace kernels

// ---- Host code ----

// fir.mapal:4  pub fn fir<N>(signal: [f32; N], taps: [f32; TAPS]) -> [f32; N - TAPS ...
inline void fir_entry(Context& ctx, int64_t N, const float* signal, const float* taps,
    float* result) {
  // fir.mapal:5  [0..N - TAPS + 1] -> map { t ->
  launch_kernel(ctx, "fir_patches", kernels::fir_patches, (N + 3776) / 3840, 256, result, taps,
      signal, N);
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
