// Stencils and transposes. A block takes a box of results, its *patch*, and first copies the box of
// each array that those results read, a *window*, to shared memory, in the array's own order.

// piece: Patch Spot Reach
// One result: where it is among the thread's cells, in the patch, and in the whole.
struct Spot {
  int cell, at[3];
  int32_t index[3];
};

// Where a window lies along one axis, and what becomes of positions beyond the array's edges.
struct Reach {
  int64_t first, last, stride;
  int64_t least = INT64_MIN, most = INT64_MAX, period = 0;

  __device__ Reach clamped(int64_t low, int64_t high) const { return {first, last, stride, low, high}; }
  __device__ Reach wrapped(int64_t count) const { return {first, last, stride, least, most, count}; }
  __device__ bool wraps() const { return period > 0 && (first < 0 || last >= period); }

  __device__ int64_t within(int64_t at) const { return at < least ? least : at > most ? most : at; }

  __device__ int64_t position(int at) const {
    return period > 0 ? ((first + at) % period + period) % period : within(first + at);
  }
};

// Each thread takes `cells` neighbours along the axis `along`.
template <int layers, int rows, int columns, int along>
struct Patch {
  static constexpr int cells = layers * rows * columns / BLOCK_THREADS;
  __device__ static constexpr int size(int axis) { return axis == 0 ? layers : axis == 1 ? rows : columns; }

  int32_t extent[3], origin[3];
  int own[3];  // the thread's first result
  int64_t batch;

  __device__ Patch(int64_t depth, int64_t height, int64_t width)
      : extent{int32_t(depth), int32_t(height), int32_t(width)} {
    unsigned block = blockIdx.x, thread = threadIdx.x;
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) {
      const unsigned patches = (unsigned(extent[axis]) + size(axis) - 1) / size(axis);
      origin[axis] = block % patches * size(axis), block /= patches;
      if (axis != along) own[axis] = thread % size(axis), thread /= size(axis);
    }
    own[along] = thread * cells, batch = block;
  }

  __device__ int count(int axis) const { return at_most(extent[axis] - origin[axis], size(axis)); }

  // For reads that are shifted from their result by `least` to `most`.
  __device__ Reach reach(int axis, int64_t least, int64_t most, int64_t stride) const {
    return {origin[axis] + least, origin[axis] + (count(axis) - 1) + most, stride};
  }

  // Past the edge a thread repeats the last index, so that its other reads are in range.
  template <class Element>
  __device__ __forceinline__ auto cell(int n, Element element) const {
    Spot spot;
    spot.cell = n;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      spot.at[axis] = own[axis] + n * (axis == along);
      spot.index[axis] = origin[axis] + at_most(spot.at[axis], count(axis) - 1);
    }
    return element(spot);
  }

  template <class Visit>
  __device__ __forceinline__ void each_cell(Visit visit) const {
#pragma unroll
    for (int n = 0; n < cells; ++n) cell(n, visit);
  }

  // Calls `step(spot, k)` for each cell and rising `k`. Written out in full, a long fold would be
  // bound by fetching its instructions; a pass of it still shares most reads among the cells.
  template <int steps, class Step>
  __device__ __forceinline__ void fold(Step step) const {
    const auto pass = [&](int32_t first, int count) {
      each_cell([&](Spot spot) {
#pragma unroll
        for (int k = 0; k < PATCH_PASS_STEPS; ++k) {
          if (k < count) step(spot, first + k);
        }
      });
    };
    constexpr int rest = steps % PATCH_PASS_STEPS;
#pragma unroll 1
    for (int32_t first = 0; first < steps - rest; first += PATCH_PASS_STEPS) {
      pass(first, PATCH_PASS_STEPS);
    }
    pass(steps - rest, rest);
  }

  // Stores each field of `element(spot)` in its own array.
  template <bool is_unrolled, class Element, class... T>
  __device__ __forceinline__ void store(Element element, T*... arrays) const {
    Run<decltype(cell(0, element)), 1> results[cells];
#pragma unroll(is_unrolled ? cells : 1)
    for (int n = 0; n < cells; ++n) results[n].at[0] = cell(n, element);
    store_fields<0>(results, arrays...);
  }

  template <int k, class Result, class T, class... Rest>
  __device__ __forceinline__ void store_fields(const Result (&results)[cells], T* array,
                                               Rest*... rest) const {
    const auto result = [&](int n) {
      if constexpr (k + sizeof...(rest) == 0) return results[n].at[0];
      else return field_of<k>(results[n].at[0]);
    };
    const int64_t pitch[3] = {int64_t(extent[1]) * extent[2], extent[2], 1};
    array += (batch * extent[0] + origin[0]) * pitch[0] + origin[1] * pitch[1] + origin[2];
    if constexpr (along < 2) {
      const bool exists = own[1 - along] < count(1 - along) && own[2] < count(2);
      const int left = exists ? count(along) - own[along] : 0;
      array += own[0] * pitch[0] + own[1] * pitch[1] + own[2];
#pragma unroll
      for (int n = 0; n < cells; ++n, array = opaque(array + pitch[along])) {
        if (n < left) *array = result(n);
      }
    } else {  // neighbouring threads must write neighbours, so they exchange their results first
      __shared__ T turned[rows][columns | 1];
#pragma unroll
      for (int n = 0; n < cells; ++n) turned[own[1]][own[2] + n] = result(n);
      __syncthreads();
      const auto write = [&](bool is_whole) {
#pragma unroll
        for (int n = 0; n < cells; ++n) {
          const int at = threadIdx.x + n * BLOCK_THREADS, y = rows > 1 ? at / columns : 0;
          const int x = at - y * columns;
          if (is_whole || (y < count(1) && x < count(2))) array[y * pitch[1] + x] = turned[y][x];
        }
      };
      if (count(1) == rows && count(2) == columns) write(true);
      else write(false);
    }
    if constexpr (sizeof...(rest) > 0) store_fields<k + 1>(results, rest...);
  }
};

