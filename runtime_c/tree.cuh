// `reduce`. Its order pairs neighbours, so every aligned power-of-two block is a subtree: a
// thread's run, a warp's row, a warp's rows, a block's tile. The operator has no identity to pad
// with, so each step asks whether its right operand exists.

// piece: subtrees_completed
// For one thread with a stack of finished subtrees: how many of them element `i` completes.
__host__ __device__ inline int subtrees_completed(int64_t i) {
  int count = 0;
  for (; i % 2; i /= 2) ++count;
  return count;
}

// piece: subtrees_to_join
// In a reduction the last element joins them all, and so the first value at the bottom too.
__host__ __device__ inline int subtrees_to_join(int64_t i, int64_t extent, int depth) {
  return i == extent - 1 ? depth : subtrees_completed(i);
}

// piece: register_tree
// The tree of values that stand `span` elements apart, when `count` elements exist.
template <int length, class T, class Combine>
__device__ __forceinline__ T register_tree(Run<T, length> run, int span, int count,
                                           Combine combine) {
#pragma unroll
  for (int step = 1; step < length; step *= 2) {
#pragma unroll
    for (int k = 0; k + step < length; k += 2 * step) {
      if ((k + step) * span < count) run.at[k] = combine(run.at[k], run.at[k + step]);
    }
  }
  return run.at[0];
}

// piece: shuffle_tree
// The same across the first `lanes` lanes of a warp. Lane 0 gets the result.
template <int lanes, class T, class Combine>
__device__ __forceinline__ T shuffle_tree(T value, int span, int count, Combine combine) {
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int step = 1; step < lanes; step *= 2) {
    const T right = from_lane(value, lane + step);
    if ((lane + step) * span < count) value = combine(value, right);
  }
  return value;
}

// piece: TreeTile
// A block's share of a tree. `load(first, count, run)` gives `count` elements, at least one.
template <class T, int warps, int rows, int run_length>
struct TreeTile {
  static constexpr int row_size = 32 * run_length, warp_size = rows * row_size;
  static constexpr int size = warps * warp_size;

  // Thread 0 gets the result.
  template <class Load, class Combine>
  __device__ static T reduce(int64_t tile, int64_t extent, Load load, Combine combine) {
    __shared__ T of_warp[warps];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const int64_t first = tile * size + warp * warp_size;
    const int count = at_most(extent - tile * size, size);
    // A constant count lets the compiler drop the tests from all tiles but the last.
    const T own = count == size ? warp_tree(first, warp_size, load, combine)
                                : warp_tree(first, count - warp * warp_size, load, combine);
    if (lane == 0) of_warp[warp] = own;
    __syncthreads();
    if (warp > 0) return own;
    return shuffle_tree<warps>(of_warp[lane % warps], warp_size, count, combine);
  }

  template <class Load, class Combine>
  __device__ __forceinline__ static T warp_tree(int64_t first, int count, Load load,
                                                Combine combine) {
    const int start = threadIdx.x % 32 * run_length;
    Run<T, run_length> runs[rows] = {};
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      const int at = row * row_size + start;
      if (at < count) load(first + at, at_most(count - at, run_length), runs[row]);
    }
    Run<T, rows> of_row;
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      const int left = count - row * row_size;
      const T own = register_tree(runs[row], 1, left - start, combine);
      of_row.at[row] = shuffle_tree<32>(own, run_length, left, combine);
    }
    return register_tree(of_row, row_size, count, combine);
  }
};

// piece: finish_tree
// One block reduces the tiles' results in place, and puts `first_value` on their left.
template <class Tile, class T, class Combine>
__device__ T finish_tree(T first_value, T* subtrees, int64_t count, Combine combine) {
  const auto load = [&](int64_t first, int length, auto& run) {
    run = load_run<Tile::row_size / 32>(subtrees + first, length);
  };
  for (; count > 1; count = ceil_div(count, Tile::size)) {
    for (int64_t tile = 0; tile * Tile::size < count; ++tile) {
      const T root = Tile::reduce(tile, count, load, combine);
      if (threadIdx.x == 0) subtrees[tile] = root;
      __syncthreads();
    }
  }
  return count == 0 ? first_value : combine(first_value, subtrees[0]);
}
