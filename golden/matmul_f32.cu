// Compiled by mapalc from matmul_f32.mapal.
// Build it with: nvcc -c matmul_f32.cu
// Its results are the same, bit for bit, on every GPU and with any compiler flags.

#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <exception>
#include <initializer_list>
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

template <class... Rest>
__host__ __device__ constexpr int64_t longest(int64_t most, Rest... rest) {
  ((most = rest > most ? rest : most), ...);
  return most;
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

// A multiprocessor takes `cycles` for a step of each tile that it is given, and `idle` more in all.
struct TileCost {
  int height, width, cycles, idle;
};

// The position of the shape with which the busiest multiprocessor ends first.
inline int fastest_tile(int64_t batch, int64_t rows, int64_t columns,
                        std::initializer_list<TileCost> shapes) {
  const int processors = device_attribute(cudaDevAttrMultiProcessorCount);
  const auto time = [&](const TileCost& shape) {
    const int64_t tiles = batch * ceil_div(rows, shape.height) * ceil_div(columns, shape.width);
    return double(ceil_div(tiles, processors)) * shape.cycles + shape.idle;
  };
  const TileCost* best = shapes.begin();
  for (const TileCost& shape : shapes) best = time(shape) < time(*best) ? &shape : best;
  return int(best - shapes.begin());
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

// ---- Kernels ----

namespace kernels {

// matmul_f32.mapal:3  a -> map { row ->
// A block for each 128 x 128 tile of results.
__global__ void __launch_bounds__(256, 2) matmul_tiles_128x128(float* __restrict__ out,
    const float* __restrict__ a, const float* __restrict__ b, int64_t M, int64_t K, int64_t N) {
  using Shape = Tile<128, 128, 8, 8, 4, 16, 2>;
  const Shape tile(M, N);
  __shared__ Staged<float, Shape, 0> a_staged;
  const auto a_panel = strided_panel<true>(tile, a_staged, a, K, 1);
  __shared__ Staged<float, Shape, 1> b_staged;
  const auto b_panel = strided_panel<false>(tile, b_staged, b, 1, N);
  Shape::Cells<float> cells;
  tile.each_cell([&](Cell cell) {
    cells[cell] = 0.0f;
  });
  tile.fold(K, [&](Cell cell, float a_panel_k, float b_panel_k) {
    const float acc = cells[cell];
    // matmul_f32.mapal:5  (0.0, [0..K]) -> fold { acc, k -> acc + row[k] * b[k][j] }
    cells[cell] = fused_mul_add(a_panel_k, b_panel_k, acc);
  }, a_panel, b_panel);
  tile.store(out, cells);
}

// matmul_f32.mapal:3  a -> map { row ->
// A block for each 64 x 64 tile of results.
__global__ void __launch_bounds__(128, 4) matmul_tiles_64x64(float* __restrict__ out,
    const float* __restrict__ a, const float* __restrict__ b, int64_t M, int64_t K, int64_t N) {
  using Shape = Tile<64, 64, 8, 4, 4, 16, 4>;
  const Shape tile(M, N);
  __shared__ Staged<float, Shape, 0> a_staged;
  const auto a_panel = strided_panel<true>(tile, a_staged, a, K, 1);
  __shared__ Staged<float, Shape, 1> b_staged;
  const auto b_panel = strided_panel<false>(tile, b_staged, b, 1, N);
  Shape::Cells<float> cells;
  tile.each_cell([&](Cell cell) {
    cells[cell] = 0.0f;
  });
  tile.fold(K, [&](Cell cell, float a_panel_k, float b_panel_k) {
    const float acc = cells[cell];
    // matmul_f32.mapal:5  (0.0, [0..K]) -> fold { acc, k -> acc + row[k] * b[k][j] }
    cells[cell] = fused_mul_add(a_panel_k, b_panel_k, acc);
  }, a_panel, b_panel);
  tile.store(out, cells);
}

// matmul_f32.mapal:3  a -> map { row ->
// A block for each 32 x 128 tile of results.
__global__ void __launch_bounds__(128, 4) matmul_tiles_32x128(float* __restrict__ out,
    const float* __restrict__ a, const float* __restrict__ b, int64_t M, int64_t K, int64_t N) {
  using Shape = Tile<32, 128, 8, 4, 4, 16, 4>;
  const Shape tile(M, N);
  __shared__ Staged<float, Shape, 0> a_staged;
  const auto a_panel = strided_panel<true>(tile, a_staged, a, K, 1);
  __shared__ Staged<float, Shape, 1> b_staged;
  const auto b_panel = strided_panel<false>(tile, b_staged, b, 1, N);
  Shape::Cells<float> cells;
  tile.each_cell([&](Cell cell) {
    cells[cell] = 0.0f;
  });
  tile.fold(K, [&](Cell cell, float a_panel_k, float b_panel_k) {
    const float acc = cells[cell];
    // matmul_f32.mapal:5  (0.0, [0..K]) -> fold { acc, k -> acc + row[k] * b[k][j] }
    cells[cell] = fused_mul_add(a_panel_k, b_panel_k, acc);
  }, a_panel, b_panel);
  tile.store(out, cells);
}

// matmul_f32.mapal:3  a -> map { row ->
// A block for each 128 x 32 tile of results.
__global__ void __launch_bounds__(128, 4) matmul_tiles_128x32(float* __restrict__ out,
    const float* __restrict__ a, const float* __restrict__ b, int64_t M, int64_t K, int64_t N) {
  using Shape = Tile<128, 32, 8, 4, 4, 16, 4>;
  const Shape tile(M, N);
  __shared__ Staged<float, Shape, 0> a_staged;
  const auto a_panel = strided_panel<true>(tile, a_staged, a, K, 1);
  __shared__ Staged<float, Shape, 1> b_staged;
  const auto b_panel = strided_panel<false>(tile, b_staged, b, 1, N);
  Shape::Cells<float> cells;
  tile.each_cell([&](Cell cell) {
    cells[cell] = 0.0f;
  });
  tile.fold(K, [&](Cell cell, float a_panel_k, float b_panel_k) {
    const float acc = cells[cell];
    // matmul_f32.mapal:5  (0.0, [0..K]) -> fold { acc, k -> acc + row[k] * b[k][j] }
    cells[cell] = fused_mul_add(a_panel_k, b_panel_k, acc);
  }, a_panel, b_panel);
  tile.store(out, cells);
}

// matmul_f32.mapal:3  a -> map { row ->
// A block for each 32 x 32 tile of results.
__global__ void __launch_bounds__(128, 4) matmul_tiles_32x32(float* __restrict__ out,
    const float* __restrict__ a, const float* __restrict__ b, int64_t M, int64_t K, int64_t N) {
  using Shape = Tile<32, 32, 4, 2, 4, 16, 8>;
  const Shape tile(M, N);
  __shared__ Staged<float, Shape, 0> a_staged;
  const auto a_panel = strided_panel<true>(tile, a_staged, a, K, 1);
  __shared__ Staged<float, Shape, 1> b_staged;
  const auto b_panel = strided_panel<false>(tile, b_staged, b, 1, N);
  Shape::Cells<float> cells;
  tile.each_cell([&](Cell cell) {
    cells[cell] = 0.0f;
  });
  tile.fold(K, [&](Cell cell, float a_panel_k, float b_panel_k) {
    const float acc = cells[cell];
    // matmul_f32.mapal:5  (0.0, [0..K]) -> fold { acc, k -> acc + row[k] * b[k][j] }
    cells[cell] = fused_mul_add(a_panel_k, b_panel_k, acc);
  }, a_panel, b_panel);
  tile.store(out, cells);
}

// matmul_f32.mapal:3  a -> map { row ->
// A block for each 8 x 64 tile of results.
__global__ void __launch_bounds__(128, 4) matmul_tiles_8x64(float* __restrict__ out,
    const float* __restrict__ a, const float* __restrict__ b, int64_t M, int64_t K, int64_t N) {
  using Shape = Tile<8, 64, 2, 2, 4, 16, 8>;
  const Shape tile(M, N);
  __shared__ Staged<float, Shape, 0> a_staged;
  const auto a_panel = strided_panel<true>(tile, a_staged, a, K, 1);
  __shared__ Staged<float, Shape, 1> b_staged;
  const auto b_panel = strided_panel<false>(tile, b_staged, b, 1, N);
  Shape::Cells<float> cells;
  tile.each_cell([&](Cell cell) {
    cells[cell] = 0.0f;
  });
  tile.fold(K, [&](Cell cell, float a_panel_k, float b_panel_k) {
    const float acc = cells[cell];
    // matmul_f32.mapal:5  (0.0, [0..K]) -> fold { acc, k -> acc + row[k] * b[k][j] }
    cells[cell] = fused_mul_add(a_panel_k, b_panel_k, acc);
  }, a_panel, b_panel);
  tile.store(out, cells);
}

// matmul_f32.mapal:3  a -> map { row ->
// A block for each 16 x 16 tile of results.
__global__ void __launch_bounds__(64, 8) matmul_tiles_16x16(float* __restrict__ out,
    const float* __restrict__ a, const float* __restrict__ b, int64_t M, int64_t K, int64_t N) {
  using Shape = Tile<16, 16, 2, 2, 4, 16, 8>;
  const Shape tile(M, N);
  __shared__ Staged<float, Shape, 0> a_staged;
  const auto a_panel = strided_panel<true>(tile, a_staged, a, K, 1);
  __shared__ Staged<float, Shape, 1> b_staged;
  const auto b_panel = strided_panel<false>(tile, b_staged, b, 1, N);
  Shape::Cells<float> cells;
  tile.each_cell([&](Cell cell) {
    cells[cell] = 0.0f;
  });
  tile.fold(K, [&](Cell cell, float a_panel_k, float b_panel_k) {
    const float acc = cells[cell];
    // matmul_f32.mapal:5  (0.0, [0..K]) -> fold { acc, k -> acc + row[k] * b[k][j] }
    cells[cell] = fused_mul_add(a_panel_k, b_panel_k, acc);
  }, a_panel, b_panel);
  tile.store(out, cells);
}

}  // namespace kernels

// ---- Host code ----

// matmul_f32.mapal:2  pub fn matmul<M, K, N>(a: [[f32; K]; M], b: [[f32; N]; K]) -> [[f32; ...
inline void matmul_entry(Context& ctx, int64_t M, int64_t K, int64_t N, const float* a,
    const float* b, float* result) {
  // matmul_f32.mapal:3  a -> map { row ->
  const int shape = fastest_tile(1, M, N, {{128, 128, 176, 6}, {64, 64, 52, 10}, {32, 128, 58, 10},
      {128, 32, 60, 10}, {32, 32, 22, 3}, {8, 64, 18, 3}, {16, 16, 9, 3}});
  if (shape == 0) {
    launch_kernel(ctx, "matmul_tiles_128x128", kernels::matmul_tiles_128x128,
        ((M + 127) / 128) * ((N + 127) / 128), 256, result, a, b, M, K, N);
  } else if (shape == 1) {
    launch_kernel(ctx, "matmul_tiles_64x64", kernels::matmul_tiles_64x64,
        ((M + 63) / 64) * ((N + 63) / 64), 128, result, a, b, M, K, N);
  } else if (shape == 2) {
    launch_kernel(ctx, "matmul_tiles_32x128", kernels::matmul_tiles_32x128,
        ((M + 31) / 32) * ((N + 127) / 128), 128, result, a, b, M, K, N);
  } else if (shape == 3) {
    launch_kernel(ctx, "matmul_tiles_128x32", kernels::matmul_tiles_128x32,
        ((M + 127) / 128) * ((N + 31) / 32), 128, result, a, b, M, K, N);
  } else if (shape == 4) {
    launch_kernel(ctx, "matmul_tiles_32x32", kernels::matmul_tiles_32x32,
        ((M + 31) / 32) * ((N + 31) / 32), 128, result, a, b, M, K, N);
  } else if (shape == 5) {
    launch_kernel(ctx, "matmul_tiles_8x64", kernels::matmul_tiles_8x64,
        ((M + 7) / 8) * ((N + 63) / 64), 128, result, a, b, M, K, N);
  } else {
    launch_kernel(ctx, "matmul_tiles_16x16", kernels::matmul_tiles_16x16,
        ((M + 15) / 16) * ((N + 15) / 16), 64, result, a, b, M, K, N);
  }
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