// piece: Window windows_filled
// Shared memory. Its rows are an odd number of banks apart, so that columns read as fast as rows.
template <class T, int depth, int height, int width>
struct alignas(16) Window {
  static constexpr int per_bank = sizeof(T) < 4 ? 4 / sizeof(T) : 1;
  T at[depth][height][((width + per_bank - 1) / per_bank | 1) * per_bank];

  // Starts to copy from `array[base + ...]`. A read outside its `count` elements is never used.
  __device__ __forceinline__ void fill(const T* array, int64_t count, int64_t base, Reach z,
                                       Reach y, Reach x) {
    const Reach reaches[3] = {z, y, x};
    int64_t lowest = 0, highest = 0, corner = base;
    int before[3], span[3];  // the positions that repeat the first, and how far the rest go
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      const Reach& reach = reaches[axis];
      const int64_t first = reach.within(reach.first);
      before[axis] = at_most(first > reach.first ? first - reach.first : 0, depth * height * width);
      span[axis] = int(reach.within(reach.last) - first);
      corner += first * reach.stride;
      (reach.stride < 0 ? lowest : highest) += span[axis] * reach.stride;
    }
    const bool is_inside = corner + lowest >= 0 && corner + highest < count;
    if (!is_inside || highest - lowest > INT32_MAX || z.wraps() || y.wraps() || x.wraps()) {
      return fill_with_care(array, count, base, z, y, x);
    }
    const T* const from = opaque(array + corner);
    const bool is_whole = span[0] == depth - 1 && span[1] == height - 1 && span[2] == width - 1;
    if (is_whole) return copy_box(from, z, y, [](int, int at) { return at; });
    copy_box(from, z, y, [&](int axis, int at) {
      at = at > before[axis] ? at - before[axis] : 0;
      return at < span[axis] ? at : span[axis];
    });
  }

  // `step(axis, at)` is how far from the corner position `at` lies in the array.
  template <class Step>
  __device__ __forceinline__ void copy_box(const T* corner, Reach z, Reach y, Step step) {
    const auto copy = [&](int line, int column) {
      const int layer = depth > 1 ? unsigned(line) / height : 0, row = line - layer * height;
      const int offset = step(0, layer) * int(z.stride) + step(1, row) * int(y.stride);
      start_copy(&at[layer][row][column], corner + (offset + step(2, column)));
    };
    // Each thread takes a column, and then some of the columns that are left over.
    constexpr int lines = depth * height;
    constexpr int columns = lines == 1 || width < 32 ? 0 : width >= 128 ? 128 : width >= 64 ? 64 : 32;
    if constexpr (columns > 0) {
#pragma unroll
      for (int line = 0; line < lines; line += BLOCK_THREADS / columns) {
        const int own = line + int(threadIdx.x / columns);
        if (line + BLOCK_THREADS / columns <= lines || own < lines) copy(own, threadIdx.x % columns);
      }
    }
    if constexpr (constexpr int rest = width - columns; rest > 0) {
#pragma unroll
      for (int first = 0; first < lines * rest; first += BLOCK_THREADS) {
        const int own = first + int(threadIdx.x), line = lines > 1 ? unsigned(own) / rest : 0;
        if (first + BLOCK_THREADS <= lines * rest || own < lines * rest) {
          copy(line, columns + own - line * rest);
        }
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
      if (offset >= 0 && offset < count) start_copy(&at[layer][row][column], array + offset);
      else at[layer][row][column] = T{};
    }
  }

  __device__ __forceinline__ static void start_copy(T* to, const T* from) {
    if constexpr (sizeof(T) >= 4) copy_ahead(to, from, true);
    else *to = *from;
  }
};

__device__ inline void windows_filled() {
  end_copy_group();
  await_copy_groups<0>();
  __syncthreads();
}
