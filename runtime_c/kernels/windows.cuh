// How a block copies a window of an array to shared memory, for a patch of results.

// piece: Window
// Shared memory. Its rows are an odd number of banks apart, so that columns read as fast as rows.
template <class T, int depth, int height, int width>
struct alignas(16) Window {
  static constexpr int per_bank = sizeof(T) < 4 ? 4 / sizeof(T) : 1;
  static constexpr int pitch = ((width + per_bank - 1) / per_bank | 1) * per_bank;
  // Each thread copies some lines of a column, and then some of the columns that are left over.
  static constexpr int lines = depth * height;
  static constexpr int columns =
      lines == 1 || width < 32 ? 0 : width >= 128 ? 128 : width >= 64 ? 64 : 32;
  static constexpr int together = columns ? BLOCK_THREADS / columns : 1, rest = width - columns;
  static constexpr int in_column = columns ? ceil_div(lines, together) : 0;
  static constexpr int share = in_column + ceil_div(lines * rest, BLOCK_THREADS);

  T at[depth][height][pitch];

  // Starts to copy from `array[base + ...]`. A read outside its `count` elements is never used.
  // If the thread `may_wait` for its reads, they go through registers, which is a little faster.
  template <bool may_wait = false>
  __device__ __forceinline__ void fill(const T* array, int64_t count, int64_t base, Reach z,
                                       Reach y, Reach x) {
    const Reach reaches[3] = {z, y, x};
    int64_t corner = base;
    const bool is_whole = lies_whole(reaches, count, corner);
    if (!is_whole && !lies_near(reaches, count, corner = base)) {
      return fill_with_care(array, count, base, z, y, x);
    }
    const T* const from = opaque(array + corner);
    const auto plain = [](int, int at) { return at; };
    const auto bent = [&](int axis, int at) { return reaches[axis].from_start(at); };
    const auto each = [&](auto visit) {
      if (is_whole) each_place<true>(from, z, y, x, plain, visit);
      else each_place<false>(from, z, y, x, bent, visit);
    };
    if constexpr ((may_wait || sizeof(T) < 4) && share <= PATCH_HELD_READS) {
      T held[share];  // all are asked for before any is stored
      each([&](int n, T*, const T* source, bool is_read) { held[n] = is_read ? *source : T{}; });
      each_place<true>(from, z, y, x, plain, [&](int n, T* to, const T*, bool is_read) {
        if (is_read) *to = held[n];
      });
    } else {
      each([](int, T* to, const T* source, bool is_read) { start_copy(to, source, is_read); });
    }
  }

  // Whether it is a plain box within the array, as most are. It adds the box's place to `corner`.
  __device__ __forceinline__ static bool lies_whole(const Reach (&reaches)[3], int64_t count,
                                                    int64_t& corner) {
    bool is_plain = true;
    uint32_t highest = 0;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      const Reach& reach = reaches[axis];
      const int size = axis == 0 ? depth : axis == 1 ? height : width;
      is_plain &= reach.is_plain(size) & (uint64_t(reach.stride) <= INT32_MAX / (3u * size));
      corner += reach.first * reach.stride;
      highest += (at_most(reach.length, size) - 1) * uint32_t(reach.stride);
    }
    return is_plain & (corner >= 0) & (corner + highest < count);
  }

  // Whether all its positions are in the array, within 32 bits of a start that it adds likewise.
  __device__ __forceinline__ static bool lies_near(const Reach (&reaches)[3], int64_t count,
                                                   int64_t& corner) {
    bool is_near = true;
    int64_t lowest = 0, highest = 0;
#pragma unroll
    for (const Reach& reach : reaches) {
      is_near &= reach.is_near();
      corner += reach.start() * reach.stride;
      (reach.stride < 0 ? lowest : highest) += reach.span() * reach.stride;
    }
    const bool is_inside = (corner + lowest >= 0) & (corner + highest < count);
    return is_near & is_inside & (highest - lowest <= INT32_MAX);
  }

  // Calls `visit(n, to, from, is_read)` for the thread's `share` of the window. `step(axis, at)` is
  // how far from the corner position `at` lies in the array.
  template <bool is_whole, class Step, class Visit>
  __device__ __forceinline__ void each_place(const T* corner, Reach z, Reach y, Reach x, Step step,
                                             Visit visit) {
    const int thread = threadIdx.x % BLOCK_THREADS;
    const auto is_within = [](int at, int read, int size) { return read >= size || at < read; };
    const auto take = [&](int n, int line, int column) {
      const bool exists = line < lines;
      line = exists ? line : 0;
      const int layer = depth > 1 ? unsigned(line) / height : 0, row = line - layer * height;
      const int offset = step(0, layer) * int(z.stride) + step(1, row) * int(y.stride);
      const bool is_read = exists & is_within(layer, z.length, depth) &
                           is_within(row, y.length, height) & is_within(column, x.length, width);
      visit(n, &at[layer][row][column], corner + (offset + step(2, column)), is_read);
    };
    if constexpr (columns > 0) {
      const int top = thread / columns, column = thread % columns;
      const int left = is_within(column, x.length, columns) ? at_most(y.length, height) - top : 0;
      const T* from = corner + (top * uint32_t(y.stride) + column);
#pragma unroll
      for (int n = 0; n < in_column; ++n, from = opaque(from + together * uint32_t(y.stride))) {
        const int line = top + n * together;
        if constexpr (!is_whole || depth > 1) take(n, line, column);
        else visit(n, &at[0][0][0] + (line * pitch + column), from, n * together < left);
      }
    }
    if constexpr (rest > 0) {
#pragma unroll
      for (int n = in_column; n < share; ++n) {
        const int own = (n - in_column) * BLOCK_THREADS + thread, line = unsigned(own) / rest;
        if constexpr (lines > 1) take(n, line, columns + own - line * rest);
        else take(n, own >= rest, own < rest ? own : 0);
      }
    }
  }

  __device__ void fill_with_care(const T* array, int64_t count, int64_t base, Reach z, Reach y,
                                 Reach x) {
#pragma unroll 1
    for (int own = threadIdx.x; own < depth * height * width; own += BLOCK_THREADS) {
      const int layer = own / width / height, row = own / width % height, column = own % width;
      const int64_t offset = base + z.position(layer) * z.stride + y.position(row) * y.stride +
                             x.position(column);
      if (offset >= 0 && offset < count) start_copy(&at[layer][row][column], array + offset, true);
      else at[layer][row][column] = T{};
    }
  }

  __device__ __forceinline__ static void start_copy(T* to, const T* from, bool is_wanted) {
    if constexpr (sizeof(T) >= 4) copy_ahead(to, from, is_wanted);
    else if (is_wanted) *to = *from;
  }
};
