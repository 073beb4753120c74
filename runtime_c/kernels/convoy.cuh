// A few long folds, such as one in order along each row of a matrix: too few threads to keep the
// GPU busy by themselves. A block's first warp has a fold in each lane, and its other warps supply
// it through shared memory.

// piece: ConvoyPlace
// A lane's place along a row of `extent` cells. Past the end it repeats the last.
struct ConvoyPlace {
  int64_t batch, cell;
  int32_t index;
  int last_lane;

  __device__ explicit ConvoyPlace(int64_t extent) {
    const unsigned convoys = unsigned(ceil_div(extent, 32));
    const int32_t first = blockIdx.x % convoys * 32;
    last_lane = at_most(extent - 1 - first, 31);
    batch = blockIdx.x / convoys, index = first + at_most(threadIdx.x % 32, last_lane);
    cell = batch * extent + index;
  }

  __device__ bool has_result() const { return int(threadIdx.x) <= last_lane; }
};

// piece: Convoyed Lie
// How the lanes' operands lie in memory, and so what a line of the ring holds.
enum class Lie {
  shared,   // all read the same: the steps of a pass
  rows,     // each reads neighbours: one lane's steps
  abreast,  // any other way: one step of every lane
};

// `start[k * stride]`. If `pitch` is not 0, the next lane's is that much further on.
template <class T, int stages, Lie lie>
struct Convoyed {
  static constexpr int run = WIDEST_ACCESS / sizeof(T), lines = lie == Lie::shared ? 1 : 32;
  static constexpr bool is_along = lie != Lie::abreast;
  using Piece = Run<T, run>;
  using Ring = Piece[stages][lines][32 / run + 1];  // the spare one spreads lines over the banks
  Ring& ring;
  const T* start;
  int64_t stride, pitch;

  // The operands of `steps` steps from `first` on. Lanes copy neighbours within a line.
  __device__ __forceinline__ void request(int stage, int32_t first, int steps,
                                          int last_lane) const {
    const int rank = threadIdx.x - 32, lane = rank % 32;
    const int64_t within = is_along ? stride : pitch, between = is_along ? pitch : stride;
    const T* const corner = start + first * stride - at_most(lane, last_lane) * pitch;
    const bool is_wide = within == 1 && between % run == 0 && is_whole_run<run>(corner, run);
    if (is_wide && steps == 32 && last_lane == 31) {
      constexpr int pieces = 32 / run, together = 32 * CONVOY_SUPPLYING_WARPS / pieces;
      const int own = rank / pieces, piece = rank % pieces;
#pragma unroll
      for (int line = 0; line < lines; line += together) {
        const T* const from = corner + (line + own) * between + piece * run;
        copy_ahead(&ring[stage][(line + own) % lines][piece], reinterpret_cast<const Piece*>(from),
                   line + own < lines);
      }
      return;
    }
#pragma unroll
    for (int n = 0; n < lines; n += CONVOY_SUPPLYING_WARPS) {
      const int line = n + rank / 32, row = is_along ? line : lane, step = is_along ? lane : line;
      const bool exists = step < steps && line < lines && row <= last_lane;
      copy_ahead(&at(stage, step, row), corner + line * between + lane * within, exists);
    }
  }

  __device__ T& at(int stage, int step, int lane) const {
    const int line = is_along ? lane % lines : step, place = is_along ? step : lane;
    return ring[stage][line][place / run].at[place % run];
  }
};

// piece: in_convoy
// The first warp calls `step(k, operands[k]...)` for rising `k`, and the others copy the operands
// many passes of 32 steps ahead.
template <int stages, class Step, class... Operands>
__device__ __forceinline__ void in_convoy(int last_lane, int64_t extent, Step step,
                                          Operands... operands) {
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
