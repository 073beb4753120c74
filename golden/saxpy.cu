// Compiled by mapalc from saxpy.mapal.
// Build it with: nvcc saxpy.cu
// Its results are the same, bit for bit, on every GPU and with any compiler flags.

#include <cuda_runtime.h>

#include <cerrno>
#include <charconv>
#include <cmath>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <new>
#include <string>
#include <sys/stat.h>
#include <type_traits>
#include <unistd.h>
#include <vector>

namespace mapal_saxpy {

// ---- Runtime ----

enum class Status { ok = 0, refused = 2, trapped = 101, broken = 102 };

struct Failure {
  Status status;
  std::string message;
};

inline void check_cuda(cudaError_t error, const char* call) {
  if (error == cudaSuccess) return;
  cudaGetLastError();  // clears it, or CUB would report it again in a later call
  std::string message = std::string("error: ") + call + " failed: " + cudaGetErrorString(error);
  if (error == cudaErrorNoDevice || error == cudaErrorInsufficientDriver) {
    message += "; this program needs an NVIDIA GPU and a driver as new as the nvcc that built it";
  }
  throw Failure{Status::broken, message};
}

inline int current_device() {
  int device = 0;
  check_cuda(cudaGetDevice(&device), "cudaGetDevice");
  return device;
}

inline int device_attribute(cudaDeviceAttr attribute) {
  int value = 0;
  check_cuda(cudaDeviceGetAttribute(&value, attribute, current_device()), "cudaDeviceGetAttribute");
  return value;
}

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

// The state of a caller. It touches the GPU only when the program first needs to.
struct Context {
  cudaStream_t stream = nullptr;
  bool is_busy = false;  // the stream may hold unfinished work
  void* memory = nullptr;
  uint64_t capacity = 0;
  int device = 0;  // that `memory` is on

  Context() = default;
  Context(const Context&) = delete;
  ~Context() {  // nobody is left to tell of a failure here
    if (memory) cudaFree(memory);
  }

