// Compiled by mapalc from gather.mapal.
// Build it with: nvcc -c gather.cu
// Its results are the same, bit for bit, on every GPU and with any compiler flags.

#include <cuda_runtime.h>

#include <cstdint>
#include <cstring>
#include <exception>
#include <new>
#include <string>
#include <type_traits>

namespace mapal_gather {

constexpr char source_path[] = "gather.mapal";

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

struct Trap {
  enum Kind : int32_t { div_zero, signed_index_oob, unsigned_index_oob };
  Kind kind;
  int32_t line, column, extent;
  uint64_t index;
};

// A negative index becomes a huge one, so one comparison checks both ends.
template <class Integer>
__host__ __device__ bool is_outside(Integer index, int64_t extent) {
  return uint64_t(index) >= uint64_t(extent);
}

template <class Integer>
__host__ __device__ Trap index_trap(int32_t line, int32_t column, Integer index, int64_t extent) {
  const bool is_signed = Integer(-1) < Integer(1);
  const Trap::Kind kind = is_signed ? Trap::signed_index_oob : Trap::unsigned_index_oob;
  return {kind, line, column, int32_t(extent), uint64_t(index)};
}

[[noreturn]] inline void raise_trap(const Trap& trap) {
  using std::to_string;
  std::string message = source_path + (":" + to_string(trap.line)) + ":" + to_string(trap.column);
  if (trap.kind == Trap::div_zero) {
    message += ": trap: div_zero: division by zero";
  } else {
    const bool is_signed = trap.kind == Trap::signed_index_oob;
    message += ": trap: index_oob: index ";
    message += is_signed ? to_string(int64_t(trap.index)) : to_string(trap.index);
    message += " is outside 0.." + to_string(trap.extent);
  }
  throw Failure{Status::trapped, message};
}

// All ones until a kernel traps. Each word holds an element's number above three bytes of its
// trap. Threads keep the least of every word, so all words end up from the lowest element.
struct TrapRecord {
  static constexpr int words = sizeof(Trap) / 3;
  unsigned long long launch;
  unsigned long long pieces[words];
};

// A thread's handle on the record.
struct Traps {
  TrapRecord* shared;
  unsigned long long launch;
  unsigned long long element;  // in program order within the launch
  mutable unsigned passes = 0;

  __device__ bool earlier_launch_failed() const { return shared->launch < launch; }

  __device__ bool earlier_element_failed() const {
    return *static_cast<volatile unsigned long long*>(shared->pieces) >> 24 < element;
  }

  // For each pass of a loop that may never end, and so could hide an earlier element's trap.
  __device__ bool should_give_up() const {
    if (++passes % 1024 != 0) return false;
    __nanosleep(0);  // lets that element's thread run
    return earlier_element_failed();
  }

