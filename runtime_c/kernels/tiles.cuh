// A map of folds or reductions whose operands are shared along rows and along columns, as in a
// matrix product. A block takes a tile of results and keeps them in registers, while the operands
// pass through shared memory a few steps at a time. Each result is still computed in its own order.

// piece: fastest_tile TileCost
#include <initializer_list>
// A multiprocessor takes `cycles` for a step of each tile that it is given, and `idle` more in all.
struct TileCost {
  int height, width, cycles, idle;
};

// The position of the shape with which the busiest multiprocessor ends first.
inline int fastest_tile(int64_t batch, int64_t rows, int64_t columns,
                        std::initializer_list<TileCost> shapes) {
  const int processors = device_attribute(cudaDevAttrMultiProcessorCount);
  const auto time = [&](const TileCost& shape) {
    const int64_t tiles = batch * ceil_div(rows, shape.height) * ceil_div(columns, shape.width);
    return double(ceil_div(tiles, processors)) * shape.cycles + shape.idle;
  };
  const TileCost* best = shapes.begin();
  for (const TileCost& shape : shapes) best = time(shape) < time(*best) ? &shape : best;
  return int(best - shapes.begin());
}

// piece: Parts
// With few cells and many steps, `count` blocks share each tile's reductions. Each takes a power of
// two of the steps, and so a subtree.
struct Parts {
  int32_t span, count;
  int64_t subtrees;  // of all cells, which wait in memory to be joined

  Parts(int64_t cells, int64_t steps, int least_span, int most_subtrees) : span(least_span) {
    const int64_t most = at_least_one(most_subtrees / at_least_one(cells));
    while (span * most < steps) span = span < 1 << 30 ? 2 * span : INT32_MAX;
    count = int32_t(at_least_one(ceil_div(steps, span)));
    subtrees = count > 1 ? cells * count : 0;
  }

  __device__ int32_t start(int64_t block) const { return uint32_t(block) % count * span; }
};

// piece: Tile Cell
// One result of a thread: its place among the thread's registers and in the whole, and its step.
struct Cell {
  int r, c;
  int32_t i, j, k;
};

// `height` by `width` results, of which a thread has `rows` by `columns`, in runs of `neighbours`.
// Shared memory holds `slots` passes of `steps` steps. Axis 0 counts rows, and axis 1 columns.
template <int height, int width, int rows, int columns, int neighbours, int steps, int slots,
          bool suits_tensor_cores = false>
struct Tile {
  static constexpr int depth = steps, stages = slots, threads = height / rows * (width / columns);
  static constexpr int lanes_in_row = suits_tensor_cores ? 4 : 8;
  static constexpr int lanes_apart = suits_tensor_cores ? 1 : 2;  // of neighbours in a row
  static_assert(height / rows * lanes_in_row % 32 == 0, "a warp must fit in the tile");
  template <int axis>
  static constexpr int side = axis ? width : height;
  template <int axis>
  static constexpr int cells = axis ? columns : rows;
  template <int axis>
  static constexpr int run = cells<axis> < neighbours ? cells<axis> : neighbours;

  template <class T>
  struct Cells {
    T at[rows][columns];
    __device__ T& operator[](Cell cell) { return at[cell.r][cell.c]; }

    template <int length>
    __device__ __forceinline__ Run<T, length> neighbours_from(int r, int c) const {
      Run<T, length> some;
#pragma unroll
      for (int n = 0; n < length; ++n) some.at[n] = at[r][c + n];
      return some;
    }
  };

  int32_t extent[2], origin[2];
  int place[2];  // of the thread among the block's
  int64_t batch;
  bool is_inside;  // it reaches past no edge

  // The block has `span` columns, and starts with the first tile of them.
  __device__ Tile(int64_t all_rows, int64_t all_columns, int32_t span = width)
      : extent{int32_t(all_rows), int32_t(all_columns)} {
    const unsigned across = ceil_div(all_columns, span), down = ceil_div(all_rows, height);
    origin[0] = blockIdx.x / across % down * height, origin[1] = blockIdx.x % across * span;
    batch = blockIdx.x / across / down;
    is_inside = extent[0] - origin[0] >= height && extent[1] - origin[1] >= width;
    constexpr int warps_across = width / columns / lanes_in_row;
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    if constexpr (suits_tensor_cores) {
      place[0] = warp / warps_across * 8 + lane / 4, place[1] = warp % warps_across * 4 + lane % 4;
    } else {  // lanes in a zigzag, 4 by 8, read shared memory in the fewest transactions
      place[0] = warp / warps_across * 4 + lane / 16 * 2 + lane % 2;
      place[1] = warp % warps_across * 8 + lane / 2 % 8;
    }
  }

