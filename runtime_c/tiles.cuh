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
    const int32_t rest = steps % depth, whole = int32_t(steps - rest);
    if ((panels.is_aligned && ...)) passes<true>(whole, step, panels...);
    else passes<false>(whole, step, panels...);
    if (rest == 0) return;
    __syncthreads();
    (panels.fetch_rest(rest), ...);
    (panels.stage(0), ...);
    __syncthreads();
#pragma unroll 1
    for (int d = 0; d < rest; ++d) {
      (panels.read(0, d, 0), ...);
      each_cell([&](Cell cell) { step(cell, panels.operand(0, cell)...); }, whole + d);
    }
  }

  // Each pass fetches the next pass's operands, and each step reads the next step's.
  template <bool is_aligned, class Step, class... Panels>
  __device__ __forceinline__ void passes(int32_t steps, Step step, Panels&... panels) const {
    if (steps == 0) return;
    (panels.template fetch<is_aligned>(), ...);
    (panels.stage(0), ...);
    __syncthreads();
    (panels.read(0, 0, 0), ...);
    for (int32_t k = 0, half = 0; k < steps; k += depth) {
      // The last pass fetches its own again: under a branch, the compiler would delay the loads.
      if (k + depth == steps) (panels.rewind(), ...);
      (panels.template fetch<is_aligned>(), ...);
#pragma unroll
      for (int d = 0; d < depth; ++d) {
        if (d == depth - 1) {
          half ^= 1;
          (panels.stage(half), ...);
          __syncthreads();
        }
        (panels.read(half, (d + 1) % depth, (d + 1) % 2), ...);
        each_cell([&](Cell cell) { step(cell, panels.operand(d % 2, cell)...); }, k + d);
      }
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
        const T* four = results[r] + c;
        store_run(matrices + (batch * extent[0] + i) * extent[1] + j,
                  Run<T, 4>{{four[0], four[1], four[2], four[3]}}, at_most(extent[1] - j, 4));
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
  const T* next;  // the thread's run for the next pass
  int64_t x_stride, k_stride;
  int last_x, own_run;
  bool is_aligned;  // every thread's runs move in one access each
  Run<T, 4> carried = {}, operands[2][cells / 4] = {};

  __device__ static int x() { return along_k ? threadIdx.x / runs : threadIdx.x % runs * 4; }
  __device__ static int k() { return along_k ? threadIdx.x % runs * 4 : threadIdx.x / runs; }

  __device__ Panel(const Shape& tile, typename Shape::template Staged<T>& shared, const T* base,
                   int64_t per_x, int64_t per_k)
      : staged(shared), x_stride(per_x), k_stride(per_k), own_run(tile.run[axis]) {
    const int32_t extent = tile.extent[axis];
    const int32_t start = tile.clamped(axis, x()) & (along_k ? ~0 : ~3);
    next = base + start * x_stride + k() * k_stride;
    last_x = along_k ? 0 : at_most(extent - 1 - start, 3);
    is_aligned = is_whole_run<4>(base, 4) &&
                 (along_k ? x_stride % 4 == 0 : x_stride == 1 && (k_stride | extent) % 4 == 0);
  }

  template <bool in_one_access>
  __device__ __forceinline__ void fetch() {
    if (in_one_access) carried = *reinterpret_cast<const Run<T, 4>*>(next);
    else fetch_rest(INT32_MAX);
    next += Shape::depth * k_stride;
  }

  __device__ void rewind() { next -= Shape::depth * k_stride; }

  // Past the last of `steps`, or the last row or column, a thread repeats it.
  __device__ __forceinline__ void fetch_rest(int32_t steps) {
#pragma unroll
    for (int n = 0; n < 4; ++n) {
      const int step = k() + n * along_k, ahead = (step < steps ? step : steps - 1) - k();
      carried.at[n] = next[(n < last_x ? n : last_x) * x_stride + ahead * k_stride];
    }
  }

  __device__ __forceinline__ void stage(int half) {
    if constexpr (along_k) {
#pragma unroll
      for (int n = 0; n < 4; ++n) staged[half][k() + n][x() / 4].at[x() % 4] = carried.at[n];
    } else {
      staged[half][k()][x() / 4] = carried;
    }
  }

  __device__ __forceinline__ void read(int half, int d, int turn) {
#pragma unroll
    for (int n = 0; n < cells / 4; ++n) operands[turn][n] = staged[half][d][n * 16 + own_run];
  }

  __device__ __forceinline__ T operand(int turn, Cell cell) const {
    const int n = axis == 0 ? cell.r : cell.c;
    return operands[turn][n / 4].at[n % 4];
  }
};
