// Numbers as bits and as other numbers. Like all the operations of ir/scalar_ops.py, these give the
// same bits on the host and the device, have no undefined behaviour, and depend on no flag.

// piece: from_bits
template <class T>
__host__ __device__ constexpr T from_bits(uint64_t bits) {
  if constexpr (sizeof(T) == 2) return T(uint16_t(bits));
  else if constexpr (sizeof(T) == 4) return __builtin_bit_cast(T, uint32_t(bits));
  else return __builtin_bit_cast(T, bits);
}

// piece: raw_bits
__host__ __device__ inline uint32_t raw_bits(float a) { return __builtin_bit_cast(uint32_t, a); }
__host__ __device__ inline uint64_t raw_bits(double a) { return __builtin_bit_cast(uint64_t, a); }

// piece: convert
#include <type_traits>
// A float becomes an integer by truncating and saturating, and NaN gives 0. The rest is as in C.
template <class To, class From,
          std::enable_if_t<std::is_arithmetic_v<To> && std::is_arithmetic_v<From>, int> = 0>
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
