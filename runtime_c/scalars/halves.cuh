// The half floats, which are only stored and converted.

// piece: f16 bf16 half_to_float shift_to_even float_to_half float_to_odd
#include <type_traits>
// Half floats, held as their bits.
enum class f16 : uint16_t {};
enum class bf16 : uint16_t {};

__host__ __device__ inline float half_to_float(f16 a) {
#ifdef __CUDA_ARCH__
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(uint16_t(a)));
  return wide;
#else
  const uint32_t bits = uint32_t(a), exponent = bits >> 10 & 31, fraction = bits & 0x3ff;
  const uint32_t normal = (exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13;
  const uint32_t subnormal = raw_bits(float(fraction) * 0x1p-24f);
  return from_bits<float>((bits & 0x8000) << 16 | (exponent ? normal : subnormal));
#endif
}

__host__ __device__ inline float half_to_float(bf16 a) {
  return from_bits<float>(uint32_t(a) << 16);
}

// `bits >> count`, rounded to nearest with ties to even.
__host__ __device__ inline uint32_t shift_to_even(uint32_t bits, uint32_t count) {
  return (bits + (1u << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

template <class Half>
__host__ __device__ Half float_to_half(float a);

template <>
__host__ __device__ inline f16 float_to_half(float a) {
#ifdef __CUDA_ARCH__
  uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(a));
  return f16(bits);
#else
  const uint32_t sign = raw_bits(a) >> 16 & 0x8000, magnitude = raw_bits(a) & 0x7fffffff;
  const uint32_t exponent = magnitude >> 23;
  if (magnitude > 0x7f800000) return f16(0x7e00);
  if (exponent > 127 + 15) return f16(sign | 0x7c00);
  if (exponent >= 127 - 14) return f16(sign | shift_to_even(magnitude - (112 << 23), 13));
  if (exponent < 127 - 25) return f16(sign);
  return f16(sign | shift_to_even((magnitude & 0x7fffff) | 0x800000, 126 - exponent));
#endif
}

template <>
__host__ __device__ inline bf16 float_to_half(float a) {
#if __CUDA_ARCH__ >= 800
  uint16_t bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(a));
  return bf16(bits);
#else
  return bf16(a != a ? 0x7fc0 : shift_to_even(raw_bits(a), 16));
#endif
}

// `a` if that is a float, and otherwise the neighbouring float whose last bit is set. Rounding that
// to a half float gives the same as rounding `a` once.
template <class T>
__host__ __device__ inline float float_to_odd(T a) {
  if constexpr (std::is_same_v<T, double>) {
    const float near = convert<float>(a);
    const double back = convert<double>(near);
    const bool rounded_away = a < 0 ? back < a : back > a;
    return from_bits<float>((raw_bits(near) - rounded_away) | (back != a));
  } else if constexpr (std::is_integral_v<T> && sizeof(T) >= 4) {
    const T low = a & 0x7ff;  // what a double may lose, of which the next bit up keeps a trace
    const bool is_exact = double(a) > -0x1p53 && double(a) < 0x1p53;
    return float_to_odd(double(is_exact ? a : (a - low) | ((low + 0x7ff) & 0x800)));
  } else {
    return float(a);
  }
}

template <class To, class From,
          std::enable_if_t<std::is_enum_v<To> || std::is_enum_v<From>, int> = 0>
__host__ __device__ inline To convert(From a) {
  if constexpr (std::is_enum_v<From>) return convert<To>(half_to_float(a));
  else return float_to_half<To>(float_to_odd(a));
}

#ifdef __CUDA_ARCH__
template <>
__host__ __device__ inline f16 convert<f16>(double a) {
  uint16_t bits;
  asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(a));
  return f16(bits);
}
#endif
