// How the operands that the rows or the columns of a tile share pass through shared memory.

// piece: copy_ahead end_copy_group await_copy_groups
// Starts a copy of 4 or 8 bytes to shared memory, if `wanted`. An older GPU makes it at once.
template <class T>
__device__ __forceinline__ void copy_ahead(T* to, const T* from, bool wanted) {
#if __CUDA_ARCH__ >= 800
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %3, 0; @p cp.async.ca.shared.global [%0], [%1], %2; }"
               :: "r"(uint32_t(__cvta_generic_to_shared(to))), "l"(from), "n"(sizeof(T)),
                  "r"(int(wanted)) : "memory");
#else
  if (wanted) *to = *from;
#endif
}

__device__ __forceinline__ void end_copy_group() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits for all but the thread's last `pending` groups.
template <int pending>
__device__ __forceinline__ void await_copy_groups() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" :: "n"(pending) : "memory");
#endif
}

// piece: Staged Panel
// An operand for each step and each `x`, which is a row (`axis` 0) or a column of the tile. The
// spare elements spread the steps over the banks.
template <class T, class Shape, int axis>
struct alignas(16) Staged {
  static constexpr int side = Shape::template side<axis>, run = Shape::template run<axis>;
  Run<T, run> runs[Shape::stages][Shape::depth][(side + 4) / run];
};

// What both kinds of panel do. Neighbouring lanes fill it `along_k`, or else along `x`.
template <bool along_k, class T, class Shape, int axis>
struct Panel {
  static constexpr int side = Shape::template side<axis>, run = Shape::template run<axis>;
  static constexpr int length = along_k ? Shape::depth : side, lines = along_k ? side : Shape::depth;
  static constexpr int widest = along_k ? 8 : 32, lanes = length < widest ? length : widest;
  static constexpr int lines_at_once = Shape::threads / lanes;
  static_assert(lines % lines_at_once == 0);

  const Shape& tile;
  Staged<T, Shape, axis>& staged;
  Run<T, run> operands[2][Shape::template cells<axis> / run] = {};

  // The thread fills the places `(x() + dx, d() + dd)`, for each `visit(dx, dd)`.
  __device__ static int x() { return along_k ? threadIdx.x / lanes : threadIdx.x % lanes; }
  __device__ static int d() { return along_k ? threadIdx.x % lanes : threadIdx.x / lanes; }

  template <class Visit>
  __device__ __forceinline__ static void each_place(Visit visit) {
#pragma unroll
    for (int line = 0; line < lines; line += lines_at_once) {
#pragma unroll
      for (int n = 0; n < length; n += lanes) visit(along_k ? line : n, along_k ? n : line);
    }
  }

  // Columns change places in pairs. A result and its column's operand then lie in different banks
  // of registers, though both are moved in aligned runs.
  __device__ T* place(uint32_t pass, int dx, int dd) const {
    return reinterpret_cast<T*>(staged.runs[pass % Shape::stages][d() + dd]) + (x() ^ axis) + dx;
  }

  // The operands of a step go to one of two sets of registers, by `turn`.
  __device__ __forceinline__ void read(uint32_t pass, int step, int turn) {
#pragma unroll
    for (int n = 0; n < Shape::template cells<axis>; n += run) {
      const int at = n / run * (side / Shape::template cells<axis>) + tile.place[axis];
      operands[turn][n / run] = staged.runs[pass % Shape::stages][step][at];
    }
  }

  template <class Cell>
  __device__ __forceinline__ T operand(int turn, Cell cell) const {
    const int n = axis == 0 ? cell.r : cell.c;
    return operands[turn][n / run].at[(n % run) ^ axis];
  }
};

// piece: CopiedPanel copied_panel
// The operand `base[x * x_stride + k * k_stride]`, copied passes ahead and never in a register.
// Past the edge nothing is copied, and the results that read there are not kept.
template <bool along_k, class T, class Shape, int axis>
struct CopiedPanel : Panel<along_k, T, Shape, axis> {
  const T* next;
  int64_t x_stride, k_stride;

  template <bool is_full>
  __device__ __forceinline__ void request(uint32_t pass, int32_t left) {
    const int32_t beyond = this->tile.extent[axis] - this->tile.origin[axis] - this->x();
    this->each_place([&](int dx, int dd) {
      const bool exists = is_full | ((dx < beyond) & (dd < left - this->d()));
      copy_ahead(this->place(pass, dx, dd), next + dx * x_stride + dd * k_stride, exists);
    });
    next += Shape::depth * k_stride;
  }

  __device__ void complete(uint32_t, int32_t) {}
};

template <bool along_k, class T, class Shape, int axis>
__device__ auto copied_panel(const Shape& tile, Staged<T, Shape, axis>& staged, const T* base,
                             int64_t x_stride, int64_t k_stride) {
  using Made = CopiedPanel<along_k, T, Shape, axis>;
  const T* first = base + (int64_t(tile.origin[axis]) + Made::x()) * x_stride + Made::d() * k_stride;
  return Made{{tile, staged}, first, x_stride, k_stride};
}

// piece: ComputedPanel computed_panel
// The operand `compute(x, k)`, for any other. Past the edge and the last step, they are repeated.
template <bool along_k, class T, class Shape, int axis, class Compute>
struct ComputedPanel : Panel<along_k, T, Shape, axis> {
  Compute compute;

  template <bool>
  __device__ void request(uint32_t, int32_t) {}

  __device__ __forceinline__ void complete(uint32_t pass, int32_t left) {
    const int32_t first = pass * Shape::depth;
    this->each_place([&](int dx, int dd) {
      const int32_t k = first + at_most(this->d() + dd, left - 1);
      *this->place(pass, dx, dd) = compute(this->tile.clamped(axis, this->x() + dx), k);
    });
  }
};

template <bool along_k, class T, class Shape, int axis, class Compute>
__device__ auto computed_panel(const Shape& tile, Staged<T, Shape, axis>& staged, Compute compute) {
  return ComputedPanel<along_k, T, Shape, axis, Compute>{{tile, staged}, compute};
}
