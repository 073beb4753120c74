// How the operands that the rows or the columns of a tile share pass through shared memory.

// piece: Staged Panel
// A ring of slots, each with an operand for each step of a pass and each `x`, which is a row
// (`axis` 0) or a column of the tile. The spare elements spread the steps over the banks.
template <class T, class Shape, int axis>
struct alignas(16) Staged {
  static constexpr int pitch = Shape::template side<axis> + 4, slot = Shape::depth * pitch;
  T at[Shape::stages * slot];
};

// What both kinds of panel do. Neighbouring lanes fill it `along_k`, or else along `x`.
//
// Columns change places in pairs. A result and its column's operand then lie in different banks of
// registers, though both move in aligned runs.
template <bool along_k, class T, class Shape, int axis, int most_lanes = 32>
struct Panel {
  using Ring = Staged<T, Shape, axis>;
  static constexpr int side = Shape::template side<axis>, cells = Shape::template cells<axis>;
  static constexpr int run = Shape::template run<axis>;
  static constexpr int length = along_k ? Shape::depth : side;
  static constexpr int lines = along_k ? side : Shape::depth;
  // For a line. Eight along `k` meet no conflict, and more are needed only if there are few lines.
  static constexpr int lanes =
      along_k ? longest(8, Shape::threads / side) : side < most_lanes ? side : most_lanes;
  static_assert(length % lanes == 0 && lines % (Shape::threads / lanes) == 0);

  const Shape& tile;
  T *reading, *writing;  // the thread's first places in the slots of two passes
  Run<T, run> operands[2][cells / run] = {};

  __device__ Panel(const Shape& shape, Ring& ring)
      : tile(shape),
        reading(ring.at + (Shape::stages - 1) * Ring::slot + shape.place[axis] * run),
        writing(ring.at + d() * Ring::pitch + (x() ^ axis)) {}

  // How far it is to the slot of `pass` from that of the pass before.
  __device__ static int turn_to(uint32_t pass) {
    return pass % Shape::stages ? Ring::slot : (1 - Shape::stages) * Ring::slot;
  }

  __device__ static int own_line() { return lanes == Shape::threads ? 0 : threadIdx.x / lanes; }
  __device__ static int x() { return along_k ? own_line() : threadIdx.x % lanes; }
  __device__ static int d() { return along_k ? threadIdx.x % lanes : own_line(); }

  // Calls `put(to, dx, dd)` for each of the thread's places `(x() + dx, d() + dd)` in `pass`.
  template <class Put>
  __device__ __forceinline__ void fill(uint32_t pass, Put put) {
#pragma unroll
    for (int line = 0; line < lines; line += Shape::threads / lanes) {
#pragma unroll
      for (int n = 0; n < length; n += lanes) {
        const int dx = along_k ? line : n, dd = along_k ? n : line;
        put(writing + dd * Ring::pitch + dx, dx, dd);
      }
    }
    writing += turn_to(pass + 1);
  }

  __device__ void enter(uint32_t pass) { reading += turn_to(pass); }

  // Of the operand of the thread's `n`th row or column, which begins a run.
  __device__ const T* place(int step, int n) const {
    return reading + step * Ring::pitch + n * (side / cells);
  }

  // The operands of a step go to one of two sets of registers.
  __device__ __forceinline__ void read(int step, int set) {
#pragma unroll
    for (int n = 0; n < cells; n += run) {
      operands[set][n / run] = *reinterpret_cast<const Run<T, run>*>(place(step, n));
    }
  }

  template <class Cell>
  __device__ __forceinline__ T operand(int set, Cell cell) const {
    const int n = axis == 0 ? cell.r : cell.c;
    return operands[set][n / run].at[(n % run) ^ axis];
  }
};

// piece: ComputedPanel computed_panel
// The operand `compute(x, k)`, made just before its pass. Past an edge or the last step it repeats.
template <bool along_k, class T, class Shape, int axis, class Compute>
struct ComputedPanel : Panel<along_k, T, Shape, axis> {
  Compute compute;

  template <bool>
  __device__ void request(uint32_t, int32_t) {}

  __device__ __forceinline__ void complete(uint32_t pass, int32_t left) {
    const int32_t first = pass * Shape::depth;
    this->fill(pass, [&](T* to, int dx, int dd) {
      const int32_t k = first + at_most(this->d() + dd, left - 1);
      *to = compute(this->tile.clamped(axis, this->x() + dx), k);
    });
  }
};