  void begin(cudaStream_t callers_stream) {
    stream = callers_stream;
    is_busy = false;
  }
};

// Calls `start`, which puts kernels on the stream and gives CUDA's status.
template <class Start>
void launching(Context& ctx, const char* name, Start start) {
  const cudaError_t error = start();
  if (error != cudaSuccess) check_cuda(error, ("cudaLaunchKernel of " + std::string(name)).c_str());
  ctx.is_busy = true;
}

struct BlockShape {
  int threads;
  int64_t shared_bytes;  // beyond what the kernel declares
  BlockShape(int count, int64_t bytes = 0) : threads(count), shared_bytes(bytes) {}
};

// Refuses a launch that this GPU cannot hold, and otherwise allows it its shared memory.
template <class Kernel>
void fit_to_device(const char* name, Kernel* kernel, int64_t blocks, BlockShape block) {
  const auto require = [&](int64_t needed, cudaDeviceAttr attribute, const char* what) {
    const int limit = device_attribute(attribute);
    if (needed <= limit) return limit;
    throw Failure{Status::broken, "error: " + (name + (" needs " + std::to_string(needed))) + what +
                                      ", and this GPU allows " + std::to_string(limit)};
  };
  cudaFuncAttributes fixed;
  check_cuda(cudaFuncGetAttributes(&fixed, kernel), "cudaFuncGetAttributes");
  require(blocks, cudaDevAttrMaxGridDimX, " blocks");
  require(block.threads, cudaDevAttrMaxThreadsPerBlock, " threads in a block");
  const int declared = int(fixed.sharedSizeBytes);
  const int most = require(declared + block.shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                           " bytes of shared memory");
  if (block.shared_bytes <= fixed.maxDynamicSharedSizeBytes) return;
  // All host threads share a kernel's allowance, so none may lower it under another's launch.
  const auto allowance = cudaFuncAttributeMaxDynamicSharedMemorySize;
  check_cuda(cudaFuncSetAttribute(kernel, allowance, most - declared), "cudaFuncSetAttribute");
}

template <class... Parameters>
cudaError_t start_kernel(Context& ctx, void (*kernel)(Parameters...), int64_t blocks,
                         BlockShape block, std::decay_t<Parameters>... arguments) {
  ctx.is_busy = true;
  void* pointers[] = {&arguments..., nullptr};
  return cudaLaunchKernel(kernel, dim3(unsigned(blocks)), dim3(block.threads), pointers,
                          size_t(block.shared_bytes), ctx.stream);
}

template <class... Parameters>
void launch_kernel(Context& ctx, const char* name, void (*kernel)(Parameters...), int64_t blocks,
                   BlockShape block, std::decay_t<Parameters>... arguments) {
  if (blocks == 0) return;
  const bool fits_any_gpu = blocks <= INT32_MAX && block.threads <= 1024 && !block.shared_bytes;
  if (!fits_any_gpu) fit_to_device(name, kernel, blocks, block);
  launching(ctx, name, [&] { return start_kernel(ctx, kernel, blocks, block, arguments...); });
}

__host__ __device__ constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

__device__ inline int at_most(int64_t count, int most) { return count < most ? int(count) : most; }

__device__ inline int64_t thread_rank() { return int64_t(blockIdx.x) * blockDim.x + threadIdx.x; }

// Neighbouring elements in registers.
template <class T, int length>
struct alignas(sizeof(T) * length % 16 == 0 ? 16 : alignof(T) * length) Run {
  T at[length];
};

template <int length, class T>
__device__ bool is_whole_run(const T* first, int count) {
  return count == length && reinterpret_cast<uintptr_t>(first) % alignof(Run<T, length>) == 0;
}

// One access to global memory. nvcc may merge a plain assignment with narrow stores in another arm.
template <int length, class T>
__device__ __forceinline__ void store_aligned(T* first, const Run<T, length>& run) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof run == 16) {
    uint4 words;
    memcpy(&words, &run, sizeof run);
    return __stwb(reinterpret_cast<uint4*>(first), words);
  }
#endif
  *reinterpret_cast<Run<T, length>*>(first) = run;
}

// An element that has several values.
template <class First, class... Rest>
struct Fields {
  First first;
  Fields<Rest...> rest;
};

template <class Last>
struct Fields<Last> {
  Last first;
};

template <class First, class... Rest>
__device__ Fields<First, Rest...> make_fields(First first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) return {first};
  else return {first, make_fields(rest...)};
}

template <int k, class... Types>
__device__ auto field_of(const Fields<Types...>& fields) {
  if constexpr (k == 0) return fields.first;
  else return field_of<k - 1>(fields.rest);
}

template <int k, class Element, int length>
__device__ __forceinline__ auto run_of_field(const Run<Element, length>& elements) {
  Run<decltype(field_of<k>(Element{})), length> run;
#pragma unroll
  for (int n = 0; n < length; ++n) run.at[n] = field_of<k>(elements.at[n]);
  return run;
}

// `slots` runs of `length` elements, which start at `first` and then `gap` elements apart. Unless
// it `is_whole`, only `count` elements from `first` on exist, and the others must not trap.
template <int slots_, int length_, bool is_whole_ = false, bool may_trap_ = false>
struct Share {
  static constexpr int slots = slots_, length = length_, size = slots * length;
  static constexpr bool is_whole = is_whole_, may_trap = may_trap_;
  int64_t first;
  int gap, count;

  // How far the `n`th element is from the first.
  __device__ int at(int n) const { return n / length * gap + n % length; }
  __device__ bool has(int n) const { return is_whole || at(n) < count; }

  // Whether each run that exists at all can move in one access.
  template <class T>
  __device__ bool fits(const T* array) const {
    return (is_whole || count % length == 0) && is_whole_run<length>(array + first, length);
  }
};

