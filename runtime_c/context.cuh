// What host code does to the device. Every CUDA call that a program makes is in this file.

// piece: Context
// The state of a caller. It touches the GPU only when the program first needs to.
struct Context {
  cudaStream_t stream = nullptr;
  bool is_busy = false;  // the stream may hold unfinished work
  void* memory = nullptr;
  uint64_t capacity = 0;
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
#ifdef USES_report_total_time
    total_ms = 0;
#endif  // USES_report_total_time
  }
};

// piece: wait_for_device
inline void wait_for_device(Context& ctx) {
  if (ctx.is_busy) check_cuda(cudaStreamSynchronize(ctx.stream), "cudaStreamSynchronize");
  ctx.is_busy = false;
}

// piece: reserve_arena
#include <string>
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

// piece: transfer_elements
template <class T>
void transfer_elements(Context& ctx, T* to, const T* from, int64_t count, cudaMemcpyKind kind) {
  if (count == 0) return;
  check_cuda(cudaMemcpyAsync(to, from, count * sizeof(T), kind, ctx.stream), "cudaMemcpyAsync");
  ctx.is_busy = true;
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
  check_cuda(cudaMemsetAsync(array, 1, count * sizeof(T), ctx.stream), "cudaMemsetAsync");
}

// piece: clear_on_device
inline void clear_on_device(Context& ctx, void* memory, Bytes bytes) {
  check_cuda(cudaMemsetAsync(memory, 0, bytes.count, ctx.stream), "cudaMemsetAsync");
}

// piece: swap_buffers
// Double buffering: the contents stay where they are.
template <class T>
void swap_buffers(T*& a, T*& b) {
  T* const held = a;
  a = b, b = held;
}

// piece: read_back
template <class T>
T read_back(Context& ctx, const T* from) {
  T value{};
  transfer_elements(ctx, &value, from, 1, cudaMemcpyDeviceToHost);
  wait_for_device(ctx);
  return value;
}

// piece: write_to_device
// CUDA stages pageable memory before it returns, so `value` need not outlive the call.
template <class T>
void write_to_device(Context& ctx, T* to, T value) {
  transfer_elements(ctx, to, &value, 1, cudaMemcpyHostToDevice);
}

// piece: spill_arguments to_word from_word
#include <cstring>
#include <initializer_list>
// For a kernel with more arguments than a launch can pass. Each takes a word of device memory.
inline void spill_arguments(Context& ctx, uint64_t* to, std::initializer_list<uint64_t> words) {
  transfer_elements(ctx, to, words.begin(), int64_t(words.size()), cudaMemcpyHostToDevice);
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
inline Traps next_traps(Context& ctx) { return {ctx.trap_record, ctx.trapping_launches++, 0}; }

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

// piece: launching
#include <string>
// Calls `start`, which puts kernels on the stream and gives CUDA's status.
template <class Start>
void launching(Context& ctx, const char* name, Start start) {
#ifdef USES_report_total_time
  start_timing(ctx);
#endif  // USES_report_total_time
  const cudaError_t error = start();
  if (error != cudaSuccess) check_cuda(error, ("cudaLaunchKernel of " + std::string(name)).c_str());
  ctx.is_busy = true;
#ifdef USES_TrapRecord
  ctx.is_settled = false;
#endif  // USES_TrapRecord
#ifdef USES_report_total_time
  report_launch_time(ctx, name);
#endif  // USES_report_total_time
}

// piece: launch_kernel
#include <type_traits>
template <class... Parameters>
void launch_kernel(Context& ctx, const char* name, void (*kernel)(Parameters...), int64_t blocks,
                   int threads, std::decay_t<Parameters>... arguments) {
  if (blocks == 0) return;
#ifdef USES_report_total_time
  cudaFuncAttributes loaded;  // so that the time to load the kernel is not counted
  check_cuda(cudaFuncGetAttributes(&loaded, kernel), "cudaFuncGetAttributes");
#endif  // USES_report_total_time
  void* pointers[] = {&arguments..., nullptr};
  const dim3 grid(blocks > INT32_MAX ? 0 : unsigned(blocks));  // CUDA refuses an empty grid
  launching(ctx, name, [&] {
    return cudaLaunchKernel(kernel, grid, dim3(threads), pointers, 0, ctx.stream);
  });
}
