// `scan` in one pass. Going up, each position gets the tree of the aligned block that ends there.
// Going down, it gets the prefix before that block on its left. The same happens within a run, a
// warp, a tile and between tiles. What lies past the end reaches only positions past the end.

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
  bool exists;

  template <class Combine>
  __device__ __forceinline__ T then(T tree, Combine combine) const {
    return exists ? combine(value, tree) : tree;
  }
};

// piece: sweep_lanes_down
// Turns trees into prefixes, given those at both ends. Each lane's `before` becomes its own.
template <int lanes, class T, class Combine>
__device__ __forceinline__ T sweep_lanes_down(T value, Prefix<T>& before, T last, Combine combine) {
  const int lane = threadIdx.x % 32;
  if (lane == lanes - 1) value = last;
#pragma unroll
  for (int step = lanes / 2; step > 0; step /= 2) {
    const Prefix<T> left{from_lane(value, lane - step), true};
    if ((lane + 1) % (2 * step) == step) value = (lane < step ? before : left).then(value, combine);
  }
  const T left = from_lane(value, lane - 1);
  if (lane > 0) before = {left, true};
  return value;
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
  __device__ int take_ticket() const { return atomicAdd(reinterpret_cast<unsigned*>(memory), 1u); }

  __device__ static void publish(Slot& slot, T value) {
    uint32_t bits[words] = {};
    memcpy(bits, &value, sizeof value);
    for (int k = 0; k < words; ++k) slot[k] = 1ull << 32 | bits[k];
  }

  __device__ static T await(Slot& slot) {
    uint32_t bits[words];
    for (int k = 0; k < words; ++k) {
      unsigned long long word = slot[k];
      while (word == 0) word = slot[k];
      bits[k] = uint32_t(word);
    }
    T value;
    memcpy(&value, bits, sizeof value);
    return value;
  }

  // For a whole warp: publishes the tile's tree, and finds the prefixes at the tile's two ends.
  template <class Combine>
  __device__ void look_back(int tile, T own, Prefix<T> (&ends)[2], Combine combine) const {
    const int lane = threadIdx.x % 32;
    Slot* level = reinterpret_cast<Slot*>(memory) + 1;
    T trees[levels] = {};
    bool ends_group = true;
#pragma unroll
    for (int k = 0; k < levels; ++k) {
      if ((tile + 1) >> 5 * k == 0) break;
      const int group = tile >> 5 * k, place = group % 32;
      if (ends_group && lane == place) publish(level[group], own);
      trees[k] = sweep_lanes_up<32>(lane < place ? await(level[group - place + lane]) : own, combine);
      own = from_lane(trees[k], 31);
      ends_group = ends_group && place == 31;
      level += (gridDim.x >> 5 * k) + 1;
    }
#pragma unroll
    for (int k = levels - 1; k >= 0; --k) {
#pragma unroll
      for (int end = 0; end < 2; ++end) {
        const int count = (tile + end) >> 5 * k & 31;
        for (int taken = 0, bit = 16; taken < count; bit /= 2) {
          if (!(count & bit)) continue;
          taken += bit;
          ends[end] = {ends[end].then(from_lane(trees[k], taken - 1), combine), true};
        }
      }
    }
  }
};

// piece: scan_tile
// `load(first, count, run)` and `store(first, count, run)` move `count` elements, at least one.
template <int warps, int rows, int length, class T, class Load, class Combine, class Store>
__device__ void scan_tile(ScanBoard<T> board, int64_t extent, Load load, Combine combine,
                          Store store) {
  constexpr int row_size = 32 * length, all_rows = warps * rows;
  __shared__ T of_row[all_rows];
  __shared__ Prefix<T> before_row[all_rows];
  __shared__ int tile;
  if (threadIdx.x == 0) tile = board.take_ticket();
  __syncthreads();
  const int lane = threadIdx.x % 32, first_row = threadIdx.x / 32 * rows;
  const int64_t first = (int64_t(tile) * all_rows + first_row) * row_size + lane * length;
  Run<T, length> runs[rows] = {};
#pragma unroll
  for (int row = 0; row < rows; ++row) {
    const int64_t at = first + row * row_size;
    if (at < extent) load(at, at_most(extent - at, length), runs[row]);
  }
#pragma unroll
  for (int row = 0; row < rows; ++row) {
    T(&run)[length] = runs[row].at;
#pragma unroll
    for (int step = 1; step < length; step *= 2) {
#pragma unroll
      for (int k = 2 * step - 1; k < length; k += 2 * step) run[k] = combine(run[k - step], run[k]);
    }
    run[length - 1] = sweep_lanes_up<32>(run[length - 1], combine);
    if (lane == 31) of_row[first_row + row] = run[length - 1];
  }
  __syncthreads();
  if (first_row == 0) {
    const T trees = sweep_lanes_up<all_rows>(lane < all_rows ? of_row[lane] : T{}, combine);
    Prefix<T> ends[2] = {};
    board.look_back(tile, from_lane(trees, all_rows - 1), ends, combine);
    const T prefix = sweep_lanes_down<all_rows>(trees, ends[0], ends[1].value, combine);
    if (lane < all_rows) of_row[lane] = prefix, before_row[lane] = ends[0];
  }
  __syncthreads();
#pragma unroll
  for (int row = 0; row < rows; ++row) {
    T(&run)[length] = runs[row].at;
    Prefix<T> before = before_row[first_row + row];
    run[length - 1] = sweep_lanes_down<32>(run[length - 1], before, of_row[first_row + row], combine);
#pragma unroll
    for (int step = length / 2; step > 0; step /= 2) {
      run[step - 1] = before.then(run[step - 1], combine);
#pragma unroll
      for (int k = 3 * step - 1; k < length; k += 2 * step) run[k] = combine(run[k - step], run[k]);
    }
    const int64_t at = first + row * row_size;
    if (at < extent) store(at, at_most(extent - at, length), runs[row]);
  }
}