template <bool along_k, class T, class Shape, int axis, class Compute>
__device__ auto computed_panel(const Shape& tile, Staged<T, Shape, axis>& staged, Compute compute) {
  return ComputedPanel<along_k, T, Shape, axis, Compute>{{tile, staged}, compute};
}

// piece: CopiedPanel strided_panel
// The operand `base[x * x_stride + k * k_stride]`, copied passes ahead and never in a register.
// Past the edge nothing is copied, and the results that read there are not kept.
template <bool along_k, class T, class Shape, int axis>
struct CopiedPanel : Panel<along_k, T, Shape, axis> {
  const T* next;
  int64_t x_stride, k_stride;

  template <bool is_full>
  __device__ __forceinline__ void request(uint32_t pass, int32_t left) {
    const int32_t beyond = this->tile.extent[axis] - this->tile.origin[axis] - this->x();
    this->fill(pass, [&](T* to, int dx, int dd) {
      const bool exists = is_full | ((dx < beyond) & (dd < left - this->d()));
      copy_ahead(to, next + dx * x_stride + dd * k_stride, exists);
    });
    next += Shape::depth * k_stride;
  }

  __device__ void complete(uint32_t, int32_t) {}
};

// Only whole words can be copied so.
template <bool along_k, class T, class Shape, int axis>
__device__ auto strided_panel(const Shape& tile, Staged<T, Shape, axis>& staged, const T* base,
                              int64_t x_stride, int64_t k_stride) {
  if constexpr (sizeof(T) < 4) {
    const auto read = [=](int32_t x, int32_t k) { return base[x * x_stride + k * k_stride]; };
    return computed_panel<along_k>(tile, staged, read);
  } else {
    using Copied = CopiedPanel<along_k, T, Shape, axis>;
    const int64_t x = int64_t(tile.origin[axis]) + Copied::x();
    return Copied{{tile, staged}, base + x * x_stride + Copied::d() * k_stride, x_stride, k_stride};
  }
}

// piece: SeparablePanel separable_panel
// The operand `base[by_x(x) + by_step(k)]`, as in a convolution over channels. It is copied passes
// ahead too. Past the edge or the last step it repeats.
//
// A thread works out the offsets along its lines. Of those between lines, each lane of the warp
// works out one for all, which saves instructions and registers.
template <bool along_k, class T, class Shape, int axis, class ByStep>
struct SeparablePanel : Panel<along_k, T, Shape, axis, Shape::template side<axis>> {
  static constexpr int together = 32 / SeparablePanel::lanes;  // lines that a warp fills at once
  static constexpr int gap = Shape::threads / SeparablePanel::lanes;
  static_assert(along_k ? SeparablePanel::side / gap * together <= 32 : Shape::depth <= 32);

  ByStep by_step;
  const T* start;

  __device__ static int own_x() {
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    if constexpr (along_k) return lane / together * gap + warp * together + lane % together;
    else return SeparablePanel::x();
  }

  template <bool is_full>
  __device__ __forceinline__ void request(uint32_t pass, int32_t left) {
    if (!is_full && left <= 0) return;
    const auto offset = [&](int d) -> int64_t {
      return by_step(int32_t(pass * Shape::depth + (is_full ? d : at_most(d, left - 1))));
    };
    this->fill(pass, [&](T* to, int dx, int dd) {
      if constexpr (along_k) {
        const T* const line = from_lane(start, dx / gap * together + this->x() % together);
        copy_ahead(to, line + offset(this->d() + dd), true);
      } else {
        copy_ahead(to, start + from_lane(offset(threadIdx.x % Shape::depth), this->d() + dd), true);
      }
    });
  }

  __device__ void complete(uint32_t, int32_t) {}
};

template <bool along_k, class T, class Shape, int axis, class ByX, class ByStep>
__device__ auto separable_panel(const Shape& tile, Staged<T, Shape, axis>& staged, const T* base,
                                ByX by_x, ByStep by_step) {
  using Separable = SeparablePanel<along_k, T, Shape, axis, ByStep>;
  const T* const start = base + by_x(tile.clamped(axis, Separable::own_x()));
  return Separable{{tile, staged}, by_step, opaque(start)};
}
