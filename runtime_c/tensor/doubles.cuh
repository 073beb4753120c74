// A tile of folds whose step is `fma(a, b, sum)` in `f64`. Hopper's tensor cores take four such
// steps at once, in order and with a rounding after each, at twice the rate of its other units.

// piece: multiply_in_tile
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
// A lane's part of a warp's operands for four steps: its own rows, and one of each eight columns.
template <class Shape>
struct FourSteps {
  static constexpr int row_pairs = Shape::template cells<0> / 2;
  static constexpr int column_pairs = Shape::template cells<1> / 2;
  Run<double, 2> of_rows[row_pairs];
  double of_columns[column_pairs];

  template <class Rows, class Columns>
  __device__ __forceinline__ void read(int first, const Rows& rows, const Columns& columns) {
    const int lane = threadIdx.x % 32, step = first + lane % 4;
    const int column = (lane / 4 ^ 1) - lane % 4 * 2;  // from the lane's own; pairs are exchanged
#pragma unroll
    for (int r = 0; r < row_pairs; ++r) {
      of_rows[r] = *reinterpret_cast<const Run<double, 2>*>(rows.place(step, 2 * r));
    }
#pragma unroll
    for (int c = 0; c < column_pairs; ++c) of_columns[c] = columns.place(step, 2 * c)[column];
  }

  template <class Cells>
  __device__ __forceinline__ void add_to(Cells& sums) const {
#pragma unroll
    for (int r = 0; r < row_pairs; ++r) {
#pragma unroll
      for (int c = 0; c < column_pairs; ++c) {
        double *const upper = sums.at[2 * r] + 2 * c, *const lower = sums.at[2 * r + 1] + 2 * c;
        asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64"
            " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
            : "+d"(upper[0]), "+d"(upper[1]), "+d"(lower[0]), "+d"(lower[1])
            : "d"(of_rows[r].at[0]), "d"(of_rows[r].at[1]), "d"(of_columns[c]));
      }
    }
  }
};
#endif

// `tile.fold`, where `step` adds a product to `sums`. Only code for `sm_90a` runs on no other GPU.
template <class Shape, class Cells, class Step, class Rows, class Columns>
__device__ __forceinline__ void multiply_in_tile(const Shape& tile, int32_t count,
                                                 [[maybe_unused]] Cells& sums, Step step, Rows rows,
                                                 Columns columns) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  FourSteps<Shape> operands[2];
  const auto read = [&](int first, int set) { operands[set].read(first, rows, columns); };
  const auto take = [&](int32_t, int set) { operands[set].add_to(sums); };
  tile.template in_passes<4>(count, read, take, step, rows, columns);
#else
  tile.fold(count, step, rows, columns);
#endif
}
