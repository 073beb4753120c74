// Compiled by mapalc from scalars.mapal.
// Build it with: nvcc scalars.cu
// Its results are the same, bit for bit, on every GPU and with any compiler flags.

#include <cuda_runtime.h>

#include <charconv>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <new>
#include <string>
#include <type_traits>

namespace mapal_scalars {

constexpr char source_path[] = "scalars.mapal";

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

// The caller traps on a zero divisor.
template <class T>
__host__ __device__ inline T wrapping_rem(T a, T b) {
  return b == 0 || (std::is_signed_v<T> && b == T(-1)) ? T(0) : T(a % b);
}

struct Trap {
  enum Kind : int32_t { div_zero, signed_index_oob, unsigned_index_oob };
  Kind kind;
  int32_t line, column, extent;
  uint64_t index;
};

__host__ __device__ inline Trap division_trap(int32_t line, int32_t column) {
  return {Trap::div_zero, line, column, 0, 0};
}

[[noreturn]] inline void raise_trap(const Trap& trap) {
  using std::to_string;
  std::string message = source_path + (":" + to_string(trap.line)) + ":" + to_string(trap.column);
  if (trap.kind == Trap::div_zero) {
    message += ": trap: div_zero: division by zero";
  } else {
    const bool is_signed = trap.kind == Trap::signed_index_oob;
    message += ": trap: index_oob: index ";
    message += is_signed ? to_string(int64_t(trap.index)) : to_string(trap.index);
    message += " is outside 0.." + to_string(trap.extent);
  }
  throw Failure{Status::trapped, message};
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

// Must come before anything but a kernel of ours goes on the stream.
inline void flush_launches([[maybe_unused]] Context& ctx) {
}

inline void wait_for_device(Context& ctx) {
  flush_launches(ctx);
  if (ctx.is_busy) check_cuda(cudaStreamSynchronize(ctx.stream), "cudaStreamSynchronize");
  ctx.is_busy = false;
}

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

// C++ may assume that a loop without side effects ends, and a Mapal loop need not.
__host__ __device__ inline void keep_looping() { asm volatile(""); }

// ---- Host code ----

// scalars.mapal:11  fn main() {
inline void main_entry(Context& ctx) {
  // scalars.mapal:12  "gcd: " -> print;
  print_text("gcd: ");
  // scalars.mapal:3  loop {
  int64_t a = int64_t(1071);
  int64_t b = int64_t(462);
  while (true) {
    keep_looping();
    // scalars.mapal:4  b != 0 -> {
    if (b != int64_t(0)) {
      // scalars.mapal:5  -true-> { (b, a % b) -> (a, b); -> loop; }
      if (b == 0) raise_trap(division_trap(5, 29));
      const int64_t next_b = wrapping_rem(a, b);
      a = b;
      b = next_b;
    } else {
      break;
    }
  }
  // scalars.mapal:13  gcd(1071, 462) -> println;
  print_scalar(a);
  print_text("\n");
  wait_for_device(ctx);
}

// ---- Runtime for the callers below ----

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

// The whole command line of a program that has only `main`.
inline bool asks_for_main(int argc, char** argv) {
  std::string words;
  for (int i = 1; i < argc; ++i) words += std::string(" ") + argv[i];
  if (words.empty() || words == " --entry main") return true;
  const std::string usage = "This program runs `main`, and takes no arguments.";
  if (words != " --help" && words != " -h") {
    throw Failure{Status::refused, "error: unexpected" + words + "\n" + usage};
  }
  std::puts(usage.c_str());
  return false;
}

}  // namespace mapal_scalars

// ---- C interface ----

// Owns the scratch memory and the last error. One host thread may use it at a time.
struct scalars_context : mapal_scalars::CallerContext<mapal_scalars::Context> {};

extern "C" int scalars_context_create(scalars_context** context) {
  if (!context) return 2;
  *context = new (std::nothrow) scalars_context;
  return *context ? 0 : 102;
}

extern "C" void scalars_context_destroy(scalars_context* context) { delete context; }

extern "C" const char* scalars_context_error(const scalars_context* context) {
  return context ? context->error : "error: the context is null";
}

extern "C" int scalars_main(scalars_context* context, cudaStream_t stream) {
  return mapal_scalars::status_of_call(context, [&](mapal_scalars::Context& ctx) {
    ctx.begin(stream);
    mapal_scalars::main_entry(ctx);
  });
}

// ---- Executable ----

int main(int argc, char** argv) {
  using namespace mapal_scalars;
  ::scalars_context context;
  return exit_status_of([&] {
    if (asks_for_main(argc, argv)) {
      check_call_status(context, ::scalars_main(&context, nullptr));
    }
  });
}
