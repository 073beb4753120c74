// What host code calls: memory, launches, streams and events.
//
//   MAPAL_EMU_STATS=1        prints counts of the calls on standard error, at exit
//   MAPAL_EMU_ORDER=reverse  runs the blocks, and the threads of each, from the last to the first
//   MAPAL_EMU_FAIL=cudaXxx   makes every call of that function fail
#pragma once

#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <utility>

#include "emulator_block.h"

enum cudaError_t {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorMemoryAllocation = 2,
  cudaErrorInvalidConfiguration = 9,
  cudaErrorInsufficientDriver = 35,
  cudaErrorNoDevice = 100,
  cudaErrorInvalidDevice = 101,
  cudaErrorLaunchFailure = 719,
  cudaErrorUnknown = 999,
};

enum cudaMemcpyKind {
  cudaMemcpyHostToDevice = 1,
  cudaMemcpyDeviceToHost = 2,
  cudaMemcpyDeviceToDevice = 3,
};

// With so few, small arrays already take the schedules that are meant to fill a GPU.
#ifndef EMULATED_MULTIPROCESSORS
#define EMULATED_MULTIPROCESSORS 2
#endif

// Each has the value that the emulated GPU gives for it.
enum cudaDeviceAttr {
  cudaDevAttrMaxThreadsPerBlock = cuda_emulator::max_block_threads,
  cudaDevAttrMaxSharedMemoryPerBlockOptin = 227 * 1024,
  cudaDevAttrMaxGridDimX = 0x7fffffff,
  cudaDevAttrMultiProcessorCount = EMULATED_MULTIPROCESSORS,
};

enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize };

struct CUevent_st {
  timespec recorded;
};

using cudaStream_t = struct CUstream_st*;
using cudaEvent_t = CUevent_st*;

namespace cuda_emulator {

inline bool is_set(const char* variable, const char* value) {
  const char* actual = std::getenv(variable);
  return actual && std::strcmp(actual, value) == 0;
}

struct Statistics {
  size_t launches, uploads, downloads, device_copies, syncs, allocations, bytes, peak_bytes;

  ~Statistics() {
    if (!is_set("MAPAL_EMU_STATS", "1")) return;
    std::fprintf(stderr,
                 "MAPAL_EMU launches=%zu uploads=%zu downloads=%zu device_copies=%zu syncs=%zu "
                 "allocations=%zu peak_bytes=%zu\n",
                 launches, uploads, downloads, device_copies, syncs, allocations, peak_bytes);
  }
};

inline Statistics statistics{};
inline pthread_mutex_t device_lock = PTHREAD_MUTEX_INITIALIZER;
inline thread_local cudaError_t last_error = cudaSuccess;
inline thread_local int selected_device = 0;  // of two, which share their memory
inline constexpr size_t usual_shared_bytes = 48 * 1024;
template <class Kernel>
inline size_t most_shared_bytes = usual_shared_bytes;  // kernels of one type share their claims

// One call of the API. Host threads take turns at the device.
class Call {
 public:
  explicit Call(const char* name) : sabotaged(is_set("MAPAL_EMU_FAIL", name)) {
    pthread_mutex_lock(&device_lock);
  }
  ~Call() { pthread_mutex_unlock(&device_lock); }

  cudaError_t fail(cudaError_t error = cudaErrorUnknown) const { return last_error = error; }

  const bool sabotaged;
};

// A call that can fail only by sabotage, and changes nothing that host threads share.
inline cudaError_t status_of(const char* name) {
  const Call call(name);
  return call.sabotaged ? call.fail() : cudaSuccess;
}

// Each allocation follows a header that holds its size.
inline constexpr size_t header_bytes = 256;

inline size_t free_bytes() {
  return size_t(sysconf(_SC_PHYS_PAGES)) * size_t(sysconf(_SC_PAGESIZE)) - statistics.bytes;
}

inline cudaError_t copy(const char* name, void* to, const void* from, size_t bytes,
                        cudaMemcpyKind kind) {
  const Call call(name);
  if (call.sabotaged) return call.fail();
  if (bytes == 0) return cudaSuccess;
  if (!to || !from) return call.fail(cudaErrorInvalidValue);
  statistics.uploads += kind == cudaMemcpyHostToDevice;
  statistics.downloads += kind == cudaMemcpyDeviceToHost;
  statistics.device_copies += kind == cudaMemcpyDeviceToDevice;
  std::memcpy(to, from, bytes);
  return cudaSuccess;
}

inline cudaError_t synchronize(const char* name) {
  const Call call(name);
  if (call.sabotaged) return call.fail();
  ++statistics.syncs;
  return cudaSuccess;
}

inline bool fits(dim3 shape, dim3 most) {
  return shape.x && shape.y && shape.z && shape.x <= most.x && shape.y <= most.y &&
         shape.z <= most.z;
}

inline cudaError_t launch(Task task, dim3 blocks, dim3 threads, size_t shared_bytes,
                          size_t most_bytes) {
  const Call call("cudaLaunchKernel");
  if (call.sabotaged) return call.fail();
  if (!fits(blocks, dim3(0x7fffffff, 65535, 65535)) || !fits(threads, dim3(1024, 1024, 64)) ||
      threads.x * threads.y * threads.z > max_block_threads) {
    return call.fail(cudaErrorInvalidConfiguration);
  }
  if (shared_bytes > most_bytes) {
    return call.fail(cudaErrorInvalidValue);
  }
  ++statistics.launches;
  gridDim = blocks;
  blockDim = threads;
  const bool reversed = is_set("MAPAL_EMU_ORDER", "reverse");
  block.prepare(task, reversed);
  const size_t count = size_t(blocks.x) * blocks.y * blocks.z;
  for (size_t turn = 0; turn < count; ++turn) {
    const size_t at = reversed ? count - 1 - turn : turn, row = at / blocks.x;
    blockIdx = dim3(unsigned(at % blocks.x), unsigned(row % blocks.y), unsigned(row / blocks.y));
    if (!block.run()) return call.fail(cudaErrorLaunchFailure);
  }
  return cudaSuccess;
}

template <class Positions, class... Parameters>
struct Caller;

template <size_t... at, class... Parameters>
struct Caller<std::index_sequence<at...>, Parameters...> {
  static void call(void (*kernel)(), [[maybe_unused]] void** arguments) {
    reinterpret_cast<void (*)(Parameters...)>(kernel)(read<Parameters>(arguments[at])...);
  }

