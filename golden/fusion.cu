// Compiled by mapalc from fusion.mapal.
// Build it with: nvcc -c fusion.cu
// Its results are the same, bit for bit, on every GPU and with any compiler flags.

#include <cuda_runtime.h>

#include <cstdint>
#include <cstring>
#include <exception>
#include <new>
#include <string>
#include <type_traits>

namespace mapal_fusion {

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

// Integers wrap, so they are computed in an unsigned type that C++ does not promote.
template <class T>
using Modular = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class T>
__host__ __device__ inline T wrapping_add(T a, T b) {
  return T(Modular<T>(a) + Modular<T>(b));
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

// fusion.mapal:5  enumerate(shifted) -> map { (i, x) -> x / (i + 1) as f32 } -> ret;
// A thread for every 4 elements.
__global__ void __launch_bounds__(256) weigh_map(float* __restrict__ out,
    const float* __restrict__ xs, float gain, int64_t N) {
  const int64_t run = thread_rank();
  if (run >= ceil_div(N, 4)) return;
  const auto elements = each_of([&](int32_t i, float x) -> float {
    // fusion.mapal:3  xs -> map { x -> x * gain } -> scaled;
    const float x2 = mul(x, gain);
    // fusion.mapal:4  zip(scaled, fill(0.5, N)) -> map { (x, half) -> x + half } -> shifted;
    const float x3 = add(x2, 0.5f);
    // fusion.mapal:5  enumerate(shifted) -> map { (i, x) -> x / (i + 1) as f32 } -> ret;
    return divide(x3, convert<float>(wrapping_add(i, 1)));
  }, contiguous(xs));
  const auto share = run_of_row<4>(run, N, 0);
  store_values(share, elements(share), out);
}

}  // namespace kernels

// ---- Host code ----

// fusion.mapal:2  pub fn weigh<N>(xs: [f32; N], gain: f32) -> [f32; N] {
inline void weigh_entry(Context& ctx, int64_t N, const float* xs, float gain, float* result) {
  // fusion.mapal:5  enumerate(shifted) -> map { (i, x) -> x / (i + 1) as f32 } -> ret;
  launch_kernel(ctx, "weigh_map", kernels::weigh_map, ceil_div(ceil_div(N, 4), 256), 256, result,
      xs, gain, N);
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

}  // namespace mapal_fusion

// ---- C interface ----

// Owns the scratch memory and the last error. One host thread may use it at a time.
struct fusion_context : mapal_fusion::CallerContext<mapal_fusion::Context> {
  static void check_weigh(int64_t N) {
    mapal_fusion::check_dimension(N, "error: the size `N` of `weigh`");
  }
};

extern "C" int fusion_context_create(fusion_context** context) {
  if (!context) return 2;
  *context = new (std::nothrow) fusion_context;
  return *context ? 0 : 102;
}

extern "C" void fusion_context_destroy(fusion_context* context) { delete context; }

extern "C" const char* fusion_context_error(const fusion_context* context) {
  return context ? context->error : "error: the context is null";
}

extern "C" int fusion_weigh(fusion_context* context, cudaStream_t stream, int64_t N,
    const float* xs, float gain, float* result) {
  return mapal_fusion::status_of_call(context, [&](mapal_fusion::Context& ctx) {
    fusion_context::check_weigh(N);
    ctx.begin(stream);
    mapal_fusion::weigh_entry(ctx, N, xs, gain, result);
  });
}