template <class T, class Share>
struct Values {
  using Element = T;
  Run<T, Share::length> run[Share::slots];
  __device__ T& operator[](int n) { return run[n / Share::length].at[n % Share::length]; }
};

// Runs start at multiples of their length in the whole array, so a row's first may be short.
template <int length>
__host__ __device__ int64_t runs_in_row(int64_t extent) {
  return extent % length == 0 ? extent / length : ceil_div(extent + length - 1, length);
}

template <int length, bool may_trap = false>
__device__ Share<1, length, false, may_trap> run_of_row(int64_t run, int64_t extent,
                                                        int64_t start) {
  if (extent % length == 0) return {run * length, length, length};
  const int64_t first = run * length - (start & (length - 1));
  const int count = at_most(extent - first, length);
  return {first < 0 ? 0 : first, length, first < 0 ? count + int(first) : count};
}

// The source of `start[k * stride]`.
template <class T>
struct Strided {
  const T* start;
  int64_t stride;

  template <class Share>
  __device__ bool fits(Share) const { return true; }

  template <class Share>
  __device__ __forceinline__ Values<T, Share> operator()(Share share, bool = false) const {
    Values<T, Share> values = {};
#pragma unroll
    for (int n = 0; n < Share::size; ++n) {
      if (share.has(n)) values[n] = (start + share.first * stride)[share.at(n) * stride];
    }
    // A short run repeats its last value, as `elements_of` repeats its last index.
#pragma unroll
    for (int n = 1; n < Share::size; ++n) {
      if (n % Share::length > 0 && !share.has(n)) values[n] = values[n - 1];
    }
    return values;
  }
};

template <class T>
__device__ Strided<T> strided(const T* start, int64_t stride) {
  return {start, stride};
}

// The source of `start[k]`.
template <class T>
struct Contiguous {
  const T* start;

  template <class Share>
  __device__ bool fits(Share share) const { return share.fits(start); }

  template <class Share>
  __device__ __forceinline__ Values<T, Share> operator()(Share share) const {
    return (*this)(share, fits(share));
  }

  template <class Share>
  __device__ __forceinline__ Values<T, Share> operator()(Share share, bool is_wide) const {
    if (!is_wide) return strided(start, 1)(share);
    Values<T, Share> values = {};
#pragma unroll
    for (int n = 0; n < Share::size; n += Share::length) {
      if (!share.has(n)) continue;
      const T* first = start + share.first + share.at(n);
      values.run[n / Share::length] = *reinterpret_cast<const Run<T, Share::length>*>(first);
    }
    return values;
  }
};

template <class T>
__device__ Contiguous<T> contiguous(const T* start) {
  return {start};
}

template <class Share, class Element, class... Operands>
__device__ __forceinline__ auto elements_of(Share share, Element element, Operands... operands) {
  Values<decltype(element(0, operands[0]...)), Share> values = {};
#pragma unroll
  for (int n = 0; n < Share::size; ++n) {
    if ((Share::may_trap || n % Share::length == 0) && !share.has(n)) break;
    // Repeating the last element is as safe as that element, and costs less than a branch.
    const int at = Share::may_trap || share.has(n) ? share.at(n) : share.count - 1;
    values[n] = element(int32_t(share.first + at), operands[n]...);
  }
  return values;
}

// The source of `element(k, sources[k]...)`.
template <class Element, class... Sources>
__device__ __forceinline__ auto each_of(Element element, Sources... sources) {
  return [=](auto share) { return elements_of(share, element, sources(share)...); };
}

template <class Share, class T>
__device__ __forceinline__ void store_share(Share share, Values<T, Share> values, T* array) {
  if (share.fits(array)) {
#pragma unroll
    for (int n = 0; n < Share::size; n += Share::length) {
      T* first = array + share.first + share.at(n);
      if (share.has(n)) store_aligned(first, values.run[n / Share::length]);
    }
  } else {
#pragma unroll
    for (int n = 0; n < Share::size; ++n) {
      if (share.has(n)) (array + share.first)[share.at(n)] = values[n];
    }
  }
}

