// `scan` in one pass. Going up, each position gets the tree of the aligned block that ends there.
// Going down, it gets the prefix before that block on its left. The same happens within a run, a
// warp, a tile and between tiles. What lies past the end reaches only positions past the end.

// piece: sweep_run_up
// Each value becomes the tree of the aligned block that ends with it.
template <class T, int length, class Combine>
__device__ __forceinline__ void sweep_run_up(T (&run)[length], Combine combine) {
#pragma unroll
  for (int step = 1; step < length; step *= 2) {
#pragma unroll
    for (int k = 2 * step - 1; k < length; k += 2 * step) run[k] = combine(run[k - step], run[k]);
  }
}

// piece: sweep_lanes_up
template <int lanes, class T, class Combine>
__device__ __forceinline__ T sweep_lanes_up(T value, Combine combine) {
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int step = 1; step < lanes; step *= 2) {
    const T left = from_lane(value, lane - step);
    if ((lane + 1) % (2 * step) == 0) value = combine(left, value);
  }
  return value;
}

// piece: Prefix
// The scan of all that precedes some position. There is none at the very start.
template <class T>
struct Prefix {
  T value;
  int exists;  // with a `bool`, nvcc would copy the padding through local memory

  template <class Combine>
  __device__ __forceinline__ T then(T tree, Combine combine) const {
    return exists ? combine(value, tree) : tree;
  }
};

// piece: sweep_run_down
// Turns trees into prefixes, given the prefixes at both ends.
template <class T, int length, class Combine>
__device__ __forceinline__ void sweep_run_down(T (&run)[length], Prefix<T> before, T last,
                                               Combine combine) {
  run[length - 1] = last;
#pragma unroll
  for (int step = length / 2; step > 0; step /= 2) {
    run[step - 1] = before.then(run[step - 1], combine);
#pragma unroll
    for (int k = 3 * step - 1; k < length; k += 2 * step) run[k] = combine(run[k - step], run[k]);
  }
}

// piece: sweep_lanes_down
// Turns trees into prefixes, given those at both ends. Each lane's `before` becomes its own.
template <int lanes, class T, class Combine>
__device__ __forceinline__ T sweep_lanes_down(T value, Prefix<T>& before, T last, Combine combine) {
  const int lane = threadIdx.x % 32;
  if (lane == lanes - 1) value = last;
#pragma unroll
  for (int step = lanes / 2; step > 0; step /= 2) {
    Prefix<T> left{from_lane(value, lane - step), true};
    if (lane < step) left = before;
    if ((lane + 1) % (2 * step) == step) value = left.then(value, combine);
  }
  const T left = from_lane(value, lane - 1);
  if (lane > 0) before = {left, true};
  return value;
}

// piece: prefetch_tile
// Starts the block's share of an array on its way to the cache, before the block knows its tile.
// Some block that starts at about the same time will take this one.
template <int size, class T>
__device__ __forceinline__ void prefetch_tile([[maybe_unused]] const T* array,
                                              [[maybe_unused]] int64_t extent) {
#ifdef __CUDA_ARCH__
  constexpr int line = 128 / sizeof(T);
  const int64_t first = int64_t(blockIdx.x) * size;
#pragma unroll 1
  for (int k = threadIdx.x * line; k < size && first + k < extent; k += blockDim.x * line) {
    asm volatile("prefetch.L2 [%0];" ::"l"(array + first + k));
  }
#endif
}

// piece: ScanBoard
#include <cstring>
// Where tiles publish subtrees, all zero at first. Level `k` holds those of 32^k tiles each.
template <class T>
struct ScanBoard {
  static constexpr int words = (sizeof(T) + 3) / 4, levels = 5;
  using Slot = volatile unsigned long long[words];  // each word with a mark that it is there
  char* memory;                                     // a ticket counter, then the slots

  static Bytes bytes(int64_t tiles) { return bytes_of<Slot>(1 + tiles + tiles / 31 + levels); }

  // Blocks take tiles in the order that they start, so no block waits for one that has not.
  __device__ int take_tile() const {
    __shared__ int tile;
    if (threadIdx.x == 0) tile = atomicAdd(reinterpret_cast<unsigned*>(memory), 1u);
    __syncthreads();
    return tile;
  }

  // For the whole block. From each warp's tree, which its last lane has, the prefix that ends with
  // the warp, and in `before` the one that precedes it.
  template <int warps, class Combine>
  __device__ __forceinline__ T join_warps(int tile, T tree, Prefix<T>& before,
                                          Combine combine) const {
    __shared__ T of_warp[warps];
    __shared__ Prefix<T> before_warp[warps];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    if (lane == 31) of_warp[warp] = tree;
    __syncthreads();
    if (warp == 0) {
      const T trees = sweep_lanes_up<warps>(lane < warps ? of_warp[lane] : T{}, combine);
      const T last = look_back(tile, from_lane(trees, warps - 1), before, combine);
      const T prefix = sweep_lanes_down<warps>(trees, before, last, combine);
      if (lane < warps) of_warp[lane] = prefix, before_warp[lane] = before;
    }
    __syncthreads();
    before = before_warp[warp];
    return of_warp[warp];
  }

 private:
  __device__ Slot& slot(int level, int group) const {
    for (int k = 0; k < level; ++k) group += (gridDim.x >> 5 * k) + 1;
    return reinterpret_cast<Slot*>(memory)[1 + group];
  }

