// The integer arithmetic of ir/scalar_ops.py.

// piece: Modular
#include <type_traits>
// Integers wrap, so they are computed in an unsigned type that C++ does not promote.
template <class T>
using Modular = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

// piece: wrapping_add
template <class T>
__host__ __device__ inline T wrapping_add(T a, T b) {
  return T(Modular<T>(a) + Modular<T>(b));
}

// piece: wrapping_sub
template <class T>
__host__ __device__ inline T wrapping_sub(T a, T b) {
  return T(Modular<T>(a) - Modular<T>(b));
}

// piece: wrapping_mul
template <class T>
__host__ __device__ inline T wrapping_mul(T a, T b) {
  return T(Modular<T>(a) * Modular<T>(b));
}

// piece: wrapping_neg
template <class T>
__host__ __device__ inline T wrapping_neg(T a) {
  return T(0 - Modular<T>(a));
}

// piece: wrapping_abs
template <class T>
__host__ __device__ inline T wrapping_abs(T a) {
  return less(a, T(0)) ? wrapping_neg(a) : a;
}

// piece: wrapping_div
#include <type_traits>
// The caller traps on a zero divisor.
template <class T>
__host__ __device__ inline T wrapping_div(T a, T b) {
  if (std::is_signed_v<T> && b == T(-1)) return wrapping_neg(a);
  return b == 0 ? T(0) : T(a / b);
}

// piece: wrapping_rem
#include <type_traits>
// The caller traps on a zero divisor.
template <class T>
__host__ __device__ inline T wrapping_rem(T a, T b) {
  return b == 0 || (std::is_signed_v<T> && b == T(-1)) ? T(0) : T(a % b);
}

// piece: shift_left
template <class T, class Count>
__host__ __device__ inline T shift_left(T a, Count count) {
  return T(Modular<T>(a) << (unsigned(count) % (8 * sizeof(T))));
}

// piece: shift_right
template <class T, class Count>
__host__ __device__ inline T shift_right(T a, Count count) {
  return T(a >> (unsigned(count) % (8 * sizeof(T))));
}

// piece: count_ones
#include <type_traits>
template <class T>
__host__ __device__ inline int32_t count_ones(T a) {
  const std::make_unsigned_t<T> bits = a;
#ifdef __CUDA_ARCH__
  return sizeof(T) == 8 ? __popcll(bits) : __popc(uint32_t(bits));
#else
  return __builtin_popcountll(bits);
#endif
}

// piece: leading_zeros
#include <type_traits>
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