// Writes each field of the values, from the `k`th on, to its own array.
template <int k = 0, class Share, class Element, class Array, class... Rest>
__device__ __forceinline__ void store_values(Share share, const Values<Element, Share>& values,
                                             Array array, Rest... rest) {
  if constexpr (k + sizeof...(rest) == 0) {
    store_share(share, values, array);
  } else {
    Values<decltype(field_of<k>(Element{})), Share> field;
#pragma unroll
    for (int slot = 0; slot < Share::slots; ++slot) {
      field.run[slot] = run_of_field<k>(values.run[slot]);
    }
    store_share(share, field, array);
  }
  if constexpr (sizeof...(rest) > 0) store_values<k + 1>(share, values, rest...);
}

// ---- Kernels ----

namespace kernels {

// saxpy.mapal:3  (x, y) -> zip -> map { (xi, yi) -> a * xi + yi } -> ret;
// A thread for every 4 elements.
__global__ void __launch_bounds__(256) saxpy_map(float* __restrict__ out,
    const float* __restrict__ x, const float* __restrict__ y, float a, int64_t N) {
  const int64_t run = thread_rank();
  if (run >= ceil_div(N, 4)) return;
  const auto elements = each_of([&](int32_t, float xi, float yi) -> float {
    return fused_mul_add(a, xi, yi);
  }, contiguous(x), contiguous(y));
  const auto share = run_of_row<4>(run, N, 0);
  store_values(share, elements(share), out);
}

}  // namespace kernels

// ---- Host code ----

// saxpy.mapal:2  pub fn saxpy<N>(a: f32, x: [f32; N], y: [f32; N]) -> [f32; N] {
inline void saxpy_entry(Context& ctx, int64_t N, float a, const float* x, const float* y,
    float* result) {
  // saxpy.mapal:3  (x, y) -> zip -> map { (xi, yi) -> a * xi + yi } -> ret;
  launch_kernel(ctx, "saxpy_map", kernels::saxpy_map, ceil_div(ceil_div(N, 4), 256), 256, result, x,
      y, a, N);
}

// ---- Runtime for the callers below ----

// Saturates, so that a size beyond 64 bits fails to allocate instead of wrapping to a small one.
struct Bytes {
  uint64_t count;

  __host__ __device__ Bytes operator+(Bytes other) const {
    return {count > UINT64_MAX - other.count ? UINT64_MAX : count + other.count};
  }
  __host__ __device__ Bytes operator*(int64_t times) const {
    return {times && count > UINT64_MAX / uint64_t(times) ? UINT64_MAX : count * uint64_t(times)};
  }
};

inline void print_bytes(const char* bytes, size_t count) { std::fwrite(bytes, 1, count, stdout); }

template <size_t size>
inline void print_text(const char (&literal)[size]) {
  print_bytes(literal, size - 1);
}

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
  std::fflush(stdout);
  return int(status);
}

template <class Integer>
void check_dimension(Integer value, const char* subject) {
  using std::to_string;
  if (!(value < 0 || INT32_MAX < value)) return;
  const std::string problem = " is " + to_string(value) + ", but must be from 0 to 2147483647";
  throw Failure{Status::refused, subject + problem};
}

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

template <class... Integers>
std::string little_endian(Integers... values) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
  return bytes;
}

inline std::string npy_header(const HostArray& array) {
  std::string text = std::string("{'descr': '") + (array.width() == 1 ? '|' : '<') + array.kind() +
                     std::to_string(array.width()) +
                     "', 'fortran_order': False, 'shape': " + array.shape_text() + ", }";
  text.append(63 - (10 + text.size()) % 64, ' ').push_back('\n');
  return "\x93NUMPY" + little_endian(uint16_t(1), uint16_t(text.size())) + text;
}

inline void write_npy(AtomicFile& file, const std::vector<HostArray>& arrays) {
  file.write(npy_header(arrays[0]));
  file.write(arrays[0].bytes);
}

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

