// Several passes of a loop of stencils in one launch. A block keeps a window of the state in shared
// memory. Each pass spoils a little more of its rim, and only what is still exact is stored.

// piece: BurstAxis
// The window along one axis. Reads beyond an edge are clamped to it, or wrap around.
template <int size, bool wraps>
struct BurstAxis {
  static constexpr int core = size - 2 * BURST_HALO;
  int32_t origin, extent;
  int first, last;  // the part of the window that lies within the grid

  __device__ BurstAxis(unsigned number, int64_t length)
      : origin(int32_t(number * core) - BURST_HALO),
        extent(int32_t(length)),
        first(number ? 0 : BURST_HALO),
        last(at_most(length - origin, size) - 1) {}

  __device__ __forceinline__ int within(int at) const { return minimum(maximum(at, first), last); }

  // The index of the cell that is held at `at`.
  __device__ __forceinline__ int32_t index(int at) const {
    if (!wraps || at == within(at)) return origin + within(at);
    return at > last ? (at - last - 1) % extent : extent - 1 - (first - at - 1) % extent;
  }

  // Where the value for a read of `at` is held. Beyond the window, any value will do.
  __device__ __forceinline__ int source(int at) const {
    return wraps ? minimum(maximum(at, 0), size - 1) : within(at);
  }

  // Whether the grid ends among these places, so that the later ones must repeat its last.
  __device__ bool ends_among(int at, int count) const {
    return !wraps && at <= last && last < at + count - 1;
  }

  __device__ bool is_exact(int at) const {
    return at >= BURST_HALO && at < BURST_HALO + core && at <= last;
  }
};

// piece: Burst
// Each thread computes `tall` rows of four cells, whose reads go at most `reach` cells away.
template <class T, int reach, int width, int tall, bool rows_wrap, bool columns_wrap>
struct Burst {
  static constexpr int wide = 4, lanes = width / wide, height = BLOCK_THREADS / lanes * tall;
  static_assert(BURST_HALO % tall == 0 && BURST_HALO % wide == 0, "a grid starts between threads");
  using Rows = BurstAxis<height, rows_wrap>;
  using Columns = BurstAxis<width, columns_wrap>;

  static int64_t blocks(int64_t rows, int64_t columns) {
    return ceil_div(rows, Rows::core) * ceil_div(columns, Columns::core);
  }

  // For each launch. It is 1 where most of each of many windows would be empty.
  static int passes(int64_t rows, int64_t columns) {
    const int64_t held = blocks(rows, columns) * Rows::core * Columns::core;
    return held <= 2 * rows * columns + BURST_SPARE_CELLS ? BURST_HALO / reach : 1;
  }

  // `next(i, j, read)` gives a cell's next value, where `read(down, over)` gives a neighbour.
  template <class Load, class Next, class Store>
  __device__ __forceinline__ static void run(int passes, Load load, Next next, Store store,
                                             int64_t all_rows, int64_t all_columns) {
    // Columns are dealt out to four planes, so that the threads' cells lie in different banks.
    constexpr int plane = height * lanes + 8;
    __shared__ T window[wide * plane];
    const auto place = [](int x) { return x % wide * plane + x / wide; };
    const unsigned across = unsigned(ceil_div(all_columns, Columns::core));
    const Rows rows(blockIdx.x / across, all_rows);
    const Columns columns(blockIdx.x % across, all_columns);
    const int x = threadIdx.x % width, j = columns.index(x);
#pragma unroll
    for (int k = 0; k < wide * tall; ++k) {
      const int y = k * (BLOCK_THREADS / width) + threadIdx.x / width;
      window[y * lanes + place(x)] = load(rows.index(y), j);
    }
    const int top = threadIdx.x / lanes * tall, left = threadIdx.x % lanes * wide;
    int row_at[tall + 2 * reach], column_at[wide + 2 * reach];
#pragma unroll
    for (int k = 0; k < tall + 2 * reach; ++k) row_at[k] = rows.source(top + k - reach) * lanes;
#pragma unroll
    for (int k = 0; k < wide + 2 * reach; ++k) {
      column_at[k] = place(columns.source(left + k - reach));
    }
    __syncthreads();
    const auto in_window = [&](int row, int column) {
      return window[row_at[row + reach] + column_at[column + reach]];
    };
    // A thread keeps its own cells from pass to pass, and reads only those around them.
    const bool is_ragged = rows.ends_among(top, tall) || columns.ends_among(left, wide);
    T cells[tall * wide], before[tall * wide];
#pragma unroll 1
    for (int pass = 0; pass < passes; ++pass) {
      if (pass == 0 || is_ragged) {
#pragma unroll
        for (int k = 0; k < tall * wide; ++k) before[k] = in_window(k / wide, k % wide);
      }
#pragma unroll
      for (int k = 0; k < tall * wide; ++k) {
        const int row = k / wide, column = k % wide;
        const auto read = [&](int down, int over) {
          const int r = row + down, c = column + over;
          return r >= 0 && r < tall && c >= 0 && c < wide ? before[r * wide + c] : in_window(r, c);
        };
        cells[k] = next(rows.index(top + row), columns.index(left + column), read);
      }
      __syncthreads();
#pragma unroll
      for (int k = 0; k < tall * wide; ++k) {
        window[(top + k / wide) * lanes + left / wide + k % wide * plane] = before[k] = cells[k];
      }
      __syncthreads();
    }
    if (!columns.is_exact(x)) return;
#pragma unroll 8
    for (int y = BURST_HALO + threadIdx.x / width; rows.is_exact(y); y += BLOCK_THREADS / width) {
      store(rows.origin + y, j, window[y * lanes + place(x)]);
    }
  }
};
