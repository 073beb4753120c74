// Compiled by mapalc from prefix.mapal.
// Build it with: nvcc -c prefix.cu
// Its results are the same, bit for bit, on every GPU and with any compiler flags.

#include <cuda_runtime.h>

#include <cstdint>
#include <exception>
#include <new>
#include <string>
#include <type_traits>

namespace mapal_prefix {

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

// Integers wrap, so they are computed in an unsigned type that C++ does not promote.
template <class T>
using Modular = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class T>
__host__ __device__ inline T wrapping_add(T a, T b) {
  return T(Modular<T>(a) + Modular<T>(b));
}

template <class T>
__host__ __device__ inline T wrapping_sub(T a, T b) {
  return T(Modular<T>(a) - Modular<T>(b));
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
void copy_on_device(Context& ctx, T* to, const T* from, int64_t count) {
  if (to != from) transfer_elements(ctx, to, from, count, cudaMemcpyDeviceToDevice);
}

// ---- Kernels ----

namespace kernels {

// prefix.mapal:4  loop {
// One thread does it all, in order.
__global__ void __launch_bounds__(1) running_total_xs(int32_t* xs, int64_t N) {
  for (int32_t k = 0; k < N; ++k) {
    // prefix.mapal:5  i < N -> {
    if ((k >= 1) && (k < int32_t(N))) {
      // prefix.mapal:6  -true-> { xs[i] <- xs[i - 1] + xs[i]; i + 1 -> i; -> loop; }
      xs[k] = wrapping_add(xs[wrapping_sub(k, 1)], xs[k]);
    }
  }
}

}  // namespace kernels

// ---- Host code ----

// prefix.mapal:2  pub fn running_total<N>(mut xs: [i32; N]) -> [i32; N] {
inline void running_total_entry(Context& ctx, int64_t N, const int32_t* xs, int32_t* result) {
  // prefix.mapal:4  loop {
  copy_on_device(ctx, result, xs, N);
  launch_kernel(ctx, "running_total_xs", kernels::running_total_xs, 1, 1, result, N);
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

}  // namespace mapal_prefix

// ---- C interface ----

// Owns the scratch memory and the last error. One host thread may use it at a time.
struct prefix_context : mapal_prefix::CallerContext<mapal_prefix::Context> {
  static void check_running_total(int64_t N) {
    mapal_prefix::check_dimension(N, "error: the size `N` of `running_total`");
  }
};

extern "C" int prefix_context_create(prefix_context** context) {
  if (!context) return 2;
  *context = new (std::nothrow) prefix_context;
  return *context ? 0 : 102;
}

extern "C" void prefix_context_destroy(prefix_context* context) { delete context; }

extern "C" const char* prefix_context_error(const prefix_context* context) {
  return context ? context->error : "error: the context is null";
}

extern "C" int prefix_running_total(prefix_context* context, cudaStream_t stream, int64_t N,
    const int32_t* xs, int32_t* result) {
  return mapal_prefix::status_of_call(context, [&](mapal_prefix::Context& ctx) {
    prefix_context::check_running_total(N);
    ctx.begin(stream);
    mapal_prefix::running_total_entry(ctx, N, xs, result);
  });
}
