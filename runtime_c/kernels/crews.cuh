// A *crew* is a block that does one element of a map, such as a row. All its threads compute the
// scalars, and share each operator, whose arrays lie in memory. Barriers surround an operator.

// piece: crew_threads crews_for
#include <algorithm>
// `extent` is the longest of the operators', and each thread should have a `share` of it.
inline int crew_threads(int64_t extent, int share) {
  return int(std::clamp<int64_t>(power_of_two_above(extent / share), 32, CREW_MOST_THREADS));
}

// Crews that need a frame of the arena are only enough to fill a GPU, or about 1 GiB.
inline int64_t crews_for(int64_t cells, int threads, Bytes frame) {
  if (frame.count == 0) return std::min<int64_t>(cells, CREW_MOST_BLOCKS);
  return std::min({cells, int64_t((1 << 18) / threads), int64_t((1 << 30) / frame.count + 1)});
}

// piece: crew_shared
// The bytes of shared memory that an operator takes: those that it could use, or none.
__host__ __device__ constexpr int64_t crew_shared(int64_t bytes) {
  return bytes <= CREW_SHARED_BYTES ? bytes : 0;
}

// piece: each_in_crew
template <class Visit>
__device__ __forceinline__ void each_in_crew(int64_t extent, Visit visit) {
#pragma unroll 4
  for (int64_t i = threadIdx.x; i < extent; i += blockDim.x) visit(i);
}

// piece: crew_has_trapped
// Records the first of the traps that the threads have held back during an operator, if any.
__device__ inline bool crew_has_trapped(Traps& traps, int64_t cell) {
  __shared__ uint32_t first;
  const HeldTrap own = *traps.held;
  traps.held = nullptr, traps.element = cell;
  if (threadIdx.x == 0) first = UINT32_MAX;
  __syncthreads();
  if (own.exists) atomicMin(&first, own.position);
  __syncthreads();
  if (own.exists && own.position == first) traps.record(own.trap);
  return first != UINT32_MAX;
}

// piece: reduce_in_crew
// Each warp takes an aligned power of two of the elements, and every thread gets the result.
// A barrier must come before the next call.
template <class T, class Element, class Combine>
__device__ __forceinline__ T reduce_in_crew(T first_value, int64_t extent, Element element,
                                            Combine combine) {
  __shared__ T of_warp[32];
  if (extent <= 0) return first_value;
  const Lanes<Share<sizeof(T) <= WIDEST_ACCESS ? 2 : 1, 4>, true> lanes{32, ~0u};
  const int warp = threadIdx.x / 32, warps = blockDim.x / 32;
  const int64_t all = int64_t(1) << (32 - leading_zeros(uint32_t(extent - 1)));
  const int64_t room = longest(all >> count_ones(warps - 1), lanes.tile_size());
  if (const int64_t left = extent - warp * room; left > 0) {
    const int64_t count = left < room ? left : room;
    const T tree = lanes.template tree<false>(warp * room, count, each_of(element), combine);
    if (lanes.lane() == 0) of_warp[warp] = tree;
  }
  __syncthreads();
  const int busy = int((extent - 1) >> count_ones(room - 1)) + 1;
  T tree = of_warp[lanes.lane() < busy ? lanes.lane() : 0];
  if (busy > 1) tree = from_lane(shuffle_tree<CREW_MOST_THREADS / 32>(tree, 1, busy, combine), 0);
  return combine(first_value, tree);
}

// piece: filter_in_crew
// `element(i, value)` tells whether it passes, and `store(at, value)` writes one.
template <class T, class Element, class Store>
__device__ __forceinline__ int filter_in_crew(int64_t extent, Element element, Store store) {
  constexpr int length = 4;
  uint32_t passed = 0;
  for (int64_t first = 0; first < extent; first += length * blockDim.x) {
    T values[length] = {};
    uint32_t kept = 0, total;
#pragma unroll
    for (int n = 0; n < length; ++n) {
      const int64_t i = first + length * threadIdx.x + n;
      if (i < extent && element(i, values[n])) kept |= 1 << n;
    }
    uint32_t at = passed + threads_before(count_ones(kept), total);
#pragma unroll
    for (int n = 0; n < length; ++n) {
      if (kept >> n & 1) store(at++, values[n]);
    }
    passed += total;
  }
  each_in_crew(extent - passed, [&](int64_t k) { store(passed + k, T{}); });
  return int(passed);
}

