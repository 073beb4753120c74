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