// Runs `program`, and reports on standard error why it failed, if it did.
template <class Program>
int exit_status_of(Program program) {
  try {
    program();
    if (std::fflush(stdout) == 0 && !std::ferror(stdout)) return 0;
    throw Failure{Status::refused, "error: cannot write to standard output"};
  } catch (const Failure& failure) {
    std::fflush(stdout);
    std::fprintf(stderr, "%s\n", failure.message.c_str());
    return int(failure.status);
  } catch (const std::exception&) {
    std::fputs("error: out of host memory\n", stderr);
    return int(Status::broken);
  }
}

template <class State>
void check_call_status(const CallerContext<State>& context, int status) {
  if (status != 0) throw Failure{Status(status), context.error};
}

struct CommandLine {
  std::string entry = "main";  // empty after --help
  std::string output;
  std::vector<std::string> arguments;

  // `signatures` has one such as "ramp(n: size, step: f32)" for each entry point.
  CommandLine(int argc, char** argv, std::initializer_list<std::string> signatures) {
    std::string usage =
        std::string("usage: ") + argv[0] + " [--entry NAME ARG...] [-o OUT]\n"
        "Runs `main`, or the entry point NAME. An ARG is a literal (2.5, [1, 2]) or a .npy file,\n"
        "by position or as name=ARG. The result is printed, or saved as OUT: a .npy file, or .npz\n"
        "for several arrays. The entry points are:";
    for (const std::string& signature : signatures) usage += "\n  " + signature;
    const auto misuse = [&](const std::string& cause) {
      return Failure{Status::refused, "error: " + cause + "\n" + usage};
    };
    for (int i = 1; i < argc; ++i) {
      const std::string word = argv[i];
      if (word == "--help" || word == "-h") {
        std::puts(usage.c_str());
        entry.clear();
        return;
      } else if (word == "--entry" || word == "-o") {
        if (++i == argc || !*argv[i]) throw misuse(word + " needs a value");
        (word == "-o" ? output : entry) = argv[i];
      } else if (word.rfind("--", 0) == 0) {
        throw misuse("unknown option " + word);
      } else {
        arguments.push_back(word);
      }
    }
    for (const std::string& signature : signatures) {
      if (signature.rfind(entry + "(", 0) == 0) return;
    }
    throw misuse("there is no entry point `" + entry + "`");
  }
};

// One call of an entry point. Arguments and results are numbered from 0, each in their own order.
class Invocation {
 public:
  struct Parameter {
    std::string name, type;  // the type as Mapal spells it, or "size"
  };

  struct Clue {  // this axis of this argument is as long as a size plus `offset`
    size_t argument, axis;
    int64_t offset;
  };

  Invocation(const CommandLine& command, const std::vector<Parameter>& parameters, int results)
      : parameters_(parameters), output_(command.output) {
    if (!output_.empty()) check_output(results);
    const std::vector<const char*> texts = assign(command.arguments);
    for (size_t i = 0; i < texts.size(); ++i) read_argument(parameters[i], texts[i]);
  }

  ~Invocation() {
    for (void* buffer : buffers_) cudaFree(buffer);  // only after a failure
  }

  // A size, from the first clue that tells. If only empty literals have it, the least that fits.
  int64_t infer_size(std::initializer_list<Clue> clues) const {
    int64_t least = 0;
    for (const Clue& clue : clues) {
      const int64_t extent = arguments_[clue.argument].shape[clue.axis];
      if (extent == HostArray::unknown) {
        if (-clue.offset > least) least = -clue.offset;
      } else if (extent < clue.offset || extent > INT32_MAX) {
        refuse_shape(clue.argument, "");
      } else {
        return extent - clue.offset;
      }
    }
    return least;
  }

