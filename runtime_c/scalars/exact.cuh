// Arithmetic on sizes, which never wraps.

// piece: ExactInteger
#include <string>
// A signed integer of `words` times 32 bits, for a dimension that 64 bits might not hold.
template <int words>
class ExactInteger {
  using Self = ExactInteger;

 public:
  __host__ __device__ ExactInteger(int64_t value) {
    for (uint32_t& word : words_) word = uint32_t(value), value >>= 32;
  }
  __host__ __device__ explicit operator int64_t() const {
    return int64_t(uint64_t(words_[1]) << 32 | words_[0]);
  }

  __host__ __device__ friend Self operator+(Self a, Self b) { return a.plus_product(b, 1); }
  __host__ __device__ friend Self operator-(Self a, Self b) { return a.plus_product(b, -1); }
  __host__ __device__ friend Self operator-(Self a) { return 0 - a; }
  __host__ __device__ friend Self operator*(Self a, Self b) { return Self(0).plus_product(a, b); }
  __host__ __device__ friend Self operator%(Self a, Self positive) {
    return a - a / positive * positive;
  }
  __host__ __device__ friend bool operator<(Self a, Self b) {
    return (a - b).words_[words - 1] >> 31;
  }

  __host__ __device__ friend Self operator/(Self a, Self positive) {
    if (a < 0) return -(-a / positive);
    Self quotient = 0, rest = 0;
    for (int bit = 32 * words; bit-- > 0;) {
      rest = 2 * rest + (a.words_[bit / 32] >> bit % 32 & 1);
      const bool fits = !(rest < positive);
      quotient = 2 * quotient + fits;
      if (fits) rest = rest - positive;
    }
    return quotient;
  }

  friend std::string to_string(Self a) {
    if (a < 0) return "-" + to_string(-a);
    return (a < 10 ? "" : to_string(a / 10)) + char('0' + int64_t(a % 10));
  }

 private:
  __host__ __device__ Self plus_product(Self a, Self b) const {
    Self sum = *this;
    for (int i = 0; i < words; ++i) {
      uint64_t carry = 0;
      for (int j = 0; i + j < words; ++j, carry >>= 32) {
        carry += sum.words_[i + j] + uint64_t(a.words_[i]) * b.words_[j];
        sum.words_[i + j] = uint32_t(carry);
      }
    }
    return sum;
  }

  uint32_t words_[words];
};