  // CUDA copies an argument's bytes, whatever type they had.
  template <class T>
  static T read(const void* argument) {
    alignas(T) unsigned char bytes[sizeof(T)];
    return *static_cast<T*>(std::memcpy(bytes, argument, sizeof(T)));
  }
};

// A launch in a graph, with copies of its arguments. The first one counts the graph's owners.
struct KeptLaunch {
  Task task;
  dim3 blocks, threads;
  size_t shared_bytes, most_bytes;
  KeptLaunch* next = nullptr;
  int owners = 1;

  cudaError_t run() const { return launch(task, blocks, threads, shared_bytes, most_bytes); }
  ~KeptLaunch() {
    for (void** argument = task.arguments; *argument; ++argument) std::free(*argument);
    delete[] task.arguments;
  }
};

struct Capture {
  cudaStream_t stream;
  KeptLaunch *first, *last;

  bool holds(cudaStream_t other) const { return stream && stream == other; }
  void add(KeptLaunch* kept) { last = (last ? last->next : first) = kept; }
};

inline thread_local Capture capture{};

}  // namespace cuda_emulator

template <class... Parameters>
cudaError_t cudaLaunchKernel(void (*kernel)(Parameters...), dim3 blocks, dim3 threads,
                             void** arguments, size_t shared_bytes = 0,
                             cudaStream_t stream = nullptr) {
  using namespace cuda_emulator;
  Task task{Caller<std::index_sequence_for<Parameters...>, Parameters...>::call,
            reinterpret_cast<void (*)()>(kernel), arguments};
  const size_t most_bytes = most_shared_bytes<void(Parameters...)>;
  if (!capture.holds(stream)) return launch(task, blocks, threads, shared_bytes, most_bytes);
  task.arguments = new void*[sizeof...(Parameters) + 1]{
      std::memcpy(std::malloc(sizeof(Parameters)), *arguments++, sizeof(Parameters))..., nullptr};
  capture.add(new KeptLaunch{task, blocks, threads, shared_bytes, most_bytes});
  return cudaSuccess;
}

inline cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  using namespace cuda_emulator;
  const Call call("cudaMalloc");
  *pointer = nullptr;
  if (call.sabotaged || bytes > free_bytes()) return call.fail(cudaErrorMemoryAllocation);
  if (bytes == 0) return cudaSuccess;
  void* header = nullptr;
  if (posix_memalign(&header, header_bytes, header_bytes + bytes) != 0) {
    return call.fail(cudaErrorMemoryAllocation);
  }
  *static_cast<size_t*>(header) = bytes;
  if (__asan_poison_memory_region) __asan_poison_memory_region(header, header_bytes);
  *pointer = std::memset(static_cast<char*>(header) + header_bytes, poison & 0xff, bytes);
  ++statistics.allocations;
  statistics.bytes += bytes;
  if (statistics.bytes > statistics.peak_bytes) statistics.peak_bytes = statistics.bytes;
  return cudaSuccess;
}

template <class T>
cudaError_t cudaMalloc(T** pointer, size_t bytes) {
  void* untyped = nullptr;
  const cudaError_t error = cudaMalloc(&untyped, bytes);
  *pointer = static_cast<T*>(untyped);
  return error;
}

inline cudaError_t cudaFree(void* pointer) {
  using namespace cuda_emulator;
  const Call call("cudaFree");
  if (call.sabotaged) return call.fail();
  if (!pointer) return cudaSuccess;
  void* header = static_cast<char*>(pointer) - header_bytes;
  if (__asan_unpoison_memory_region) __asan_unpoison_memory_region(header, header_bytes);
  statistics.bytes -= *static_cast<size_t*>(header);
  std::free(header);
  return cudaSuccess;
}

