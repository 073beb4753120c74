// Stencils and transposes. A block takes a box of results, its *patch*, and first copies the box of
// each array that those results read, a *window*, to shared memory, in the array's own order.

// piece: busy_share
#include <initializer_list>
#include <utility>
// The share of threads that have results, from the extent of each axis and a patch's side there.
inline double busy_share(std::initializer_list<std::pair<int64_t, int>> axes) {
  double share = 1;
  for (const auto& [extent, side] : axes) {
    share *= double(extent) / double(at_least_one(ceil_div(extent, side)) * side);
  }
  return share;
}

// piece: Patch Spot Steps Reach
// One result: where it is among the thread's cells, in the patch, and in the whole.
struct Spot {
  int cell, at[3];
  int32_t index[3];
};

// The steps of a fold, up to `span` at a time: now `count` of them, from `first` on.
struct Steps {
  int32_t first = 0, count, left;

  __device__ Steps(int64_t all, int span) : count(at_most(all, span)), left(int32_t(all)) {}

  __device__ int32_t last() const { return first + (count - 1); }
  __device__ void advance() { first += count, left -= count, count = at_most(left, count); }
};

// Where a window lies along one axis, and what becomes of positions beyond the array's edges.
struct Reach {
  int64_t first, last, stride;
  int length = INT32_MAX;  // how much of the window is read, even by threads past the edge
  int64_t least = INT64_MIN, most = INT64_MAX;
  bool wraps = false;

  __device__ Reach clamped(int64_t low, int64_t high) const {
    return {first, last, stride, length, low, high};
  }

  __device__ Reach wrapped(int64_t period) const {
    return {first, last, stride, length, 0, period - 1, true};
  }

  // Whether it fills what is read of a window of that size, and meets no edge.
  __device__ bool is_plain(int size) const {
    return (first >= least) & (last <= most) & (int(last - first) == at_most(length, size) - 1);
  }

  __device__ int64_t within(int64_t at) const { return at < least ? least : at > most ? most : at; }

  __device__ int64_t position(int at) const {
    if (!wraps) return within(first + at);
    const int64_t period = at_least_one(most + 1);
    return ((first + at) % period + period) % period;
  }

  // Every position lies from `start` to `start + span`.
  __device__ int64_t start() const { return wraps ? 0 : within(first); }
  __device__ int64_t span() const { return wraps ? most : within(last) - within(first); }

  __device__ bool is_near() const {
    return !wraps || (most < 1 << 30 && first >= -most - 1 && last <= 2 * most + 1);
  }

  // `position(at) - start()` in 32 bits, if it `is_near`. Past `last` it repeats.
  __device__ __forceinline__ int from_start(int at) const {
    if (wraps) {
      const int place = int(first) + minimum(at, int(last - first)), period = int(most) + 1;
      return place + (place < 0 ? period : 0) - (place >= period ? period : 0);
    }
    const int before = at_most(start() > first ? start() - first : 0, length);
    return minimum(maximum(at - before, 0), int(span()));
  }
};

// Each thread takes `cells` results along the axis `along`. They are neighbours, unless rows are
// so short that a warp must write several in a row to fill whole sectors.
template <int layers, int rows, int columns, int along>
struct Patch {
  static constexpr int cells = layers * rows * columns / BLOCK_THREADS;
  static constexpr int apart = along == 1 && columns < 32 ? rows / cells : 1;
  __device__ static constexpr int size(int axis) {
    return axis == 0 ? layers : axis == 1 ? rows : columns;
  }

  int32_t extent[3], origin[3];
  int own[3];  // the thread's first result
  int64_t batch;

