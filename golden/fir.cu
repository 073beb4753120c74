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

[[maybe_unused]] constexpr int PATCH_PASS_STEPS = 16;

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

inline int current_device() {
  int device = 0;
  check_cuda(cudaGetDevice(&device), "cudaGetDevice");
  return device;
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

// Refuses a launch that this GPU cannot hold, and otherwise claims its shared memory.
template <class Kernel>
void fit_to_device(const char* name, Kernel* kernel, int64_t blocks, BlockShape block) {
  const auto require = [&](int64_t needed, cudaDeviceAttr attribute, const char* what) {
    int limit = 0;
    check_cuda(cudaDeviceGetAttribute(&limit, attribute, current_device()), "cudaDeviceGetAttribute");
    if (needed <= limit) return;
    throw Failure{Status::broken, "error: " + (name + (" needs " + std::to_string(needed))) + what +
                                      ", and this GPU allows " + std::to_string(limit)};
  };
  cudaFuncAttributes fixed;
  check_cuda(cudaFuncGetAttributes(&fixed, kernel), "cudaFuncGetAttributes");
  require(blocks, cudaDevAttrMaxGridDimX, " blocks");
  require(block.threads, cudaDevAttrMaxThreadsPerBlock, " threads in a block");
  require(block.shared_bytes + int64_t(fixed.sharedSizeBytes),
          cudaDevAttrMaxSharedMemoryPerBlockOptin, " bytes of shared memory");
  const auto claim = cudaFuncAttributeMaxDynamicSharedMemorySize;
  if (block.shared_bytes <= fixed.maxDynamicSharedSizeBytes) return;
  check_cuda(cudaFuncSetAttribute(kernel, claim, int(block.shared_bytes)), "cudaFuncSetAttribute");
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

__device__ inline int at_most(int64_t count, int most) { return count < most ? int(count) : most; }

// Neighbouring elements in registers.
template <class T, int length>
struct alignas(sizeof(T) * length % 16 == 0 ? 16 : alignof(T) * length) Run {
  T at[length];
};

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

// Starts a copy of 4 or 8 bytes to shared memory, if `wanted`. An older GPU makes it at once.
template <class T>
__device__ __forceinline__ void copy_ahead(T* to, const T* from, bool wanted) {
#if __CUDA_ARCH__ >= 800
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %3, 0;"
               "@p cp.async.ca.shared.global [%0], [%1], %2; }"
               :: "r"(uint32_t(__cvta_generic_to_shared(to))), "l"(from), "n"(sizeof(T)),
                  "r"(int(wanted)) : "memory");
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

// The compiler would rather work each address out from the start, in 64 bits, than keep this one.
template <class T>
__device__ __forceinline__ T* opaque(T* pointer) {
#ifdef __CUDA_ARCH__
  asm("" : "+l"(pointer));
  __builtin_assume(__isGlobal(pointer));
#endif
  return pointer;
}

// One result: where it is among the thread's cells, in the patch, and in the whole.
struct Spot {
  int cell, at[3];
  int32_t index[3];
};

// Where a window lies along one axis, and what becomes of positions beyond the array's edges.
struct Reach {
  int64_t first, last, stride;
  int64_t least = INT64_MIN, most = INT64_MAX, period = 0;

  __device__ Reach clamped(int64_t low, int64_t high) const { return {first, last, stride, low, high}; }
  __device__ Reach wrapped(int64_t count) const { return {first, last, stride, least, most, count}; }
  __device__ bool wraps() const { return period > 0 && (first < 0 || last >= period); }

  __device__ int64_t within(int64_t at) const { return at < least ? least : at > most ? most : at; }

  __device__ int64_t position(int at) const {
    return period > 0 ? ((first + at) % period + period) % period : within(first + at);
  }
};

// Each thread takes `cells` neighbours along the axis `along`.
template <int layers, int rows, int columns, int along>
struct Patch {
  static constexpr int cells = layers * rows * columns / BLOCK_THREADS;
  __device__ static constexpr int size(int axis) { return axis == 0 ? layers : axis == 1 ? rows : columns; }

  int32_t extent[3], origin[3];
  int own[3];  // the thread's first result
  int64_t batch;

  __device__ Patch(int64_t depth, int64_t height, int64_t width)
      : extent{int32_t(depth), int32_t(height), int32_t(width)} {
    unsigned block = blockIdx.x, thread = threadIdx.x;
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) {
      const unsigned patches = (unsigned(extent[axis]) + size(axis) - 1) / size(axis);
      origin[axis] = block % patches * size(axis), block /= patches;
      if (axis != along) own[axis] = thread % size(axis), thread /= size(axis);
    }
    own[along] = thread * cells, batch = block;
  }

  __device__ int count(int axis) const { return at_most(extent[axis] - origin[axis], size(axis)); }

  // For reads that are shifted from their result by `least` to `most`.
  __device__ Reach reach(int axis, int64_t least, int64_t most, int64_t stride) const {
    return {origin[axis] + least, origin[axis] + (count(axis) - 1) + most, stride};
  }

  // Past the edge a thread repeats the last index, so that its other reads are in range.
  template <class Element>
  __device__ __forceinline__ auto cell(int n, Element element) const {
    Spot spot;
    spot.cell = n;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      spot.at[axis] = own[axis] + n * (axis == along);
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
  template <int steps, class Step>
  __device__ __forceinline__ void fold(Step step) const {
    const auto pass = [&](int32_t first, int count) {
      each_cell([&](Spot spot) {
#pragma unroll
        for (int k = 0; k < PATCH_PASS_STEPS; ++k) {
          if (k < count) step(spot, first + k);
        }
      });
    };
    constexpr int rest = steps % PATCH_PASS_STEPS;
#pragma unroll 1
    for (int32_t first = 0; first < steps - rest; first += PATCH_PASS_STEPS) {
      pass(first, PATCH_PASS_STEPS);
    }
    pass(steps - rest, rest);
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
      const int left = exists ? count(along) - own[along] : 0;
      array += own[0] * pitch[0] + own[1] * pitch[1] + own[2];
#pragma unroll
      for (int n = 0; n < cells; ++n, array = opaque(array + pitch[along])) {
        if (n < left) *array = result(n);
      }
    } else {  // neighbouring threads must write neighbours, so they exchange their results first
      __shared__ T turned[rows][columns | 1];
#pragma unroll
      for (int n = 0; n < cells; ++n) turned[own[1]][own[2] + n] = result(n);
      __syncthreads();
      const auto write = [&](bool is_whole) {
#pragma unroll
        for (int n = 0; n < cells; ++n) {
          const int at = threadIdx.x + n * BLOCK_THREADS, y = rows > 1 ? at / columns : 0;
          const int x = at - y * columns;
          if (is_whole || (y < count(1) && x < count(2))) array[y * pitch[1] + x] = turned[y][x];
        }
      };
      if (count(1) == rows && count(2) == columns) write(true);
      else write(false);
    }
    if constexpr (sizeof...(rest) > 0) store_fields<k + 1>(results, rest...);
  }
};

// Shared memory. Its rows are an odd number of banks apart, so that columns read as fast as rows.
template <class T, int depth, int height, int width>
struct alignas(16) Window {
  static constexpr int per_bank = sizeof(T) < 4 ? 4 / sizeof(T) : 1;
  T at[depth][height][((width + per_bank - 1) / per_bank | 1) * per_bank];

  // Starts to copy from `array[base + ...]`. A read outside its `count` elements is never used.
  __device__ __forceinline__ void fill(const T* array, int64_t count, int64_t base, Reach z,
                                       Reach y, Reach x) {
    const Reach reaches[3] = {z, y, x};
    int64_t lowest = 0, highest = 0, corner = base;
    int before[3], span[3];  // the positions that repeat the first, and how far the rest go
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      const Reach& reach = reaches[axis];
      const int64_t first = reach.within(reach.first);
      before[axis] = at_most(first > reach.first ? first - reach.first : 0, depth * height * width);
      span[axis] = int(reach.within(reach.last) - first);
      corner += first * reach.stride;
      (reach.stride < 0 ? lowest : highest) += span[axis] * reach.stride;
    }
    const bool is_inside = corner + lowest >= 0 && corner + highest < count;
    if (!is_inside || highest - lowest > INT32_MAX || z.wraps() || y.wraps() || x.wraps()) {
      return fill_with_care(array, count, base, z, y, x);
    }
    const T* const from = opaque(array + corner);
    const bool is_whole = span[0] == depth - 1 && span[1] == height - 1 && span[2] == width - 1;
    if (is_whole) return copy_box(from, z, y, [](int, int at) { return at; });
    copy_box(from, z, y, [&](int axis, int at) {
      at = at > before[axis] ? at - before[axis] : 0;
      return at < span[axis] ? at : span[axis];
    });
  }

  // `step(axis, at)` is how far from the corner position `at` lies in the array.
  template <class Step>
  __device__ __forceinline__ void copy_box(const T* corner, Reach z, Reach y, Step step) {
    const auto copy = [&](int line, int column) {
      const int layer = depth > 1 ? unsigned(line) / height : 0, row = line - layer * height;
      const int offset = step(0, layer) * int(z.stride) + step(1, row) * int(y.stride);
      start_copy(&at[layer][row][column], corner + (offset + step(2, column)));
    };
    // Each thread takes a column, and then some of the columns that are left over.
    constexpr int lines = depth * height;
    constexpr int columns = lines == 1 || width < 32 ? 0 : width >= 128 ? 128 : width >= 64 ? 64 : 32;
    if constexpr (columns > 0) {
#pragma unroll
      for (int line = 0; line < lines; line += BLOCK_THREADS / columns) {
        const int own = line + int(threadIdx.x / columns);
        if (line + BLOCK_THREADS / columns <= lines || own < lines) copy(own, threadIdx.x % columns);
      }
    }
    if constexpr (constexpr int rest = width - columns; rest > 0) {
#pragma unroll
      for (int first = 0; first < lines * rest; first += BLOCK_THREADS) {
        const int own = first + int(threadIdx.x), line = lines > 1 ? unsigned(own) / rest : 0;
        if (first + BLOCK_THREADS <= lines * rest || own < lines * rest) {
          copy(line, columns + own - line * rest);
        }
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
      if (offset >= 0 && offset < count) start_copy(&at[layer][row][column], array + offset);
      else at[layer][row][column] = T{};
    }
  }

  __device__ __forceinline__ static void start_copy(T* to, const T* from) {
    if constexpr (sizeof(T) >= 4) copy_ahead(to, from, true);
    else *to = *from;
  }
};

__device__ inline void windows_filled() {
  end_copy_group();
  await_copy_groups<0>();
  __syncthreads();
}

// ---- Kernels ----

namespace kernels {

// fir.mapal:5  [0..N - TAPS + 1] -> map { t ->
// A block for each 3840 results, through shared memory.
__global__ void __launch_bounds__(256) fir_patches(float* __restrict__ out,
    const float* __restrict__ taps, const float* __restrict__ signal, int64_t N) {
  const Patch<1, 1, 3840, 2> patch(1, 1, N - 63);
  __shared__ Window<float, 1, 1, 3903> signal_window;
  signal_window.fill(signal, N, 0, Reach{}, Reach{}, patch.reach(2, 0, 63, 1));
  __shared__ Window<float, 1, 1, 64> taps_window;
  taps_window.fill(taps, 64, 0, Reach{}, Reach{}, Reach{0, 63, 1});
  windows_filled();
  float acc_cells[patch.cells];
  patch.each_cell([&]([[maybe_unused]] Spot spot) {
    acc_cells[spot.cell] = 0.0f;
  });
  patch.fold<64>([&]([[maybe_unused]] Spot spot, [[maybe_unused]] int32_t k) {
    const float acc = acc_cells[spot.cell];
    // fir.mapal:6  (0.0, [0..TAPS]) -> fold { acc, k -> acc + taps[k] * signal[t + k] }
    const float t3 = fused_mul_add(taps_window.at[0][0][int(k)],
        signal_window.at[0][0][spot.at[2] + int(k)], acc);
    acc_cells[spot.cell] = t3;
  });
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
