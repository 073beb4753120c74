// Standard output, in the language's own formats. None of it depends on the locale.

// piece: print_bytes
#include <cstdio>
inline void print_bytes(const char* bytes, size_t count) { std::fwrite(bytes, 1, count, stdout); }

// piece: print_text
template <size_t size>
inline void print_text(const char (&literal)[size]) {
  print_bytes(literal, size - 1);
}

// piece: print_scalar float_text
#include <charconv>
#include <string>
#include <type_traits>
// The fewest digits that read back as `value`, without an exponent.
template <class T>
inline std::string float_text(T value) {
  const auto scientific = [](T number, auto... precision) {
    char text[80], *end = text + sizeof text;
    end = std::to_chars(text, end, number, std::chars_format::scientific, precision...).ptr;
    return std::string(text, end);
  };
  std::string digits = scientific(value);
  if (value != value) return "NaN";
  if (digits[0] == '-') return "-" + float_text(-value);
  if (digits == "inf") return digits;
  const size_t end = digits.find('e');
  const int whole = std::stoi(digits.substr(end + 1)) + 1;  // digits before the point
  digits.erase(end).erase(1, 1);
  // `to_chars` breaks an exact tie toward the even digit, and Mapal toward the larger one.
  std::string tie = digits + '5';
  tie.resize(61, '0');
  if (scientific(value, 60).erase(1, 1).compare(0, 61, tie) == 0) ++digits.back();
  if (whole <= 0) return "0." + std::string(size_t(-whole), '0') + digits;
  if (size_t(whole) < digits.size()) return digits.insert(size_t(whole), 1, '.');
  return digits.append(size_t(whole) - digits.size(), '0');
}

template <class T>
inline void print_scalar(T value) {
  std::string text;
  if constexpr (std::is_same_v<T, bool>) text = value ? "true" : "false";
  else if constexpr (std::is_integral_v<T>) text = std::to_string(value);
  else text = float_text(value);
  print_bytes(text.data(), text.size());
}
#ifdef USES_f16

inline void print_scalar(f16 value) { print_scalar(half_to_float(value)); }
inline void print_scalar(bf16 value) { print_scalar(half_to_float(value)); }
#endif  // USES_f16
