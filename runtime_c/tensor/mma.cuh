// The arithmetic of Hopper's tensor cores, in software.

// piece: MmaSum
#include <type_traits>
// One result of `mma`, which takes its factors a pair at a time.
template <class Half>
class MmaSum {
 public:
  using Total = float;

  __host__ __device__ void add_product(Half a, Half b) {
    const Term x = unpack(uint32_t(a), 16, fraction), y = unpack(uint32_t(b), 16, fraction);
    const bool is_zero = x.digits == 0 || y.digits == 0;
    const bool is_negative = x.is_negative != y.is_negative;
    if (x.is_special || y.is_special) {
      const bool is_invalid = is_zero || x.is_invalid || y.is_invalid;
      infinities |= is_invalid ? above | below : is_negative ? below : above;
    }
    const int32_t digits = x.digits * y.digits << (point - 2 * fraction);
    products[count] = is_negative ? -digits : digits;
    exponents[count] = is_zero ? least_exponent : x.exponent + y.exponent;
    if (++count == group) end_group();
  }

  __host__ __device__ float total() {
    if (count) end_group();
    if (infinities == (above | below)) return from_bits<float>(0x7fc00000u);
    return from_bits<float>(infinities ? uint32_t(infinities == below) << 31 | 0x7f800000 : sum);
  }

 private:
  static constexpr int fraction = std::is_same_v<Half, f16> ? 10 : 7;
  static constexpr int group = 16, point = 25, least_exponent = -133;
  static constexpr int above = 1, below = 2;  // the infinities, which together make a NaN

  struct Term {  // special: an infinity or a NaN; invalid: a NaN
    int32_t digits, exponent;
    bool is_negative, is_special, is_invalid;
  };

  uint32_t sum = 0;  // the bits of a finite float
  int infinities = 0, count = 0;
  int32_t products[group], exponents[group];  // a product has `point` bits after its point

  __host__ __device__ static Term unpack(uint32_t bits, int width, int places) {
    const int32_t top = (1 << (width - 1 - places)) - 1, field = bits >> places & top;
    const int32_t low = bits & ((1 << places) - 1);
    return {field ? low | 1 << places : low, (field ? field : 1) - top / 2,
            bits >> (width - 1) != 0, field == top, field == top && low != 0};
  }

  // Drops the last `places` bits, toward zero.
  __host__ __device__ static int32_t cut(int32_t digits, int places) {
    return places > 30 ? 0 : digits < 0 ? -(-digits >> places) : digits >> places;
  }

  // The sum so far and the products are each cut below the greatest exponent, and added exactly.
  __host__ __device__ void end_group() {
    const Term c = unpack(sum, 32, 23);
    int32_t greatest = c.digits ? c.exponent : least_exponent;
    for (int k = 0; k < count; ++k) greatest = exponents[k] > greatest ? exponents[k] : greatest;
    const int32_t carried = (c.is_negative ? -c.digits : c.digits) * (1 << (point - 23));
    int64_t exact = carried ? cut(carried, greatest - c.exponent) : 0;
    for (int k = 0; k < count; ++k) exact += cut(products[k], greatest - exponents[k]);
    count = 0;
    truncate(exact < 0, exact < 0 ? -exact : exact, greatest - point);
  }

  // `sum` becomes `digits` times 2^`scale`.
  __host__ __device__ void truncate(bool is_negative, uint64_t digits, int scale) {
    const int leading = scale + 63 - leading_zeros(digits);
    const int exponent = leading < -126 ? -126 : leading, spare = exponent - 23 - scale;
    const uint32_t kept = uint32_t(spare < 0 ? digits << -spare : digits >> spare);
    const bool overflows = kept && exponent > 127;
    if (overflows && !infinities) infinities = is_negative ? below : above;
    sum = kept && !overflows ? uint32_t(is_negative) << 31 | (((exponent + 126) << 23) + kept) : 0;
  }
};

template <>
class MmaSum<int8_t> {
 public:
  using Total = int32_t;

  __host__ __device__ void add_product(int8_t a, int8_t b) { sum += uint32_t(a * b); }
  __host__ __device__ int32_t total() const { return int32_t(sum); }

 private:
  uint32_t sum = 0;
};
