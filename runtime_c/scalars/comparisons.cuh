// The comparisons of ir/scalar_ops.py, and the choices that rest on them.

// piece: equal
template <class T>
__host__ __device__ inline bool equal(T a, T b) {
  return a == b;
}

#ifdef __CUDA_ARCH__
__host__ __device__ inline bool equal(float a, float b) {  // in PTX, so that no flag flushes
  int holds;
  asm("{ .reg .pred p; setp.eq.f32 p, %1, %2; selp.s32 %0, 1, 0, p; }"
      : "=r"(holds) : "f"(a), "f"(b));
  return holds;
}
#endif

// piece: not_equal
template <class T>
__host__ __device__ inline bool not_equal(T a, T b) {
  return !equal(a, b);
}

// piece: is_nan
template <class T>
__host__ __device__ inline bool is_nan(T a) {
  return !equal(a, a);
}

// piece: less
template <class T>
__host__ __device__ inline bool less(T a, T b) {
  return a < b;
}

#ifdef __CUDA_ARCH__
__host__ __device__ inline bool less(float a, float b) {  // in PTX, so that no flag flushes
  int holds;
  asm("{ .reg .pred p; setp.lt.f32 p, %1, %2; selp.s32 %0, 1, 0, p; }"
      : "=r"(holds) : "f"(a), "f"(b));
  return holds;
}
#endif

// piece: less_equal
template <class T>
__host__ __device__ inline bool less_equal(T a, T b) {
  return a <= b;
}

#ifdef __CUDA_ARCH__
__host__ __device__ inline bool less_equal(float a, float b) {  // in PTX, so that no flag flushes
  int holds;
  asm("{ .reg .pred p; setp.le.f32 p, %1, %2; selp.s32 %0, 1, 0, p; }"
      : "=r"(holds) : "f"(a), "f"(b));
  return holds;
}
#endif

// piece: greater
template <class T>
__host__ __device__ inline bool greater(T a, T b) {
  return less(b, a);
}

// piece: greater_equal
template <class T>
__host__ __device__ inline bool greater_equal(T a, T b) {
  return less_equal(b, a);
}

// piece: minimum
#include <type_traits>
// Passes NaN on, and puts -0 below +0.
template <class T>
__host__ __device__ inline T minimum(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    const bool is_less = less(a, b), keeps_nan = is_nan(a);
    const auto sign = decltype(raw_bits(a))(1) << (8 * sizeof(T) - 1);
    return from_bits<T>(raw_bits(is_less | keeps_nan ? a : b) | (raw_bits(a) & sign));
  } else {
    return less(a, b) ? a : b;
  }
}

#if __CUDA_ARCH__ >= 800
__host__ __device__ inline float minimum(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#endif

// piece: maximum
#include <type_traits>
// Passes NaN on, and puts +0 above -0.
template <class T>
__host__ __device__ inline T maximum(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    const bool is_greater = less(b, a), keeps_nan = is_nan(a);
    const auto sign = decltype(raw_bits(a))(1) << (8 * sizeof(T) - 1);
    return from_bits<T>(raw_bits(is_greater | keeps_nan ? a : b) & (raw_bits(a) | ~sign));
  } else {
    return less(b, a) ? a : b;
  }
}

#if __CUDA_ARCH__ >= 800
__host__ __device__ inline float maximum(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#endif

// piece: attains
#include <type_traits>
// Whether `a` is the minimum or maximum `best` of some numbers that include it.
template <class T>
__host__ __device__ inline bool attains(T a, T best) {
  if constexpr (std::is_floating_point_v<T>) return is_nan(a) | (raw_bits(a) == raw_bits(best));
  else return a == best;
}