  // How far the thread's `n`th row or column is from the tile's origin.
  template <int axis>
  __device__ int offset(int n) const {
    return (n / run<axis> * (side<axis> / cells<axis>) + place[axis]) * run<axis> + n % run<axis>;
  }

  // Past the edge a thread repeats the last row or column, so that every read is in range.
  __device__ int32_t clamped(int axis, int offset) const {
    return origin[axis] + at_most(offset, extent[axis] - 1 - origin[axis]);
  }

  template <class Visit>
  __device__ __forceinline__ void each_cell(Visit visit, int32_t k = 0) const {
#pragma unroll
    for (int r = 0; r < rows; ++r) {
#pragma unroll
      for (int n = 0; n < columns; ++n) {
        const int c = r % 2 ? columns - 1 - n : n;  // turning round reuses an operand
        visit(Cell{r, c, clamped(0, offset<0>(r)), clamped(1, offset<1>(c)), k});
      }
    }
  }

  template <class Test>
  __device__ __forceinline__ bool any_cell(Test test) const {
    bool passes = false;
    each_cell([&](Cell cell) { passes |= test(cell); });
    return __syncthreads_or(passes);
  }

  // Sends for the operands of `pass`, from whose start `left` steps are left.
  template <class... Panels>
  __device__ __forceinline__ void request([[maybe_unused]] uint32_t pass, int32_t left,
                                          Panels&... panels) const {
    // With few cells, tests that the compiler can spread among the steps cost less than a branch.
    const bool is_full = rows * columns >= 64 && is_inside && left >= depth;
    if (is_full) (panels.template request<true>(pass, left), ...);
    else (panels.template request<false>(pass, left), ...);
    end_copy_group();
  }

  template <class... Panels>
  __device__ __forceinline__ void open(int32_t count, Panels&... panels) const {
#pragma unroll 1
    for (int pass = 0; pass < stages - 1; ++pass) {
      if (pass * depth < count) request(pass, count - pass * depth, panels...);
      else end_copy_group();  // no later request copies anything either
    }
  }

  // Waits for the operands of `pass`, and sends for more to fill the slot of the pass before it.
  template <class... Panels>
  __device__ __forceinline__ void enter(uint32_t pass, int32_t left, Panels&... panels) const {
    (panels.complete(pass, left), ...);
    await_copy_groups<stages - 2>();
    __syncthreads();
    (panels.enter(pass), ...);
    request(pass + stages - 1, left - (stages - 1) * depth, panels...);
  }

  // Calls `step(cell, operands...)` for each cell, by rising `cell.k`.
  template <class Step, class... Panels>
  __device__ __forceinline__ void fold(int32_t count, Step step, Panels... panels) const {
    const auto read = [&](int d, int set) { (panels.read(d, set), ...); };
    const auto take = [&](int32_t k, int set) {
      each_cell([&](Cell cell) { step(cell, panels.operand(set, cell)...); }, k);
    };
    in_passes<1>(count, read, take, step, panels...);
  }

  // In a whole pass, `take(k, set)` does `stride` steps while `read(d, set)` fills the other set of
  // registers for the next ones. The steps that remain go singly.
  template <int stride, class Read, class Take, class Step, class... Panels>
  __device__ __forceinline__ void in_passes(int32_t count, Read read, Take take, Step step,
                                            Panels&... panels) const {
    if (count == 0) return;
    open(count, panels...);
    enter(0, count, panels...);
    read(0, 0);
    int32_t left = count;  // the only counter, as the largest tile has no register to spare
    while (left >= depth) {
      const int32_t first = count - left;
#pragma unroll
      for (int d = 0; d < depth; d += stride) {
        if (d == depth - stride) {
          left -= depth;
          enter(uint32_t(count - left) / depth, left, panels...);
        }
        read((d + stride) % depth, (d / stride + 1) % 2);
        take(first + d, d / stride % 2);
      }
    }
#pragma unroll 1
    for (int d = 0; d < count % depth; ++d) {
      (panels.read(d, 0), ...);
      each_cell([&](Cell cell) { step(cell, panels.operand(0, cell)...); }, count - left + d);
    }
  }

