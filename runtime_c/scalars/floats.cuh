// The float arithmetic of ir/scalar_ops.py.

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

// piece: float_rem
#include <cmath>
// A remainder is exact at any width, and no flag changes the one for doubles.
template <class T>
__host__ __device__ inline T float_rem(T a, T b) {
  return convert<T>(std::fmod(convert<double>(a), convert<double>(b)));
}

// piece: square_root
#include <cmath>
template <class T>
__host__ __device__ inline T square_root(T a) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) asm("sqrt.rn.f32 %0, %0;" : "+f"(a));
  if constexpr (sizeof(T) == 8) asm("sqrt.rn.f64 %0, %0;" : "+d"(a));
  return a;
#else
  return unfused(std::sqrt(a));
#endif
}

// piece: round_down
#include <cmath>
template <class T>
__host__ __device__ inline T round_down(T a) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) asm("cvt.rmi.f32.f32 %0, %0;" : "+f"(a));
  if constexpr (sizeof(T) == 8) asm("cvt.rmi.f64.f64 %0, %0;" : "+d"(a));
  return a;
#else
  return unfused(std::floor(a));
#endif
}

// piece: round_up
#include <cmath>
template <class T>
__host__ __device__ inline T round_up(T a) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) asm("cvt.rpi.f32.f32 %0, %0;" : "+f"(a));
  if constexpr (sizeof(T) == 8) asm("cvt.rpi.f64.f64 %0, %0;" : "+d"(a));
  return a;
#else
  return unfused(std::ceil(a));
#endif
}

// piece: round_toward_zero
#include <cmath>
template <class T>
__host__ __device__ inline T round_toward_zero(T a) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) asm("cvt.rzi.f32.f32 %0, %0;" : "+f"(a));
  if constexpr (sizeof(T) == 8) asm("cvt.rzi.f64.f64 %0, %0;" : "+d"(a));
  return a;
#else
  return unfused(std::trunc(a));
#endif
}

// piece: round_to_even
#include <cmath>
template <class T>
__host__ __device__ inline T round_to_even(T a) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) asm("cvt.rni.f32.f32 %0, %0;" : "+f"(a));
  if constexpr (sizeof(T) == 8) asm("cvt.rni.f64.f64 %0, %0;" : "+d"(a));
  return a;
#else
  return unfused(std::nearbyint(a));
#endif
}

// piece: float_abs
#include <cmath>
template <class T>
__host__ __device__ inline T float_abs(T a) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) asm("abs.f32 %0, %0;" : "+f"(a));
  if constexpr (sizeof(T) == 8) asm("abs.f64 %0, %0;" : "+d"(a));
  return a;
#else
  return unfused(std::fabs(a));
#endif
}

// piece: inverse
// `rcp.rn.f32` spends more instructions on testing the range of `a`. From any guess this close,
// whatever GPU made it, one step with its correction rounded up gives the nearest float.
template <class T>
__host__ __device__ inline T inverse(T a) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) {
    float guess, correction;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(guess) : "f"(a));
    const float error = fused_mul_add(negate(a), guess, 1.0f);
    asm("fma.rp.f32 %0, %1, %1, %1;" : "=f"(correction) : "f"(error));
    float nearest = fused_mul_add(guess, correction, guess);
    const bool is_close = less_equal(float_abs(error), 0x1p-23f);
    if (__builtin_expect(!is_close, 0)) asm("rcp.rn.f32 %0, %1;" : "=f"(nearest) : "f"(a));
    a = nearest;
  }
  if constexpr (sizeof(T) == 8) asm("rcp.rn.f64 %0, %0;" : "+d"(a));
  return a;
#else
  return unfused(1 / a);
#endif
}

// piece: divide_row
// `divide`, for one `b` and many `a`, which a mask may have made 0. The GPU's division is slow for
// those, so they take their sign, or NaN, from another quotient that is never infinite.
template <class T>
__host__ __device__ inline T divide_row(T a, T b) {
  const bool is_zero = equal(a, T(0));
  const T quotient = divide(is_zero ? minimum(float_abs(b), T(1)) : a, b);
  return is_zero ? mul(a, quotient) : quotient;
}

// piece: limit_magnitude
// `a`, clamped between `-|bound|` and `|bound|`.
template <class T>
__host__ __device__ inline T limit_magnitude(T a, T bound) {
  bound = float_abs(bound);
#if __CUDA_ARCH__ >= 860
  if constexpr (sizeof(T) == 4) {
    asm("min.NaN.xorsign.abs.f32 %0, %0, %1;" : "+f"(a) : "f"(bound));
    return a;
  }
#endif
  return minimum(maximum(a, negate(bound)), bound);
}

// piece: copy_sign
#include <cmath>
// The magnitude of `a` with the sign of `b`. A NaN's sign counts as positive.
template <class T>
__host__ __device__ inline T copy_sign(T a, T b) {
  if (is_nan(b)) b = 0;
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) asm("copysign.f32 %0, %1, %0;" : "+f"(a) : "f"(b));
  if constexpr (sizeof(T) == 8) asm("copysign.f64 %0, %1, %0;" : "+d"(a) : "d"(b));
  return a;
#else
  return unfused(std::copysign(a, b));
#endif
}

// piece: to_bits
// Every NaN gives one pattern.
__host__ __device__ inline uint32_t to_bits(float a) {
  return is_nan(a) ? 0x7fc00000u : raw_bits(a);
}

__host__ __device__ inline uint64_t to_bits(double a) {
  return is_nan(a) ? 0x7ff8000000000000u : raw_bits(a);
}
#ifdef USES_f16

__host__ __device__ inline uint16_t to_bits(f16 a) {
  return (uint16_t(a) & 0x7fff) > 0x7c00 ? 0x7e00 : uint16_t(a);
}

__host__ __device__ inline uint16_t to_bits(bf16 a) {
  return (uint16_t(a) & 0x7fff) > 0x7f80 ? 0x7fc0 : uint16_t(a);
}
#endif  // USES_f16
