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

// extremes.mapal:5  (Range { low: INF, high: -INF }, ranges) -> reduce { a, b ->
// A block for each tile of the tree.
__global__ void __launch_bounds__(256) hull_reduce(const float* __restrict__ ranges_low,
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
  const auto root = TreeTile<Fields<float, float>, 8, 4, 4>::reduce(blockIdx.x, N, load, combine);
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
      4>>(make_fields(from_bits<float>(0x7f800000u), from_bits<float>(0xff800000u)), subtrees,
      ceil_div(N, 4096), combine);
  if (threadIdx.x == 0) {
    out[0] = field_of<0>(root);
    out2[0] = field_of<1>(root);
  }
}

}  // namespace kernels

// ---- Host code ----

inline Bytes hull_entry_scratch(int64_t N) {
  return bytes_of<Fields<float, float>>(ceil_div(N, 4096));
}

// extremes.mapal:4  pub fn hull<N>(ranges: [Range; N]) -> Range {
inline void hull_entry(Context& ctx, int64_t N, const float* ranges_low, const float* ranges_high,
    float* result, float* result2) {
  Arena arena = reserve_arena(ctx, hull_entry_scratch(N));
  // extremes.mapal:5  (Range { low: INF, high: -INF }, ranges) -> reduce { a, b ->
  launch_kernel(ctx, "hull_reduce", kernels::hull_reduce, ceil_div(N, 4096), 256, ranges_low,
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