  void expect_shape(size_t argument, const std::vector<int64_t>& shape) const {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t extent = arguments_[argument].shape[axis];
      if (extent == shape[axis] || extent == HostArray::unknown) continue;
      refuse_shape(argument, ", which is " + HostArray{"", "", shape, {}}.shape_text() + " here");
    }
  }

  template <class T>
  T scalar_argument(size_t argument) const {
    return scalar_at<T>(arguments_[argument], 0);
  }

  template <class T>
  const T* array_argument(size_t argument) {
    std::vector<char> bytes;
    bytes.swap(arguments_[argument].bytes);
    void* buffer = device_buffer(arguments_[argument]);
    transfer(buffer, bytes.data(), bytes.size(), cudaMemcpyHostToDevice);
    return static_cast<const T*>(buffer);
  }

  template <class T>
  T* result_buffer(const char* name, const char* scalar, const std::vector<int64_t>& shape) {
    results_.push_back({name, scalar, shape, {}});
    result_buffers_.push_back(device_buffer(results_.back()));
    return static_cast<T*>(result_buffers_.back());
  }

  void fetch_results() {
    for (size_t i = 0; i < results_.size(); ++i) {
      results_[i].make_room();
      std::vector<char>& bytes = results_[i].bytes;
      transfer(bytes.data(), result_buffers_[i], bytes.size(), cudaMemcpyDeviceToHost);
    }
    while (!buffers_.empty()) {
      check_cuda(cudaFree(buffers_.back()), "cudaFree");
      buffers_.pop_back();
    }
  }

  // Writes the results to the file that -o names. False if there is none.
  bool save_results() const {
    if (output_.empty()) return false;
    AtomicFile file(output_);
    (ends_with(output_, ".npz") ? write_npz : write_npy)(file, results_);
    file.commit();
    return true;
  }

  template <class T>
  T result_element(size_t result, int64_t offset) const {
    return scalar_at<T>(results_[result], offset);
  }

 private:
  static bool ends_with(const std::string& text, const std::string& end) {
    return text.size() >= end.size() && text.substr(text.size() - end.size()) == end;
  }

  template <class T>
  static T scalar_at(const HostArray& array, int64_t offset) {
    T value;
    std::memcpy(&value, &array.bytes[size_t(offset) * sizeof value], sizeof value);
    return value;
  }

  [[noreturn]] static void refuse(const std::string& cause) {
    throw Failure{Status::refused, "error: " + cause};
  }

  [[noreturn]] void refuse_shape(size_t argument, const std::string& detail) const {
    arguments_[argument].refuse("its shape " + arguments_[argument].shape_text() +
                                " does not fit " + parameters_[argument].type + detail);
  }

  void check_output(int results) const {
    if (results == 0) refuse("-o " + output_ + ": this entry point has no result");
    if (ends_with(output_, ".npz") || (results == 1 && ends_with(output_, ".npy"))) return;
    refuse("-o " + output_ + ": the name must end in " +
           (results == 1 ? ".npy" : ".npz, since the result is several arrays"));
  }

  // The text for each parameter: that which names it, or else the next without a name.
  std::vector<const char*> assign(const std::vector<std::string>& words) const {
    std::vector<const char*> texts(parameters_.size()), unnamed;
    for (const std::string& word : words) {
      const size_t mark = word.find_first_of("=/");
      if (mark == word.npos || word[mark] == '/') {
        unnamed.push_back(word.c_str());
        continue;
      }
      const std::string name = word.substr(0, mark);
      size_t i = 0;
      while (i < texts.size() && parameters_[i].name != name) ++i;
      if (i == texts.size()) refuse("there is no argument `" + name + "`");
      if (texts[i]) refuse("argument `" + name + "` is given twice");
      texts[i] = &word[mark + 1];
    }
    size_t used = 0;
    for (size_t i = 0; i < texts.size(); ++i) {
      if (!texts[i] && used < unnamed.size()) texts[i] = unnamed[used++];
      if (!texts[i]) refuse("argument `" + parameters_[i].name + "` is missing");
    }
    if (used < unnamed.size()) refuse(std::string("one argument too many: ") + unnamed[used]);
    return texts;
  }

  void read_argument(const Parameter& parameter, const std::string& text) {
    const std::string type = parameter.type == "size" ? "i64" : parameter.type;
    const size_t rank = type.find_first_not_of('[');
    const std::vector<int64_t> shape(rank, HostArray::unknown);
    arguments_.push_back({parameter.name, type.substr(rank, type.find(';') - rank), shape, {}});
    if (ends_with(text, ".npy") || text.find('/') != text.npos) {
      NpyReader(arguments_.back(), text).read();
    } else {
      LiteralReader(arguments_.back(), text).read();
    }
  }

  void* device_buffer(const HostArray& array) {
    const double bytes = array.bytes_needed();
    if (bytes == 0) return nullptr;
    void* buffer = nullptr;
    check_cuda(bytes < 1e15 ? cudaMalloc(&buffer, size_t(bytes)) : cudaErrorMemoryAllocation,
               ("cudaMalloc of " + array.need()).c_str());
    return buffers_.emplace_back(buffer);
  }

  static void transfer(void* to, const void* from, size_t bytes, cudaMemcpyKind direction) {
    if (bytes == 0) return;
    const auto copy = [&] { check_cuda(cudaMemcpy(to, from, bytes, direction), "cudaMemcpy"); };
    copy();
  }

  std::vector<Parameter> parameters_;
  std::string output_;
  std::vector<HostArray> arguments_, results_;
  std::vector<void*> buffers_, result_buffers_;
};

}  // namespace mapal_saxpy