  __device__ int64_t position(int64_t matrix, int64_t i, int64_t j) const {
    return (matrix * extent[0] + i) * extent[1] + j;
  }

  template <class T>
  __device__ __forceinline__ void store(T* matrices, const Cells<T>& results) const {
#pragma unroll
    for (int r = 0; r < rows; ++r) {
#pragma unroll
      for (int c = 0; c < columns; c += run<1>) {
        const int64_t i = int64_t(origin[0]) + offset<0>(r), j = int64_t(origin[1]) + offset<1>(c);
        if (i >= extent[0] || j >= extent[1]) continue;
        const auto some = results.template neighbours_from<run<1>>(r, c);
        store_run(matrices + position(batch, i, j), some, at_most(extent[1] - j, run<1>));
      }
    }
  }
};

// piece: store_abreast
#include <type_traits>
// `tile.store`, where the columns run on through matrices of `width` columns each.
template <class Shape, class T, class Cells>
__device__ __forceinline__ void store_abreast(const Shape& tile, T* matrices, uint32_t width,
                                              const Cells& results) {
  constexpr int run = Shape::template run<1>;
  const auto store = [&](auto length) {
    constexpr int count = decltype(length)::value;
#pragma unroll
    for (int c = 0; c < Shape::template cells<1>; c += count) {
      const uint32_t j = uint32_t(tile.origin[1]) + tile.template offset<1>(c);
      if (j >= uint32_t(tile.extent[1])) continue;
      T* const top = matrices + int64_t(j / width) * tile.extent[0] * width + j % width;
#pragma unroll
      for (int r = 0; r < Shape::template cells<0>; ++r) {
        const int64_t i = int64_t(tile.origin[0]) + tile.template offset<0>(r);
        if (i >= tile.extent[0]) continue;
        store_run(top + i * width, results.template neighbours_from<count>(r, c), count);
      }
    }
  };
  if (width % run == 0) store(std::integral_constant<int, run>{});
  else store(std::integral_constant<int, 1>{});  // a run may reach into the next matrix
}

// piece: reduce_in_tile
// The trees of `span` steps from `d` on, of a pass that has `count`. They are made in registers.
template <int span, class Cells, class Shape, class Element, class Combine, class... Panels>
__device__ __forceinline__ Cells trees_in_pass(const Shape& tile, int32_t pass, int d, int count,
                                               Element element, Combine combine,
                                               Panels&... panels) {
  Cells left;
  if constexpr (span == 1) {
    (panels.read(d, 0), ...);
    tile.each_cell([&](Cell cell) { left[cell] = element(cell, panels.operand(0, cell)...); },
                   pass * Shape::depth + d);
  } else {
    constexpr int half = span / 2;
    left = trees_in_pass<half, Cells>(tile, pass, d, count, element, combine, panels...);
    if (d + half >= count) return left;
    auto right = trees_in_pass<half, Cells>(tile, pass, d + half, count, element, combine,
                                            panels...);
    tile.each_cell([&](Cell cell) { left[cell] = combine(cell, left[cell], right[cell]); });
  }
  return left;
}

// Gives `totals` the trees of `element(cell, operands...)`, to the right of what they hold if this
// `is_whole`. A pass is a subtree, and those that await their right neighbours are on a stack.
template <class Shape, class Cells, class Element, class Combine, class... Panels>
__device__ __forceinline__ void reduce_in_tile(const Shape& tile, int32_t count, Cells& totals,
                                               bool is_whole, Combine combine, Element element,
                                               Panels... panels) {
  if (count == 0) return;
  constexpr int depth = Shape::depth;
  Run<Cells, 1> stack[31];
  Cells top;
  int height = 0;
  const auto join = [&](Cells left) {
    tile.each_cell([&](Cell cell) { top[cell] = combine(cell, left[cell], top[cell]); });
  };
  tile.open(count, panels...);
  for (int32_t pass = 0, left = count;; ++pass, left -= depth) {
    tile.enter(pass, left, panels...);
    if (left < depth) {
      top = trees_in_pass<depth, Cells>(tile, pass, 0, left, element, combine, panels...);
      break;
    }
    top = trees_in_pass<depth, Cells>(tile, pass, 0, depth, element, combine, panels...);
    if (left == depth) break;
    for (int32_t carry = pass; carry % 2; carry /= 2) join(stack[--height].at[0]);
    stack[height++] = {top};
  }
  while (height > 0) join(stack[--height].at[0]);
  if (is_whole) join(totals);
  totals = top;
}
