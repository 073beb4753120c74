// How host code reads, writes and copies device memory.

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

// piece: read_back
template <class T>
T read_back(Context& ctx, const T* from) {
  T value{};
  transfer_elements(ctx, &value, from, 1, cudaMemcpyDeviceToHost);
  wait_for_device(ctx);
  return value;
}

// piece: clear_on_device
// By a kernel, which unlike a `memset` can be gathered with others. A block clears 256 bytes.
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
