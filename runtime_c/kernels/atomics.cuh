// The operators that are exactly associative and commutative, each with its identity and its
// atomic form.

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
  __device__ static T combine(T a, T b) { return wrapping_add(a, b); }
  template <class T>
  __device__ static void join(T* slot, T value) { atomicAdd(as_word(slot), value); }
};

// piece: AtomicAnd
struct AtomicAnd {
  template <class T>
  __device__ static T identity() { return T(~0ull); }
  template <class T>
  __device__ static T combine(T a, T b) { return a & b; }
  template <class T>
  __device__ static void join(T* slot, T value) { atomicAnd(as_word(slot), value); }
};

// piece: AtomicOr
struct AtomicOr {
  template <class T>
  __device__ static T identity() { return 0; }
  template <class T>
  __device__ static T combine(T a, T b) { return a | b; }
  template <class T>
  __device__ static void join(T* slot, T value) { atomicOr(as_word(slot), value); }
};

// piece: AtomicXor
struct AtomicXor {
  template <class T>
  __device__ static T identity() { return 0; }
  template <class T>
  __device__ static T combine(T a, T b) { return a ^ b; }
  template <class T>
  __device__ static void join(T* slot, T value) { atomicXor(as_word(slot), value); }
};

// piece: AtomicMul
struct AtomicMul {
  template <class T>
  __device__ static T identity() { return 1; }
  template <class T>
  __device__ static T combine(T a, T b) { return wrapping_mul(a, b); }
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
  __device__ static T combine(T a, T b) { return minimum(a, b); }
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
  __device__ static T combine(T a, T b) { return maximum(a, b); }
  template <class T>
  __device__ static void join(T* slot, T value) {
    if constexpr (std::is_integral_v<T>) atomicMax(as_word<std::is_signed_v<T>>(slot), value);
    else update_atomically(slot, [=](T held) { return maximum(held, value); });
  }
};
