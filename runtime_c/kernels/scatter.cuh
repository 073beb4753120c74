// `scatter` with an operator that is exactly associative and commutative, so that the order in
// which threads arrive cannot show.

// piece: each_run_of_grid
// Calls `visit(first, count)` for the thread's runs. The blocks take turns along the array.
template <int length, class Visit>
__device__ __forceinline__ void each_run_of_grid(int64_t extent, Visit visit) {
  const int64_t stride = int64_t(gridDim.x) * blockDim.x * length;
  int64_t first = thread_rank() * length;
  for (; first + length <= extent; first += stride) visit(first, length);
  if (first < extent) visit(first, int(extent - first));
}

// piece: ScatterShape
#include <algorithm>
// How blocks gather values in shared memory before they send them on. With `copies`, each has that
// many copies of every slot, so that its lanes use different banks. Without, it keeps whichever
// slots reach its `entries` first, which are likely to include any that are crowded.
struct ScatterShape {
  int blocks, copies, entries, bytes;

  // `size` is that of a slot, and `length` that of a thread's run.
  static ScatterShape of(int64_t extent, int length, int64_t slots, int size) {
    const int64_t room = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
    const int64_t half = room / 2 - 1024;
    const bool takes_it_all = slots * size > half && slots * size < room;
    const int processors = device_attribute(cudaDevAttrMultiProcessorCount);
    const int64_t resident = processors * (takes_it_all ? 1 : 2);
    const int blocks = int(std::min(ceil_div(extent, SCATTER_THREADS * length), resident));
    // An entry costs about as much to clear and to merge as a value does to send.
    const int64_t worthwhile = std::max<int64_t>(extent / at_least_one(blocks), SCATTER_ENTRIES);
    const int64_t most = std::min(worthwhile, (takes_it_all ? room : half) / size - 1);
    int copies = 32, entries = SCATTER_ENTRIES;
    while (copies && slots * copies > most) copies /= 2;
    if (copies) return {blocks, copies, int(slots * copies), int(slots * copies + 1) * size};
    const int with_owner = size + sizeof(int);
    while (entries * with_owner > room) entries /= 2;
    return {blocks, 0, entries, entries * with_owner};
  }
};

// piece: ScatterSlots
// An array that values are sent to, with a block's entries for it.
template <class T, class Operator>
struct ScatterSlots {
  T* slots;
  T* entries = nullptr;

  __device__ void take_entries(char*& memory, int count) {
    entries = reinterpret_cast<T*>(memory);
    memory += (count + count % 2) * sizeof(T);
    for (int k = threadIdx.x; k < count; k += blockDim.x) {
      entries[k] = Operator::template identity<T>();
    }
  }

  __device__ __forceinline__ void gather(int entry, T value) const {
    Operator::join(entries + entry, value);
  }

  __device__ __forceinline__ void send(int slot, T value) const {
    Operator::join(slots + slot, value);
  }

  // Sends on the `copies` entries from `first`. Neighbouring threads begin in different banks.
  __device__ void merge(int slot, int first, int copies) const {
    T total = Operator::template identity<T>();
    for (int k = 0; k < copies; ++k) {
      total = Operator::combine(total, entries[first + ((k + slot) & (copies - 1))]);
    }
    if (!equal(total, Operator::template identity<T>())) send(slot, total);
  }
};

// piece: scatter_atomically
// `send(first, count, join)` calls `join(slot, values...)` for each of `count` elements.
template <int length, class Send, class... Arrays>
__device__ __forceinline__ void scatter_atomically(ScatterShape shape, int64_t extent, Send send,
                                                   Arrays... arrays) {
  char* memory = claimed_shared_memory();
  (arrays.take_entries(memory, shape.entries), ...);
  int* const owners = reinterpret_cast<int*>(memory);  // without copies: each entry's slot
  for (int k = threadIdx.x; !shape.copies && k < shape.entries; k += blockDim.x) owners[k] = -1;
  __syncthreads();
  const auto send_all = [&](auto join) {
    each_run_of_grid<length>(extent, [&](int64_t first, int count) { send(first, count, join); });
    __syncthreads();
  };
  if (shape.copies) {
    const int own = threadIdx.x & (shape.copies - 1);
    send_all([&](int slot, auto... values) {
      (arrays.gather(slot * shape.copies + own, values), ...);
    });
    for (int k = threadIdx.x; k * shape.copies < shape.entries; k += blockDim.x) {
      (arrays.merge(k, k * shape.copies, shape.copies), ...);
    }
    return;
  }
  send_all([&](int slot, auto... values) {
    const int entry = (slot * 0x9e3779b1u >> 16) & (shape.entries - 1);
    const int owner = atomicCAS(owners + entry, -1, slot);
    if (owner == -1 || owner == slot) (arrays.gather(entry, values), ...);
    else (arrays.send(slot, values), ...);
  });
  for (int k = threadIdx.x; k < shape.entries; k += blockDim.x) {
    (arrays.merge(owners[k], k, 1), ...);
  }
}
