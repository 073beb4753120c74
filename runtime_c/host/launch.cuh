// How host code starts kernels, and the ways in which it can watch them.

// piece: report_total_time
#include <cstdio>
inline void start_timing(Context& ctx) {
  if (!ctx.start) check_cuda(cudaEventCreate(&ctx.start), "cudaEventCreate");
  if (!ctx.stop) check_cuda(cudaEventCreate(&ctx.stop), "cudaEventCreate");
  check_cuda(cudaEventRecord(ctx.start, ctx.stream), "cudaEventRecord");
}

inline void report_launch_time(Context& ctx, const char* kernel) {
  float ms = 0;
  check_cuda(cudaEventRecord(ctx.stop, ctx.stream), "cudaEventRecord");
  check_cuda(cudaEventSynchronize(ctx.stop), "cudaEventSynchronize");
  check_cuda(cudaEventElapsedTime(&ms, ctx.start, ctx.stop), "cudaEventElapsedTime");
  ctx.total_ms += ms;
  std::printf("MAPAL_PERF launch=%s ms=%.4f\n", kernel, ms);
}

inline void report_total_time(Context& ctx) {
  std::printf("MAPAL_PERF total ms=%.4f\n", ctx.total_ms);
}

// piece: finish_launch
#include <string>
// For `--debug`: a fault is then blamed on the kernel that made it.
inline void finish_launch(Context& ctx, const char* name) {
  check_cuda(cudaStreamSynchronize(ctx.stream), ("the kernel " + std::string(name)).c_str());
}

// piece: launching
#include <string>
// Calls `start`, which puts kernels on the stream and gives CUDA's status.
template <class Start>
void launching(Context& ctx, const char* name, Start start) {
#ifdef USES_report_total_time
  start_timing(ctx);
#endif  // USES_report_total_time
#ifdef USES_Timeline
  ctx.timeline.open(ctx.stream, name);
#endif  // USES_Timeline
  const cudaError_t error = start();
  if (error != cudaSuccess) check_cuda(error, ("cudaLaunchKernel of " + std::string(name)).c_str());
  ctx.is_busy = true;
#ifdef USES_TrapRecord
  ctx.is_settled = false;
#endif  // USES_TrapRecord
#ifdef USES_Timeline
  ctx.timeline.close(ctx.stream);
#endif  // USES_Timeline
#ifdef USES_report_total_time
  report_launch_time(ctx, name);
#endif  // USES_report_total_time
#ifdef USES_finish_launch
  finish_launch(ctx, name);
#endif  // USES_finish_launch
}

// piece: BlockShape
struct BlockShape {
  int threads;
  int64_t shared_bytes;  // beyond what the kernel declares
  BlockShape(int count, int64_t bytes = 0) : threads(count), shared_bytes(bytes) {}
};