inline constexpr unsigned cudaHostAllocPortable = 1, cudaHostAllocMapped = 2;

inline cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned) {
  const cuda_emulator::Call call("cudaHostAlloc");
  *pointer = call.sabotaged ? nullptr : std::malloc(bytes);
  return *pointer ? cudaSuccess : call.fail(cudaErrorMemoryAllocation);
}

inline cudaError_t cudaFreeHost(void* pointer) {
  std::free(pointer);
  return cudaSuccess;
}

inline cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return cuda_emulator::copy("cudaMemcpy", to, from, bytes, kind);
}

inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                                   cudaStream_t = nullptr) {
  return cuda_emulator::copy("cudaMemcpyAsync", to, from, bytes, kind);
}

inline cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t = nullptr) {
  const cuda_emulator::Call call("cudaMemsetAsync");
  if (call.sabotaged) return call.fail();
  if (bytes == 0) return cudaSuccess;
  if (!to) return call.fail(cudaErrorInvalidValue);
  std::memset(to, byte, bytes);
  return cudaSuccess;
}

template <class T>
cudaError_t cudaGetSymbolAddress(void** pointer, const T& symbol) {
  *pointer = const_cast<void*>(static_cast<const void*>(&symbol));
  return cuda_emulator::status_of("cudaGetSymbolAddress");
}

inline cudaError_t cudaSetDevice(int device) {
  const cuda_emulator::Call call("cudaSetDevice");
  if (call.sabotaged || device < 0 || device > 1) return call.fail(cudaErrorInvalidDevice);
  cuda_emulator::selected_device = device;
  return cudaSuccess;
}

inline cudaError_t cudaGetDevice(int* device) {
  *device = cuda_emulator::selected_device;
  return cuda_emulator::status_of("cudaGetDevice");
}

inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  *value = attribute;
  return cuda_emulator::status_of("cudaDeviceGetAttribute");
}

template <class Kernel>
cudaError_t cudaFuncSetAttribute(Kernel*, cudaFuncAttribute, int bytes) {
  const cuda_emulator::Call call("cudaFuncSetAttribute");
  if (call.sabotaged) return call.fail();
  if (bytes > cudaDevAttrMaxSharedMemoryPerBlockOptin) return call.fail(cudaErrorInvalidValue);
  cuda_emulator::most_shared_bytes<Kernel> = size_t(bytes);
  return cudaSuccess;
}

struct cudaFuncAttributes {
  size_t sharedSizeBytes = 0;
  int maxDynamicSharedSizeBytes = cuda_emulator::usual_shared_bytes;
};

template <class Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes*, Kernel*) {
  return cuda_emulator::status_of("cudaFuncGetAttributes");
}

inline cudaError_t cudaStreamSynchronize(cudaStream_t) {
  return cuda_emulator::synchronize("cudaStreamSynchronize");
}

inline cudaError_t cudaEventCreate(cudaEvent_t* event) {
  const cuda_emulator::Call call("cudaEventCreate");
  *event = call.sabotaged ? nullptr : new (std::nothrow) CUevent_st{};
  return *event ? cudaSuccess : call.fail(cudaErrorMemoryAllocation);
}

inline cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t = nullptr) {
  const cuda_emulator::Call call("cudaEventRecord");
  if (call.sabotaged) return call.fail();
  if (!event) return call.fail(cudaErrorInvalidValue);
  clock_gettime(CLOCK_MONOTONIC, &event->recorded);
  return cudaSuccess;
}

inline cudaError_t cudaEventSynchronize(cudaEvent_t) {
  return cuda_emulator::synchronize("cudaEventSynchronize");
}

inline cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t stop) {
  const cuda_emulator::Call call("cudaEventElapsedTime");
  *milliseconds = 0;
  if (call.sabotaged) return call.fail();
  if (!start || !stop) return call.fail(cudaErrorInvalidValue);
  *milliseconds = float(double(stop->recorded.tv_sec - start->recorded.tv_sec) * 1e3 +
                        double(stop->recorded.tv_nsec - start->recorded.tv_nsec) / 1e6);
  return cudaSuccess;
}

inline cudaError_t cudaEventDestroy(cudaEvent_t event) {
  const cuda_emulator::Call call("cudaEventDestroy");
  if (call.sabotaged) return call.fail();
  delete event;
  return cudaSuccess;
}

inline cudaError_t cudaGetLastError() {
  return std::exchange(cuda_emulator::last_error, cudaSuccess);
}

inline const char* cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaSuccess: return "no error";
    case cudaErrorInvalidValue: return "invalid argument";
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorInvalidConfiguration: return "invalid configuration argument";
    case cudaErrorInsufficientDriver: return "CUDA driver version is insufficient";
    case cudaErrorNoDevice: return "no CUDA-capable device is detected";
    case cudaErrorInvalidDevice: return "invalid device ordinal";
    case cudaErrorLaunchFailure: return "unspecified launch failure";
    case cudaErrorUnknown: break;
  }
  return "unknown error";
}
