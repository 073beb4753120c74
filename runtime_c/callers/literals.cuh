// The executable's arguments in host memory, and how literals such as `[1.0, 2.5]` become them.

// piece: HostArray
#include <cstdio>
#include <string>
#include <vector>
// A row-major array in host memory; with no dimensions, a scalar.
struct HostArray {
  static constexpr int64_t unknown = -1;  // an extent inside an empty literal

  std::string name;
  std::string scalar;  // as Mapal spells it: "bool", "u8", "f32"
  std::vector<int64_t> shape;
  std::vector<char> bytes;

  char kind() const { return scalar == "bf16" ? 'V' : scalar[0]; }  // as NumPy has it
  size_t width() const {
    return kind() == 'b' ? 1 : std::stoul(scalar.substr(scalar.find_first_not_of("biuf"))) / 8;
  }

  // In floating point, which is exact for every array that fits in memory and cannot wrap.
  double bytes_needed() const {
    double total = double(width());
    for (const int64_t extent : shape) total = extent > 0 ? total * double(extent) : 0;
    return total;
  }

  // "24 bytes for `x`".
  std::string need() const {
    char total[32];
    std::snprintf(total, sizeof total, "%.15g", bytes_needed());
    return total + (" bytes for `" + name + "`");
  }

  void make_room() {
    try {
      bytes.resize(bytes_needed() < 1e15 ? size_t(bytes_needed()) : SIZE_MAX);
    } catch (const std::exception&) {
      throw Failure{Status::broken, "error: out of host memory: needed " + need()};
    }
  }

  // "(2, 3)", as NumPy writes it.
  std::string shape_text() const {
    std::string text;
    for (const int64_t extent : shape) {
      text += (text.empty() ? "" : ", ") + (extent == unknown ? "?" : std::to_string(extent));
    }
    return "(" + text + (shape.size() == 1 ? ",)" : ")");
  }

  [[noreturn]] void refuse(const std::string& cause) const {
    throw Failure{Status::refused, "error: argument `" + name + "`: " + cause};
  }
};

// piece: TextCursor
#include <string>
// Takes a text apart into punctuation and the words between, and skips spaces.
class TextCursor {
 public:
  explicit TextCursor(const std::string& text) : text_(text) {}

  bool at_end() { return (at_ = text_.find_first_not_of(" \t\r\n", at_)) == text_.npos; }
  bool accept(char mark) { return !at_end() && text_[at_] == mark && ++at_; }

  std::string word() {
    if (at_end()) return "";
    const size_t start = at_;
    at_ = text_.find_first_of(" \t\r\n,:'\"[](){}", at_);
    return text_.substr(start, at_ - start);
  }

 private:
  std::string text_;
  size_t at_ = 0;
};

// piece: parse_to_odd
#include <cfenv>
#include <cstdlib>
// `strtof`, but rounding as `float_to_odd` does.
inline float parse_to_odd(const char* text, char** end) {
  std::fesetround(FE_DOWNWARD);
  const float below = std::strtof(text, end);
  std::fesetround(FE_UPWARD);
  const float above = std::strtof(text, end);
  std::fesetround(FE_TONEAREST);
  return raw_bits(below) & 1 ? below : above;
}

// piece: LiteralReader
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <string>
// Fills an array, whose scalar type and rank are set, from a literal.
class LiteralReader {
 public:
  LiteralReader(HostArray& array, const std::string& text) : array_(array), cursor_(text) {}

  void read() {
    read_rows(0);
    if (!cursor_.at_end()) array_.refuse("there is more text after the literal");
  }

 private:
  void read_rows(size_t axis) {
    const size_t rank = array_.shape.size();
    if (cursor_.accept('[') != (axis < rank)) {
      array_.refuse("expected a .npy file or " +
                    (rank ? "an array literal of rank " + std::to_string(rank) : "a scalar"));
    }
    if (axis == rank) return read_scalar(cursor_.word());
    int64_t count = 0;
    for (bool more = true; !cursor_.accept(']'); more = cursor_.accept(','), ++count) {
      if (cursor_.at_end()) array_.refuse("a `]` is missing");
      if (!more) array_.refuse("expected `,` or `]` after an element");
      read_rows(axis + 1);
    }
    int64_t& extent = array_.shape[axis];
    if (extent != HostArray::unknown && extent != count) array_.refuse("its rows differ in length");
    extent = count;
  }

  void read_scalar(const std::string& word) {
    if (array_.kind() == 'f' || array_.kind() == 'V') return read_float(word);
    if (array_.kind() != 'b') return read_integer(word);
    require(word == "true" || word == "false", word);
    append(word == "true");
  }

  void read_float(const std::string& word) {
    char* end = nullptr;
#ifdef USES_f16
    if (array_.scalar == "f16") append(float_to_half<f16>(parse_to_odd(word.c_str(), &end)));
    if (array_.scalar == "bf16") append(float_to_half<bf16>(parse_to_odd(word.c_str(), &end)));
#endif  // USES_f16
    if (array_.width() == 4) append(std::strtof(word.c_str(), &end));
    if (array_.width() == 8) append(std::strtod(word.c_str(), &end));
    const bool is_named = word == "NaN" || word == "inf" || word == "-inf" || word == "+inf";
    require(!*end && (is_named || word.find_first_not_of("0123456789.eE+-") == word.npos), word);
  }

  void read_integer(const std::string& word) {
    const bool negative = word[0] == '-', is_signed = array_.kind() == 'i';
    const char *digits = word.c_str() + (negative || word[0] == '+'), *end = &word[word.size()];
    uint64_t magnitude = 0;
    const auto parsed = std::from_chars(digits, end, magnitude);
    require(parsed.ptr == end && digits != end, word);
    const uint64_t most = UINT64_MAX >> (64 - 8 * array_.width() + is_signed);
    if (parsed.ec != std::errc() || magnitude > (!negative ? most : is_signed ? most + 1 : 0)) {
      array_.refuse(word + " is out of range for " + array_.scalar);
    }
    append(negative ? 0 - magnitude : magnitude, array_.width());
  }

  void require(bool is_valid, const std::string& word) const {
    if (word.empty()) array_.refuse("a value is missing");
    if (!is_valid) array_.refuse("`" + word + "` is not a literal of type " + array_.scalar);
  }

  template <class T>
  void append(T value, size_t width = sizeof(T)) {  // CUDA's hosts are little-endian
    array_.bytes.resize(array_.bytes.size() + width);
    std::memcpy(&array_.bytes[array_.bytes.size() - width], &value, width);
  }

  HostArray& array_;
  TextCursor cursor_;
};
