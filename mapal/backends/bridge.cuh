// What Python calls: one function for all entry points, which any thread may call on any stream.
// No exported name has an underscore, and all of a unit's have one.
#include <cuda_runtime.h>

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <string>
#include <utility>

namespace bridge {

// What the program prints goes to Python, a line at a time and never part of a character.
using Writer = int (*)(const char*, size_t);
static Writer writer;
static thread_local std::string printed, error;
static thread_local bool write_failed;

static void deliver() {
  if (!printed.empty() && !write_failed) {
    const std::string text = std::exchange(printed, {});
    write_failed = writer(text.data(), text.size());
  }
  printed.clear();
}

static ssize_t collect(void*, const char* bytes, size_t count) {
  printed.append(bytes, count);
  if (count && (bytes[count - 1] == '\n' || printed.size() > 1 << 16)) deliver();
  return ssize_t(count);
}

[[maybe_unused]] static std::FILE* output() {
  static std::FILE* const file = [] {
    std::FILE* opened = fopencookie(nullptr, "w", {nullptr, collect, nullptr, nullptr});
    std::setvbuf(opened, nullptr, _IONBF, 0);
    return opened;
  }();
  return file;
}

}  // namespace bridge

#undef stdout
#define stdout ::bridge::output()

// The unit goes here.

#ifdef __CUDACC__
#include <dlfcn.h>

#include <list>
#include <mutex>
#endif

namespace bridge {

enum Status { broken = 102, failed_to_write = -1, uncapturable = -2 };
using Context = BRIDGE_CONTEXT();
using Entry = int (*)(Context*, cudaStream_t, const char* words);

template <class T>
static T word_at(const char* words, size_t at) {
  T value;
  std::memcpy(&value, words + 8 * at, sizeof value);
  return value;
}

template <class... Values, size_t... at>
static int spread(int (*function)(Context*, cudaStream_t, Values...), Context* context,
                  cudaStream_t stream, [[maybe_unused]] const char* words,
                  std::index_sequence<at...>) {
  return function(context, stream, word_at<Values>(words, at)...);
}

template <class... Values>
static constexpr size_t count_values(int (*)(Context*, cudaStream_t, Values...)) {
  return sizeof...(Values);
}

// Calls `function` with a word of 8 bytes for each of its values.
template <auto function>
static int unpacking(Context* context, cudaStream_t stream, const char* words) {
  return spread(function, context, stream, words,
                std::make_index_sequence<count_values(function)>());
}

static const Entry entries[] = {BRIDGE_ENTRIES};

struct Call {
  Entry entry;
  int device;
  cudaStream_t stream;
  const char* words;

  int with(Context& context) const {
    const int status = entry(&context, stream, words);
    if (status) error = BRIDGE_CONTEXT(_error)(&context);
    return status;
  }
};

#ifdef __CUDACC__

static void check(cudaError_t status, const char* function) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  throw std::string(function) + " failed: " + cudaGetErrorString(status);
}

// One of the driver's functions, once the runtime has loaded it. The library is not linked to it.
template <class Function>
static Function* from_driver(const char* name) {
  void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  void* const found = driver ? dlsym(driver, name) : nullptr;
  if (!found) throw std::string("the driver has no ") + name;
  return reinterpret_cast<Function*>(found);
}

// Selects a GPU for as long as it lives. It then restores the thread's CUDA context, if any: to
// select the former GPU again would start a context on it, though nothing may ever have used it.
class OnDevice {
 public:
  explicit OnDevice(int device) {
    int selected = 0;
    check(cudaGetDevice(&selected), "cudaGetDevice");
    if (selected == device) return;
    static const auto get_context = from_driver<int(void**)>("cuCtxGetCurrent");
    static const auto set_context = from_driver<int(void*)>("cuCtxSetCurrent");
    get_context(&before_);
    check(cudaSetDevice(device), "cudaSetDevice");
    restore_ = set_context;
  }
  ~OnDevice() {
    if (restore_) restore_(before_);
  }

 private:
  void* before_ = nullptr;
  int (*restore_)(void*) = nullptr;
};