// ---- C interface ----

// Owns the scratch memory and the last error. One host thread may use it at a time.
struct saxpy_context : mapal_saxpy::CallerContext<mapal_saxpy::Context> {
  static void check_saxpy(int64_t N) {
    mapal_saxpy::check_dimension(N, "error: the size `N` of `saxpy`");
  }
};

extern "C" int saxpy_context_create(saxpy_context** context) {
  if (!context) return 2;
  *context = new (std::nothrow) saxpy_context;
  return *context ? 0 : 102;
}

extern "C" void saxpy_context_destroy(saxpy_context* context) { delete context; }

extern "C" const char* saxpy_context_error(const saxpy_context* context) {
  return context ? context->error : "error: the context is null";
}

extern "C" int saxpy_saxpy(saxpy_context* context, cudaStream_t stream, int64_t N, float a,
    const float* x, const float* y, float* result) {
  return mapal_saxpy::status_of_call(context, [&](mapal_saxpy::Context& ctx) {
    saxpy_context::check_saxpy(N);
    ctx.begin(stream);
    mapal_saxpy::saxpy_entry(ctx, N, a, x, y, result);
  });
}

// ---- Executable ----

int main(int argc, char** argv) {
  using namespace mapal_saxpy;
  ::saxpy_context context;
  return exit_status_of([&] {
    const CommandLine command(argc, argv,
        {"saxpy(a: f32, x: [f32; N], y: [f32; N]) -> (result: [f32; N])"});
    if (command.entry == "saxpy") {
      Invocation run(command, {{"a", "f32"}, {"x", "[f32; N]"}, {"y", "[f32; N]"}}, 1);
      const int64_t N = run.infer_size({{1, 0, 0}, {2, 0, 0}});
      saxpy_context::check_saxpy(N);
      run.expect_shape(1, {N});
      run.expect_shape(2, {N});
      const float a = run.scalar_argument<float>(0);
      const float* x = run.array_argument<float>(1);
      const float* y = run.array_argument<float>(2);
      float* result = run.result_buffer<float>("result", "f32", {N});
      check_call_status(context, ::saxpy_saxpy(&context, nullptr, N, a, x, y, result));
      run.fetch_results();
      if (run.save_results()) return;
      print_text("[");
      for (int64_t i = 0; i < N; ++i) {
        if (i > 0) print_text(", ");
        print_scalar(run.result_element<float>(0, i));
      }
      print_text("]\n");
    }
  });
}
