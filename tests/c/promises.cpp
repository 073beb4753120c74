// What docs/c.md promises, as a caller can see it. The argument names the promise to try.
// It is built with two modules, for a GPU or for the emulator.
#include <cuda_runtime.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "first.h"
#include "second.h"

#define EXPECT(truth) \
  ((truth) ? void() : (std::fprintf(stderr, "line %d: %s\n", __LINE__, #truth), std::_Exit(1)))
#define OK(call) EXPECT((call) == 0)

constexpr int n = 20011, side = 68;  // a side of whole runs, which a schedule may move as such
using Bytes = std::vector<unsigned char>;

// On a GPU the linker sends the modules' calls here, and the emulator counts for itself.
#ifdef CUDART_VERSION
std::atomic<size_t> mallocs;
extern "C" cudaError_t __real_cudaMalloc(void**, size_t);
extern "C" cudaError_t __wrap_cudaMalloc(void** pointer, size_t bytes) {
  ++mallocs;
  return __real_cudaMalloc(pointer, bytes);
}
size_t allocations() { return mallocs; }
constexpr int rounds = 200;
#else
size_t allocations() { return cuda_emulator::statistics.allocations; }
constexpr int rounds = 1;
#endif

// Device memory that starts `shift` elements past an aligned address, between two guards.
template <class T>
class Buffer {
 public:
  Buffer(size_t count, int shift) : bytes_(count * sizeof(T)), before_(256 + shift * sizeof(T)) {
    Bytes all(before_ + bytes_ + 256, guard);
    for (size_t k = 0; k < count; ++k) {
      const T value = T(k * 37 % 101) / T(3);
      std::memcpy(&all[before_ + k * sizeof(T)], &value, sizeof value);
    }
    OK(cudaMalloc(&memory_, all.size()));
    OK(cudaMemcpy(memory_, all.data(), all.size(), cudaMemcpyHostToDevice));
    OK(cudaStreamSynchronize(nullptr));
  }
  ~Buffer() { OK(cudaFree(memory_)); }
  operator T*() const { return reinterpret_cast<T*>(memory_ + before_); }

  Bytes contents() const {
    Bytes all(before_ + bytes_ + 256);
    OK(cudaMemcpy(all.data(), memory_, all.size(), cudaMemcpyDeviceToHost));
    for (size_t k = 0; k < all.size(); ++k) EXPECT(k - before_ < bytes_ || all[k] == guard);
    return Bytes(&all[before_], &all[before_ + bytes_]);
  }

  T first() const {
    T value;
    std::memcpy(&value, contents().data(), sizeof value);
    return value;
  }

 private:
  static constexpr unsigned char guard = 0xa5;
  unsigned char* memory_;
  size_t bytes_, before_;
};

// A context, a stream and buffers for every entry point that cannot trap.
struct Caller {
  first_context* context;
  cudaStream_t stream = nullptr;
  Buffer<float> x, scaled, total, prefixes, product, smoothed;
  Buffer<uint8_t> pixels, brighter;
  Buffer<int32_t> doubled;

  explicit Caller(int in = 0, int out = 0)
      : x(n, in), scaled(n, out), total(1, out), prefixes(n, out), product(side * side, out),
        smoothed(n, out), pixels(n, in), brighter(n, out), doubled(1, out) {
    OK(first_context_create(&context));
#ifdef CUDART_VERSION
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
#endif
  }
  ~Caller() { first_context_destroy(context); }

  void call_all(int number = 3) {
    OK(first_scale(context, stream, n, float(number), x, scaled));
    OK(first_total(context, stream, n, scaled, total));
    OK(first_prefixes(context, stream, n, x, prefixes));
    OK(first_product(context, stream, side, side, side, x, scaled, product));
    OK(first_smooth(context, stream, n, x, 5, smoothed));
    OK(first_brighten(context, stream, n, pixels, brighter));
    OK(first_twice(context, stream, number, doubled));
  }

  std::vector<Bytes> results() const {
    OK(cudaStreamSynchronize(stream));
    return {scaled.contents(),   total.contents(),    prefixes.contents(), product.contents(),
            smoothed.contents(), brighter.contents(), doubled.contents()};
  }
};

std::vector<Bytes> results_for(int number, int in = 0, int out = 0) {
  Caller caller(in, out);
  caller.call_all(number);
  return caller.results();
}

void no_allocation() {
  Caller caller;
  const size_t cold = allocations();
  caller.call_all();
  const size_t warm = allocations();
  EXPECT(warm > cold);
  caller.call_all();
  OK(first_total(caller.context, caller.stream, n / 2, caller.x, caller.total));
  EXPECT(first_pick(caller.context, caller.stream, n, caller.x, n, caller.scaled) == MAPAL_TRAPPED);
  EXPECT(allocations() == warm);
}

#ifdef CUDART_VERSION
// The calls return while the stream is held up, and their work waits behind what holds it.
void no_waiting() {
  static std::atomic<bool> is_held{true}, gave_up{false};
  const std::vector<Bytes> expected = results_for(4);
  Caller caller;
  caller.call_all();
  caller.results();
  OK(cudaLaunchHostFunc(caller.stream, [](void*) {
    for (int k = 0; is_held && k < 5000; ++k) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    gave_up = is_held.load();
  }, nullptr));
  caller.call_all(4);
  EXPECT(caller.doubled.first() == 6);
  is_held = false;
  EXPECT(caller.results() == expected);
  EXPECT(!gave_up);
}

void graph_capture() {
  const std::vector<Bytes> expected = results_for(4);
  Caller caller;
  caller.call_all();
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  OK(cudaStreamBeginCapture(caller.stream, cudaStreamCaptureModeGlobal));
  caller.call_all(4);
  OK(cudaStreamEndCapture(caller.stream, &graph));
  OK(cudaGraphInstantiate(&replay, graph, 0));
  caller.call_all(5);
  OK(cudaGraphLaunch(replay, caller.stream));
  EXPECT(caller.results() == expected);
}
#else
void no_waiting() {
  Caller caller;
  const auto& counts = cuda_emulator::statistics;
  const auto crossings = [&] { return counts.syncs + counts.uploads + counts.downloads; };
  const size_t before = crossings();
  caller.call_all();
  EXPECT(crossings() == before);
  OK(first_pick(caller.context, caller.stream, n, caller.x, 0, caller.scaled));
  EXPECT(crossings() > before);
}
#endif

void traps() {
  Caller caller;
  for (const int index : {n, -1}) {
    const int status = first_pick(caller.context, caller.stream, n, caller.x, index, caller.scaled);
    const std::string message = first_context_error(caller.context);
    EXPECT(status == MAPAL_TRAPPED);
    EXPECT(message.find("first.mapal:7:") != message.npos);
    EXPECT(message.find("index_oob: index " + std::to_string(index) + " is") != message.npos);
    OK(first_pick(caller.context, caller.stream, n, caller.x, 1, caller.scaled));
    EXPECT(*first_context_error(caller.context) == 0);
    EXPECT(caller.scaled.first() == 37.0f / 3);
  }
  EXPECT(first_total(caller.context, caller.stream, -1, caller.x, caller.total) == MAPAL_REFUSED);
  caller.call_all();
  EXPECT(caller.results() == results_for(3));
}

void unaligned() {
  const std::vector<Bytes> expected = results_for(3);
  EXPECT(results_for(3, 1, 0) == expected);
  EXPECT(results_for(3, 0, 3) == expected);
  EXPECT(results_for(3, 2, 1) == expected);
}

void two_modules() {
  Caller caller;
  const Buffer<float> negated(1, 0);
  second_context* other;
  OK(second_context_create(&other));
  OK(first_total(caller.context, caller.stream, n, caller.x, caller.total));
  OK(second_total(other, caller.stream, n, caller.x, negated));
  OK(cudaStreamSynchronize(caller.stream));
  EXPECT(caller.total.first() > 0 && negated.first() == -caller.total.first());
  second_context_destroy(other);
}

// One thread keeps trapping, which the other must never see.
void call_side_by_side(int other_device) {
  const std::vector<Bytes> expected[] = {results_for(1), results_for(2)};
  const auto work = [&](int who, int device) {
    OK(cudaSetDevice(device));
    Caller caller;
    for (int round = 0; round < rounds; ++round) {
      const int status =
          first_pick(caller.context, caller.stream, n, caller.x, who * n, caller.scaled);
      EXPECT(status == (who ? MAPAL_TRAPPED : MAPAL_OK));
      caller.call_all(who + 1);
      EXPECT(caller.results() == expected[who]);
    }
  };
  std::thread other(work, 1, other_device);
  work(0, 0);
  other.join();
}

void two_gpus() {
  if (cudaSetDevice(1) != cudaSuccess) std::exit(77);
  OK(cudaSetDevice(0));
  call_side_by_side(1);
  // A context whose caller moves to another GPU takes new scratch there.
  Caller here;
  here.call_all();
  const std::vector<Bytes> expected = here.results();
  OK(cudaSetDevice(1));
  Caller there;
  std::swap(here.context, there.context);
  const size_t before = allocations();
  there.call_all();
  EXPECT(allocations() > before && there.results() == expected);
}

int main(int, char** argv) {
  const std::map<std::string, std::function<void()>> promises = {
    {"no_allocation", no_allocation},
    {"no_waiting", no_waiting},
    {"traps", traps},
    {"unaligned", unaligned},
    {"two_modules", two_modules},
    {"two_threads", [] { call_side_by_side(0); }},
    {"two_gpus", two_gpus},
#ifdef CUDART_VERSION
    {"graph_capture", graph_capture},
#endif
  };
  promises.at(argv[1])();
  std::puts("kept");
}