  __device__ static void publish(Slot& slot, T value) {
    uint32_t bits[words] = {};
    memcpy(bits, &value, sizeof value);
    for (int k = 0; k < words; ++k) slot[k] = 1ull << 32 | bits[k];
  }

  // `word` is what an earlier look at the first word saw.
  __device__ __forceinline__ static T await(Slot& slot, unsigned long long word) {
    uint32_t bits[words];
#pragma unroll
    for (int k = 0; k < words; ++k, word = 0) {
      while (word == 0) word = slot[k];
      bits[k] = uint32_t(word);
    }
    T value;
    memcpy(&value, bits, sizeof value);
    return value;
  }

  // For a whole warp: publishes the tile's tree, and finds the prefixes at the tile's two ends.
  template <class Combine>
  __device__ __forceinline__ T look_back(int tile, T own, Prefix<T>& before,
                                         Combine combine) const {
    const int lane = threadIdx.x % 32;
    if (lane == 0) publish(slot(0, tile), own);
    unsigned long long seen[levels];  // all levels are asked at once
#pragma unroll
    for (int k = 0; k < levels; ++k) {
      const int group = tile >> 5 * k, place = group % 32;
      seen[k] = lane < place ? slot(k, group - place + lane)[0] : 0;
    }
    T block{};  // in lane `b`, the tree of the earlier tiles that bit `b` of `tile` stands for
    bool ends_group = true;
#pragma unroll
    for (int k = 0; k < levels; ++k) {
      const int group = tile >> 5 * k, place = group % 32;
      if (k > 0 && ends_group && lane == 0) publish(slot(k, group), own);
      if (place > 0) {
        const T tree = lane < place ? await(slot(k, group - place + lane), seen[k]) : own;
        const T trees = sweep_lanes_up<32>(tree, combine);
        const T of_bit = from_lane(trees, (place & -(1 << ((lane - 5 * k) & 7))) - 1);
        if (lane >= 5 * k) block = of_bit;
        if (ends_group) own = from_lane(trees, place);
      }
      ends_group = ends_group && place == 31;
    }
    // `own` has taken in the blocks of the lowest run of ones in `tile`.
    before = {};
    T last = own;
    for (int rest = tile; rest > 0;) {
      const int bit = 31 - int(leading_zeros(rest));
      rest ^= 1 << bit;
      before = {before.then(from_lane(block, bit), combine), true};
      if ((tile ^ rest) == (tile & (tile + 1))) last = combine(before.value, own);
    }
    return last;
  }
};

// piece: each_row_of_warp
// Calls `visit(row, first, count)` for the lane's run in each of the warp's rows, which begin at
// `start`. `count` may be 0 or less. Only a warp at the end of the array has to work it out.
template <int rows, int length, class Visit>
__device__ __forceinline__ void each_row_of_warp(int64_t start, int64_t extent, Visit visit) {
  const int64_t first = start + threadIdx.x % 32 * length;
  if (start + rows * 32 * length <= extent) {
#pragma unroll
    for (int row = 0; row < rows; ++row) visit(row, first + row * 32 * length, length);
    return;
  }
#pragma unroll 1
  for (int row = 0; row < rows; ++row) {
    const int64_t at = first + row * 32 * length;
    visit(row, at, at_most(extent - at, length));
  }
}

// piece: scan_tile
// `load(first, count, run)` and `store(first, count, run)` move `count` elements, at least one.
// The tile waits in shared memory for those before it, as more tiles fit there than in registers.
template <int warps, int rows, int length, class T, class Load, class Combine, class Store>
__device__ __forceinline__ void scan_tile(ScanBoard<T> board, int64_t extent, Load load,
                                          Combine combine, Store store) {
  constexpr int runs = 32 * rows;
  __shared__ Run<T, rows> held[length][warps][32];  // element `n` of each run, in order
  const int tile = board.take_tile(), lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const int64_t start = (int64_t(tile) * warps + warp) * runs * length;
  const auto element = [&](int n, int run) -> T& {
    return reinterpret_cast<T*>(held[n][warp])[run];
  };
  each_row_of_warp<rows, length>(start, extent, [&](int row, int64_t first, int count) {
    Run<T, length> run = {};
    if (count > 0) load(first, count, run);
    sweep_run_up(run.at, combine);
#pragma unroll
    for (int n = 0; n < length; ++n) element(n, 32 * row + lane) = run.at[n];
  });
  __syncwarp();
  // Each lane now takes the trees of neighbouring runs, which leaves little to do between lanes.
  Run<T, rows> trees = held[length - 1][warp][lane];
  sweep_run_up(trees.at, combine);
  const T tree = sweep_lanes_up<32>(trees.at[rows - 1], combine);
  Prefix<T> before = {};
  const T last = board.template join_warps<warps>(tile, tree, before, combine);
  const T prefix = sweep_lanes_down<32>(tree, before, last, combine);
  sweep_run_down(trees.at, before, prefix, combine);
  held[length - 1][warp][lane] = trees;
  __syncwarp();
  each_row_of_warp<rows, length>(start, extent, [&](int row, int64_t first, int count) {
    const int at = 32 * row + lane;
    Run<T, length> run;
#pragma unroll
    for (int n = 0; n < length; ++n) run.at[n] = element(n, at);
    Prefix<T> left = before;
    if (at > 0) left = {element(length - 1, at - 1), true};
    sweep_run_down(run.at, left, run.at[length - 1], combine);
    if (count > 0) store(first, count, run);
  });
}