  // Blocks count through the patches from axis `outermost` on; before axis 0 comes the batch.
  __device__ Patch(int64_t depth, int64_t height, int64_t width, int outermost = -1)
      : extent{int32_t(depth), int32_t(height), int32_t(width)} {
    unsigned block = blockIdx.x, thread = threadIdx.x % BLOCK_THREADS;
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) {
      const unsigned patches = (unsigned(extent[axis]) + size(axis) - 1) / size(axis);
      origin[axis] = (axis > outermost ? block % patches : block) * size(axis);
      block = axis > outermost ? block / patches : 0;
      if (axis != along) own[axis] = thread % size(axis), thread /= size(axis);
    }
    own[along] = apart > 1 ? thread : thread * cells, batch = block;
  }

  __device__ int count(int axis) const { return at_most(extent[axis] - origin[axis], size(axis)); }

  // For reads that are shifted by `least` to `most` from `scale` times their result's index.
  __device__ Reach reach(int axis, int64_t least, int64_t most, int64_t stride,
                         int scale = 1) const {
    const int64_t start = int64_t(origin[axis]) * scale;
    const int length = (size(axis) - 1) * scale + 1 + int(most - least);
    return {start + least, start + (count(axis) - 1) * scale + most, stride, length};
  }

  // Past the edge a thread repeats the last index, so that its other reads are in range.
  template <class Element>
  __device__ __forceinline__ auto cell(int n, Element element) const {
    Spot spot;
    spot.cell = n;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      spot.at[axis] = own[axis] + n * apart * (axis == along);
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
  // A pass goes cell by cell, or `by_steps`, which ptxas orders better if `count` is no constant.
  template <int pass, bool by_steps, class Step>
  __device__ __forceinline__ void fold(Step step, int32_t count) const {
    const int32_t passed = count & -pass;
#pragma unroll 1
    for (int32_t first = 0; first < passed; first += pass) take<pass, by_steps>(step, first);
    take_rest<pass / 2, by_steps>(step, passed, count);
  }

  template <int count, bool by_steps, class Step>
  __device__ __forceinline__ void take(Step step, int32_t first) const {
    if constexpr (by_steps) {
#pragma unroll
      for (int k = 0; k < count; ++k) each_cell([&](Spot spot) { step(spot, first + k); });
    } else {
      each_cell([&](Spot spot) {
#pragma unroll
        for (int k = 0; k < count; ++k) step(spot, first + k);
      });
    }
  }

  // The bits of `count` from `bit` down. Branches never meet again, so each keeps what it has read.
  template <int bit, bool by_steps, class Step>
  __device__ __forceinline__ void take_rest(Step step, int32_t first, int count) const {
    if constexpr (bit > 0) {
      if (!(count & bit)) return take_rest<bit / 2, by_steps>(step, first, count);
      take<bit, by_steps>(step, first);
      take_rest<bit / 2, by_steps>(step, first + bit, count);
    }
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
      const int left = exists ? (count(along) - own[along] + apart - 1) / apart : 0;
      array += own[0] * pitch[0] + own[1] * pitch[1] + own[2];
      if (left >= cells) write_line(array, apart * pitch[along], cells, result);
      else write_line(array, apart * pitch[along], left, result);
    } else {  // neighbouring threads must write neighbours, so they exchange their results first
      __shared__ T turned[rows][columns | 1];
#pragma unroll
      for (int n = 0; n < cells; ++n) turned[own[1]][own[2] + n] = result(n);
      __syncthreads();
      constexpr int down = rows > 1 ? BLOCK_THREADS / columns : 0, over = down ? 0 : BLOCK_THREADS;
      const int y = down ? threadIdx.x / columns : 0, x = threadIdx.x - y * columns;
      const auto value = [&](int n) { return turned[y + n * down][x + n * over]; };
      const int ahead = down ? count(1) - y : count(2) - x, gap = down + over;
      const int left = x < count(2) ? (ahead + gap - 1) / gap : 0;
      array += y * pitch[1] + x;
      if (left >= cells) write_line(array, down * pitch[1] + over, cells, value);
      else write_line(array, down * pitch[1] + over, left, value);
    }
    if constexpr (sizeof...(rest) > 0) store_fields<k + 1>(results, rest...);
  }

  template <class T, class Value>
  __device__ __forceinline__ static void write_line(T* to, int64_t gap, int count, Value value) {
#pragma unroll
    for (int n = 0; n < cells; ++n, to = opaque(to + gap)) {
      if (n < count) *to = value(n);
    }
  }
};
