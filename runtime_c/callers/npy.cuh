// NumPy's file formats: `.npy` for one array, and `.npz`, a zip archive of those, for several.

// piece: NpyReader
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstring>
#include <string>
#include <sys/stat.h>
#include <vector>
// Fills an array, whose scalar type and rank are set, from a `.npy` file of version 1, 2 or 3.
class NpyReader {
 public:
  NpyReader(HostArray& array, const std::string& path)
      : array_(array), path_(path), file_(std::fopen(path.c_str(), "rb")) {}
  ~NpyReader() {
    if (file_) std::fclose(file_);
  }

  void read() {
    struct stat status;
    if (!file_ || fstat(fileno(file_), &status) != 0) refuse_unreadable();
    if (S_ISREG(status.st_mode)) unread_ = double(status.st_size);
    if (unread_ < 6 || take(6) != "\x93NUMPY") refuse("is not a .npy file");
    const char version = take(2)[0];
    if (version < 1 || version > 3) refuse("has an unknown version of the .npy format");
    uint32_t header_bytes = 0;
    take(version == 1 ? 2 : 4).copy(reinterpret_cast<char*>(&header_bytes), 4);
    if (header_bytes > 65535) refuse("has a damaged header");
    const size_t rank = array_.shape.size();
    const std::string header = take(header_bytes);
    if (!header.empty() && header.back() == '\r') {
      refuse("had its line endings converted; copy it again, as binary");
    }
    parse_header(TextCursor(header));
    check_dtype();
    if (array_.shape.size() != rank) {
      refuse("has the shape " + array_.shape_text() + ", but must have rank " +
             std::to_string(rank));
    }
    require_bytes(array_.bytes_needed());
    array_.make_room();
    take_into(array_.bytes);
    normalise();
  }

 private:
  [[noreturn]] void refuse(const std::string& cause) const { array_.refuse(path_ + " " + cause); }
  [[noreturn]] void refuse_unreadable() const {
    refuse(std::string("cannot be read: ") + std::strerror(errno));
  }

  void require_bytes(double count) {
    if ((unread_ -= count) < 0) refuse("is truncated");
  }

  template <class Bytes>
  void take_into(Bytes& bytes) {
    if (bytes.empty() || std::fread(&bytes[0], bytes.size(), 1, file_) == 1) return;
    if (std::ferror(file_)) refuse_unreadable();
    refuse("is truncated");
  }

  std::string take(size_t count) {
    require_bytes(double(count));
    std::string bytes(count, '\0');
    take_into(bytes);
    return bytes;
  }

  // {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
  void parse_header(TextCursor header) {
    const auto expect = [&](bool holds) {
      if (!holds) refuse("has a damaged header");
    };
    const auto quoted = [&] {
      const char quote = header.accept('"') ? '"' : '\'';
      expect(quote == '"' || header.accept(quote));
      const std::string text = header.word();
      expect(header.accept(quote));
      return text;
    };
    bool has_shape = false;
    expect(header.accept('{'));
    for (; !header.accept('}'); header.accept(',')) {
      const std::string key = quoted();
      expect(header.accept(':'));
      if (key == "descr") {
        if (header.accept('[')) refuse("holds records; give one array for each field");
        dtype_ = quoted();
      } else if (key == "fortran_order") {
        fortran_order_ = header.word();
      } else {
        expect(key == "shape" && header.accept('('));
        has_shape = true;
        for (array_.shape.clear(); !header.accept(')'); header.accept(',')) {
          const std::string digits = header.word();
          int64_t extent = -1;
          const char* end = std::from_chars(&digits[0], &digits[digits.size()], extent).ptr;
          expect(extent >= 0 && (*end == '\0' || std::strcmp(end, "L") == 0));
          array_.shape.push_back(extent);
        }
      }
    }
    expect(has_shape && !dtype_.empty() && (fortran_order_ == "True" || fortran_order_ == "False"));
  }

  void check_dtype() const {
    const std::string code = dtype_.substr(dtype_.find_first_of("<>|=") == 0);
    if (code == array_.kind() + std::to_string(array_.width())) return;
    std::string held = code[0] == 'O' ? "Python objects" : "a type that Mapal lacks";
    if (code.size() == 2 && code.find_first_of("iuf") == 0 && code.find_first_of("1248") == 1) {
      held = code[0] + std::to_string(8 * (code[1] - '0'));
    }
    if (code == "b1" || code == "V2") held = code == "b1" ? "bool" : "bf16";
    refuse("holds " + held + ", but " + array_.scalar + " is needed");
  }

