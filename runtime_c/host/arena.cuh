// Scratch memory: sizes that cannot overflow, and the cursor that hands out a call's allocation.

// piece: Bytes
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

// piece: larger_of
template <class... Rest>
__host__ __device__ Bytes larger_of(Bytes largest, Rest... rest) {
  ((largest = rest.count > largest.count ? rest : largest), ...);
  return largest;
}

// piece: bytes_of
// The slot for an array with these extents. Slots are multiples of 256 bytes.
template <class T, class... Extents>
__host__ __device__ Bytes bytes_of(Extents... extents) {
  const Bytes exact = (Bytes{sizeof(T)} * ... * int64_t(extents));
  return Bytes{(exact + Bytes{255}).count & ~uint64_t(255)};  // nvcc 13.5 drops bare braces here
}

// piece: Arena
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

// piece: cells_per_thread
// When each thread needs a frame, there may be fewer threads than cells.
inline int64_t cells_per_thread(int64_t cells, Bytes frame) {
  const bool is_small = frame.count <= FRAME_TOTAL_BYTES / FRAME_MOST_THREADS;
  const int64_t threads = is_small ? FRAME_MOST_THREADS : FRAME_TOTAL_BYTES / frame.count + 1;
  return cells <= threads ? 1 : (cells - 1) / threads + 1;
}
