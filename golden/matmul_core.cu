// Compiled by mapalc from matmul_core.mapal.
// Build it with: nvcc -c matmul_core.cu
// Its results are the same, bit for bit, on every GPU and with any compiler flags.

#include <cuda_runtime.h>

#include <charconv>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <exception>
#include <new>
#include <string>
#include <type_traits>

namespace mapal_matmul_core {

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

// Integers wrap, so they are computed in an unsigned type that C++ does not promote.
template <class T>
using Modular = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class T>
__host__ __device__ inline T wrapping_sub(T a, T b) {
  return T(Modular<T>(a) - Modular<T>(b));
}

template <class T>
__host__ __device__ inline T wrapping_mul(T a, T b) {
  return T(Modular<T>(a) * Modular<T>(b));
}

// The caller traps on a zero divisor.
template <class T>
__host__ __device__ inline T wrapping_rem(T a, T b) {
  return b == 0 || (std::is_signed_v<T> && b == T(-1)) ? T(0) : T(a % b);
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

template <class... Rest>
__host__ __device__ Bytes larger_of(Bytes largest, Rest... rest) {
  ((largest = rest.count > largest.count ? rest : largest), ...);
  return largest;
}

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

// Must come before anything but a kernel of ours goes on the stream.
inline void flush_launches([[maybe_unused]] Context& ctx) {
}

inline void wait_for_device(Context& ctx) {
  flush_launches(ctx);
  if (ctx.is_busy) check_cuda(cudaStreamSynchronize(ctx.stream), "cudaStreamSynchronize");
  ctx.is_busy = false;
}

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

inline double clock_ms(Context& ctx) {
  wait_for_device(ctx);
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::milli>(now).count();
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

template <class T>
void transfer_elements(Context& ctx, T* to, const T* from, int64_t count, cudaMemcpyKind kind) {
  if (count == 0) return;
  flush_launches(ctx);
  check_cuda(cudaMemcpyAsync(to, from, count * sizeof(T), kind, ctx.stream), "cudaMemcpyAsync");
  ctx.is_busy = true;
}

template <class T>
T read_back(Context& ctx, const T* from) {
  T value{};
  transfer_elements(ctx, &value, from, 1, cudaMemcpyDeviceToHost);
  wait_for_device(ctx);
  return value;
}

inline void print_bytes(const char* bytes, size_t count) { std::fwrite(bytes, 1, count, stdout); }

template <size_t size>
inline void print_text(const char (&literal)[size]) {
  print_bytes(literal, size - 1);
}

// The fewest digits that read back as `value`, without an exponent.
template <class T>
inline std::string float_text(T value) {
  const auto scientific = [](T number, auto... precision) {
    char text[80], *end = text + sizeof text;
    end = std::to_chars(text, end, number, std::chars_format::scientific, precision...).ptr;
    return std::string(text, end);
  };
  std::string digits = scientific(value);
  if (value != value) return "NaN";
  if (digits[0] == '-') return "-" + float_text(-value);
  if (digits == "inf") return digits;
  const size_t end = digits.find('e');
  const int whole = std::stoi(digits.substr(end + 1)) + 1;  // digits before the point
  digits.erase(end).erase(1, 1);
  // `to_chars` breaks an exact tie toward the even digit, and Mapal toward the larger one.
  std::string tie = digits + '5';
  tie.resize(61, '0');
  if (scientific(value, 60).erase(1, 1).compare(0, 61, tie) == 0) ++digits.back();
  if (whole <= 0) return "0." + std::string(size_t(-whole), '0') + digits;
  if (size_t(whole) < digits.size()) return digits.insert(size_t(whole), 1, '.');
  return digits.append(size_t(whole) - digits.size(), '0');
}

template <class T>
inline void print_scalar(T value) {
  std::string text;
  if constexpr (std::is_same_v<T, bool>) text = value ? "true" : "false";
  else if constexpr (std::is_integral_v<T>) text = std::to_string(value);
  else text = float_text(value);
  print_bytes(text.data(), text.size());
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

// One access to global memory. nvcc may merge a plain assignment with narrow stores in another arm.
template <int length, class T>
__device__ __forceinline__ void store_aligned(T* first, const Run<T, length>& run) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof run == 16) {
    uint4 words;
    memcpy(&words, &run, sizeof run);
    return __stwb(reinterpret_cast<uint4*>(first), words);
  }
#endif
  *reinterpret_cast<Run<T, length>*>(first) = run;
}

template <int length, class T>
__device__ __forceinline__ void store_run(T* first, const Run<T, length>& run, int count) {
  if (is_whole_run<length>(first, count)) return store_aligned(first, run);
#pragma unroll
  for (int k = 0; k < length; ++k) {
    if (k < count) first[k] = run.at[k];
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

template <int k, class Element, int length>
__device__ __forceinline__ auto run_of_field(const Run<Element, length>& elements) {
  Run<decltype(field_of<k>(Element{})), length> run;
#pragma unroll
  for (int n = 0; n < length; ++n) run.at[n] = field_of<k>(elements.at[n]);
  return run;
}

template <class... Rest>
__host__ __device__ constexpr int64_t longest(int64_t most, Rest... rest) {
  ((most = rest > most ? rest : most), ...);
  return most;
}

// Thread 0 calls `advance(k, element)` in order. The `feeders` after its warp call `load`.
template <class T, int feeders, int rows, int length, class Load, class Advance>
__device__ void relay_fold(int64_t extent, Load load, Advance advance) {
  constexpr int runs = feeders * rows, size = runs * length;
  __shared__ Run<T, length> halves[2][runs];
  int half = 0;
  for (int64_t first = -size; first < extent; first += size, half ^= 1) {
    if (threadIdx.x >= 32) {
      for (int k = threadIdx.x - 32; k < runs; k += feeders) {
        const int64_t at = first + size + k * length;
        Run<T, length> run = {};
        if (at < extent) load(at, at_most(extent - at, length), run);
        halves[half ^ 1][k] = run;
      }
    } else if (threadIdx.x == 0 && first >= 0) {
      const int count = at_most(extent - first, size);
#pragma unroll 32
      for (int k = 0; k < count / length; ++k) {
        const Run<T, length> run = halves[half][k];
#pragma unroll
        for (int n = 0; n < length; ++n) advance(first + k * length + n, run.at[n]);
      }
      for (int k = count - count % length; k < count; ++k) {
        advance(first + k, halves[half][k / length].at[k % length]);
      }
    }
    __syncthreads();
  }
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

// A ring of slots, each with an operand for each step of a pass and each `x`, which is a row
// (`axis` 0) or a column of the tile. The spare elements spread the steps over the banks.
template <class T, class Shape, int axis>
struct alignas(16) Staged {
  static constexpr int pitch = Shape::template side<axis> + 4, slot = Shape::depth * pitch;
  T at[Shape::stages * slot];
};

// What both kinds of panel do. Neighbouring lanes fill it `along_k`, or else along `x`.
//
// Columns change places in pairs. A result and its column's operand then lie in different banks of
// registers, though both move in aligned runs.
template <bool along_k, class T, class Shape, int axis, int most_lanes = 32>
struct Panel {
  using Ring = Staged<T, Shape, axis>;
  static constexpr int side = Shape::template side<axis>, cells = Shape::template cells<axis>;
  static constexpr int run = Shape::template run<axis>;
  static constexpr int length = along_k ? Shape::depth : side;
  static constexpr int lines = along_k ? side : Shape::depth;
  // For a line. Eight along `k` meet no conflict, and more are needed only if there are few lines.
  static constexpr int lanes =
      along_k ? longest(8, Shape::threads / side) : side < most_lanes ? side : most_lanes;
  static_assert(length % lanes == 0 && lines % (Shape::threads / lanes) == 0);

  const Shape& tile;
  T *reading, *writing;  // the thread's first places in the slots of two passes
  Run<T, run> operands[2][cells / run] = {};

  __device__ Panel(const Shape& shape, Ring& ring)
      : tile(shape),
        reading(ring.at + (Shape::stages - 1) * Ring::slot + shape.place[axis] * run),
        writing(ring.at + d() * Ring::pitch + (x() ^ axis)) {}

  // How far it is to the slot of `pass` from that of the pass before.
  __device__ static int turn_to(uint32_t pass) {
    return pass % Shape::stages ? Ring::slot : (1 - Shape::stages) * Ring::slot;
  }

  __device__ static int own_line() { return lanes == Shape::threads ? 0 : threadIdx.x / lanes; }
  __device__ static int x() { return along_k ? own_line() : threadIdx.x % lanes; }
  __device__ static int d() { return along_k ? threadIdx.x % lanes : own_line(); }

  // Calls `put(to, dx, dd)` for each of the thread's places `(x() + dx, d() + dd)` in `pass`.
  template <class Put>
  __device__ __forceinline__ void fill(uint32_t pass, Put put) {
#pragma unroll
    for (int line = 0; line < lines; line += Shape::threads / lanes) {
#pragma unroll
      for (int n = 0; n < length; n += lanes) {
        const int dx = along_k ? line : n, dd = along_k ? n : line;
        put(writing + dd * Ring::pitch + dx, dx, dd);
      }
    }
    writing += turn_to(pass + 1);
  }

  __device__ void enter(uint32_t pass) { reading += turn_to(pass); }

  // Of the operand of the thread's `n`th row or column, which begins a run.
  __device__ const T* place(int step, int n) const {
    return reading + step * Ring::pitch + n * (side / cells);
  }

  // The operands of a step go to one of two sets of registers.
  __device__ __forceinline__ void read(int step, int set) {
#pragma unroll
    for (int n = 0; n < cells; n += run) {
      operands[set][n / run] = *reinterpret_cast<const Run<T, run>*>(place(step, n));
    }
  }

  template <class Cell>
  __device__ __forceinline__ T operand(int set, Cell cell) const {
    const int n = axis == 0 ? cell.r : cell.c;
    return operands[set][n / run].at[(n % run) ^ axis];
  }
};

// The operand `compute(x, k)`, made just before its pass. Past an edge or the last step it repeats.
template <bool along_k, class T, class Shape, int axis, class Compute>
struct ComputedPanel : Panel<along_k, T, Shape, axis> {
  Compute compute;

  template <bool>
  __device__ void request(uint32_t, int32_t) {}

  __device__ __forceinline__ void complete(uint32_t pass, int32_t left) {
    const int32_t first = pass * Shape::depth;
    this->fill(pass, [&](T* to, int dx, int dd) {
      const int32_t k = first + at_most(this->d() + dd, left - 1);
      *to = compute(this->tile.clamped(axis, this->x() + dx), k);
    });
  }
};

template <bool along_k, class T, class Shape, int axis, class Compute>
__device__ auto computed_panel(const Shape& tile, Staged<T, Shape, axis>& staged, Compute compute) {
  return ComputedPanel<along_k, T, Shape, axis, Compute>{{tile, staged}, compute};
}

// The operand `base[x * x_stride + k * k_stride]`, copied passes ahead and never in a register.
// Past the edge nothing is copied, and the results that read there are not kept.
template <bool along_k, class T, class Shape, int axis>
struct CopiedPanel : Panel<along_k, T, Shape, axis> {
  const T* next;
  int64_t x_stride, k_stride;

  template <bool is_full>
  __device__ __forceinline__ void request(uint32_t pass, int32_t left) {
    const int32_t beyond = this->tile.extent[axis] - this->tile.origin[axis] - this->x();
    this->fill(pass, [&](T* to, int dx, int dd) {
      const bool exists = is_full | ((dx < beyond) & (dd < left - this->d()));
      copy_ahead(to, next + dx * x_stride + dd * k_stride, exists);
    });
    next += Shape::depth * k_stride;
  }

  __device__ void complete(uint32_t, int32_t) {}
};

// Only whole words can be copied so.
template <bool along_k, class T, class Shape, int axis>
__device__ auto strided_panel(const Shape& tile, Staged<T, Shape, axis>& staged, const T* base,
                              int64_t x_stride, int64_t k_stride) {
  if constexpr (sizeof(T) < 4) {
    const auto read = [=](int32_t x, int32_t k) { return base[x * x_stride + k * k_stride]; };
    return computed_panel<along_k>(tile, staged, read);
  } else {
    using Copied = CopiedPanel<along_k, T, Shape, axis>;
    const int64_t x = int64_t(tile.origin[axis]) + Copied::x();
    return Copied{{tile, staged}, base + x * x_stride + Copied::d() * k_stride, x_stride, k_stride};
  }
}

// One result of a thread: its place among the thread's registers and in the whole, and its step.
struct Cell {
  int r, c;
  int32_t i, j, k;
};

// `height` by `width` results, of which a thread has `rows` by `columns`, in runs of `neighbours`.
// Shared memory holds `slots` passes of `steps` steps. Axis 0 counts rows, and axis 1 columns.
template <int height, int width, int rows, int columns, int neighbours, int steps, int slots,
          bool suits_tensor_cores = false>
struct Tile {
  static constexpr int depth = steps, stages = slots, threads = height / rows * (width / columns);
  static constexpr int lanes_in_row = suits_tensor_cores ? 4 : 8;
  static constexpr int lanes_apart = suits_tensor_cores ? 1 : 2;  // of neighbours in a row
  static_assert(height / rows * lanes_in_row % 32 == 0, "a warp must fit in the tile");
  template <int axis>
  static constexpr int side = axis ? width : height;
  template <int axis>
  static constexpr int cells = axis ? columns : rows;
  template <int axis>
  static constexpr int run = cells<axis> < neighbours ? cells<axis> : neighbours;

  template <class T>
  struct Cells {
    T at[rows][columns];
    __device__ T& operator[](Cell cell) { return at[cell.r][cell.c]; }

    template <int length>
    __device__ __forceinline__ Run<T, length> neighbours_from(int r, int c) const {
      Run<T, length> some;
#pragma unroll
      for (int n = 0; n < length; ++n) some.at[n] = at[r][c + n];
      return some;
    }
  };

  int32_t extent[2], origin[2];
  int place[2];  // of the thread among the block's
  int64_t batch;
  bool is_inside;  // it reaches past no edge

  // The block has `span` columns, and starts with the first tile of them.
  __device__ Tile(int64_t all_rows, int64_t all_columns, int32_t span = width)
      : extent{int32_t(all_rows), int32_t(all_columns)} {
    const unsigned across = ceil_div(all_columns, span), down = ceil_div(all_rows, height);
    origin[0] = blockIdx.x / across % down * height, origin[1] = blockIdx.x % across * span;
    batch = blockIdx.x / across / down;
    is_inside = extent[0] - origin[0] >= height && extent[1] - origin[1] >= width;
    constexpr int warps_across = width / columns / lanes_in_row;
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    if constexpr (suits_tensor_cores) {
      place[0] = warp / warps_across * 8 + lane / 4, place[1] = warp % warps_across * 4 + lane % 4;
    } else {  // lanes in a zigzag, 4 by 8, read shared memory in the fewest transactions
      place[0] = warp / warps_across * 4 + lane / 16 * 2 + lane % 2;
      place[1] = warp % warps_across * 8 + lane / 2 % 8;
    }
  }

  // How far the thread's `n`th row or column is from the tile's origin.
  template <int axis>
  __device__ int offset(int n) const {
    return (n / run<axis> * (side<axis> / cells<axis>) + place[axis]) * run<axis> + n % run<axis>;
  }

  // Past the edge a thread repeats the last row or column, so that every read is in range.
  __device__ int32_t clamped(int axis, int offset) const {
    return origin[axis] + at_most(offset, extent[axis] - 1 - origin[axis]);
  }

  template <class Visit>
  __device__ __forceinline__ void each_cell(Visit visit, int32_t k = 0) const {
#pragma unroll
    for (int r = 0; r < rows; ++r) {
#pragma unroll
      for (int n = 0; n < columns; ++n) {
        const int c = r % 2 ? columns - 1 - n : n;  // turning round reuses an operand
        visit(Cell{r, c, clamped(0, offset<0>(r)), clamped(1, offset<1>(c)), k});
      }
    }
  }

  template <class Test>
  __device__ __forceinline__ bool any_cell(Test test) const {
    bool passes = false;
    each_cell([&](Cell cell) { passes |= test(cell); });
    return __syncthreads_or(passes);
  }

  // Sends for the operands of `pass`, from whose start `left` steps are left.
  template <class... Panels>
  __device__ __forceinline__ void request([[maybe_unused]] uint32_t pass, int32_t left,
                                          Panels&... panels) const {
    // With few cells, tests that the compiler can spread among the steps cost less than a branch.
    const bool is_full = rows * columns >= 64 && is_inside && left >= depth;
    if (is_full) (panels.template request<true>(pass, left), ...);
    else (panels.template request<false>(pass, left), ...);
    end_copy_group();
  }

  template <class... Panels>
  __device__ __forceinline__ void open(int32_t count, Panels&... panels) const {
#pragma unroll 1
    for (int pass = 0; pass < stages - 1; ++pass) {
      if (pass * depth < count) request(pass, count - pass * depth, panels...);
      else end_copy_group();  // no later request copies anything either
    }
  }

  // Waits for the operands of `pass`, and sends for more to fill the slot of the pass before it.
  template <class... Panels>
  __device__ __forceinline__ void enter(uint32_t pass, int32_t left, Panels&... panels) const {
    (panels.complete(pass, left), ...);
    await_copy_groups<stages - 2>();
    __syncthreads();
    (panels.enter(pass), ...);
    request(pass + stages - 1, left - (stages - 1) * depth, panels...);
  }

  // Calls `step(cell, operands...)` for each cell, by rising `cell.k`.
  template <class Step, class... Panels>
  __device__ __forceinline__ void fold(int32_t count, Step step, Panels... panels) const {
    const auto read = [&](int d, int set) { (panels.read(d, set), ...); };
    const auto take = [&](int32_t k, int set) {
      each_cell([&](Cell cell) { step(cell, panels.operand(set, cell)...); }, k);
    };
    in_passes<1>(count, read, take, step, panels...);
  }

  // In a whole pass, `take(k, set)` does `stride` steps while `read(d, set)` fills the other set of
  // registers for the next ones. The steps that remain go singly.
  template <int stride, class Read, class Take, class Step, class... Panels>
  __device__ __forceinline__ void in_passes(int32_t count, Read read, Take take, Step step,
                                            Panels&... panels) const {
    if (count == 0) return;
    open(count, panels...);
    enter(0, count, panels...);
    read(0, 0);
    int32_t left = count;  // the only counter, as the largest tile has no register to spare
    while (left >= depth) {
      const int32_t first = count - left;
#pragma unroll
      for (int d = 0; d < depth; d += stride) {
        if (d == depth - stride) {
          left -= depth;
          enter(uint32_t(count - left) / depth, left, panels...);
        }
        read((d + stride) % depth, (d / stride + 1) % 2);
        take(first + d, d / stride % 2);
      }
    }
#pragma unroll 1
    for (int d = 0; d < count % depth; ++d) {
      (panels.read(d, 0), ...);
      each_cell([&](Cell cell) { step(cell, panels.operand(0, cell)...); }, count - left + d);
    }
  }

  __device__ int64_t position(int64_t matrix, int64_t i, int64_t j) const {
    return (matrix * extent[0] + i) * extent[1] + j;
  }

  template <class T>
  __device__ __forceinline__ void store(T* matrices, const Cells<T>& results) const {
#pragma unroll
    for (int r = 0; r < rows; ++r) {
#pragma unroll
      for (int c = 0; c < columns; c += run<1>) {
        const int64_t i = int64_t(origin[0]) + offset<0>(r), j = int64_t(origin[1]) + offset<1>(c);
        if (i >= extent[0] || j >= extent[1]) continue;
        const auto some = results.template neighbours_from<run<1>>(r, c);
        store_run(matrices + position(batch, i, j), some, at_most(extent[1] - j, run<1>));
      }
    }
  }
};

// `slots` runs of `length` elements, which start at `first` and then `gap` elements apart. Unless
// it `is_whole`, only `count` elements from `first` on exist, and the others must not trap.
template <int slots_, int length_, bool is_whole_ = false, bool may_trap_ = false>
struct Share {
  static constexpr int slots = slots_, length = length_, size = slots * length;
  static constexpr bool is_whole = is_whole_, may_trap = may_trap_;
  int64_t first;
  int gap, count;

  // How far the `n`th element is from the first.
  __device__ int at(int n) const { return n / length * gap + n % length; }
  __device__ bool has(int n) const { return is_whole || at(n) < count; }

  // Whether each run that exists at all can move in one access.
  template <class T>
  __device__ bool fits(const T* array) const {
    return (is_whole || count % length == 0) && is_whole_run<length>(array + first, length);
  }
};

template <class T, class Share>
struct Values {
  using Element = T;
  Run<T, Share::length> run[Share::slots];
  __device__ T& operator[](int n) { return run[n / Share::length].at[n % Share::length]; }
};

// Runs start at multiples of their length in the whole array, so a row's first may be short.
template <int length>
__host__ __device__ int64_t runs_in_row(int64_t extent) {
  return extent % length == 0 ? extent / length : ceil_div(extent + length - 1, length);
}

template <int length, bool may_trap = false>
__device__ Share<1, length, false, may_trap> run_of_row(int64_t run, int64_t extent,
                                                        int64_t start) {
  if (extent % length == 0) return {run * length, length, length};
  const int64_t first = run * length - (start & (length - 1));
  const int count = at_most(extent - first, length);
  return {first < 0 ? 0 : first, length, first < 0 ? count + int(first) : count};
}

template <class Share, class Element, class... Operands>
__device__ __forceinline__ auto elements_of(Share share, Element element, Operands... operands) {
  Values<decltype(element(0, operands[0]...)), Share> values = {};
#pragma unroll
  for (int n = 0; n < Share::size; ++n) {
    if ((Share::may_trap || n % Share::length == 0) && !share.has(n)) break;
    // Repeating the last element is as safe as that element, and costs less than a branch.
    const int at = Share::may_trap || share.has(n) ? share.at(n) : share.count - 1;
    values[n] = element(int32_t(share.first + at), operands[n]...);
  }
  return values;
}

// The source of `element(k, sources[k]...)`.
template <class Element, class... Sources>
__device__ __forceinline__ auto each_of(Element element, Sources... sources) {
  return [=](auto share) { return elements_of(share, element, sources(share)...); };
}

template <class Share, class T>
__device__ __forceinline__ void store_share(Share share, Values<T, Share> values, T* array) {
  if (share.fits(array)) {
#pragma unroll
    for (int n = 0; n < Share::size; n += Share::length) {
      T* first = array + share.first + share.at(n);
      if (share.has(n)) store_aligned(first, values.run[n / Share::length]);
    }
  } else {
#pragma unroll
    for (int n = 0; n < Share::size; ++n) {
      if (share.has(n)) (array + share.first)[share.at(n)] = values[n];
    }
  }
}

// Writes each field of the values, from the `k`th on, to its own array.
template <int k = 0, class Share, class Element, class Array, class... Rest>
__device__ __forceinline__ void store_values(Share share, const Values<Element, Share>& values,
                                             Array array, Rest... rest) {
  if constexpr (k + sizeof...(rest) == 0) {
    store_share(share, values, array);
  } else {
    Values<decltype(field_of<k>(Element{})), Share> field;
#pragma unroll
    for (int slot = 0; slot < Share::slots; ++slot) {
      field.run[slot] = run_of_field<k>(values.run[slot]);
    }
    store_share(share, field, array);
  }
  if constexpr (sizeof...(rest) > 0) store_values<k + 1>(share, values, rest...);
}

// ---- Kernels ----

namespace kernels {

// matmul_core.mapal:5  cells -> map { t -> t % 251 - 125 -> widen_f32 } -> left;
// A thread for every 4 elements.
__global__ void __launch_bounds__(256) main_left(float* __restrict__ left,
    float* __restrict__ right) {
  const int64_t run = thread_rank();
  if (run >= ceil_div(16777216, 4)) return;
  const auto elements = each_of([&](int32_t t) -> Fields<float, float> {
    const float t2 = convert<float>(wrapping_sub(wrapping_rem(t, 251), 125));
    // matmul_core.mapal:6  cells -> map { t -> t % 241 - 120 -> widen_f32 } -> right;
    const float t3 = convert<float>(wrapping_sub(wrapping_rem(t, 241), 120));
    return make_fields(t2, t3);
  });
  const auto share = run_of_row<4>(run, 16777216, 0);
  store_values(share, elements(share), left, right);
}

// matmul_core.mapal:8  cells -> map { t ->
// A block for each 128 x 128 tile of results.
__global__ void __launch_bounds__(256, 2) main_product(float* __restrict__ product,
    const float* __restrict__ left, const float* __restrict__ right) {
  using Shape = Tile<128, 128, 8, 8, 4, 16, 2>;
  const Shape tile(4096, 4096);
  __shared__ Staged<float, Shape, 0> left_staged;
  const auto left_panel = strided_panel<true>(tile, left_staged, left, 4096, 1);
  __shared__ Staged<float, Shape, 1> right_staged;
  const auto right_panel = strided_panel<false>(tile, right_staged, right, 1, 4096);
  Shape::Cells<float> cells;
  tile.each_cell([&](Cell cell) {
    cells[cell] = 0.0f;
  });
  tile.fold(4096, [&](Cell cell, float left_panel_k, float right_panel_k) {
    const float acc = cells[cell];
    // matmul_core.mapal:9  (0.0, inner) -> fold { acc, k -> acc + left[t / 4096 * 4096 + k] * ...
    cells[cell] = add(acc, mul(left_panel_k, right_panel_k));
  }, left_panel, right_panel);
  tile.store(product, cells);
}

// matmul_core.mapal:12  (0.0, inner) -> fold { acc, k -> acc + product[k * 4097] } -> println;
// Thread 0 folds in order, while the other warps prepare the next elements.
__global__ void __launch_bounds__(288) main_fold(float* __restrict__ out,
    const float* __restrict__ product) {
  const auto load = [&]([[maybe_unused]] int64_t first, int count, auto& run) {
    #pragma unroll
    for (int n = 0; n < 4; ++n) {
      if (n >= count) break;
      const int32_t k = int32_t(first + n);
      run.at[n] = product[wrapping_mul(k, 4097)];
    }
  };
  float acc = 0.0f;
  const auto advance = [&]([[maybe_unused]] int64_t at, float element) {
    acc = add(acc, element);
  };
  relay_fold<float, 256, 4, 4>(4096, load, advance);
  if (threadIdx.x == 0) {
    out[0] = acc;
  }
}

}  // namespace kernels

// ---- Host code ----

inline Bytes main_entry_scratch() {
  return larger_of(bytes_of<float>(16777216),
      bytes_of<float>()) + bytes_of<float>(16777216) + bytes_of<float>(16777216);
}

// matmul_core.mapal:2  fn main() {
inline void main_entry(Context& ctx) {
  Arena arena = reserve_arena(ctx, main_entry_scratch());
  void* slot = arena.take(larger_of(bytes_of<float>(16777216), bytes_of<float>()));
  float* left = static_cast<float*>(slot);
  float* buffer = static_cast<float*>(slot);
  float* right = arena.take<float>(bytes_of<float>(16777216));
  float* product = arena.take<float>(bytes_of<float>(16777216));
  // matmul_core.mapal:5  cells -> map { t -> t % 251 - 125 -> widen_f32 } -> left;
  launch_kernel(ctx, "main_left", kernels::main_left, ceil_div(ceil_div(16777216, 4), 256), 256,
      left, right);
  // matmul_core.mapal:7  () -> time -> start;
  const double start = clock_ms(ctx);
  // matmul_core.mapal:8  cells -> map { t ->
  launch_kernel(ctx, "main_product", kernels::main_product, 1024, 256, product, left, right);
  // matmul_core.mapal:11  () -> time -> stop;
  const double stop = clock_ms(ctx);
  // matmul_core.mapal:12  (0.0, inner) -> fold { acc, k -> acc + product[k * 4097] } -> println;
  launch_kernel(ctx, "main_fold", kernels::main_fold, 1, 288, buffer, product);
  const float t = read_back(ctx, buffer);
  print_scalar(t);
  print_text("\n");
  // matmul_core.mapal:13  stop - start -> println;
  print_scalar(sub(stop, start));
  print_text("\n");
  wait_for_device(ctx);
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
  std::fflush(stdout);
  return int(status);
}

}  // namespace mapal_matmul_core

// ---- C interface ----

// Owns the scratch memory and the last error. One host thread may use it at a time.
struct matmul_core_context : mapal_matmul_core::CallerContext<mapal_matmul_core::Context> {};

extern "C" int matmul_core_context_create(matmul_core_context** context) {
  if (!context) return 2;
  *context = new (std::nothrow) matmul_core_context;
  return *context ? 0 : 102;
}

extern "C" void matmul_core_context_destroy(matmul_core_context* context) { delete context; }

extern "C" const char* matmul_core_context_error(const matmul_core_context* context) {
  return context ? context->error : "error: the context is null";
}

extern "C" int matmul_core_main(matmul_core_context* context, cudaStream_t stream) {
  return mapal_matmul_core::status_of_call(context, [&](mapal_matmul_core::Context& ctx) {
    ctx.begin(stream);
    mapal_matmul_core::main_entry(ctx);
  });
}
