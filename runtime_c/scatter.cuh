// `scatter` with an operator that is exactly associative and commutative, so that the order in
// which threads arrive cannot show. Each operator has an identity and an atomic form.

// piece: each_run_of_tile
// Calls `visit(first, count)` for the thread's runs in its block's tile.
template <int rows, int length, class Visit>
__device__ __forceinline__ void each_run_of_tile(int64_t extent, Visit visit) {
  int64_t first = (int64_t(blockIdx.x) * rows * blockDim.x + threadIdx.x) * length;
#pragma unroll 2
  for (int row = 0; row < rows && first < extent; ++row, first += blockDim.x * length) {
    visit(first, at_most(extent - first, length));
  }
}

// piece: as_word
#include <type_traits>
// A slot as the type that CUDA's atomics take for its size.
template <bool is_signed = false, class T>
__device__ auto* as_word(T* slot) {
  using Word = std::conditional_t<sizeof(T) == 4, int, long long>;
  return reinterpret_cast<std::conditional_t<is_signed, Word, std::make_unsigned_t<Word>>*>(slot);
}

// piece: update_atomically
#include <cstring>
template <class T, class Change>
__device__ void update_atomically(T* slot, Change change) {
  using Word = std::remove_pointer_t<decltype(as_word(slot))>;
  for (Word seen = atomicOr(as_word(slot), Word(0));;) {
    T value;
    Word wanted;
    memcpy(&value, &seen, sizeof value);
    value = change(value);
    memcpy(&wanted, &value, sizeof value);
    const Word found = wanted == seen ? seen : atomicCAS(as_word(slot), seen, wanted);
    if (found == seen) return;
    seen = found;
  }
}

// piece: extreme_value
#include <cmath>
#include <type_traits>
template <class T>
__device__ T extreme_value(bool is_greatest) {
  if constexpr (std::is_floating_point_v<T>) {
    return is_greatest ? INFINITY : -INFINITY;
  } else {
    const T greatest = T(~0ull >> (64 - 8 * sizeof(T) + std::is_signed_v<T>));
    return is_greatest ? greatest : T(~greatest);
  }
}

// piece: AtomicAdd
struct AtomicAdd {
  template <class T>
  __device__ static T identity() { return 0; }
  template <class T>
  __device__ static void join(T* slot, T value) { atomicAdd(as_word(slot), value); }
};

// piece: AtomicAnd
struct AtomicAnd {
  template <class T>
  __device__ static T identity() { return T(~0ull); }
  template <class T>
  __device__ static void join(T* slot, T value) { atomicAnd(as_word(slot), value); }
};

// piece: AtomicOr
struct AtomicOr {
  template <class T>
  __device__ static T identity() { return 0; }
  template <class T>
  __device__ static void join(T* slot, T value) { atomicOr(as_word(slot), value); }
};

// piece: AtomicXor
struct AtomicXor {
  template <class T>
  __device__ static T identity() { return 0; }
  template <class T>
  __device__ static void join(T* slot, T value) { atomicXor(as_word(slot), value); }
};

// piece: AtomicMul
struct AtomicMul {
  template <class T>
  __device__ static T identity() { return 1; }
  template <class T>
  __device__ static void join(T* slot, T value) {
    update_atomically(slot, [=](T held) { return wrapping_mul(held, value); });
  }
};

// piece: AtomicMin
struct AtomicMin {
  template <class T>
  __device__ static T identity() { return extreme_value<T>(true); }
  template <class T>
  __device__ static void join(T* slot, T value) {
    if constexpr (std::is_integral_v<T>) atomicMin(as_word<std::is_signed_v<T>>(slot), value);
    else update_atomically(slot, [=](T held) { return minimum(held, value); });
  }
};

// piece: AtomicMax
struct AtomicMax {
  template <class T>
  __device__ static T identity() { return extreme_value<T>(false); }
  template <class T>
  __device__ static void join(T* slot, T value) {
    if constexpr (std::is_integral_v<T>) atomicMax(as_word<std::is_signed_v<T>>(slot), value);
    else update_atomically(slot, [=](T held) { return maximum(held, value); });
  }
};

// piece: ScatterSlots
// An array as one block sends to it. If it fits, the block gathers its values in shared memory.
template <class T, class Operator>
struct ScatterSlots {
  T *slots, *shared;
  int shared_count;

  __device__ ScatterSlots(T* array, int64_t count, T* room, int capacity)
      : slots(array), shared(room), shared_count(count <= capacity ? int(count) : 0) {
    for (int k = threadIdx.x; k < shared_count; k += blockDim.x) {
      shared[k] = Operator::template identity<T>();
    }
    __syncthreads();
  }

  __device__ __forceinline__ void join(int32_t slot, T value) const {
    if (shared_count) Operator::join(shared + slot, value);
    else Operator::join(slots + slot, value);
  }

  __device__ void merge() const {
    __syncthreads();
    for (int k = threadIdx.x; k < shared_count; k += blockDim.x) {
      const bool is_untouched = equal(shared[k], Operator::template identity<T>());
      if (!is_untouched) Operator::join(slots + k, shared[k]);
    }
  }
};
