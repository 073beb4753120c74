// Makes many calls in one process, so that they share the start-up of CUDA.
//
// The command line is a time limit in seconds for each call, then pairs of an entry point's symbol
// and a name. `NAME.call` holds the values; the call prints to `NAME.printed`, and then leaves its
// results in `NAME.results` or its trap in `NAME.trap`. Any other ending stops the process.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace batch {

inline void require(bool condition, const char* message) {
  if (condition) return;
  std::fprintf(stderr, "%s\n", message);
  std::_Exit(102);
}

inline void check(cudaError_t error) { require(error == cudaSuccess, cudaGetErrorString(error)); }

inline const char* path(const char* name, const char* suffix) {
  static char text[64];
  std::snprintf(text, sizeof text, "%s.%s", name, suffix);
  return text;
}

// One parameter of a C function. It converts to that parameter's type.
struct Value {
  enum Kind : int64_t { scalar, array, result } kind;
  size_t bytes;
  void *on_host, *on_device;

  template <class T>
  operator T() const {
    T value;
    std::memcpy(&value, kind == scalar ? on_host : &on_device, sizeof value);
    return value;
  }

  void read(std::FILE* file) {
    require(std::fread(this, 8, 2, file) == 2, "a call's file is too short");
    on_host = std::malloc(bytes + 1), on_device = nullptr;
    require(on_host && std::fread(on_host, 1, bytes, file) == bytes, "cannot read a value");
    if (kind == scalar || bytes == 0) return;
    check(cudaMalloc(&on_device, bytes));
    check(cudaMemcpy(on_device, on_host, bytes, cudaMemcpyHostToDevice));
  }

  // Frees the value. A result goes to `file` first, and an argument must be as it was.
  void finish(std::FILE* file) {
    if (on_device) {
      void* now = std::malloc(bytes);
      check(cudaMemcpy(now, on_device, bytes, cudaMemcpyDeviceToHost));
      if (kind == array) require(!std::memcmp(now, on_host, bytes), "the call changed an argument");
      if (kind == result && file) std::fwrite(now, 1, bytes, file);
      std::free(now);
      check(cudaFree(on_device));
    }
    std::free(on_host);
  }
};

struct Ending {
  int status;
  const char* error;
};

struct Entry {
  const char* symbol;
  Ending (*call)(const Value*);
};

inline void make_call(const Entry& entry, const char* name) {
  std::FILE* file = std::fopen(path(name, "call"), "rb");
  size_t count = 0;
  require(file && std::fread(&count, 8, 1, file) == 1, "cannot read a call");
  Value* values = new Value[count];
  for (size_t k = 0; k < count; ++k) values[k].read(file);
  std::fclose(file);
  require(std::freopen(path(name, "printed"), "wb", stdout), "cannot redirect standard output");
  const Ending ending = entry.call(values);
  require(ending.status == 0 || ending.status == 101, ending.error);
  check(cudaStreamSynchronize(nullptr));
  require(file = std::fopen("partial", "wb"), "cannot write an outcome");
  std::fputs(ending.error, file);
  for (size_t k = 0; k < count; ++k) values[k].finish(ending.status ? nullptr : file);
  delete[] values;
  require(!std::fflush(stdout) && !std::fclose(file), "cannot write an outcome");
  std::rename("partial", path(name, ending.status ? "trap" : "results"));
}

template <size_t count>
int serve(int argc, char** argv, const Entry (&entries)[count]) {
  for (int at = 2; at < argc; at += 2) {
    alarm(unsigned(std::atoi(argv[1])));
    for (const Entry& entry : entries) {
      if (!std::strcmp(entry.symbol, argv[at])) make_call(entry, argv[at + 1]);
    }
  }
  return 0;
}

}  // namespace batch

// All calls of an entry point share a context, as those of a long-lived caller do.
#define BATCH_ENTRY(module, symbol, ...)                                           \
  {#symbol, []([[maybe_unused]] const batch::Value* values) -> batch::Ending {     \
     static module##_context* context = nullptr;                                   \
     batch::require(context || !module##_context_create(&context), "no context");  \
     const int status = symbol(context, __VA_ARGS__);                              \
     return {status, module##_context_error(context)};                             \
   }}
