// Compiled by mapalc from row_sums.mapal.
// Build it with: nvcc -c row_sums.cu
// Its results are the same, bit for bit, on every GPU and with any compiler flags.

#include <cuda_runtime.h>

#include <cstdint>
#include <cstring>
#include <exception>
#include <new>
#include <string>
#include <type_traits>

namespace mapal_row_sums {

// ---- Runtime ----

[[maybe_unused]] constexpr int BLOCK_THREADS = 256;

[[maybe_unused]] constexpr int TEAM_FILL_THREADS = 524288;

[[maybe_unused]] constexpr int TEAM_MOST_THREADS = 1024;

[[maybe_unused]] constexpr int TEAM_MOST_PARTS = 1024;

[[maybe_unused]] constexpr int TEAM_FEW_LANES = 8;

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
__host__ __device__ inline int32_t count_ones(T a) {
  const std::make_unsigned_t<T> bits = a;
#ifdef __CUDA_ARCH__
  return sizeof(T) == 8 ? __popcll(bits) : __popc(uint32_t(bits));
#else
  return __builtin_popcountll(bits);
#endif
}

template <class T>
__host__ __device__ inline int32_t leading_zeros(T a) {
  constexpr int32_t width = 8 * sizeof(T);
  const std::make_unsigned_t<T> bits = a;
#ifdef __CUDA_ARCH__
  return width == 64 ? __clzll(bits) : __clz(uint32_t(bits)) - (32 - width);
#else
  return bits == 0 ? width : __builtin_clzll(bits) - (64 - width);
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

struct Trap {
  enum Kind : int32_t { div_zero, signed_index_oob, unsigned_index_oob };
  Kind kind;
  int32_t line, column, extent;
  uint64_t index;
};

// A thread's first trap, until the threads that share an element agree on whose comes first.
struct HeldTrap {
  bool exists;
  uint32_t position;
  Trap trap;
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

__host__ __device__ constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

__host__ __device__ constexpr int64_t at_least_one(int64_t count) { return count > 0 ? count : 1; }

__device__ inline int at_most(int64_t count, int most) { return count < most ? int(count) : most; }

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

// Any value, moved between lanes a word at a time.
template <class T, class Shuffle>
__device__ __forceinline__ T shuffled(T value, Shuffle shuffle) {
  uint32_t words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof value);
  for (uint32_t& word : words) word = shuffle(word);
  memcpy(&value, words, sizeof value);
  return value;
}

// The `value` of another lane, counted round the warp. Every lane in `mask` must call it.
template <class T>
__device__ __forceinline__ T from_lane(T value, int lane, unsigned mask = ~0u) {
  return shuffled(value, [=](uint32_t word) { return __shfl_sync(mask, word, lane); });
}

// The least that is at least `count`.
__host__ __device__ constexpr int64_t power_of_two_above(int64_t count) {
  int64_t below = count > 1 ? count - 1 : 0;
  for (int shift = 1; shift < 64; shift *= 2) below |= below >> shift;
  return below + 1;
}

template <class... Rest>
__host__ __device__ constexpr int64_t longest(int64_t most, Rest... rest) {
  ((most = rest > most ? rest : most), ...);
  return most;
}

// The tree of values that stand `span` elements apart, when `count` elements exist.
template <int length, class T, class Combine>
__device__ __forceinline__ T register_tree(Run<T, length> run, int span, int count,
                                           Combine combine) {
#pragma unroll
  for (int step = 1; step < length; step *= 2) {
#pragma unroll
    for (int k = 0; k + step < length; k += 2 * step) {
      if ((k + step) * span < count) run.at[k] = combine(run.at[k], run.at[k + step]);
    }
  }
  return run.at[0];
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

// `Part` is each lane's share of a tile. Without `loops`, a span is at most one tile.
template <class Part, bool loops>
struct Lanes {
  int lanes;      // a power of two, up to 32
  unsigned mask;  // those of the warp that keep in step with them

  __device__ int lane() const { return threadIdx.x & (lanes - 1); }
  __device__ int tile_size() const { return lanes * Part::size; }

  template <class T>
  __device__ __forceinline__ T from(T value, int other) const {
    if (lanes == 1) return value;
    return from_lane(value, (threadIdx.x & -lanes) + (other & (lanes - 1)), mask);
  }

  // The value of the lane whose number differs in the bit `step`.
  template <class T>
  __device__ __forceinline__ T across(T value, int step) const {
    return shuffled(value, [&](uint32_t word) { return __shfl_xor_sync(mask, word, step); });
  }

  __device__ bool any_trapped(bool has_trapped) const {
    return Part::may_trap && __any_sync(mask, has_trapped);
  }

  // The lane's share of the tile at `first`, when `count` elements start there.
  template <class Count>
  __device__ Part share(Count first, Count count) const {
    const int own = lane() * Part::length, size = tile_size();
    return {first + own, lanes * Part::length, count < size ? int(count) - own : size};
  }

  // Lane 0 gets the tree of `count` elements, at least one. It may end early after a trap.
  template <bool is_orderless, class Count, class Source, class Combine>
  __device__ __forceinline__ auto tree(Count first, Count count, Source source, Combine combine,
                                       const bool& has_trapped = false) const {
    using T = typename decltype(source(Part{}))::Element;
    T subtrees[loops && !is_orderless ? 32 : 1];
    int depth = 0;
    for (uint32_t tile = 0;; ++tile, first += tile_size(), count -= tile_size()) {
      const auto values = source(share(first, count));
      T top = Part::is_whole || (Part::slots > 1 && count >= tile_size())
                  ? tile_tree<is_orderless, true>(values, 0, combine)
                  : tile_tree<is_orderless, false>(values, at_most(count, tile_size()), combine);
      const bool is_last = !loops || count <= tile_size() || any_trapped(has_trapped);
      if constexpr (is_orderless) {
        if (tile > 0) top = combine(subtrees[0], top);
        subtrees[0] = top;
      } else if constexpr (loops) {
        int joins = is_last ? depth : count_ones(tile & ~(tile + 1));
#pragma unroll 1
        for (; joins > 0; --joins) top = combine(subtrees[--depth], top);
        if (!is_last) subtrees[depth++] = top;
      }
      if (is_last) return top;
    }
  }

  template <bool is_orderless, bool is_whole, class T, class Combine>
  __device__ __forceinline__ T tile_tree(const Values<T, Part>& values, int count,
                                         Combine combine) const {
    constexpr int slots = Part::slots, length = Part::length;
    // Where order does not matter a lane joins its own runs first, and shuffles only one value.
    constexpr int shuffles = is_orderless ? 1 : slots;
    const int gap = lanes * length, own = count - lane() * length;
    Run<T, slots> runs;
    const auto of_runs = [&](int existing) {
      return register_tree(runs, is_whole ? 1 : gap, is_whole ? slots : existing, combine);
    };
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) {
      const int existing = is_whole ? length : own - slot * gap;
      runs.at[slot] = register_tree(values.run[slot], 1, existing, combine);
    }
    if (is_orderless) runs.at[0] = of_runs(own);
#pragma unroll
    for (int step = 1; step < 32; step *= 2) {
      if (step >= lanes) break;
#pragma unroll
      for (int slot = 0; slot < shuffles; ++slot) {
        const T right = across(runs.at[slot], step);
        const bool exists = is_whole || slot * gap + step * length < own;
        if (exists) runs.at[slot] = combine(runs.at[slot], right);
      }
    }
    return is_orderless ? runs.at[0] : of_runs(count);
  }
};

// One thread's tree of `count` values, at least one, which lie `stride` apart.
template <class T, class Combine>
__device__ __forceinline__ T tree_alone(const T* values, int64_t stride, int count,
                                        Combine combine) {
  const Lanes<Share<4, 4>, true> alone{1, 0};
  return alone.template tree<false>(0, count, strided(values, stride), combine);
}

struct Teams {
  enum Trait {
    // Of the program:
    rereads = 1,    // a cell goes over some values twice
    stores = 2,     // its results include arrays
    scans = 4,      // so each thread needs the subtrees of all members and parts before its own
    may_trap = 8,   // so there is one part: several could not agree on the first trap
    streams = 16,   // cells differ in length
    mixed = 32,     // operators differ in length
    columns = 64,   // lanes take neighbouring cells, as those read neighbours or the same
    // Of its sizes:
    holds = 128,    // each member has at most a tile, which stays in its registers
    whole = 256,    // no tile is ragged
    warps = 512,    // each member is a warp
    alone = 1024,   // there is one member, and one part
    brief = 2048,   // so there is, and each lane takes a single run
  };

  int64_t cells;
  int traits, lanes = 1, members = 1, parts = 1, per_block = 1, phases = 1;

  // Each lane takes `slots` runs of `length` of a cell's `extent` elements at a time. A team would
  // like to have `least` threads, if they all have work, and it cannot use more than `most`.
  __host__ __device__ constexpr Teams(int64_t cell_count, int64_t extent, int slots, int length,
                                      int least, int most, int operators, int program)
      : cells(cell_count), traits(program) {
    const auto lesser = [](int64_t a, int64_t b) { return int(a < b ? a : b); };
    if (has(rereads) && !has(streams) && slots > 1 && extent <= length * TEAM_FEW_LANES) {
      traits |= brief;
    }
    const int share = has(brief) ? length : slots * length;
    const int cover = lesser(power_of_two_above(ceil_div(extent, share)), most);
    const int64_t to_fill = power_of_two_above(ceil_div(TEAM_FILL_THREADS, at_least_one(cells)));
    if (has(rereads) && !has(streams) && extent <= share * lesser(most, TEAM_MOST_THREADS)) {
      traits |= holds;
    }
    int size = has(holds) ? cover : lesser(cover, longest(to_fill, least));
    if (has(stores) && !has(columns) && size == 1 && extent > length) size = 2;  // whole sectors
    lanes = has(columns) ? 1 : lesser(size, 32);
    // A scan takes one more pass over memory if it has several members.
    const int most_abreast = !has(columns) ? 1 : has(scans) ? BLOCK_THREADS : 32;
    const int abreast = lesser(power_of_two_above(cells), most_abreast);
    const bool is_large = !has(columns) && (has(rereads) || has(scans));
    const int block = is_large ? TEAM_MOST_THREADS : BLOCK_THREADS;
    members = has(holds) ? int(at_least_one(ceil_div(extent, lanes * share)))
                         : lesser(size, block / abreast) / lanes;
    if (members == 1 || has(columns)) per_block = BLOCK_THREADS / lanes / members;
    if (cells < TEAM_FILL_THREADS / 4 / lanes / members && !has(holds) && !has(may_trap)) {
      const bool has_a_lane_each = has(scans) && !has(columns);
      parts = lesser(size / lanes / members, has_a_lane_each ? 32 : TEAM_MOST_PARTS);
    }
    // Down a column each thread joins a scan's parts alone, so its own elements must be more.
    const int64_t each = int64_t(cover) * share / members;
    while (has(scans | columns) && parts > 1 && 2 * parts > each / parts) parts /= 2;
    if (parts > 1) phases = operators + 1;
    const bool is_even = !has(streams) && !has(mixed);
    if (is_even && extent > 0 && extent % (lanes * share) == 0) traits |= whole;
    if (lanes == 32) traits |= warps;
    if (members * parts == 1) traits |= alone;
  }

  __host__ __device__ constexpr bool has(int some) const { return (traits & some) == some; }
  int threads() const { return lanes * per_block * members; }

  // One part is enough to finish scalars.
  int64_t blocks(int phase) const {
    return ceil_div(cells, per_block) * (phase == phases - 1 && !has(stores) ? 1 : parts);
  }

  // For the parts' subtrees of one operator.
  template <class T>
  __host__ __device__ Bytes scratch() const {
    return bytes_of<T>(parts > 1 ? cells * parts : 0);
  }
};

// A thread's view of its team. It takes `slots` runs of `length` elements at a time.
template <int traits, int slots, int length>
struct Team {
  static constexpr bool holds = traits & Teams::holds, may_trap = traits & Teams::may_trap;
  static constexpr bool is_across = traits & Teams::columns, is_brief = traits & Teams::brief;
  static constexpr bool is_alone = is_brief || traits & Teams::alone;
  using Part = Share<is_brief ? 1 : slots, length, bool(traits & Teams::whole), may_trap>;
  using Count = std::conditional_t<holds, int, int64_t>;

  // A member's own elements.
  struct Span {
    Count first, count, room;
  };

  Teams shape;
  const int phase;
  Arena arena;
  Lanes<Part, !holds> group;
  int seat, member, part = 0, operators = 0;
  int64_t cell;
  bool is_done;  // the thread has no cell, or nothing more to do in this phase
  HeldTrap held = {};

  __device__ Team(Teams teams, int launch = 0, Arena scratch = {})
      : shape(teams), phase(launch), arena(scratch) {
    if (is_alone) shape.members = shape.parts = 1;  // they are, but now the compiler knows
    const int lanes = is_across ? 1 : traits & Teams::warps ? 32 : shape.lanes;
    const bool may_drift = traits & (Teams::may_trap | Teams::streams) && lanes < 32;
    group = {lanes, may_drift ? ((1u << lanes) - 1) << (int(threadIdx.x % 32) & -lanes) : ~0u};
    const unsigned rank = threadIdx.x >> count_ones(lanes - 1);
    const int shift = count_ones(shape.per_block - 1);
    seat = rank & (shape.per_block - 1), member = shape.members > 1 ? rank >> shift : 0;
    unsigned block = blockIdx.x;
    if (is_split()) {
      const unsigned blocks = unsigned((shape.cells - 1) >> shift) + 1;
      part = block / blocks, block %= blocks;
    }
    cell = (int64_t(block) << shift) + seat;
    is_done = cell >= shape.cells;
  }

  __device__ bool is_split() const { return !holds && !may_trap && shape.parts > 1; }
  __device__ bool is_last_phase() const { return !is_split() || phase == shape.phases - 1; }
  __device__ bool leads_part() const { return group.lane() == 0 && member == 0; }
  __device__ bool leads() const { return leads_part() && part == 0; }

  // Member `at` of so many `members` gets a power of two of the elements, and whole tiles.
  __device__ static Span span_of(int64_t extent, int at, int members, int tile) {
    Count room = tile;
    if (!holds && extent > int64_t(tile) * members) {
      const int64_t all = int64_t(1) << (32 - leading_zeros(uint32_t(extent - 1)));
      room = Count(all >> count_ones(members - 1));
    }
    const Count rest = Count(extent) - at * room;
    return {at * room, rest < room ? rest : room, room};
  }

  __device__ Span own_span(int64_t extent) const {
    const int tile = group.tile_size();
    if (holds && Part::is_whole) return {member * tile, tile, tile};
    if (is_alone && !holds) return {0, Count(extent), Count(int64_t(1) << 32)};
    const int at = part * shape.members + member;
    return span_of(extent, at, shape.members * shape.parts, tile);
  }

  // How many members have elements, from the first of this part on.
  __device__ int busy_members(int64_t extent, Span own, int before) const {
    return int((Count(extent) + own.room - 1) >> count_ones(own.room - 1)) - before;
  }

  // A source for several operators, which costs only the first of them anything if the team holds.
  template <class Source>
  __device__ __forceinline__ auto hold(int64_t extent, Source source) const {
    if constexpr (holds) {
      const Span own = own_span(extent);
      return [values = source(group.share(own.first, own.count))](Part) { return values; };
    } else {
      return source;
    }
  }

  template <class T>
  struct Posted {
    T own;         // in lane 0
    const T* all;  // `per_block` apart, if there are several members
  };

  // Each operator has shared memory of its own, so one barrier is enough.
  template <class... Operator, class T>
  __device__ __forceinline__ Posted<T> post(T value) const {
    __shared__ T board[is_across ? BLOCK_THREADS : 32];
    if (shape.members == 1) return {value, board};
    if (group.lane() == 0) board[is_across ? threadIdx.x : member] = value;
    __syncthreads();
    return {value, board + (is_across ? seat : 0)};
  }

  template <bool is_orderless, class Group, class Source, class Combine>
  __device__ __forceinline__ auto post_tree(Group lanes, Span own, Source source, Combine combine) {
    typename decltype(source(Part{}))::Element tree{};
    if (own.count > 0) {
      tree = lanes.template tree<is_orderless>(own.first, own.count, source, combine, held.exists);
    }
    return post<Source, Combine>(tree);
  }

  // All threads get the tree of what the first `count` members posted.
  template <class T, class Combine>
  __device__ __forceinline__ T joined(Posted<T> trees, int count, Combine combine) const {
    count = at_most(count, shape.members);
    if (shape.members == 1 || count <= 0) return group.from(trees.own, 0);
    if constexpr (is_across) {
      return tree_alone(trees.all, shape.per_block, count, combine);
    } else {
      const int lane = threadIdx.x % 32;
      T tree = trees.all[lane < count ? lane : 0];
#pragma unroll
      for (int step = 1; step < 32; step *= 2) {
        if (step >= count) break;
        const T right = group.across(tree, step);
        if (lane + step < count) tree = combine(tree, right);
      }
      return group.from(tree, 0);
    }
  }

  // Where the parts of this cell keep their subtrees of the next operator, `cells` apart.
  template <class T>
  __device__ T* next_subtrees() {
    ++operators;
    return is_split() ? arena.take<T>(shape.scratch<T>()) + cell : nullptr;
  }

  // The tree of the part's elements, which ends the phase if there are other parts.
  template <class T, class Combine>
  __device__ __forceinline__ T part_tree(Posted<T> trees, int64_t extent, T* subtrees,
                                         Combine combine) {
    const int busy = busy_members(extent, own_span(extent), part * shape.members);
    const T tree = joined(trees, busy, combine);
    is_done = is_split();
    if (is_done && leads_part()) subtrees[part * shape.cells] = tree;
    return tree;
  }

  template <bool is_orderless, class T, class Source, class Combine>
  __device__ __forceinline__ T reduce(T first, int64_t extent, Source source, Combine combine) {
    T* const subtrees = next_subtrees<T>();
    const Span own = own_span(extent);
    T root;
    if (is_split() && phase >= operators) {
      const Lanes<Share<4, is_across ? 4 : 1>, true> lanes{group.lanes, group.mask};
      const int count = int(ceil_div(busy_members(extent, own, 0), shape.members));
      const Span span = span_of(count, member, shape.members, lanes.tile_size());
      const auto trees = post_tree<false>(lanes, span, strided(subtrees, shape.cells), combine);
      root = joined(trees, busy_members(count, span, 0), combine);
    } else {
      const auto trees = post_tree<is_orderless>(group, own, source, combine);
      root = part_tree(trees, extent, subtrees, combine);
    }
    return extent > 0 ? combine(first, root) : first;
  }

  template <class Source, class... Arrays>
  __device__ __forceinline__ void store(int64_t extent, Source source, Arrays... arrays) {
    const Span own = own_span(extent);
    for (Count done = 0; is_last_phase() && done < own.count; done += group.tile_size()) {
      const Part share = group.share(own.first + done, own.count - done);
      store_values(share, source(share), arrays...);
      if (holds || group.any_trapped(held.exists)) break;
    }
  }
};

// ---- Kernels ----

namespace kernels {

// row_sums.mapal:3  a -> map { row -> (0.0, row) -> reduce { x, y -> x + y } } -> ret;
// A team for each cell: lanes, warps or blocks, as the sizes ask.
template <int layout>
__global__ void __launch_bounds__(256) row_sums_cells(float* __restrict__ out,
    const float* __restrict__ a, int64_t N, Arena arena, Teams teams, int phase) {
  Team<0 | layout, 4, 4> team(teams, phase, arena);
  if (team.is_done) return;
  const int32_t i = int32_t(team.cell);
  const auto combine = [&](float left, float right) {
    return add(left, right);
  };
  const float total = team.template reduce<false>(0.0f, N, contiguous(a + (N * int64_t(i))),
      combine);
  if (team.is_done) return;
  if (team.leads()) {
    out[team.cell] = total;
  }
}

}  // namespace kernels

// ---- Host code ----

inline Bytes row_sums_entry_scratch(int64_t M, int64_t N) {
  return Teams(M, N, 4, 4, 128, 524288, 1, 0).scratch<float>();
}

// row_sums.mapal:2  pub fn row_sums<M, N>(a: [[f32; N]; M]) -> [f32; M] {
inline void row_sums_entry(Context& ctx, int64_t M, int64_t N, const float* a, float* result) {
  Arena arena = reserve_arena(ctx, row_sums_entry_scratch(M, N));
  // row_sums.mapal:3  a -> map { row -> (0.0, row) -> reduce { x, y -> x + y } } -> ret;
  const Teams teams = Teams(M, N, 4, 4, 128, 524288, 1, 0);
  for (int phase = 0; phase < teams.phases; ++phase) {
    launch_kernel(ctx, "row_sums_cells",
        teams.has(Teams::whole | Teams::warps) ? &kernels::row_sums_cells<Teams::whole | Teams::warps> : &kernels::row_sums_cells<0>,
        teams.blocks(phase), teams.threads(), result, a, N, arena, teams, phase);
  }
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

}  // namespace mapal_row_sums

// ---- C interface ----

// Owns the scratch memory and the last error. One host thread may use it at a time.
struct row_sums_context : mapal_row_sums::CallerContext<mapal_row_sums::Context> {
  static void check_row_sums(int64_t M, int64_t N) {
    mapal_row_sums::check_dimension(M, "error: the size `M` of `row_sums`");
    mapal_row_sums::check_dimension(N, "error: the size `N` of `row_sums`");
  }
};

extern "C" int row_sums_context_create(row_sums_context** context) {
  if (!context) return 2;
  *context = new (std::nothrow) row_sums_context;
  return *context ? 0 : 102;
}

extern "C" void row_sums_context_destroy(row_sums_context* context) { delete context; }

extern "C" const char* row_sums_context_error(const row_sums_context* context) {
  return context ? context->error : "error: the context is null";
}

extern "C" int row_sums_row_sums(row_sums_context* context, cudaStream_t stream, int64_t M,
    int64_t N, const float* a, float* result) {
  return mapal_row_sums::status_of_call(context, [&](mapal_row_sums::Context& ctx) {
    row_sums_context::check_row_sums(M, N);
    ctx.begin(stream);
    mapal_row_sums::row_sums_entry(ctx, M, N, a, result);
  });
}
