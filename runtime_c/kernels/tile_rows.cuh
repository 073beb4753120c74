// A reduction along each row of tiled results, such as the search for a nearest neighbour. A block
// goes along its part of some rows, a tile at a time, and the results are never stored. Runs, tiles
// and parts are aligned powers of two, and so subtrees of the language's order.

// piece: RowTrees
// A thread's stack of subtrees for the row of its number, if the tile has that many.
template <class T, class Shape>
struct RowTrees {
  static constexpr int height = Shape::template side<0>, width = Shape::template side<1>;
  static constexpr int run = Shape::template run<1>, lanes = Shape::lanes_in_row;
  static constexpr int pieces = width / (run * lanes);  // of a row, each the work of one warp
  static_assert(height <= Shape::threads);

  Run<T, 1> stack[32];
  int depth = 0;

  __device__ static bool has_row(const Shape& tile) {
    return int(threadIdx.x) < at_most(tile.extent[0] - tile.origin[0], height);
  }

  __device__ static Cell row_of(const Shape& tile) {
    return {0, 0, tile.clamped(0, threadIdx.x), 0, 0};
  }

  // Goes to the next tile of the block's `span`, if there is one.
  __device__ static bool move_along(Shape& tile, int32_t span) {
    const int32_t left = tile.extent[1] - tile.origin[1] - width;
    if (left <= 0 || (tile.origin[1] + width) % span == 0) return false;
    tile.origin[1] += width, tile.is_inside &= left >= width;
    return true;
  }

  // Takes in the tile's `values`, and gives whether the block has gone on to another tile.
  template <class Cells, class Combine>
  __device__ __forceinline__ bool add(Shape& tile, int32_t span, const Cells& values,
                                      Combine combine) {
    __shared__ Run<T, 1> posted[pieces][height];
    const int count = at_most(tile.extent[1] - tile.origin[1], width);
    const Lanes<Share<1, 1>, false> warp{32, ~0u};
    const auto post = [&](int r, int c, int existing) {
      const Cell cell{r, c, tile.clamped(0, tile.template offset<0>(r)), 0, 0};
      const auto join = [&](T left, T right) { return combine(cell, left, right); };
      T top = register_tree(values.template neighbours_from<run>(r, c), 1, existing, join);
#pragma unroll
      for (int step = 1; step < lanes; step *= 2) {
        const T right = warp.across(top, step * Shape::lanes_apart);
        if (step * run < existing) top = join(top, right);
      }
      if (tile.place[1] % lanes) return;
      posted[tile.template offset<1>(c) / (run * lanes)][tile.template offset<0>(r)] = {top};
    };
    const auto post_all = [&](auto existing) {
#pragma unroll
      for (int r = 0; r < Shape::template cells<0>; ++r) {
#pragma unroll
        for (int c = 0; c < Shape::template cells<1>; c += run) post(r, c, existing(c));
      }
    };
    __syncthreads();  // the last tile's posts have been read
    if (count == width) post_all([](int) { return width; });
    else post_all([&](int c) { return count - tile.template offset<1>(c); });
    __syncthreads();
    const int32_t number = tile.origin[1] % span / width;
    const bool goes_on = move_along(tile, span);
    if (!has_row(tile)) return goes_on;

    const auto join = [&](T left, T right) { return combine(row_of(tile), left, right); };
    Run<T, pieces> row;
#pragma unroll
    for (int n = 0; n < pieces; ++n) row.at[n] = posted[n][threadIdx.x].at[0];
    T top = register_tree(row, run * lanes, count, join);
#pragma unroll 1
    for (int joins = goes_on ? subtrees_completed(number) : depth; joins > 0; --joins) {
      top = join(stack[--depth].at[0], top);
    }
    stack[depth++] = {top};
    return goes_on;
  }

  // Calls `finish(row, tree)` if the block had the whole row, and otherwise leaves a subtree.
  template <class Finish>
  __device__ __forceinline__ void end(const Shape& tile, Parts parts, T* subtrees, Finish finish) {
    if (!has_row(tile)) return;
    const int64_t row = tile.batch * tile.extent[0] + row_of(tile).i;
    if (parts.count == 1) finish(row, stack[0].at[0]);
    else subtrees[row * parts.count + tile.origin[1] / parts.span] = stack[0].at[0];
  }
};

// piece: RowJoiners
// The lanes that join one row's subtrees. Those past the last row repeat it.
struct RowJoiners {
  using Part = Share<1, 4>;
  int lanes, count;
  int64_t row;
  bool leads;

  __host__ __device__ static int lanes_for(Parts parts) {
    return int(power_of_two_above(parts.count < 32 * Part::size ? parts.count / Part::size : 32));
  }

  __device__ RowJoiners(Parts parts, int64_t rows) : lanes(lanes_for(parts)), count(parts.count) {
    const int64_t own = thread_rank() / lanes;
    row = own < rows ? own : rows - 1, leads = own < rows && threadIdx.x % lanes == 0;
  }

  template <class T, class Combine>
  __device__ __forceinline__ T tree(const T* subtrees, Combine combine) const {
    const Lanes<Part, true> team{lanes, ~0u};
    return team.template tree<false>(0, count, strided(subtrees + row * count, 1), combine);
  }
};
