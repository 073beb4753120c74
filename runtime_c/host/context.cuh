// What a caller's calls share: the stream, the one allocation, and what watches the launches.

// piece: Context
// The state of a caller. It touches the GPU only when the program first needs to.
struct Context {
  cudaStream_t stream = nullptr;
  bool is_busy = false;  // the stream may hold unfinished work
  void* memory = nullptr;
  uint64_t capacity = 0;
  int device = 0;  // that `memory` is on
#ifdef USES_Timeline
  Timeline timeline;
#endif  // USES_Timeline
#ifdef USES_Replays
  Replays replays;
#endif  // USES_Replays
#ifdef USES_TrapRecord
  TrapRecord* trap_record = nullptr;
  int* alarm = nullptr;  // in the host's memory, so that a call without a trap copies nothing back
  unsigned long long trapping_launches = 0;
  bool is_settled = true;  // no launch has followed the last look at the record
  bool is_record_clear = false;
#endif  // USES_TrapRecord
#ifdef USES_report_total_time
  cudaEvent_t start = nullptr, stop = nullptr;
  double total_ms = 0;
#endif  // USES_report_total_time

  Context() = default;
  Context(const Context&) = delete;
  ~Context() {  // nobody is left to tell of a failure here
    if (memory) cudaFree(memory);
#ifdef USES_TrapRecord
    if (alarm) cudaFreeHost(alarm);
#endif  // USES_TrapRecord
#ifdef USES_report_total_time
    if (start) cudaEventDestroy(start);
    if (stop) cudaEventDestroy(stop);
#endif  // USES_report_total_time
  }

  void begin(cudaStream_t callers_stream) {
    stream = callers_stream;
    is_busy = false;
#ifdef USES_Replays
    replays.reset();
#endif  // USES_Replays
#ifdef USES_TrapRecord
    trapping_launches = 0;
#endif  // USES_TrapRecord
#ifdef USES_report_total_time
    total_ms = 0;
#endif  // USES_report_total_time
  }
};

// piece: flush_launches
// Must come before anything but a kernel of ours goes on the stream.
inline void flush_launches([[maybe_unused]] Context& ctx) {
#ifdef USES_Replays
  ctx.replays.flush(ctx.stream);
#endif  // USES_Replays
}

// piece: wait_for_device
inline void wait_for_device(Context& ctx) {
  flush_launches(ctx);
  if (ctx.is_busy) check_cuda(cudaStreamSynchronize(ctx.stream), "cudaStreamSynchronize");
  ctx.is_busy = false;
}

// piece: reserve_arena
#include <string>
// The one allocation of a call. It is kept for the next call, and replaced only to grow or
// to follow the caller to another GPU.
inline Arena reserve_arena(Context& ctx, Bytes bytes) {
  if (bytes.count > ctx.capacity || (ctx.memory && ctx.device != current_device())) {
    void* const outgrown = ctx.memory;
    ctx.memory = nullptr, ctx.capacity = 0;
#ifdef USES_TrapRecord
    ctx.is_record_clear = false;
#endif  // USES_TrapRecord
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

// piece: table_address
template <class T, size_t count>
const T* table_address(const T (&table)[count]) {
  void* address = nullptr;
  check_cuda(cudaGetSymbolAddress(&address, table), "cudaGetSymbolAddress");
  return static_cast<const T*>(address);
}

// piece: clock_ms
#include <chrono>
inline double clock_ms(Context& ctx) {
  wait_for_device(ctx);
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::milli>(now).count();
}
