// Compiled by mapalc from centre.mapal.
// Build it with: nvcc -c centre.cu
// Its results are the same, bit for bit, on every GPU and with any compiler flags.

#include <cuda_runtime.h>

#include <cstdint>
#include <cstring>
#include <exception>
#include <new>
#include <string>
#include <type_traits>

namespace mapal_centre {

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
__host__ __device__ inline T divide(T a, T b) {
#ifdef __CUDA_ARCH__
  T c;
  if constexpr (sizeof(T) == 4) asm("div.rn.f32 %0, %1, %2;" : "=f"(c) : "f"(a), "f"(b));
  if constexpr (sizeof(T) == 8) asm("div.rn.f64 %0, %1, %2;" : "=d"(c) : "d"(a), "d"(b));
  return c;
#else
  return unfused(a / b);
#endif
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

// The `value` of another lane, counted round the warp. Every lane must call it.
template <class T>
__device__ __forceinline__ T from_lane(T value, int lane) {
  uint32_t words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof value);
  for (uint32_t& word : words) word = __shfl_sync(0xffffffff, word, lane & 31);
  memcpy(&value, words, sizeof value);
  return value;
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

  // Thread 0 gets the result.
  template <class Load, class Combine>
  __device__ static T reduce(int64_t tile, int64_t extent, Load load, Combine combine) {
    __shared__ T of_warp[warps];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const int64_t first = tile * size + warp * warp_size;
    const int count = at_most(extent - tile * size, size);
    // A constant count lets the compiler drop the tests from all tiles but the last.
    const T own = count == size ? warp_tree(first, warp_size, load, combine)
                                : warp_tree(first, count - warp * warp_size, load, combine);
    if (lane == 0) of_warp[warp] = own;
    __syncthreads();
    if (warp > 0) return own;
    return shuffle_tree<warps>(of_warp[lane % warps], warp_size, count, combine);
  }

  template <class Load, class Combine>
  __device__ __forceinline__ static T warp_tree(int64_t first, int count, Load load,
                                                Combine combine) {
    const int start = threadIdx.x % 32 * run_length;
    Run<T, run_length> runs[rows] = {};
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      const int at = row * row_size + start;
      if (at < count) load(first + at, at_most(count - at, run_length), runs[row]);
    }
    Run<T, rows> of_row;
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      const int left = count - row * row_size;
      const T own = register_tree(runs[row], 1, left - start, combine);
      of_row.at[row] = shuffle_tree<32>(own, run_length, left, combine);
    }
    return register_tree(of_row, row_size, count, combine);
  }
};

