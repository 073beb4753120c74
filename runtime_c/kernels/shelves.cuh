// A map over rows that are too long for bundles, and too short or odd for teams. The rows of a
// block lie together in memory, so it moves them as one piece, and each thread works on its own.

// piece: Shelf
// Shared memory for a row of `width` elements from each thread. Rows are `pitch` elements apart;
// if that leaves a gap, both are whole pieces.
template <class T, int width, int pitch>
struct alignas(WIDEST_ACCESS) Shelf {
  static constexpr int size = SHELF_THREADS * width, length = WIDEST_ACCESS / sizeof(T);
  using Piece = Run<T, length>;

  T at[SHELF_THREADS * pitch];

  __device__ T* row() { return at + threadIdx.x * pitch; }
  __device__ T* place(unsigned n) { return at + (n + n / width * (pitch - width)); }

  // Starts to copy the block's rows from an array that has so many `rows` in all.
  __device__ __forceinline__ void fill(const T* array, int64_t rows) {
    each_place(array, rows, [](T* held, const T* stored) { *held = *stored; },
               [](Piece* held, const T* stored) {
                 copy_ahead(held, reinterpret_cast<const Piece*>(stored), true);
               });
  }

  __device__ __forceinline__ void empty(T* array, int64_t rows) {
    each_place(array, rows, [](T* held, T* stored) { *stored = *held; },
               [](Piece* held, T* stored) { store_aligned(stored, *held); });
  }

  // Goes by pieces, unless the block is the last or the array is not aligned.
  template <class Stored, class One, class Wide>
  __device__ __forceinline__ void each_place(Stored* array, int64_t rows, One one, Wide wide) {
    const int64_t first = int64_t(blockIdx.x) * size;
    const int count = at_most(rows * width - first, size), thread = threadIdx.x % SHELF_THREADS;
    array += first;
    if (count == size && is_whole_run<length>(array, length)) {
#pragma unroll
      for (int n = 0; n < size; n += SHELF_THREADS * length) {
        const int own = n + thread * length;
        if (own < size) wide(reinterpret_cast<Piece*>(place(own)), array + own);
      }
    } else {
      for (int own = thread; own < count; own += SHELF_THREADS) one(place(own), array + own);
    }
  }
};
