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

[[maybe_unused]] constexpr int TRAP_POLL_PASSES = 1024;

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

struct Trap {
  enum Kind : int32_t { div_zero, signed_index_oob, unsigned_index_oob };
  Kind kind;
  int32_t line, column, extent;
  uint64_t index;
};

// A negative index becomes a huge one, so one comparison checks both ends. Extents fit an `i32`.
template <class Integer>
__host__ __device__ bool is_outside(Integer index, int64_t extent) {
  if constexpr (sizeof index <= 4) return uint32_t(index) >= uint32_t(extent);
  else return uint64_t(index) >= uint64_t(extent);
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

// All ones until a kernel traps. A `Trap` is too large for one atomic, so it is cut into pieces of
// three bytes, each below the number of the element that trapped. Threads keep the least of every
// word, so all pieces end up from the lowest element.
struct TrapRecord {
  static constexpr int words = sizeof(Trap) / 3;
  unsigned long long launch;
  unsigned long long pieces[words];
};

// A thread's handle on the record.
struct Traps {
  TrapRecord* shared;
  int* alarm;
  unsigned long long launch;
  unsigned long long element;  // in program order within the launch
  mutable unsigned long long passes = 0;

  __device__ bool earlier_launch_failed() const { return shared->launch < launch; }

  __device__ bool earlier_element_failed() const {
    return *static_cast<volatile unsigned long long*>(shared->pieces) >> 24 < element;
  }

  // For each pass of a loop that may never end, and so could hide an earlier element's trap.
  __device__ bool should_give_up() const {
    if (++passes % TRAP_POLL_PASSES != 0) return false;
    __nanosleep(0);  // lets that element's thread run
    return earlier_element_failed();
  }

  __device__ void record(Trap trap) const {
    if (earlier_element_failed()) return;
    unsigned char bytes[sizeof trap];
    memcpy(bytes, &trap, sizeof trap);
    if (atomicMin(&shared->launch, launch) == ~0ull) *alarm = 1;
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
  int device = 0;  // that `memory` is on
  TrapRecord* trap_record = nullptr;
  int* alarm = nullptr;  // in the host's memory, so that a call without a trap copies nothing back
  unsigned long long trapping_launches = 0;
  bool is_settled = true;  // no launch has followed the last look at the record
  bool is_record_clear = false;

  Context() = default;
  Context(const Context&) = delete;
  ~Context() {  // nobody is left to tell of a failure here
    if (memory) cudaFree(memory);
    if (alarm) cudaFreeHost(alarm);
  }

  void begin(cudaStream_t callers_stream) {
    stream = callers_stream;
    is_busy = false;
    trapping_launches = 0;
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
    ctx.is_record_clear = false;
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
  ctx.is_settled = false;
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

// The record has the same place in every call, and is mostly clear already. Only a call that
// `waits` may rely on that, as any other may be captured and run again later.
inline void clear_traps(Context& ctx, TrapRecord* record, bool waits) {
  if (!(waits && ctx.is_record_clear)) {
    check_cuda(cudaMemsetAsync(record, 0xff, sizeof *record, ctx.stream), "cudaMemsetAsync");
  }
  if (!ctx.alarm) {
    void* alarm = nullptr;
    check_cuda(cudaHostAlloc(&alarm, sizeof(int), cudaHostAllocPortable | cudaHostAllocMapped),
               "cudaHostAlloc");
    ctx.alarm = static_cast<int*>(alarm);
  }
  ctx.trap_record = record, *ctx.alarm = 0, ctx.is_settled = true;
}

inline Traps next_traps(Context& ctx) {
  ctx.is_record_clear = false;
  return {ctx.trap_record, ctx.alarm, ++ctx.trapping_launches, 0};
}

// Waits for the kernels so far, and raises the trap that they recorded, if any.
inline void settle_traps(Context& ctx) {
  if (ctx.is_settled) return;
  ctx.is_settled = true;
  wait_for_device(ctx);
  ctx.is_record_clear = !*ctx.alarm;
  if (ctx.is_record_clear) return;
  const TrapRecord record = read_back(ctx, ctx.trap_record);
  if (record.launch == ~0ull) return;  // the alarm was that of a call which failed before it waited
  unsigned char bytes[sizeof(Trap)];
  for (size_t k = 0; k < sizeof bytes; ++k) bytes[k] = record.pieces[k / 3] >> k % 3 * 8 & 0xff;
  Trap trap;
  memcpy(&trap, bytes, sizeof trap);
  raise_trap(trap);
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

// The source of `start[k * stride]`.
template <class T>
struct Strided {
  const T* start;
  int64_t stride;

  template <class Share>
  __device__ bool fits(Share) const { return true; }

  template <class Share>
  __device__ __forceinline__ Values<T, Share> operator()(Share share, bool = false) const {
    Values<T, Share> values = {};
#pragma unroll
    for (int n = 0; n < Share::size; ++n) {
      if (share.has(n)) values[n] = (start + share.first * stride)[share.at(n) * stride];
    }
    // A short run repeats its last value, as `elements_of` repeats its last index.
#pragma unroll
    for (int n = 1; n < Share::size; ++n) {
      if (n % Share::length > 0 && !share.has(n)) values[n] = values[n - 1];
    }
    return values;
  }
};

template <class T>
__device__ Strided<T> strided(const T* start, int64_t stride) {
  return {start, stride};
}

// The source of `start[k]`.
template <class T>
struct Contiguous {
  const T* start;

  template <class Share>
  __device__ bool fits(Share share) const { return share.fits(start); }

  template <class Share>
  __device__ __forceinline__ Values<T, Share> operator()(Share share) const {
    return (*this)(share, fits(share));
  }

  template <class Share>
  __device__ __forceinline__ Values<T, Share> operator()(Share share, bool is_wide) const {
    if (!is_wide) return strided(start, 1)(share);
    Values<T, Share> values = {};
#pragma unroll
    for (int n = 0; n < Share::size; n += Share::length) {
      if (!share.has(n)) continue;
      const T* first = start + share.first + share.at(n);
      values.run[n / Share::length] = *reinterpret_cast<const Run<T, Share::length>*>(first);
    }
    return values;
  }
};

template <class T>
__device__ Contiguous<T> contiguous(const T* start) {
  return {start};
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

// gather.mapal:3  picks -> map { i -> xs[i] } -> ret;
// A thread for every 4 elements.
__global__ void __launch_bounds__(256) gather_map(float* __restrict__ out,
    const int32_t* __restrict__ picks, const float* __restrict__ xs, int64_t N, int64_t M,
    Traps traps) {
  const int64_t run = thread_rank();
  if (run >= ceil_div(M, 4)) return;
  const auto elements = each_of([&](int32_t k, int32_t i) -> float {
    traps.element = k;
    if (is_outside(i, N)) {
      traps.record(index_trap(3, 27, i, N));
      return {};
    }
    return xs[i];
  }, contiguous(picks));
  const auto share = run_of_row<4, true>(run, M, 0);
  store_values(share, elements(share), out);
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
  clear_traps(ctx, arena.take<TrapRecord>(bytes_of<TrapRecord>()), true);
  // gather.mapal:3  picks -> map { i -> xs[i] } -> ret;
  launch_kernel(ctx, "gather_map", kernels::gather_map, ceil_div(ceil_div(M, 4), 256), 256, result,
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