// One block reduces the tiles' results in place, and puts `first_value` on their left.
template <class Tile, class T, class Combine>
__device__ T finish_tree(T first_value, T* subtrees, int64_t count, Combine combine) {
  const auto load = [&](int64_t first, int length, auto& run) {
    run = load_run<Tile::row_size / 32>(subtrees + first, length);
  };
  for (; count > 1; count = ceil_div(count, Tile::size)) {
    for (int64_t tile = 0; tile * Tile::size < count; ++tile) {
      const T root = Tile::reduce(tile, count, load, combine);
      if (threadIdx.x == 0) subtrees[tile] = root;
      __syncthreads();
    }
  }
  return count == 0 ? first_value : combine(first_value, subtrees[0]);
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

// centre.mapal:3  (0.0, xs) -> reduce { a, b -> a + b } -> total;
// A block for each tile of the tree.
__global__ void __launch_bounds__(256) centre_total(const double* __restrict__ xs, int64_t N,
    double* __restrict__ subtrees) {
  const auto load = [&]([[maybe_unused]] int64_t first, int count, auto& run) {
    const auto xs_run = load_run<2>(xs + first, count);
    #pragma unroll
    for (int n = 0; n < 2; ++n) {
      if (n >= count) break;
      run.at[n] = xs_run.at[n];
    }
  };
  const auto combine = [&](double left, double right) {
    return add(left, right);
  };
  const auto root = TreeTile<double, 8, 8, 2>::reduce(blockIdx.x, N, load, combine);
  if (threadIdx.x == 0) subtrees[blockIdx.x] = root;
}

// centre.mapal:3  (0.0, xs) -> reduce { a, b -> a + b } -> total;
// One block joins the tiles' subtrees.
__global__ void __launch_bounds__(1024) centre_total_root(double* __restrict__ total_out, int64_t N,
    double* __restrict__ subtrees) {
  const auto combine = [&](double left, double right) {
    return add(left, right);
  };
  const auto root = finish_tree<TreeTile<double, 32, 8, 2>>(0.0, subtrees, ceil_div(N, 4096),
      combine);
  if (threadIdx.x == 0) {
    total_out[0] = root;
  }
}

// centre.mapal:4  total / N as f64 -> mean;
__global__ void __launch_bounds__(1) centre_mean(double* mean_out, const double* total_cell,
    double input) {
  const double total = *total_cell;
  const double mean = divide(total, input);
  mean_out[0] = mean;
}

// centre.mapal:5  xs -> map { x -> x - mean } -> ret;
// A thread for every 2 elements.
__global__ void __launch_bounds__(256) centre_map(double* __restrict__ out,
    const double* __restrict__ xs, const double* __restrict__ mean_cell, int64_t N) {
  const double mean = *mean_cell;
  const int64_t run = thread_rank();
  if (run >= (N + 1) / 2) return;
  const int64_t first = run * 2;
  const int count = at_most(N - first, 2);
  Run<double, 2> out_run = {};
  const auto xs_run = load_run<2>(xs + first, count);
  #pragma unroll
  for (int n = 0; n < 2; ++n) {
    if (n >= count) break;
    const double x = xs_run.at[n];
    out_run.at[n] = sub(x, mean);
  }
  store_run(out + first, out_run, count);
}

}  // namespace kernels

// ---- Host code ----

inline Bytes centre_entry_scratch(int64_t N) {
  return bytes_of<double>() + bytes_of<double>() + bytes_of<double>(ceil_div(N, 4096));
}

// centre.mapal:2  pub fn centre<N>(xs: [f64; N]) -> [f64; N] {
inline void centre_entry(Context& ctx, int64_t N, const double* xs, double* result) {
  Arena arena = reserve_arena(ctx, centre_entry_scratch(N));
  double* total = arena.take<double>(bytes_of<double>());
  double* mean = arena.take<double>(bytes_of<double>());
  // centre.mapal:3  (0.0, xs) -> reduce { a, b -> a + b } -> total;
  launch_kernel(ctx, "centre_total", kernels::centre_total, ceil_div(N, 4096), 256, xs, N,
      reinterpret_cast<double*>(arena.next));
  launch_kernel(ctx, "centre_total_root", kernels::centre_total_root, 1, 1024, total, N,
      reinterpret_cast<double*>(arena.next));
  // centre.mapal:4  total / N as f64 -> mean;
  launch_kernel(ctx, "centre_mean", kernels::centre_mean, 1, 1, mean, total,
      convert<double>(int32_t(N)));
  // centre.mapal:5  xs -> map { x -> x - mean } -> ret;
  launch_kernel(ctx, "centre_map", kernels::centre_map, ceil_div((N + 1) / 2, 256), 256, result, xs,
      mean, N);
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

}  // namespace mapal_centre

// ---- C interface ----

// Owns the scratch memory and the last error. One host thread may use it at a time.
struct centre_context : mapal_centre::CallerContext<mapal_centre::Context> {
  static void check_centre(int64_t N) {
    mapal_centre::check_dimension(N, "error: the size `N` of `centre`");
  }
};

extern "C" int centre_context_create(centre_context** context) {
  if (!context) return 2;
  *context = new (std::nothrow) centre_context;
  return *context ? 0 : 102;
}

extern "C" void centre_context_destroy(centre_context* context) { delete context; }

extern "C" const char* centre_context_error(const centre_context* context) {
  return context ? context->error : "error: the context is null";
}

extern "C" int centre_centre(centre_context* context, cudaStream_t stream, int64_t N,
    const double* xs, double* result) {
  return mapal_centre::status_of_call(context, [&](mapal_centre::Context& ctx) {
    centre_context::check_centre(N);
    ctx.begin(stream);
    mapal_centre::centre_entry(ctx, N, xs, result);
  });
}
