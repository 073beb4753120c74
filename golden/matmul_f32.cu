// Compiled by mapalc from matmul_f32.mapal.
// Build it with: nvcc -c matmul_f32.cu
// Its results are the same, bit for bit, on every GPU and with any compiler flags.

#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>
#include <exception>
#include <new>
#include <string>
#include <type_traits>

namespace mapal_matmul_f32 {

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

// matmul_f32.mapal:3  a -> map { row ->
// A block for each 128 x 128 tile of results.
__global__ void __launch_bounds__(256, 2) matmul_tiles(float* __restrict__ out,
    const float* __restrict__ a, const float* __restrict__ b, int64_t M, int64_t K, int64_t N) {
  const Tile<8> tile(M, N);
  __shared__ Tile<8>::Staged<float> a_staged;
  const Panel<float, 8, 0, true> a_panel(tile, a_staged, a, K, 1);
  __shared__ Tile<8>::Staged<float> b_staged;
  const Panel<float, 8, 1, false> b_panel(tile, b_staged, b, 1, N);
  float acc_cells[8][8];
  tile.each_cell([&](Cell cell) {
    acc_cells[cell.r][cell.c] = 0.0f;
  });
  tile.fold(K, [&](Cell cell, float a_panel_k, float b_panel_k) {
    const float acc = acc_cells[cell.r][cell.c];
    // matmul_f32.mapal:5  (0.0, [0..K]) -> fold { acc, k -> acc + row[k] * b[k][j] }
    acc_cells[cell.r][cell.c] = fused_mul_add(a_panel_k, b_panel_k, acc);
  }, a_panel, b_panel);
  tile.store(out, acc_cells);
}

}  // namespace kernels

// ---- Host code ----

// matmul_f32.mapal:2  pub fn matmul<M, K, N>(a: [[f32; K]; M], b: [[f32; N]; K]) -> [[f32; ...
inline void matmul_entry(Context& ctx, int64_t M, int64_t K, int64_t N, const float* a,
    const float* b, float* result) {
  // matmul_f32.mapal:3  a -> map { row ->
  launch_kernel(ctx, "matmul_tiles", kernels::matmul_tiles, ((M + 127) / 128) * ((N + 127) / 128),
      256, result, a, b, M, K, N);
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

}  // namespace mapal_matmul_f32

// ---- C interface ----

// Owns the scratch memory and the last error. One host thread may use it at a time.
struct matmul_f32_context : mapal_matmul_f32::CallerContext<mapal_matmul_f32::Context> {
  static void check_matmul(int64_t M, int64_t K, int64_t N) {
    mapal_matmul_f32::check_dimension(M, "error: the size `M` of `matmul`");
    mapal_matmul_f32::check_dimension(K, "error: the size `K` of `matmul`");
    mapal_matmul_f32::check_dimension(N, "error: the size `N` of `matmul`");
  }
};

extern "C" int matmul_f32_context_create(matmul_f32_context** context) {
  if (!context) return 2;
  *context = new (std::nothrow) matmul_f32_context;
  return *context ? 0 : 102;
}

extern "C" void matmul_f32_context_destroy(matmul_f32_context* context) { delete context; }

extern "C" const char* matmul_f32_context_error(const matmul_f32_context* context) {
  return context ? context->error : "error: the context is null";
}

extern "C" int matmul_f32_matmul(matmul_f32_context* context, cudaStream_t stream, int64_t M,
    int64_t K, int64_t N, const float* a, const float* b, float* result) {
  return mapal_matmul_f32::status_of_call(context, [&](mapal_matmul_f32::Context& ctx) {
    matmul_f32_context::check_matmul(M, K, N);
    ctx.begin(stream);
    mapal_matmul_f32::matmul_entry(ctx, M, K, N, a, b, result);
  });
}
