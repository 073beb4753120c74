// Compiled by mapalc from twins.mapal.
// Build it with: nvcc twins.cu
// Its results are the same, bit for bit, on every GPU and with any compiler flags.

#include <cuda_runtime.h>

#include <charconv>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <exception>
#include <memory>
#include <new>
#include <string>
#include <type_traits>
#include <vector>

namespace mapal_twins {

// ---- Runtime ----

[[maybe_unused]] constexpr int MIRROR_PAGE_BYTES = 262144;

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

template <class T, size_t count>
const T* table_address(const T (&table)[count]) {
  void* address = nullptr;
  check_cuda(cudaGetSymbolAddress(&address, table), "cudaGetSymbolAddress");
  return static_cast<const T*>(address);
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
class Mirror {
 public:
  // An array that exists only on the host, with these first contents, if any.
  explicit Mirror(int64_t count, const T* contents = nullptr)
      : source_(contents), count_(count), pages_((count + page_size - 1) / page_size) {}
  Mirror(Context& ctx, const T* on_device, int64_t count) : Mirror(count, on_device) {
    ctx_ = &ctx;
  }

  T get(int64_t at) { return page_of(at).elements[at % page_size]; }

  void set(int64_t at, T value) {
    Page& page = page_of(at);
    page.elements[at % page_size] = value;
    page.is_changed = true;
  }

  void write_back(T* on_device) {
    for (int64_t first = 0; first < count_; first += page_size) {
      const Page& page = pages_[first / page_size];
      if (!page.is_changed) continue;
      transfer_elements(*ctx_, on_device + first, page.elements.get(), length_from(first),
                        cudaMemcpyHostToDevice);
    }
  }

 private:
  static constexpr int64_t page_size = MIRROR_PAGE_BYTES / sizeof(T);
  struct Page {
    std::unique_ptr<T[]> elements;
    bool is_changed = false;
  };

  int64_t length_from(int64_t first) const {
    return count_ - first < page_size ? count_ - first : page_size;
  }

  Page& page_of(int64_t at) {
    Page& page = pages_[at / page_size];
    if (page.elements) return page;
    const int64_t first = at - at % page_size, length = length_from(first);
    page.elements.reset(new T[length]());
    if (ctx_) {
      transfer_elements(*ctx_, page.elements.get(), source_ + first, length,
                        cudaMemcpyDeviceToHost);
      wait_for_device(*ctx_);
    } else if (source_) {
      memcpy(page.elements.get(), source_ + first, length * sizeof(T));
    }
    return page;
  }

  Context* ctx_ = nullptr;
  const T* source_;
  int64_t count_;
  std::vector<Page> pages_;
};

// A pointer into a mirror.
template <class T>
struct Mirrored {
  Mirror<T>* mirror;
  int64_t offset = 0;

  T get(int64_t at) const { return mirror->get(offset + at); }
  void set(int64_t at, T value) const { mirror->set(offset + at, value); }
  Mirrored operator+(int64_t count) const { return {mirror, offset + count}; }
};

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

// ---- Literals ----

namespace tables {

__device__ const float data2[5] = {
  0.0f, 0.25f, 0.5f, 0.75f, 1.0f
};

}  // namespace tables

// ---- Twins: the functions that kernels call ----

// twins.mapal:2  fn ease(t: f32) -> f32 { t * t * (3.0 - 2.0 * t) }
__device__ inline float ease_device(float t) {
  return mul(mul(t, t), sub(3.0f, mul(2.0f, t)));
}

// twins.mapal:3  fn wave(t: f32) -> f32 { ease(t) - ease(1.0 - t) }
__device__ inline float wave_device(float t) {
  const float t2 = ease_device(t);
  const float t3 = ease_device(sub(1.0f, t));
  return sub(t2, t3);
}

// ---- Kernels ----

namespace kernels {

// twins.mapal:7  [0.0, 0.25, 0.5, 0.75, 1.0] -> map { t -> (t, wave(t)) } -> println;
// A thread for every 4 elements.
__global__ void __launch_bounds__(256) main_map(float* __restrict__ out,
    const float* __restrict__ input) {
  const int64_t run = thread_rank();
  if (run >= ceil_div(5, 4)) return;
  const auto elements = each_of([&](int32_t, float t) -> float {
    const float t2 = wave_device(t);
    return t2;
  }, contiguous(input));
  const auto share = run_of_row<4>(run, 5, 0);
  store_values(share, elements(share), out);
}

}  // namespace kernels

// ---- Host code ----

// twins.mapal:2  fn ease(t: f32) -> f32 { t * t * (3.0 - 2.0 * t) }
inline float ease_host(float t) {
  return mul(mul(t, t), sub(3.0f, mul(2.0f, t)));
}

// twins.mapal:4  fn shout(x: f32) { print(x); println("!"); }
inline void shout_host(float x) {
  print_scalar(x);
  print_text("!\n");
}

inline Bytes main_entry_scratch() {
  return bytes_of<float>(5);
}

// twins.mapal:6  fn main() {
inline void main_entry(Context& ctx) {
  Arena arena = reserve_arena(ctx, main_entry_scratch());
  float* buffer = arena.take<float>(bytes_of<float>(5));
  // twins.mapal:7  [0.0, 0.25, 0.5, 0.75, 1.0] -> map { t -> (t, wave(t)) } -> println;
  const float* numbers = table_address(tables::data2);
  launch_kernel(ctx, "main_map", kernels::main_map, ceil_div(ceil_div(5, 4), 256), 256, buffer,
      numbers);
  {
    Mirror<float> array_pages(ctx, numbers, 5);
    const Mirrored<float> array_here = {&array_pages};
    Mirror<float> array_pages2(ctx, buffer, 5);
    const Mirrored<float> array_here2 = {&array_pages2};
    print_text("[");
    for (int64_t i = 0; i < 5; ++i) {
      if (i > 0) print_text(", ");
      print_text("(");
      print_scalar(array_here.get(i));
      print_text(", ");
      print_scalar(array_here2.get(i));
      print_text(")");
    }
    print_text("]\n");
  }
  // twins.mapal:8  shout(ease(0.1));
  const float t = ease_host(0.1f);
  shout_host(t);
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

// Runs `program`, and reports on standard error why it failed, if it did.
template <class Program>
int exit_status_of(Program program) {
  try {
    program();
    if (std::fflush(stdout) == 0 && !std::ferror(stdout)) return 0;
    throw Failure{Status::refused, "error: cannot write to standard output"};
  } catch (const Failure& failure) {
    std::fflush(stdout);
    std::fprintf(stderr, "%s\n", failure.message.c_str());
    return int(failure.status);
  } catch (const std::exception&) {
    std::fputs("error: out of host memory\n", stderr);
    return int(Status::broken);
  }
}

template <class State>
void check_call_status(const CallerContext<State>& context, int status) {
  if (status != 0) throw Failure{Status(status), context.error};
}

// The whole command line of a program that has only `main`.
inline bool asks_for_main(int argc, char** argv) {
  std::string words;
  for (int i = 1; i < argc; ++i) words += std::string(" ") + argv[i];
  if (words.empty() || words == " --entry main") return true;
  const std::string usage = "This program runs `main`, and takes no arguments.";
  if (words != " --help" && words != " -h") {
    throw Failure{Status::refused, "error: unexpected" + words + "\n" + usage};
  }
  std::puts(usage.c_str());
  return false;
}

}  // namespace mapal_twins

// ---- C interface ----

// Owns the scratch memory and the last error. One host thread may use it at a time.
struct twins_context : mapal_twins::CallerContext<mapal_twins::Context> {};

extern "C" int twins_context_create(twins_context** context) {
  if (!context) return 2;
  *context = new (std::nothrow) twins_context;
  return *context ? 0 : 102;
}

extern "C" void twins_context_destroy(twins_context* context) { delete context; }

extern "C" const char* twins_context_error(const twins_context* context) {
  return context ? context->error : "error: the context is null";
}

extern "C" int twins_main(twins_context* context, cudaStream_t stream) {
  return mapal_twins::status_of_call(context, [&](mapal_twins::Context& ctx) {
    ctx.begin(stream);
    mapal_twins::main_entry(ctx);
  });
}

// ---- Executable ----

int main(int argc, char** argv) {
  using namespace mapal_twins;
  ::twins_context context;
  return exit_status_of([&] {
    if (asks_for_main(argc, argv)) {
      check_call_status(context, ::twins_main(&context, nullptr));
    }
  });
}
