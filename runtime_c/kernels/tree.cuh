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
  using OneRow = TreeTile<T, warps, 1, run_length>;

  // Thread 0 gets the result.
  template <class Load, class Combine>
  __device__ static T reduce(int64_t tile, int64_t extent, Load load, Combine combine) {
    __shared__ T of_warp[warps];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const int64_t first = tile * size + warp * warp_size;
    const int count = at_most(extent - tile * size, size);
    const int left = count - warp * warp_size;
    const T own = left >= warp_size ? whole_tree(first, load, combine)
                                    : partial_tree(first, left, load, combine);
    if (lane == 0) of_warp[warp] = own;
    __syncthreads();
    if (warp > 0) return own;
    return shuffle_tree<warps>(of_warp[lane % warps], warp_size, count, combine);
  }

 private:
  // At each step two lanes exchange halves: one goes on with the even rows, and one with the odd.
  // So no lane idles, and in the end lane `r` has row `r`.
  template <class Load, class Combine>
  __device__ __forceinline__ static T whole_tree(int64_t first, Load load, Combine combine) {
    const int lane = threadIdx.x % 32;
    T trees[rows];
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      Run<T, run_length> run = {};
      load(first + row * row_size + lane * run_length, run_length, run);
      trees[row] = register_tree(run, 1, run_length, combine);
    }
#pragma unroll
    for (int step = 1; step < 32; step *= 2) {
      const bool is_right = lane & step;
      if (step >= rows) trees[0] = combine(trees[0], from_lane(trees[0], lane ^ step));
#pragma unroll
      for (int k = 0; k < rows / 2; ++k) {
        if (k >= rows / step / 2) break;
        const T even = trees[2 * k], odd = trees[2 * k + 1];
        const T other = from_lane(is_right ? even : odd, lane ^ step);
        trees[k] = combine(is_right ? other : even, is_right ? odd : other);
      }
    }
    return shuffle_tree<rows>(trees[0], 0, 1, combine);
  }

  template <class Load, class Combine>
  __device__ __forceinline__ static T partial_tree(int64_t first, int count, Load load,
                                                   Combine combine) {
    const int lane = threadIdx.x % 32;
    T of_row{};
#pragma unroll 1
    for (int row = 0; row * row_size < count; ++row) {
      const int left = count - row * row_size, at = lane * run_length;
      Run<T, run_length> run = {};
      if (at < left) load(first + row * row_size + at, at_most(left - at, run_length), run);
      const T own = register_tree(run, 1, left - at, combine);
      const T tree = from_lane(shuffle_tree<32>(own, run_length, left, combine), 0);
      if (lane == row) of_row = tree;
    }
    return shuffle_tree<rows>(of_row, row_size, count, combine);
  }
};

// piece: finish_tree
// One block reduces the tiles' results in place, and puts `first_value` on their left.
// Thread 0 gets the result.
template <class Shape, class T, class Combine>
__device__ T finish_tree(T first_value, T* subtrees, int64_t count, Combine combine) {
  const auto load = [&](int64_t first, int length, auto& run) {
    run = load_run<Shape::row_size / 32>(subtrees + first, length);
  };
  if (count == 0) return first_value;
  for (; count > Shape::OneRow::size; count = ceil_div(count, Shape::size)) {
    for (int64_t tile = 0; tile * Shape::size < count; ++tile) {
      const T root = Shape::reduce(tile, count, load, combine);
      if (threadIdx.x == 0) subtrees[tile] = root;
      __syncthreads();
    }
  }
  // With a row each, all warps wait for memory together.
  const T root = Shape::OneRow::reduce(0, count, load, combine);
  return threadIdx.x == 0 ? combine(first_value, root) : root;
}
