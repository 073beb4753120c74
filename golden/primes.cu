// Compiled by mapalc from primes.mapal.
// Build it with: nvcc -c primes.cu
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

namespace mapal_primes {

constexpr char source_path[] = "primes.mapal";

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

// Integers wrap, so they are computed in an unsigned type that C++ does not promote.
template <class T>
using Modular = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class T>
__host__ __device__ inline T wrapping_add(T a, T b) {
  return T(Modular<T>(a) + Modular<T>(b));
}

template <class T>
__host__ __device__ inline T wrapping_mul(T a, T b) {
  return T(Modular<T>(a) * Modular<T>(b));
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

// C++ may assume that a loop without side effects ends, and a Mapal loop need not.
__host__ __device__ inline void keep_looping() { asm volatile(""); }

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

// primes.mapal:3  mut is_prime <- [true; 100];
// A thread for every 16 elements.
__global__ void __launch_bounds__(256) main_is_prime(bool* __restrict__ is_prime) {
  const int64_t run = thread_rank();
  if (run >= ceil_div(100, 16)) return;
  const auto elements = each_of([&](int32_t) -> bool {
    return true;
  });
  const auto share = run_of_row<16>(run, 100, 0);
  store_values(share, elements(share), is_prime);
}

}  // namespace kernels

// ---- Host code ----

inline Bytes main_entry_scratch() {
  return bytes_of<bool>(100);
}

// primes.mapal:2  fn main() {
inline void main_entry(Context& ctx) {
  Arena arena = reserve_arena(ctx, main_entry_scratch());
  bool* is_prime = arena.take<bool>(bytes_of<bool>(100));
  // primes.mapal:3  mut is_prime <- [true; 100];
  launch_kernel(ctx, "main_is_prime", kernels::main_is_prime, ceil_div(ceil_div(100, 16), 256), 256,
      is_prime);
  // primes.mapal:5  loop {
  {
    Mirror<bool> is_prime_pages(ctx, is_prime, 100);
    const Mirrored<bool> is_prime_here = {&is_prime_pages};
    for (int32_t p = 0; p < 98; ++p) {
      // primes.mapal:5  loop {
      const int32_t t = wrapping_add(2, p);
      // primes.mapal:6  is_prime[p] -> {
      if (is_prime_here.get(t)) {
        // primes.mapal:8  println(p);
        print_scalar(t);
        print_text("\n");
        // primes.mapal:9  mut multiple <- p * p;
        // primes.mapal:10  loop {
        int32_t multiple = wrapping_mul(t, t);
        while (true) {
          keep_looping();
          // primes.mapal:11  multiple < 100 -> {
          if (multiple < 100) {
            // primes.mapal:12  -true-> { is_prime[multiple] <- false; multiple + p -> multiple; -> ...
            if (is_outside(multiple, 100)) raise_trap(index_trap(12, 43, multiple, 100));
            is_prime_here.set(multiple, false);
            multiple = wrapping_add(multiple, t);
          } else {
            break;
          }
        }
      }
    }
    is_prime_here.mirror->write_back(is_prime);
  }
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

}  // namespace mapal_primes

// ---- C interface ----

// Owns the scratch memory and the last error. One host thread may use it at a time.
struct primes_context : mapal_primes::CallerContext<mapal_primes::Context> {};

extern "C" int primes_context_create(primes_context** context) {
  if (!context) return 2;
  *context = new (std::nothrow) primes_context;
  return *context ? 0 : 102;
}

extern "C" void primes_context_destroy(primes_context* context) { delete context; }

extern "C" const char* primes_context_error(const primes_context* context) {
  return context ? context->error : "error: the context is null";
}

extern "C" int primes_main(primes_context* context, cudaStream_t stream) {
  return mapal_primes::status_of_call(context, [&](mapal_primes::Context& ctx) {
    ctx.begin(stream);
    mapal_primes::main_entry(ctx);
  });
}
