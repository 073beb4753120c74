// Sequences that are computed where they are used. A *source* is a function from a thread's share
// of a sequence to the values in it, so all of a share's loads are in flight before the first use.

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
__device__ Share<1, length, false, may_trap> run_of_row(int64_t run, int64_t extent, int64_t start) {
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

// piece: interleaved
// The source of `start[k * width + field]`, where all fields exist. Those of one array share loads.
template <int width, int field, class T>
struct Interleaved {
  const T* start;

  template <class Share>
  __device__ bool fits(Share share) const { return share.fits(start + share.first * (width - 1)); }

  template <class Share>
  __device__ __forceinline__ Values<T, Share> operator()(Share share) const {
    static_assert(Share::slots == 1 && Share::is_whole, "it is only for runs that fit");
    using Piece = Run<T, Share::length>;
    const Piece* const first = reinterpret_cast<const Piece*>(start + share.first * width);
    Piece pieces[width];
#pragma unroll
    for (int n = 0; n < width; ++n) pieces[n] = first[n];
    Values<T, Share> values;
#pragma unroll
    for (int n = 0, at = field; n < Share::length; ++n, at += width) {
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

// piece: store_values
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

// piece: Nowhere
// In place of the array for a field that is not wanted.
struct Nowhere {};

template <class Share, class T>
__device__ void store_share(Share, Values<T, Share>, Nowhere) {}

// piece: column_of
// In place of an array whose elements lie `stride` apart.
template <class T>
struct Column {
  T* start;
  int64_t stride;
};

// Columns are counted through all the matrices.
template <class T>
__device__ Column<T> column_of(T* matrices, int64_t height, int64_t width, int64_t column) {
  return {matrices + column / width * width * height + column % width, width};
}

template <class Share, class T>
__device__ __forceinline__ void store_share(Share share, Values<T, Share> values, Column<T> column) {
  T* const first = column.start + share.first * column.stride;
#pragma unroll
  for (int n = 0; n < Share::size; ++n) {
    if (share.has(n)) first[share.at(n) * column.stride] = values[n];
  }
}

// piece: store_heavy_run
// Where instructions count, a whole and aligned run is spared every test, and any other goes singly.
template <int length, bool may_trap>
struct WideRun : Share<1, length, true, may_trap> {
  template <class T>
  __device__ bool fits(const T*) const { return true; }
};

template <int length, bool may_trap, class Source, class... T>
__device__ __forceinline__ void store_heavy_run(Share<1, length, false, may_trap> run,
                                                bool sources_fit, Source source, T*... arrays) {
  if (run.count == length && sources_fit && (run.fits(arrays) && ...)) {
    const WideRun<length, may_trap> wide{{run.first, length, length}};
    return store_values(wide, source(wide), arrays...);
  }
#pragma unroll 1
  for (int n = 0; n < run.count; ++n) {
    const Share<1, 1, true, may_trap> one{run.first + n, 1, 1};
    store_values(one, source(one), arrays...);
  }
}

// piece: Lookahead
// A source, and the two chunks of it that a thread holds: the one in use and the next.
template <class Chunk, class Source>
struct Lookahead {
  Source source;
  decltype(source(Chunk{})) halves[2];
};

// piece: in_order
// Steps through an even number of chunks. With an exit between the halves, the compiler would delay
// each load until it is used.
template <class Chunk, bool is_wide, class Step, class... Lookaheads>
__device__ __forceinline__ void chunks_in_order(int32_t extent, Step step, Lookaheads... ahead) {
  const auto chunk = [](int32_t first) { return Chunk{first, Chunk::length, Chunk::size}; };
  ((ahead.halves[0] = ahead.source(chunk(0), is_wide)), ...);
#ifdef __CUDA_ARCH__
  asm("" : "+r"(extent));  // or a constant would remove the branch that holds the loads in place
#endif
  for (int32_t k = 0; k < extent;) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (k + Chunk::size < extent) {
        ((ahead.halves[1 - half] = ahead.source(chunk(k + Chunk::size), is_wide)), ...);
      }
#pragma unroll
      for (int n = 0; n < Chunk::size; ++n, ++k) step(k, ahead.halves[half][n]...);
    }
  }
}

template <int length, class Step, class... Operands>
__device__ __forceinline__ void run_in_order(int32_t first, Step step, Operands... operands) {
#pragma unroll
  for (int n = 0; n < length; ++n) step(first + n, operands[n]...);
}

// One thread calls `step(k, sources[k]...)` for rising `k`, and loads `slots` runs ahead.
template <int slots, int length, class Step, class... Sources>
__device__ __forceinline__ void in_order(int64_t extent, Step step, Sources... sources) {
  ((sources.start = opaque(sources.start)), ...);
  using OneRun = Share<1, length, true>;
  bool is_wide = (sources.fits(OneRun{}) && ...);
#ifdef __CUDA_ARCH__
  is_wide = __all_sync(__activemask(), is_wide);  // or the warp would run both loops in turn
#endif
  int32_t k = 0;
  if constexpr (slots > 0) {
    using Chunk = Share<slots, length, true>;
    k = int32_t(extent) & -2 * Chunk::size;
    if (k > 0 && is_wide) {
      chunks_in_order<Chunk, true>(k, step, Lookahead<Chunk, Sources>{sources, {}}...);
    } else if (k > 0) {
      chunks_in_order<Chunk, false>(k, step, Lookahead<Chunk, Sources>{sources, {}}...);
    }
  }
#pragma unroll 1
  for (; is_wide && k <= int32_t(extent) - length; k += length) {
    run_in_order<length>(k, step, sources(OneRun{k, length, length}, true)...);
  }
#pragma unroll 1
  for (; k < int32_t(extent); ++k) step(k, sources(Share<1, 1, true>{k, 1, 1})[0]...);
}
