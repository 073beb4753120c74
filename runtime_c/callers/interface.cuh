// What the C interface is made of: its context, its statuses and its checks of sizes.

// piece: CallerContext status_of_call
#include <exception>
#include <new>
#include <string>
template <class State>
struct CallerContext {
  State state;
  const char* error = "";  // why the last call failed
  std::string error_storage;
};

// Runs `call`, and turns whatever it throws into a status and a message.
template <class State, class Call>
int status_of_call(CallerContext<State>* context, Call call) noexcept {
  if (!context) return int(Status::refused);
  Status status = Status::ok;
  context->error = "";
  try {
    call(context->state);
  } catch (Failure& failure) {
    status = failure.status;
    context->error_storage.swap(failure.message);
    context->error = context->error_storage.c_str();
  } catch (const std::exception&) {
    status = Status::broken;
    context->error = "error: out of host memory";
  }
#ifdef USES_print_bytes
  std::fflush(stdout);
#endif  // USES_print_bytes
  return int(status);
}

// piece: ExactInteger
#include <string>
// A signed integer of `words` times 32 bits, for a dimension that 64 bits might not hold.
template <int words>
class ExactInteger {
  using Self = ExactInteger;

 public:
  ExactInteger(int64_t value) {
    for (uint32_t& word : words_) word = uint32_t(value), value >>= 32;
  }
  explicit operator int64_t() const { return int64_t(uint64_t(words_[1]) << 32 | words_[0]); }

  friend Self operator+(Self a, Self b) { return a.plus_product(b, 1); }
  friend Self operator-(Self a, Self b) { return a.plus_product(b, -1); }
  friend Self operator-(Self a) { return 0 - a; }
  friend Self operator*(Self a, Self b) { return Self(0).plus_product(a, b); }
  friend Self operator%(Self a, Self positive) { return a - a / positive * positive; }
  friend bool operator<(Self a, Self b) { return (a - b).words_[words - 1] >> 31; }

  friend Self operator/(Self a, Self positive) {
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
  Self plus_product(Self a, Self b) const {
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

// piece: check_dimension
#include <string>
template <class Integer>
void check_dimension(Integer value, const char* subject) {
  using std::to_string;
  if (!(value < 0 || INT32_MAX < value)) return;
  const std::string problem = " is " + to_string(value) + ", but must be from 0 to 2147483647";
  throw Failure{Status::refused, subject + problem};
}

// piece: check_pinned_size
#include <string>
inline void check_pinned_size(int64_t value, int64_t pinned, const char* subject) {
  if (value == pinned) return;
  const std::string problem = " is " + std::to_string(value) + ", but was compiled as ";
  throw Failure{Status::refused, subject + problem + std::to_string(pinned)};
}