  __device__ void record(Trap trap) const {
    if (earlier_element_failed()) return;
    unsigned char bytes[sizeof trap];
    memcpy(bytes, &trap, sizeof trap);
    atomicMin(&shared->launch, launch);
#pragma unroll
    for (int k = 0; k < TrapRecord::words; ++k) {
      const unsigned piece = bytes[3 * k] | bytes[3 * k + 1] << 8 | bytes[3 * k + 2] << 16;
      atomicMin(&shared->pieces[k], element << 24 | piece);
    }
  }
};

// The state of a caller. It touches the GPU only when the program first needs to.
struct Context {
  cudaStream_t stream = nullptr;
  bool is_busy = false;  // the stream may hold unfinished work
  void* memory = nullptr;
  uint64_t capacity = 0;
  TrapRecord* trap_record = nullptr;
  unsigned long long trapping_launches = 0;
  bool is_settled = true;  // no launch has followed the last look at the record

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

inline void clear_traps(Context& ctx, TrapRecord* record) {
  check_cuda(cudaMemsetAsync(record, 0xff, sizeof *record, ctx.stream), "cudaMemsetAsync");
  ctx.trap_record = record, ctx.is_settled = true;
}

inline Traps next_traps(Context& ctx) { return {ctx.trap_record, ctx.trapping_launches++, 0}; }

// Waits for the kernels so far, and raises the trap that they recorded, if any.
inline void settle_traps(Context& ctx) {
  if (ctx.is_settled) return;
  ctx.is_settled = true;
  const TrapRecord record = read_back(ctx, ctx.trap_record);
  if (record.launch == ~0ull) return;
  unsigned char bytes[sizeof(Trap)];
  for (size_t k = 0; k < sizeof bytes; ++k) bytes[k] = record.pieces[k / 3] >> k % 3 * 8 & 0xff;
  Trap trap;
  memcpy(&trap, bytes, sizeof trap);
  raise_trap(trap);
}

// Calls `start`, which puts kernels on the stream and gives CUDA's status.
template <class Start>
void launching(Context& ctx, const char* name, Start start) {
  const cudaError_t error = start();
  if (error != cudaSuccess) check_cuda(error, ("cudaLaunchKernel of " + std::string(name)).c_str());
  ctx.is_busy = true;
  ctx.is_settled = false;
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

// gather.mapal:3  picks -> map { i -> xs[i] } -> ret;
// A thread for every 4 elements.
__global__ void __launch_bounds__(256) gather_map(float* __restrict__ out,
    const int32_t* __restrict__ picks, const float* __restrict__ xs, int64_t N, int64_t M,
    Traps traps) {
  const int64_t run = thread_rank();
  if (run >= (M + 3) / 4) return;
  const int64_t first = run * 4;
  const int count = at_most(M - first, 4);
  Run<float, 4> out_run = {};
  const auto picks_run = load_run<4>(picks + first, count);
  #pragma unroll
  for (int n = 0; n < 4; ++n) {
    if (n >= count) break;
    traps.element = run * 4 + n;
    const int32_t i2 = picks_run.at[n];
    if (is_outside(i2, N)) {
      traps.record(index_trap(3, 27, i2, N));
      return;
    }
    out_run.at[n] = xs[i2];
  }
  store_run(out + first, out_run, count);
}

}  // namespace kernels

// ---- Host code ----

inline Bytes gather_entry_scratch([[maybe_unused]] int64_t N, [[maybe_unused]] int64_t M) {
  return bytes_of<TrapRecord>();
}

// gather.mapal:2  pub fn gather<N, M>(xs: [f32; N], picks: [i32; M]) -> [f32; M] {
inline void gather_entry(Context& ctx, int64_t N, int64_t M, const float* xs, const int32_t* picks,
    float* result) {
  Arena arena = reserve_arena(ctx, gather_entry_scratch(N, M));
  clear_traps(ctx, arena.take<TrapRecord>(bytes_of<TrapRecord>()));
  // gather.mapal:3  picks -> map { i -> xs[i] } -> ret;
  launch_kernel(ctx, "gather_map", kernels::gather_map, ceil_div((M + 3) / 4, 256), 256, result,
      picks, xs, N, M, next_traps(ctx));
  settle_traps(ctx);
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

}  // namespace mapal_gather

// ---- C interface ----

// Owns the scratch memory and the last error. One host thread may use it at a time.
struct gather_context : mapal_gather::CallerContext<mapal_gather::Context> {
  static void check_gather(int64_t N, int64_t M) {
    mapal_gather::check_dimension(N, "error: the size `N` of `gather`");
    mapal_gather::check_dimension(M, "error: the size `M` of `gather`");
  }
};

extern "C" int gather_context_create(gather_context** context) {
  if (!context) return 2;
  *context = new (std::nothrow) gather_context;
  return *context ? 0 : 102;
}

extern "C" void gather_context_destroy(gather_context* context) { delete context; }

extern "C" const char* gather_context_error(const gather_context* context) {
  return context ? context->error : "error: the context is null";
}

extern "C" int gather_gather(gather_context* context, cudaStream_t stream, int64_t N, int64_t M,
    const float* xs, const int32_t* picks, float* result) {
  return mapal_gather::status_of_call(context, [&](mapal_gather::Context& ctx) {
    gather_context::check_gather(N, M);
    ctx.begin(stream);
    mapal_gather::gather_entry(ctx, N, M, xs, picks, result);
  });
}