// piece: scatter_in_crew
// `send(i, join)` calls `join(slot, values...)`. `shared` is the bytes for one copy of the slots.
template <class Send, class... Arrays>
__device__ __forceinline__ void scatter_in_crew(int64_t extent, int64_t slots, int64_t shared,
                                                Send send, Arrays... arrays) {
  const auto send_all = [&](auto join) { each_in_crew(extent, [&](int64_t i) { send(i, join); }); };
  if (!shared) return send_all([&](int slot, auto... values) { (arrays.send(slot, values), ...); });
  char* memory = claimed_shared_memory();
  (arrays.take_entries(memory, int(slots)), ...);
  __syncthreads();
  send_all([&](int slot, auto... values) { (arrays.gather(slot, values), ...); });
  __syncthreads();
  each_in_crew(slots, [&](int64_t slot) { (arrays.merge(int(slot), int(slot), 1), ...); });
}

// piece: CrewSort
#include <cstring>
#include <type_traits>
// A bitonic network in which every pair ends up ascending, so that what lies past the end can count
// as greatest and stay there. Each thread takes eight items through three of its levels at a time.
template <class T, bool gives_positions>
class CrewSort {
  using Key = decltype(sort_key(T{}));
  struct Placed {
    Key key;
    int32_t at;
    __device__ bool operator<(Placed b) const { return key < b.key || (key == b.key && at < b.at); }
  };
  using Item = std::conditional_t<gives_positions, Placed, Key>;
  using Result = std::conditional_t<gives_positions, int32_t, T>;

 public:
  __host__ __device__ static int64_t bytes(int64_t count) { return padded(count) * sizeof(Item); }
  __host__ __device__ static Bytes scratch(int64_t count) {
    return bytes_of<char>(bytes(count) - crew_shared(bytes(count)));
  }

  __device__ static void run(Arena arena, const T* numbers, Result* result, int64_t count) {
    if (crew_shared(bytes(count))) {
      sort(reinterpret_cast<Item*>(claimed_shared_memory()), numbers, result, uint32_t(count));
    } else {
      sort(reinterpret_cast<Item*>(arena.next), numbers, result, uint32_t(count));
    }
  }

 private:
  // Keeps the threads' items in different banks, whatever their stride.
  template <class Integer>
  __host__ __device__ static Integer padded(Integer at) { return at + at / 8; }

  __device__ __forceinline__ static void sort(Item* items, const T* numbers, Result* result,
                                              uint32_t count) {
    each_in_crew(count, [&](int64_t k) {
      if constexpr (gives_positions) items[padded(k)] = {sort_key(numbers[k]), int32_t(k)};
      else items[padded(k)] = sort_key(numbers[k]);
    });
    for (int sorted = 0; 1ll << sorted < count; ++sorted) {  // runs of 2^sorted become one in two
      int shift = sorted / 3 * 3;
      if (sorted % 3 == 0) pass<1, true>(items, count, shift);
      if (sorted % 3 == 1) pass<2, true>(items, count, shift);
      if (sorted % 3 == 2) pass<4, true>(items, count, shift);
      while ((shift -= 3) >= 0) pass<4, false>(items, count, shift);
    }
    __syncthreads();
    each_in_crew(count, [&](int64_t k) {
      if constexpr (gives_positions) result[k] = items[padded(k)].at;
      else result[k] = from_sort_key<T>(items[padded(k)]);
    });
  }

  // The levels at distances `top << shift` down to `1 << shift`. The first may be mirrored.
  template <int top, bool is_mirrored>
  __device__ __forceinline__ static void pass(Item* items, uint32_t count, int shift) {
    __syncthreads();
    const uint32_t low = (1u << shift) - 1;
    for (uint32_t group = threadIdx.x; (group & ~low) < (count + 7) / 8; group += blockDim.x) {
      uint32_t at[8];
      Item own[8];
#pragma unroll
      for (int k = 0; k < 8; ++k) {
        const uint32_t offset = is_mirrored && k & top ? ~group & low : group & low;
        at[k] = shift == 30 && k > 1 ? count : (group & ~low) * 8 + (uint32_t(k) << shift) + offset;
        own[k] = at[k] < count ? items[padded(at[k])] : greatest();
      }
#pragma unroll
      for (int step = top; step > 0; step /= 2) {
#pragma unroll
        for (int k = 0; k < 8; ++k) {
          if (k & step) continue;
          const int other = k ^ (is_mirrored && step == top ? 2 * top - 1 : step);
          const Item a = own[k], b = own[other];
          const bool is_reversed = b < a;
          own[k] = is_reversed ? b : a, own[other] = is_reversed ? a : b;
        }
      }
#pragma unroll
      for (int k = 0; k < 8; ++k) {
        if (at[k] < count) items[padded(at[k])] = own[k];
      }
    }
  }

  __device__ __forceinline__ static Item greatest() {
    if constexpr (gives_positions) return {extreme_value<Key>(true), INT32_MAX};
    else return extreme_value<Key>(true);
  }
};
