// Sequences that are computed where they are used. A *source* is a function from a thread's share
// of a sequence to the values in it, so all of a share's loads are in flight before the first use.

// piece: Share Values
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

// piece: runs_in_row run_of_row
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

// piece: strided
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

// piece: contiguous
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

// piece: load_unsplit
#include <cstring>
// From an array that the kernel only reads. nvcc would load just the elements that each user needs.
template <class T, int length>
__device__ __forceinline__ Run<T, length> load_unsplit(const Run<T, length>* from) {
  Run<T, length> run;
#ifdef __CUDA_ARCH__
  if constexpr (sizeof run % 16 == 0) {
    uint4 words[sizeof run / 16];
    auto* next = reinterpret_cast<const uint4*>(from);
#pragma unroll
    for (uint4& four : words) {
      asm("ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4];"
          : "=r"(four.x), "=r"(four.y), "=r"(four.z), "=r"(four.w) : "l"(next++));
    }
    memcpy(&run, words, sizeof run);
  } else
#endif
    run = *from;
  return run;
}

// piece: interleaved
// The source of `start[k * width + field]`, where all fields exist. Those of one array share loads.
template <int width, int field, class T>
struct Interleaved {
  const T* start;

  template <class Share>
  __device__ bool fits(Share share) const { return share.fits(start + share.first * (width - 1)); }

  template <class Share>
  __device__ __forceinline__ Values<T, Share> operator()(Share share, bool is_wide = true) const {
    static_assert(Share::is_whole, "its runs must be whole, and follow each other");
    if (!is_wide) return strided(start + field, width)(share);
    using Piece = Run<T, Share::length>;
    const Piece* const first = reinterpret_cast<const Piece*>(start + share.first * width);
    Piece pieces[Share::slots * width];
#pragma unroll
    for (int n = 0; n < Share::slots * width; ++n) pieces[n] = load_unsplit(first + n);
    Values<T, Share> values;
#pragma unroll
    for (int n = 0, at = field; n < Share::size; ++n, at += width) {
      values[n] = pieces[at / Share::length].at[at % Share::length];
    }
    return values;
  }
};

template <int width, int field, class T>
__device__ Interleaved<width, field, T> interleaved(const T* of_field) {
  return {of_field - field};
}

// piece: each_of elements_of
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

// piece: each_or_trap
// The same for elements that may trap. `hopeful(k, passes, ...)` has no branch, so all the loads of
// a share are in flight together: it only clears `passes`. Then `careful` has to find the trap.
template <class Share, class Hopeful, class... Operands>
__device__ __forceinline__ auto hopeful_elements(Share share, bool& all_pass, Hopeful hopeful,
                                                 Operands... operands) {
  Values<decltype(hopeful(0, all_pass, operands[0]...)), Share> values;
#pragma unroll
  for (int n = 0; n < Share::size; ++n) {
    bool passes = share.has(n);
    values[n] = hopeful(int32_t(share.first + share.at(n)), passes, operands[n]...);
    all_pass &= passes || !share.has(n);
  }
  return values;
}

template <class Hopeful, class Careful, class... Sources>
__device__ __forceinline__ auto each_or_trap(Hopeful hopeful, Careful careful, Sources... sources) {
  return [=](auto share) {
    bool all_pass = true;
    const auto values = hopeful_elements(share, all_pass, hopeful, sources(share)...);
#pragma unroll 1
    for (int n = 0; !all_pass && n < share.size && share.has(n); ++n) {
      careful(int32_t(share.first + share.at(n)), sources(share)[n]...);
    }
    return values;
  };
}

// piece: read_if
template <class T>
__device__ __forceinline__ T read_if(bool is_safe, const T* array, int64_t offset) {
  return is_safe ? array[offset] : T{};
}
