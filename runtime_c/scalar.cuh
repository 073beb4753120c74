// The scalar operations of ir/scalar_ops.py. They give the same bits on the host and the device,
// have no undefined behaviour, and do not depend on the compiler's flags.

// piece: from_bits
template <class T>
__host__ __device__ constexpr T from_bits(uint64_t bits) {
  if constexpr (sizeof(T) == 4) return __builtin_bit_cast(T, uint32_t(bits));
  else return __builtin_bit_cast(T, bits);
}

// piece: raw_bits
__host__ __device__ inline uint32_t raw_bits(float a) { return __builtin_bit_cast(uint32_t, a); }
__host__ __device__ inline uint64_t raw_bits(double a) { return __builtin_bit_cast(uint64_t, a); }

// piece: unfused
// Every float operation rounds by itself and keeps subnormals, whatever the flags. On the device
// it is written in PTX; on the host its result goes through here, out of the optimiser's sight.
template <class T>
inline T unfused(T value) {
#if defined(__FAST_MATH__)
#error "-ffast-math would change this program's results"
#elif defined(__x86_64__)
  asm("" : "+x"(value));
#else
  asm("" : "+m"(value));
#endif
  return value;
}

// piece: add
template <class T>
__host__ __device__ inline T add(T a, T b) {
#ifdef __CUDA_ARCH__
  T c;
  if constexpr (sizeof(T) == 4) asm("add.rn.f32 %0, %1, %2;" : "=f"(c) : "f"(a), "f"(b));
  if constexpr (sizeof(T) == 8) asm("add.rn.f64 %0, %1, %2;" : "=d"(c) : "d"(a), "d"(b));
  return c;
#else
  return unfused(a + b);
#endif
}

// piece: sub
template <class T>
__host__ __device__ inline T sub(T a, T b) {
#ifdef __CUDA_ARCH__
  T c;
  if constexpr (sizeof(T) == 4) asm("sub.rn.f32 %0, %1, %2;" : "=f"(c) : "f"(a), "f"(b));
  if constexpr (sizeof(T) == 8) asm("sub.rn.f64 %0, %1, %2;" : "=d"(c) : "d"(a), "d"(b));
  return c;
#else
  return unfused(a - b);
#endif
}

// piece: mul
template <class T>
__host__ __device__ inline T mul(T a, T b) {
#ifdef __CUDA_ARCH__
  T c;
  if constexpr (sizeof(T) == 4) asm("mul.rn.f32 %0, %1, %2;" : "=f"(c) : "f"(a), "f"(b));
  if constexpr (sizeof(T) == 8) asm("mul.rn.f64 %0, %1, %2;" : "=d"(c) : "d"(a), "d"(b));
  return c;
#else
  return unfused(a * b);
#endif
}

// piece: divide
template <class T>
__host__ __device__ inline T divide(T a, T b) {
#ifdef __CUDA_ARCH__
  T c;
  if constexpr (sizeof(T) == 4) asm("div.rn.f32 %0, %1, %2;" : "=f"(c) : "f"(a), "f"(b));
  if constexpr (sizeof(T) == 8) asm("div.rn.f64 %0, %1, %2;" : "=d"(c) : "d"(a), "d"(b));
  return c;
#else
  return unfused(a / b);
#endif
}

// piece: fused_mul_add
#include <cmath>
template <class T>
__host__ __device__ inline T fused_mul_add(T a, T b, T c) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) asm("fma.rn.f32 %0, %1, %2, %0;" : "+f"(c) : "f"(a), "f"(b));
  if constexpr (sizeof(T) == 8) asm("fma.rn.f64 %0, %1, %2, %0;" : "+d"(c) : "d"(a), "d"(b));
  return c;
#else
  return unfused(std::fma(a, b, c));
#endif
}

// piece: negate
template <class T>
__host__ __device__ inline T negate(T a) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) asm("neg.f32 %0, %0;" : "+f"(a));
  if constexpr (sizeof(T) == 8) asm("neg.f64 %0, %0;" : "+d"(a));
  return a;
#else
  return unfused(-a);
#endif
}

// piece: convert
#include <type_traits>
// A float becomes an integer by truncating and saturating, and NaN gives 0. The rest is as in C.
template <class To, class From>
__host__ __device__ inline To convert(From a) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    constexpr To most = To(~0ull >> (64 - 8 * sizeof(To) + std::is_signed_v<To>));
    constexpr To least = std::is_signed_v<To> ? To(~0ull - most) : To(0);
    return a >= From(most) ? most : a > From(least) ? To(a) : a <= From(least) ? least : To(0);
  } else {
    return To(a);
  }
}

#ifdef __CUDA_ARCH__  // in PTX, so that no flag flushes
template <>
__host__ __device__ inline double convert<double>(float a) {
  double wide;
  asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(a));
  return wide;
}

template <>
__host__ __device__ inline float convert<float>(double a) {
  float narrow;
  asm("cvt.rn.f32.f64 %0, %1;" : "=f"(narrow) : "d"(a));
  return narrow;
}
#endif

// piece: float_rem
#include <cmath>
// A remainder is exact at any width, and no flag changes the one for doubles.
template <class T>
__host__ __device__ inline T float_rem(T a, T b) {
  return convert<T>(std::fmod(convert<double>(a), convert<double>(b)));
}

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
    if (equal(a, b)) return from_bits<T>(raw_bits(a) | raw_bits(b));
    if (!equal(a, a)) return a;
  }
  return less(a, b) ? a : b;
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
    if (equal(a, b)) return from_bits<T>(raw_bits(a) & raw_bits(b));
    if (!equal(a, a)) return a;
  }
  return less(b, a) ? a : b;
}

#if __CUDA_ARCH__ >= 800
__host__ __device__ inline float maximum(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#endif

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