  // Makes the bytes little-endian and row-major, and each `bool` 0 or 1.
  void normalise() {
    const size_t width = array_.width(), rank = array_.shape.size();
    const bool big_endian = dtype_[0] == '>' && array_.kind() != 'V';  // bytes have no order
    const bool by_columns = fortran_order_ == "True";
    if (array_.kind() == 'b') {
      for (char& byte : array_.bytes) byte = byte != 0;
    }
    if (!big_endian && !by_columns) return;
    std::vector<char> stored;
    stored.swap(array_.bytes);
    array_.make_room();
    for (size_t from = 0; from < stored.size() / width; ++from) {
      size_t to = by_columns ? 0 : from;
      for (size_t axis = 0, rest = from; by_columns && axis < rank; ++axis) {
        const size_t extent = size_t(array_.shape[axis]);
        to = to * extent + rest % extent;
        rest /= extent;
      }
      for (size_t i = 0; i < width; ++i) {
        array_.bytes[to * width + i] = stored[from * width + (big_endian ? width - 1 - i : i)];
      }
    }
  }

  HostArray& array_;
  std::string path_, dtype_, fortran_order_;
  std::FILE* file_;
  double unread_ = 1e300;  // a pipe does not tell
};

// piece: AtomicFile
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <string>
#include <unistd.h>
// A file that appears whole or not at all, even if the program is interrupted.
class AtomicFile {
 public:
  explicit AtomicFile(const std::string& path)
      : path_(path), partial_(path + ".partial" + std::to_string(getpid())) {
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
      if (std::signal(number, interrupt) == SIG_IGN) std::signal(number, SIG_IGN);
    }
    unfinished_ = partial_.c_str();
    file_ = std::fopen(partial_.c_str(), "wbx");
    if (!file_) unfinished_ = "";
    check(file_);
  }

  ~AtomicFile() {
    if (file_) std::fclose(file_);
    unlink(partial_.c_str());
    unfinished_ = "";
  }

  template <class Bytes>
  void write(const Bytes& bytes) {
    check(bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file_) == 1);
  }

  void commit() {
    const bool closed = std::fclose(file_) == 0;
    file_ = nullptr;
    check(closed && std::rename(partial_.c_str(), path_.c_str()) == 0);
  }

 private:
  void check(bool succeeded) const {
    if (succeeded) return;
    throw Failure{Status::refused, "error: cannot write " + path_ + ": " + std::strerror(errno)};
  }

  static void interrupt(int number) {
    unlink(unfinished_);
    std::signal(number, SIG_DFL);
    std::raise(number);
  }

  static inline const char* volatile unfinished_ = "";
  std::string path_, partial_;
  std::FILE* file_ = nullptr;
};

// piece: little_endian
#include <string>
template <class... Integers>
std::string little_endian(Integers... values) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
  return bytes;
}

// piece: npy_header
#include <string>
inline std::string npy_header(const HostArray& array) {
  std::string text = std::string("{'descr': '") + (array.width() == 1 ? '|' : '<') + array.kind() +
                     std::to_string(array.width()) +
                     "', 'fortran_order': False, 'shape': " + array.shape_text() + ", }";
  text.append(63 - (10 + text.size()) % 64, ' ').push_back('\n');
  return "\x93NUMPY" + little_endian(uint16_t(1), uint16_t(text.size())) + text;
}

// piece: write_npy
#include <vector>
inline void write_npy(AtomicFile& file, const std::vector<HostArray>& arrays) {
  file.write(npy_header(arrays[0]));
  file.write(arrays[0].bytes);
}

// piece: write_npz
#include <string>
#include <vector>
// An uncompressed zip archive. Sizes and offsets go in its 64-bit fields, so none is too large.
inline void write_npz(AtomicFile& file, const std::vector<HostArray>& arrays) {
  using u16 = uint16_t;
  constexpr uint32_t see_zip64 = 0xffffffff;
  constexpr u16 version = 45, none = 0, first_of_1980 = 33;
  uint32_t crc_table[256];
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t& crc = crc_table[byte] = byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
  }
  std::string directory;
  uint64_t offset = 0;
  for (const HostArray& array : arrays) {
    const std::string name = array.name + ".npy", header = npy_header(array);
    const uint64_t size = header.size() + array.bytes.size();
    uint32_t crc = ~0u;
    for (const char byte : header) crc = crc_table[uint8_t(crc ^ byte)] ^ crc >> 8;
    for (const char byte : array.bytes) crc = crc_table[uint8_t(crc ^ byte)] ^ crc >> 8;
    const std::string member = little_endian(version, none, none, none, first_of_1980, ~crc,
                                             see_zip64, see_zip64, u16(name.size()));
    const std::string local = "PK\3\4" + member + little_endian(u16(20)) + name +
                              little_endian(u16(1), u16(16), size, size) + header;
    directory += "PK\1\2" + little_endian(version) + member +
                 little_endian(u16(28), none, none, none, uint32_t(0), see_zip64) + name +
                 little_endian(u16(1), u16(24), size, size, offset);
    file.write(local);
    file.write(array.bytes);
    offset += local.size() + array.bytes.size();
  }
  const uint64_t count = arrays.size(), size = directory.size();
  file.write(directory + "PK\6\6" + little_endian(uint64_t(44), version, version));
  file.write(little_endian(uint64_t(0), count, count, size, offset));
  file.write("PK\6\7" + little_endian(uint32_t(0), offset + size, uint32_t(1)));
  file.write("PK\5\6" + little_endian(none, none, see_zip64, see_zip64, see_zip64, none));
}
