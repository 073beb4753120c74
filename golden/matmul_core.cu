// Compiled by mapalc from matmul_core.mapal.
// Build it with: nvcc -c matmul_core.cu
// Its results are the same, bit for bit, on every GPU and with any compiler flags.

#include <cuda_runtime.h>

#include <charconv>
#include <chrono>
#include <cstdint>
#include <cstdio>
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
  std::string message = std::string("error: ") + call + " failed: " + cudaGetErrorString(error);
  if (error == cudaErrorNoDevice || error == cudaErrorInsufficientDriver) {
    message += "; this program needs an NVIDIA GPU and a driver as new as the nvcc that built it";
  }
  throw Failure{Status::broken, message};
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

inline void wait_for_device(Context& ctx) {
  if (ctx.is_busy) check_cuda(cudaStreamSynchronize(ctx.stream), "cudaStreamSynchronize");
  ctx.is_busy = false;
}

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
T read_back(Context& ctx, const T* from) {
  T value{};
  transfer_elements(ctx, &value, from, 1, cudaMemcpyDeviceToHost);
  wait_for_device(ctx);
  return value;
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

// One result of a thread: its place among the thread's registers, and in the whole.
struct Cell {
  int r, c;
  int32_t i, j, k;
};

// `cells` by `cells` results for each thread, in runs of four.
template <int cells>
struct Tile {
  static constexpr int side = 16 * cells, depth = 1024 / side;
  template <class T>
  using Staged = Run<T, 4>[2][depth][side / 4 + 1];  // the spare run spreads writes over banks

  int32_t extent[2], origin[2];  // of rows, then of columns
  int run[2];                    // the thread's first run within the tile
  int64_t batch;

  __device__ Tile(int64_t rows, int64_t columns) : extent{int32_t(rows), int32_t(columns)} {
    const unsigned across = ceil_div(columns, side), down = ceil_div(rows, side);
    origin[0] = blockIdx.x / across % down * side, origin[1] = blockIdx.x % across * side;
    batch = blockIdx.x / across / down;
    // Lanes in a zigzag read shared memory in the fewest transactions.
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    run[0] = warp / 2 * 4 + lane / 16 * 2 + lane % 2, run[1] = warp % 2 * 8 + lane / 2 % 8;
  }

  // How far the thread's `n`th result is from the tile's origin.
  __device__ int offset(int axis, int n) const { return n / 4 * 64 + run[axis] * 4 + n % 4; }

  // Past the edge a thread repeats the last row or column, so that every read is in range.
  __device__ int32_t clamped(int axis, int offset) const {
    return origin[axis] + at_most(offset, extent[axis] - 1 - origin[axis]);
  }

  template <class Visit>
  __device__ __forceinline__ void each_cell(Visit visit, int32_t k = 0) const {
#pragma unroll
    for (int r = 0; r < cells; ++r) {
#pragma unroll
      for (int n = 0; n < cells; ++n) {
        const int c = r % 2 ? cells - 1 - n : n;  // turning round reuses an operand
        visit(Cell{r, c, clamped(0, offset(0, r)), clamped(1, offset(1, c)), k});
      }
    }
  }

  // Calls `step(cell, operands...)` for each cell, by rising `cell.k`.
  template <class Step, class... Panels>
  __device__ __forceinline__ void fold(int64_t steps, Step step, Panels... panels) const {
    const int32_t rest = steps % depth, whole = int32_t(steps - rest);
    if ((panels.is_aligned && ...)) passes<true>(whole, step, panels...);
    else passes<false>(whole, step, panels...);
    if (rest == 0) return;
    __syncthreads();
    (panels.fetch_rest(rest), ...);
    (panels.stage(0), ...);
    __syncthreads();
#pragma unroll 1
    for (int d = 0; d < rest; ++d) {
      (panels.read(0, d, 0), ...);
      each_cell([&](Cell cell) { step(cell, panels.operand(0, cell)...); }, whole + d);
    }
  }

  // Each pass fetches the next pass's operands, and each step reads the next step's.
  template <bool is_aligned, class Step, class... Panels>
  __device__ __forceinline__ void passes(int32_t steps, Step step, Panels&... panels) const {
    if (steps == 0) return;
    (panels.template fetch<is_aligned>(), ...);
    (panels.stage(0), ...);
    __syncthreads();
    (panels.read(0, 0, 0), ...);
    for (int32_t k = 0, half = 0; k < steps; k += depth) {
      // The last pass fetches its own again: under a branch, the compiler would delay the loads.
      if (k + depth == steps) (panels.rewind(), ...);
      (panels.template fetch<is_aligned>(), ...);
#pragma unroll
      for (int d = 0; d < depth; ++d) {
        if (d == depth - 1) {
          half ^= 1;
          (panels.stage(half), ...);
          __syncthreads();
        }
        (panels.read(half, (d + 1) % depth, (d + 1) % 2), ...);
        each_cell([&](Cell cell) { step(cell, panels.operand(d % 2, cell)...); }, k + d);
      }
    }
  }

  template <class T>
  __device__ __forceinline__ void store(T* matrices, const T (&results)[cells][cells]) const {
#pragma unroll
    for (int r = 0; r < cells; ++r) {
#pragma unroll
      for (int c = 0; c < cells; c += 4) {
        const int64_t i = int64_t(origin[0]) + offset(0, r), j = int64_t(origin[1]) + offset(1, c);
        if (i >= extent[0] || j >= extent[1]) continue;
        const T* four = results[r] + c;
        store_run(matrices + (batch * extent[0] + i) * extent[1] + j,
                  Run<T, 4>{{four[0], four[1], four[2], four[3]}}, at_most(extent[1] - j, 4));
      }
    }
  }
};

// An operand at `base[x * x_stride + k * k_stride]`, where `x` is the row (`axis` 0) or the column.
// Each thread carries a run of four from there to shared memory, along `k` or along `x`.
template <class T, int cells, int axis, bool along_k>
struct Panel {
  using Shape = Tile<cells>;
  static constexpr int runs = (along_k ? Shape::depth : Shape::side) / 4;

  typename Shape::template Staged<T>& staged;
  const T* next;  // the thread's run for the next pass
  int64_t x_stride, k_stride;
  int last_x, own_run;
  bool is_aligned;  // every thread's runs move in one access each
  Run<T, 4> carried = {}, operands[2][cells / 4] = {};

  __device__ static int x() { return along_k ? threadIdx.x / runs : threadIdx.x % runs * 4; }
  __device__ static int k() { return along_k ? threadIdx.x % runs * 4 : threadIdx.x / runs; }

  __device__ Panel(const Shape& tile, typename Shape::template Staged<T>& shared, const T* base,
                   int64_t per_x, int64_t per_k)
      : staged(shared), x_stride(per_x), k_stride(per_k), own_run(tile.run[axis]) {
    const int32_t extent = tile.extent[axis];
    const int32_t start = tile.clamped(axis, x()) & (along_k ? ~0 : ~3);
    next = base + start * x_stride + k() * k_stride;
    last_x = along_k ? 0 : at_most(extent - 1 - start, 3);
    is_aligned = is_whole_run<4>(base, 4) &&
                 (along_k ? x_stride % 4 == 0 : x_stride == 1 && (k_stride | extent) % 4 == 0);
  }

  template <bool in_one_access>
  __device__ __forceinline__ void fetch() {
    if (in_one_access) carried = *reinterpret_cast<const Run<T, 4>*>(next);
    else fetch_rest(INT32_MAX);
    next += Shape::depth * k_stride;
  }

  __device__ void rewind() { next -= Shape::depth * k_stride; }

  // Past the last of `steps`, or the last row or column, a thread repeats it.
  __device__ __forceinline__ void fetch_rest(int32_t steps) {
#pragma unroll
    for (int n = 0; n < 4; ++n) {
      const int step = k() + n * along_k, ahead = (step < steps ? step : steps - 1) - k();
      carried.at[n] = next[(n < last_x ? n : last_x) * x_stride + ahead * k_stride];
    }
  }

  __device__ __forceinline__ void stage(int half) {
    if constexpr (along_k) {
#pragma unroll
      for (int n = 0; n < 4; ++n) staged[half][k() + n][x() / 4].at[x() % 4] = carried.at[n];
    } else {
      staged[half][k()][x() / 4] = carried;
    }
  }

  __device__ __forceinline__ void read(int half, int d, int turn) {
#pragma unroll
    for (int n = 0; n < cells / 4; ++n) operands[turn][n] = staged[half][d][n * 16 + own_run];
  }

  __device__ __forceinline__ T operand(int turn, Cell cell) const {
    const int n = axis == 0 ? cell.r : cell.c;
    return operands[turn][n / 4].at[n % 4];
  }
};

// ---- Kernels ----

namespace kernels {

// matmul_core.mapal:5  cells -> map { t -> t % 251 - 125 -> widen_f32 } -> left;
// A thread for every 4 elements.
__global__ void __launch_bounds__(256) main_left(float* __restrict__ left) {
  const int64_t run = thread_rank();
  if (run >= 4194304) return;
  const int64_t first = run * 4;
  const int count = at_most(16777216 - first, 4);
  Run<float, 4> left_run = {};
  #pragma unroll
  for (int n = 0; n < 4; ++n) {
    if (n >= count) break;
    const int32_t t = int32_t(first + n);
    const float t2 = convert<float>(wrapping_sub(wrapping_rem(t, 251), 125));
    left_run.at[n] = t2;
  }
  store_run(left + first, left_run, count);
}

// matmul_core.mapal:6  cells -> map { t -> t % 241 - 120 -> widen_f32 } -> right;
// A thread for every 4 elements.
__global__ void __launch_bounds__(256) main_right(float* __restrict__ right) {
  const int64_t run = thread_rank();
  if (run >= 4194304) return;
  const int64_t first = run * 4;
  const int count = at_most(16777216 - first, 4);
  Run<float, 4> right_run = {};
  #pragma unroll
  for (int n = 0; n < 4; ++n) {
    if (n >= count) break;
    const int32_t t = int32_t(first + n);
    const float t2 = convert<float>(wrapping_sub(wrapping_rem(t, 241), 120));
    right_run.at[n] = t2;
  }
  store_run(right + first, right_run, count);
}

// matmul_core.mapal:8  cells -> map { t ->
// A block for each 128 x 128 tile of results.
__global__ void __launch_bounds__(256, 2) main_product(float* __restrict__ product,
    const float* __restrict__ left, const float* __restrict__ right) {
  const Tile<8> tile(4096, 4096);
  __shared__ Tile<8>::Staged<float> left_staged;
  const Panel<float, 8, 0, true> left_panel(tile, left_staged, left, 4096, 1);
  __shared__ Tile<8>::Staged<float> right_staged;
  const Panel<float, 8, 1, false> right_panel(tile, right_staged, right, 1, 4096);
  float acc_cells[8][8];
  tile.each_cell([&](Cell cell) {
    acc_cells[cell.r][cell.c] = 0.0f;
  });
  tile.fold(4096, [&](Cell cell, float left_panel_k, float right_panel_k) {
    const float acc = acc_cells[cell.r][cell.c];
    // matmul_core.mapal:9  (0.0, inner) -> fold { acc, k -> acc + left[t / 4096 * 4096 + k] * ...
    acc_cells[cell.r][cell.c] = add(acc, mul(left_panel_k, right_panel_k));
  }, left_panel, right_panel);
  tile.store(product, acc_cells);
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
  launch_kernel(ctx, "main_left", kernels::main_left, ceil_div(4194304, 256), 256, left);
  // matmul_core.mapal:6  cells -> map { t -> t % 241 - 120 -> widen_f32 } -> right;
  launch_kernel(ctx, "main_right", kernels::main_right, ceil_div(4194304, 256), 256, right);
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
