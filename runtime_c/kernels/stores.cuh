// Where a thread's share of a sequence goes: to an array, to a column of one, or nowhere.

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
__device__ __forceinline__ void store_share(Share share, Values<T, Share> values,
                                            Column<T> column) {
  T* const first = column.start + share.first * column.stride;
#pragma unroll
  for (int n = 0; n < Share::size; ++n) {
    if (share.has(n)) first[share.at(n) * column.stride] = values[n];
  }
}

// piece: store_heavy_run
// Where instructions count, a whole and aligned run is spared every test. Others go singly.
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
