// A few long folds, such as one in order along each row of a matrix: too few threads to keep memory
// busy by themselves. A block's first warp has a fold in each lane, and its other warps copy the
// operands to shared memory, many passes of 32 steps ahead.

// piece: Convoyed
// `start[k * stride]`. If `pitch` is not 0, the next lane's is that much further on.
template <class T, int stages, int rows>
struct Convoyed {
  using Ring = T[stages][rows][33];
  Ring& ring;
  const T* start;
  int64_t stride, pitch;

  // Lanes read neighbours: along one row if its steps are neighbours, or else each in its own.
  __device__ __forceinline__ void request(int stage, int32_t first, int steps, int last_lane) const {
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32 - 1;
    const bool is_along = rows == 1 || pitch != 0;
    const int64_t gap = is_along ? pitch : stride;
    const T* from = start + (first + lane * int64_t(is_along)) * stride + warp * gap -
                    at_most(lane, last_lane) * pitch;
#pragma unroll
    for (int n = 0; n < rows; n += CONVOY_COPYING_WARPS) {
      const int row = is_along ? n + warp : lane, step = is_along ? lane : n + warp;
      const bool exists = step < steps && row < rows && row <= last_lane;
      copy_ahead(&ring[stage][row % rows][step], from + n * gap, exists);
    }
  }

  __device__ T at(int stage, int step, int lane) const { return ring[stage][lane % rows][step]; }
};

// piece: in_convoy
// The first warp calls `step(k, operands[k]...)` for rising `k`. Past `cells` a lane repeats.
template <int stages, class Step, class... Operands>
__device__ __forceinline__ void in_convoy(int64_t cells, int64_t extent, Step step,
                                          Operands... operands) {
  const int last_lane = at_most(cells - 1 - int64_t(blockIdx.x) * 32, 31);
  const bool folds = threadIdx.x < 32;
  const auto request = [&](int stage, int64_t first) {
    if (first < extent) {
      (operands.request(stage, int32_t(first), at_most(extent - first, 32), last_lane), ...);
    }
    end_copy_group();
  };
  const auto take = [&](int stage, int32_t first, int n) {
    step(first + n, operands.at(stage, n, at_most(threadIdx.x, last_lane))...);
  };
#pragma unroll 1
  for (int stage = 0; !folds && stage < stages - 1; ++stage) request(stage, stage * 32);
  int stage = 0, freed = stages - 1;
  for (int64_t first = 0; first < extent; first += 32) {
    await_copy_groups<stages - 2>();
    __syncthreads();
    if (!folds) {
      request(freed, first + (stages - 1) * 32);
    } else if (first + 32 <= extent) {
#pragma unroll
      for (int n = 0; n < 32; ++n) take(stage, int32_t(first), n);
    } else {
#pragma unroll 1
      for (int n = 0; n < extent - first; ++n) take(stage, int32_t(first), n);
    }
    freed = stage, stage = stage == stages - 1 ? 0 : stage + 1;
  }
}
