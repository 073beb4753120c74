// What every kind of kernel uses: thread numbers, and runs of elements that move 128 bits at once.

// piece: ceil_div
__host__ __device__ constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

// piece: at_least_one
__host__ __device__ constexpr int64_t at_least_one(int64_t count) { return count > 0 ? count : 1; }

// piece: at_most
__device__ inline int at_most(int64_t count, int most) { return count < most ? int(count) : most; }

// piece: thread_rank
__device__ inline int64_t thread_rank() { return int64_t(blockIdx.x) * blockDim.x + threadIdx.x; }

// piece: Run
// Neighbouring elements in registers.
template <class T, int length>
struct alignas(sizeof(T) * length % 16 == 0 ? 16 : alignof(T) * length) Run {
  T at[length];
};

// piece: is_whole_run
template <int length, class T>
__device__ bool is_whole_run(const T* first, int count) {
  return count == length && reinterpret_cast<uintptr_t>(first) % alignof(Run<T, length>) == 0;
}

// piece: load_run load_one_by_one
template <int length, class T>
__device__ __forceinline__ Run<T, length> load_one_by_one(const T* first, int count) {
  Run<T, length> run{};
#pragma unroll
  for (int k = 0; k < length; ++k) {
    if (k < count) run.at[k] = first[k];
  }
  return run;
}

// Reads `count` elements: in one access if they fill the run and are aligned, or else one by one.
template <int length, class T>
__device__ __forceinline__ Run<T, length> load_run(const T* first, int count) {
  const bool is_whole = is_whole_run<length>(first, count);
  if constexpr (sizeof(T) >= 4 || length < 8) {
    if (is_whole) return *reinterpret_cast<const Run<T, length>*>(first);
    return load_one_by_one<length>(first, count);
  } else {
    // Without a real loop, a whole run would pay for issuing all the narrow loads too. It shifts
    // words in from the last to the first, since registers cannot be indexed.
    constexpr int each = 4 / sizeof(T);
    Run<uint32_t, length / each> words{};
    if (is_whole) words = *reinterpret_cast<const decltype(words)*>(first);
#pragma unroll 1
    for (int k = is_whole ? -1 : length - each; k >= 0; k -= each) {
#pragma unroll
      for (int n = length / each - 1; n > 0; --n) words.at[n] = words.at[n - 1];
      words.at[0] = __builtin_bit_cast(uint32_t, load_one_by_one<each>(first + k, count - k));
    }
    using Whole = Run<T, length>;
    return __builtin_bit_cast(Whole, words);
  }
}

// piece: store_aligned
#include <cstring>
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

// piece: store_run
template <int length, class T>
__device__ __forceinline__ void store_run(T* first, const Run<T, length>& run, int count) {
  if (is_whole_run<length>(first, count)) return store_aligned(first, run);
#pragma unroll
  for (int k = 0; k < length; ++k) {
    if (k < count) first[k] = run.at[k];
  }
}

// piece: opaque
// The compiler would rather work each address out from the start, in 64 bits, than keep this one.
template <class T>
__device__ __forceinline__ T* opaque(T* pointer) {
#ifdef __CUDA_ARCH__
  asm("" : "+l"(pointer));
  __builtin_assume(__isGlobal(pointer));
#endif
  return pointer;
}

// piece: keep_looping
// C++ may assume that a loop without side effects ends, and a Mapal loop need not.
__host__ __device__ inline void keep_looping() { asm volatile(""); }

// piece: Fields make_fields field_of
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

// piece: run_of_field
template <int k, class Element, int length>
__device__ __forceinline__ auto run_of_field(const Run<Element, length>& elements) {
  Run<decltype(field_of<k>(Element{})), length> run;
#pragma unroll
  for (int n = 0; n < length; ++n) run.at[n] = field_of<k>(elements.at[n]);
  return run;
}

// piece: shuffled
#include <cstring>
// Any value, moved between lanes a word at a time.
template <class T, class Shuffle>
__device__ __forceinline__ T shuffled(T value, Shuffle shuffle) {
  uint32_t words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof value);
  for (uint32_t& word : words) word = shuffle(word);
  memcpy(&value, words, sizeof value);
  return value;
}

// piece: from_lane
// The `value` of another lane, counted round the warp. Every lane in `mask` must call it.
template <class T>
__device__ __forceinline__ T from_lane(T value, int lane, unsigned mask = ~0u) {
  return shuffled(value, [=](uint32_t word) { return __shfl_sync(mask, word, lane); });
}

// piece: count_below
// How many of the values pass `is_below`, given that those which do come first.
template <class T, class Test>
__device__ int64_t count_below(const T* values, int64_t count, Test is_below) {
  int64_t low = 0;
  while (low < count) {
    const int64_t middle = (low + count) / 2;
    if (is_below(values[middle])) low = middle + 1;
    else count = middle;
  }
  return low;
}

// piece: claimed_shared_memory
// The shared memory that the launch asked for, beyond what the kernel declares.
__device__ __forceinline__ char* claimed_shared_memory() {
#ifdef __CUDACC__
  extern __shared__ __align__(16) char claimed[];
#else
  alignas(16) static char claimed[cudaDevAttrMaxSharedMemoryPerBlockOptin];
#endif
  return claimed;
}

// piece: power_of_two_above
// The least that is at least `count`.
__host__ __device__ constexpr int64_t power_of_two_above(int64_t count) {
  int64_t below = count > 1 ? count - 1 : 0;
  for (int shift = 1; shift < 64; shift *= 2) below |= below >> shift;
  return below + 1;
}

// piece: longest
template <class... Rest>
__host__ __device__ constexpr int64_t longest(int64_t most, Rest... rest) {
  ((most = rest > most ? rest : most), ...);
  return most;
}
