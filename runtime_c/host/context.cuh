// What host code does to the device. Launches are in launch.cuh.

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
  unsigned long long trapping_launches = 0;
  bool is_settled = true;  // no launch has followed the last look at the record
#endif  // USES_TrapRecord
#ifdef USES_report_total_time
  cudaEvent_t start = nullptr, stop = nullptr;
  double total_ms = 0;
#endif  // USES_report_total_time

  Context() = default;
  Context(const Context&) = delete;
  ~Context() {  // nobody is left to tell of a failure here
    if (memory) cudaFree(memory);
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

// piece: transfer_elements
template <class T>
void transfer_elements(Context& ctx, T* to, const T* from, int64_t count, cudaMemcpyKind kind) {
  if (count == 0) return;
  flush_launches(ctx);
#ifdef USES_Timeline
  const bool is_up = kind == cudaMemcpyHostToDevice, is_down = kind == cudaMemcpyDeviceToHost;
  const char* const name = is_up ? "copy to device" : is_down ? "copy to host" : "copy on device";
  ctx.timeline.open(ctx.stream, name, double(count) * sizeof(T) * (is_up || is_down ? 1 : 2));
#endif  // USES_Timeline
  check_cuda(cudaMemcpyAsync(to, from, count * sizeof(T), kind, ctx.stream), "cudaMemcpyAsync");
  ctx.is_busy = true;
#ifdef USES_Timeline
  ctx.timeline.close(ctx.stream);
#endif  // USES_Timeline
}

// piece: copy_on_device
template <class T>
void copy_on_device(Context& ctx, T* to, const T* from, int64_t count) {
  if (to != from) transfer_elements(ctx, to, from, count, cudaMemcpyDeviceToDevice);
}

// piece: poison_on_device
template <class T>
void poison_on_device(Context& ctx, T* array, int64_t count) {
  if (count == 0) return;
  flush_launches(ctx);
  check_cuda(cudaMemsetAsync(array, 1, count * sizeof(T), ctx.stream), "cudaMemsetAsync");
}

// piece: swap_buffers
// Double buffering: the contents stay where they are.
template <class T>
void swap_buffers(T*& a, T*& b) {
  T* const held = a;
  a = b, b = held;
}

// piece: Loan
// Double buffering that begins with an array which is only lent, and so is never written.
template <class T>
class Loan {
 public:
  // With `is_odd` passes to come, it arranges for the last to write where `state` points now.
  Loan(T*& state, T*& spare, const T* lent, bool is_odd) : state_(state), spare_(spare) {
    if (is_odd) swap_buffers(state, spare);
    own_ = state, state = const_cast<T*>(lent);
  }

  void swap() {
    if (is_lent_) state_ = own_, is_lent_ = false;
    swap_buffers(state_, spare_);
  }

  // The array must be copied after all if no pass has replaced it.
  void end(Context& ctx, int64_t count) {
    if (is_lent_) copy_on_device(ctx, own_, state_, count), state_ = own_;
  }

 private:
  T *&state_, *&spare_, *own_ = nullptr;
  bool is_lent_ = true;
};

// piece: read_back
template <class T>
T read_back(Context& ctx, const T* from) {
  T value{};
  transfer_elements(ctx, &value, from, 1, cudaMemcpyDeviceToHost);
  wait_for_device(ctx);
  return value;
}

// piece: table_address
template <class T, size_t count>
const T* table_address(const T (&table)[count]) {
  void* address = nullptr;
  check_cuda(cudaGetSymbolAddress(&address, table), "cudaGetSymbolAddress");
  return static_cast<const T*>(address);
}

// piece: clear_traps
inline void clear_traps(Context& ctx, TrapRecord* record) {
  check_cuda(cudaMemsetAsync(record, 0xff, sizeof *record, ctx.stream), "cudaMemsetAsync");
  ctx.trap_record = record, ctx.is_settled = true;
}

// piece: next_traps
inline Traps next_traps(Context& ctx) { return {ctx.trap_record, ++ctx.trapping_launches, 0}; }

// piece: settle_traps
#include <cstring>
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

// piece: clock_ms
#include <chrono>
inline double clock_ms(Context& ctx) {
  wait_for_device(ctx);
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::milli>(now).count();
}