// Lets this thread allocate and free while a graph is being captured.
class Relaxed {
 public:
  Relaxed() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  ~Relaxed() { cudaThreadExchangeStreamCaptureMode(&mode_); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

// A context, and the work that may still be using its scratch memory.
struct Slot {
  Context context;
  int device = 0;
  unsigned long long stream = 0;  // an identity, as a handle may come to mean another stream
  cudaEvent_t last_use = nullptr;

  ~Slot() {
    if (last_use) cudaEventDestroy(last_use);
  }
  bool is_idle() const { return !last_use || cudaEventQuery(last_use) == cudaSuccess; }
};

using Slots = std::list<Slot>;

// The scratch memory of graphs that are gone. CUDA tells of that where nothing may be freed.
struct Orphans {
  std::mutex lock;
  Slots slots;

  static Orphans& all() {
    static Orphans& orphans = *new Orphans;  // graphs may outlive static objects
    return orphans;
  }
  static void adopt(void* owned) {
    const std::lock_guard<std::mutex> held(all().lock);
    all().slots.splice(all().slots.end(), *static_cast<Slots*>(owned));
    delete static_cast<Slots*>(owned);
  }
  static Slots take() {
    const std::lock_guard<std::mutex> held(all().lock);
    return std::exchange(all().slots, {});
  }
};

// There are as many contexts as there have been calls in flight at once on different streams.
class Pool {
 public:
  int call(const Call& call) {
    const OnDevice on_device(call.device);
    const Relaxed relaxed;
    cudaStreamCaptureStatus capture;
    check(cudaStreamIsCapturing(call.stream, &capture), "cudaStreamIsCapturing");
    return capture == cudaStreamCaptureStatusNone ? run(call) : record(call);
  }

  void close() {
    free_.splice(free_.end(), Orphans::take());
    while (!free_.empty()) {
      const OnDevice on_device(free_.front().device);
      const Relaxed relaxed;
      free_.pop_front();
    }
  }

 private:
  static constexpr size_t most_in_flight = 16;  // beyond this, a stream waits for another's scratch

  int run(const Call& call) {
    Orphans::take();  // and so frees them
    unsigned long long stream = 0;
    check(cudaStreamGetId(call.stream, &stream), "cudaStreamGetId");
    Slots taken = take(call.device, stream);
    Slot& slot = taken.front();
    if (slot.last_use && slot.stream != stream) {
      check(cudaStreamWaitEvent(call.stream, slot.last_use, 0), "cudaStreamWaitEvent");
    }
    slot.device = call.device, slot.stream = stream;
    const int status = call.with(slot.context);
    if (slot.context.state.memory && status != broken) {
      if (!slot.last_use) {
        check(cudaEventCreateWithFlags(&slot.last_use, cudaEventDisableTiming), "cudaEventCreate");
      }
      check(cudaEventRecord(slot.last_use, call.stream), "cudaEventRecord");
    }
    if (status == broken) return status;
    const std::lock_guard<std::mutex> held(lock_);
    free_.splice(free_.end(), taken);
    return status;
  }

  // The stream's own slot, or else an idle one, a new one, or the one used longest ago.
  Slots take(int device, unsigned long long stream) {
    Slots taken;
    const std::lock_guard<std::mutex> held(lock_);
    const auto take_if = [&](auto suits) {
      for (auto slot = free_.begin(); slot != free_.end(); ++slot) {
        if (slot->device != device || !suits(*slot)) continue;
        taken.splice(taken.end(), free_, slot);
        return true;
      }
      return false;
    };
    if (!take_if([&](const Slot& slot) { return slot.stream == stream; }) &&
        !take_if([](const Slot& slot) { return slot.is_idle(); }) &&
        !take_if([&](const Slot&) { return free_.size() >= most_in_flight; })) {
      taken.emplace_back();
    }
    return taken;
  }

  // A graph may be replayed at any time, so it owns the scratch memory of each call in it.
  static int record(const Call& call) {
    cudaStreamCaptureStatus capture;
    cudaGraph_t graph = nullptr;
    check(cudaStreamGetCaptureInfo(call.stream, &capture, nullptr, &graph),
          "cudaStreamGetCaptureInfo");
    Slots* const owned = new Slots(1);
    owned->front().device = call.device;
    cudaUserObject_t object;
    check(cudaUserObjectCreate(&object, owned, Orphans::adopt, 1, cudaUserObjectNoDestructorSync),
          "cudaUserObjectCreate");
    check(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove),
          "cudaGraphRetainUserObject");
    const int status = call.with(owned->front().context);
    cudaStreamIsCapturing(call.stream, &capture);
    return capture == cudaStreamCaptureStatusInvalidated ? uncapturable : status;
  }

  std::mutex lock_;
  Slots free_;
};

#else

// The emulator has finished when a call returns, so no context need outlive one.
struct Pool {
  int call(const Call& call) {
    Context context;
    return call.with(context);
  }
  void close() {}
};

#endif

}  // namespace bridge

extern "C" bridge::Pool* bridgeOpen(bridge::Writer writer) {
  bridge::writer = writer;
  return new bridge::Pool;
}

extern "C" void bridgeClose(bridge::Pool* pool) {
  try {
    pool->close();
  } catch (const std::string&) {  // CUDA is gone, as after a fork, and nobody is left to tell
  }
  delete pool;
}

// The words are a stream, a pool, an entry point's number and a GPU's, and then the call's values.
// Python passes one argument far more quickly than many.
extern "C" int bridgeCall(const char* words) {
  using namespace bridge;
  const Call call{entries[word_at<int>(words, 2)], word_at<int>(words, 3),
                  word_at<cudaStream_t>(words, 0), words + 8 * 4};
  int status = broken;
  try {
    status = word_at<Pool*>(words, 1)->call(call);
  } catch (std::string& failure) {
    bridge::error.swap(failure);
  } catch (const std::exception&) {
    bridge::error = "out of host memory";
  }
  deliver();
  return std::exchange(write_failed, false) ? failed_to_write : status;
}

extern "C" const char* bridgeError() { return bridge::error.c_str(); }
