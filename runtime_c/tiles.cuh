// A map of folds whose reads are shared along rows and along columns, as in a matrix product.
// A block of 16 x 16 threads takes a square tile of results and keeps them in registers. Operands
// pass through shared memory a few steps at a time. Every fold still runs in order, step by step.

// piece: Tile Cell Panel
// One result of a thread: its place among the thread's registers, and in the whole.
struct Cell {
  int r, c;
  int32_t i, j, k;
};

// `cells` by `cells` results for each thread, in runs of four.
template <int cells>
struct Tile {
  static constexpr int side = 16 * cells, depth = 1024 / side;
  template <class T>
  using Staged = Run<T, 4>[2][depth][side / 4 + 1];  // the spare run spreads writes over banks

  int32_t extent[2], origin[2];  // of rows, then of columns
  int run[2];                    // the thread's first run within the tile
  int64_t batch;

  __device__ Tile(int64_t rows, int64_t columns) : extent{int32_t(rows), int32_t(columns)} {
    const unsigned across = ceil_div(columns, side), down = ceil_div(rows, side);
    origin[0] = blockIdx.x / across % down * side, origin[1] = blockIdx.x % across * side;
    batch = blockIdx.x / across / down;
    // Lanes in a zigzag read shared memory in the fewest transactions.
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    run[0] = warp / 2 * 4 + lane / 16 * 2 + lane % 2, run[1] = warp % 2 * 8 + lane / 2 % 8;
  }

  // How far the thread's `n`th result is from the tile's origin.
  __device__ int offset(int axis, int n) const { return n / 4 * 64 + run[axis] * 4 + n % 4; }

  // Past the edge a thread repeats the last row or column, so that every read is in range.
  __device__ int32_t clamped(int axis, int offset) const {
    return origin[axis] + at_most(offset, extent[axis] - 1 - origin[axis]);
  }

  template <class Visit>
  __device__ __forceinline__ void each_cell(Visit visit, int32_t k = 0) const {
#pragma unroll
    for (int r = 0; r < cells; ++r) {
#pragma unroll
      for (int n = 0; n < cells; ++n) {
        const int c = r % 2 ? cells - 1 - n : n;  // turning round reuses an operand
        visit(Cell{r, c, clamped(0, offset(0, r)), clamped(1, offset(1, c)), k});
      }
    }
  }

  // Calls `step(cell, operands...)` for each cell, by rising `cell.k`.
  template <class Step, class... Panels>
  __device__ __forceinline__ void fold(int64_t steps, Step step, Panels... panels) const {
    const auto one_step = [&](int32_t k, int turn) {
      each_cell([&](Cell cell) { step(cell, panels.operand(turn, cell)...); }, k);
    };
    const int32_t whole = int32_t(steps - steps % depth);
    int half = 0;
    if (whole > 0) {
      (panels.fetch(*this, 0), ...);
      (panels.stage(half), ...);
      __syncthreads();
      (panels.read(*this, half, 0, 0), ...);
    }
    // Each pass fetches the next steps' operands, and each step reads the next step's.
    for (int32_t k = 0; k < whole; k += depth) {
      const bool is_last = k + depth == whole;
      if (!is_last) (panels.fetch(*this, k + depth), ...);
#pragma unroll
      for (int d = 0; d < depth; ++d) {
        if (d == depth - 1) {
          half ^= 1;
          (panels.stage(half), ...);
          __syncthreads();
        }
        (panels.read(*this, half, (d + 1) % depth, (d + 1) % 2), ...);
        one_step(k + d, d % 2);
      }
    }
    if (whole == steps) return;
    (panels.gather(*this, whole, int32_t(steps - 1)), ...);
    (panels.stage(half ^ 1), ...);
    __syncthreads();
#pragma unroll 1
    for (int d = 0; d < steps - whole; ++d) {
      (panels.read(*this, half ^ 1, d, 0), ...);
      one_step(whole + d, 0);
    }
  }

  template <class T>
  __device__ __forceinline__ void store(T* matrices, const T (&results)[cells][cells]) const {
#pragma unroll
    for (int r = 0; r < cells; ++r) {
#pragma unroll
      for (int c = 0; c < cells; c += 4) {
        const int64_t i = int64_t(origin[0]) + offset(0, r), j = int64_t(origin[1]) + offset(1, c);
        if (i >= extent[0] || j >= extent[1]) continue;
        const Run<T, 4> four{{results[r][c], results[r][c + 1], results[r][c + 2], results[r][c + 3]}};
        store_run(matrices + (batch * extent[0] + i) * extent[1] + j, four, at_most(extent[1] - j, 4));
      }
    }
  }
};

// An operand at `base[x * x_stride + k * k_stride]`, where `x` is the row (`axis` 0) or the column.
// Each thread carries a run of four from there to shared memory, along `k` or along `x`.
template <class T, int cells, int axis, bool along_k>
struct Panel {
  using Shape = Tile<cells>;
  static constexpr int runs = (along_k ? Shape::depth : Shape::side) / 4;

  typename Shape::template Staged<T>& staged;
  const T* base;
  int64_t x_stride, k_stride;
  const T* whole_run;  // the thread's run at step 0, or null if it cannot move in one access
  Run<T, 4> carried, operands[2][cells / 4];

  __device__ static int x() { return along_k ? threadIdx.x / runs : threadIdx.x % runs * 4; }
  __device__ static int k() { return along_k ? threadIdx.x % runs * 4 : threadIdx.x / runs; }

  __device__ Panel(const Shape& tile, typename Shape::template Staged<T>& shared, const T* first,
                   int64_t per_x, int64_t per_k)
      : staged(shared), base(first), x_stride(per_x), k_stride(per_k) {
    const int32_t start = tile.clamped(axis, x());
    const T* run = base + start * x_stride + k() * k_stride;
    const bool is_dense = along_k ? k_stride == 1 : x_stride == 1 && tile.extent[axis] - start >= 4;
    whole_run = is_dense && is_whole_run<4>(run, 4) ? run : nullptr;
  }

  __device__ __forceinline__ void fetch(const Shape& tile, int32_t first_k) {
    if (whole_run) carried = *reinterpret_cast<const Run<T, 4>*>(whole_run + first_k * k_stride);
    else gather(tile, first_k, INT32_MAX);
  }

  __device__ __forceinline__ void gather(const Shape& tile, int32_t first_k, int32_t last_k) {
#pragma unroll
    for (int n = 0; n < 4; ++n) {
      const int32_t step = first_k + at_most(k() + n * along_k, last_k - first_k);
      carried.at[n] = base[tile.clamped(axis, x() + n * !along_k) * x_stride + step * k_stride];
    }
  }

  __device__ __forceinline__ void stage(int half) {
    if (!along_k) staged[half][k()][x() / 4] = carried;
#pragma unroll
    for (int n = 0; n < 4 * along_k; ++n) staged[half][k() + n][x() / 4].at[x() % 4] = carried.at[n];
  }

  __device__ __forceinline__ void read(const Shape& tile, int half, int d, int turn) {
#pragma unroll
    for (int n = 0; n < cells / 4; ++n) operands[turn][n] = staged[half][d][n * 16 + tile.run[axis]];
  }

  __device__ __forceinline__ T operand(int turn, Cell cell) const {
    const int n = axis == 0 ? cell.r : cell.c;
    return operands[turn][n / 4].at[n % 4];
  }
};