// piece: fit_to_device
#include <string>
// Refuses a launch that this GPU cannot hold, and otherwise allows it its shared memory.
template <class Kernel>
void fit_to_device(const char* name, Kernel* kernel, int64_t blocks, BlockShape block) {
  const auto require = [&](int64_t needed, cudaDeviceAttr attribute, const char* what) {
    int limit = 0;
    check_cuda(cudaDeviceGetAttribute(&limit, attribute, current_device()), "cudaDeviceGetAttribute");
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

// piece: start_kernel
#include <type_traits>
template <class... Parameters>
cudaError_t start_kernel(Context& ctx, void (*kernel)(Parameters...), int64_t blocks,
                         BlockShape block, std::decay_t<Parameters>... arguments) {
  ctx.is_busy = true;
#ifdef USES_Replays
  if (ctx.replays.is_gathering) {
    ctx.replays.gather(kernel, blocks, block.threads, block.shared_bytes, arguments...);
    return cudaSuccess;
  }
#endif  // USES_Replays
  void* pointers[] = {&arguments..., nullptr};
  return cudaLaunchKernel(kernel, dim3(unsigned(blocks)), dim3(block.threads), pointers,
                          size_t(block.shared_bytes), ctx.stream);
}

// piece: launch_kernel
#include <type_traits>
template <class... Parameters>
void launch_kernel(Context& ctx, const char* name, void (*kernel)(Parameters...), int64_t blocks,
                   BlockShape block, std::decay_t<Parameters>... arguments) {
  if (blocks == 0) return;
#ifdef USES_report_total_time
  cudaFuncAttributes loaded;  // so that the time to load the kernel is not counted
  check_cuda(cudaFuncGetAttributes(&loaded, kernel), "cudaFuncGetAttributes");
#endif  // USES_report_total_time
  const bool fits_any_gpu = blocks <= INT32_MAX && block.threads <= 1024 && !block.shared_bytes;
  if (!fits_any_gpu) fit_to_device(name, kernel, blocks, block);
  launching(ctx, name, [&] { return start_kernel(ctx, kernel, blocks, block, arguments...); });
}

// piece: clear_on_device
// By a kernel, which unlike a `memset` can be gathered with others. Slots are 256 bytes apart.
__global__ void clear_words(uint64_t* words) { words[blockIdx.x * 32ll + threadIdx.x] = 0; }

inline void clear_on_device(Context& ctx, void* slot, Bytes bytes) {
  launch_kernel(ctx, "clear_words", clear_words, int64_t(bytes.count / 256), 32,
                static_cast<uint64_t*>(slot));
}

// piece: write_to_device
// The value travels as an argument. A copy from the host could wait for the stream, and in a
// caller's CUDA graph it would read the host's memory again at each replay.
template <class T>
__global__ void store_argument(T* to, T value) {
  *to = value;
}

template <class T>
void write_to_device(Context& ctx, T* to, T value) {
  check_cuda(start_kernel(ctx, store_argument<T>, 1, 1, to, value), "cudaLaunchKernel");
}

// piece: spill_arguments to_word from_word
#include <cstring>
#include <initializer_list>
// For a kernel with more arguments than a launch can pass. Each takes a word of device memory.
struct SpiltWords {
  static constexpr size_t most = 32;  // a slot of the arena is a whole number of these
  uint64_t at[most];
};

inline void spill_arguments(Context& ctx, uint64_t* to, std::initializer_list<uint64_t> words) {
  for (size_t first = 0; first < words.size(); first += SpiltWords::most) {
    SpiltWords some{};
    for (size_t k = 0; k < SpiltWords::most && first + k < words.size(); ++k) {
      some.at[k] = words.begin()[first + k];
    }
    write_to_device(ctx, reinterpret_cast<SpiltWords*>(to + first), some);
  }
}

template <class T>
uint64_t to_word(T value) {
  uint64_t word = 0;
  memcpy(&word, &value, sizeof value);
  return word;
}

template <class T>
__device__ T from_word(uint64_t word) {
  T value;
  memcpy(&value, &word, sizeof value);
  return value;
}

// piece: ReplayedLoop
#ifdef USES_TrapRecord
// After this, launches can be numbered from 1 again, and so be the same as those before.
__global__ void date_back_trap(TrapRecord* record) {
  if (record->launch != ~0ull) record->launch = 0;
}

#endif  // USES_TrapRecord
// Has a host loop's launches gathered for `Replays`, unless the caller is capturing them itself.
class ReplayedLoop {
 public:
  explicit ReplayedLoop(Context& ctx)
      : ctx_(ctx), replays_(ctx.replays), is_inner_(replays_.is_gathering) {
#ifdef USES_Timeline
    if (ctx.timeline.call >= 0) return;
#endif  // USES_Timeline
    if (is_inner_) return;
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    check_cuda(cudaStreamIsCapturing(ctx.stream, &status), "cudaStreamIsCapturing");
    replays_.is_gathering = status == cudaStreamCaptureStatusNone;
  }

  // A batch has an even number of passes, so double buffers begin each in the same roles.
  void begin_pass() {
    if (passes_++ % 2 || replays_.launches - batch_start_ < REPLAY_LAUNCHES) return;
#ifdef USES_TrapRecord
    if (std::exchange(ctx_.trapping_launches, 0)) {
      replays_.gather(date_back_trap, 1, 1, 0, ctx_.trap_record);
    }
#endif  // USES_TrapRecord
    replays_.flush(ctx_.stream);
    batch_start_ = replays_.launches;
  }

  void end() {
    if (!is_inner_) replays_.flush(ctx_.stream), replays_.is_gathering = false;
  }

 private:
  Context& ctx_;
  Replays& replays_;
  const bool is_inner_;
  int64_t passes_ = 0, batch_start_ = replays_.launches;
};
