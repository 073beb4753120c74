// Sorts the elements of a `scatter` by slot, keeping the order within each. It is a radix sort on
// only the bits that a slot has. Slots out of range have trapped, and do no harm here.

// piece: Partition
// One pass, on one digit of the slots. A block has a thread for each value of the digit.
struct DigitPass {
  static constexpr int most_bits = 8, threads = 1 << most_bits, warps = threads / 32;
  static constexpr int rows = PARTITION_ROWS, tile = threads * rows;
  const int32_t *slots, *items;  // without items, each element's own position is one
  int32_t *sorted_slots, *sorted_items;
  uint32_t *counts, *totals;  // for each digit and tile, and for each digit
  int64_t extent, tiles;
  int shift, bits;

  __device__ int digit(int32_t slot) const { return slot >> shift & ((1 << bits) - 1); }
  __device__ bool has_digit() const { return threadIdx.x >> bits == 0; }
  __device__ uint32_t& count_of_tile() const { return counts[threadIdx.x * tiles + blockIdx.x]; }
};

__global__ void __launch_bounds__(DigitPass::threads) count_digits(DigitPass pass) {
  __shared__ uint32_t counts[DigitPass::threads];
  counts[threadIdx.x] = 0;
  __syncthreads();
  const int64_t first = int64_t(blockIdx.x) * pass.tile + threadIdx.x;
  int32_t slots[DigitPass::rows];
#pragma unroll
  for (int row = 0; row < pass.rows; ++row) {
    const int64_t at = first + row * pass.threads;
    slots[row] = at < pass.extent ? pass.slots[at] : 0;
  }
#pragma unroll
  for (int row = 0; row < pass.rows; ++row) {
    if (first + row * pass.threads < pass.extent) atomicAdd(counts + pass.digit(slots[row]), 1u);
  }
  __syncthreads();
  if (pass.has_digit()) pass.count_of_tile() = counts[threadIdx.x];
}

// A block for each digit turns its tiles' counts into those of all earlier tiles.
__global__ void __launch_bounds__(DigitPass::threads) sum_digit_counts(DigitPass pass) {
  uint32_t* const counts = pass.counts + blockIdx.x * pass.tiles;
  uint32_t sum = 0;
  for (int64_t first = 0; first < pass.tiles; first += 4 * pass.threads) {
    const int64_t at = first + 4 * threadIdx.x;
    uint32_t own[4], total;
    for (int k = 0; k < 4; ++k) own[k] = at + k < pass.tiles ? counts[at + k] : 0;
    uint32_t before = sum + threads_before(own[0] + own[1] + own[2] + own[3], total);
    for (int k = 0; k < 4 && at + k < pass.tiles; before += own[k++]) counts[at + k] = before;
    sum += total;
  }
  if (threadIdx.x == 0) pass.totals[blockIdx.x] = sum;
}

// Sorts the tile in shared memory, so that neighbours go out together. If there is only this pass,
// it also gives the `starts` of the digits.
__global__ void __launch_bounds__(DigitPass::threads) place_by_digit(DigitPass pass,
                                                                     int32_t* starts) {
  constexpr int rows = DigitPass::rows, warps = DigitPass::warps, tile = DigitPass::tile;
  __shared__ int32_t slots[tile], items[tile];
  __shared__ uint32_t next[warps][DigitPass::threads], moves[DigitPass::threads];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, first = warp * rows * 32 + lane;
  const int64_t start = int64_t(blockIdx.x) * tile;
  const int count = at_most(pass.extent - start, tile);
  for (auto& of_digit : next) of_digit[threadIdx.x] = 0;
  int32_t own[rows];
  uint32_t ranks[rows] = {};  // among the warp's elements with the same digit
#pragma unroll
  for (int row = 0; row < rows; ++row) {
    own[row] = first + 32 * row < count ? pass.slots[start + first + 32 * row] : 0;
  }
  __syncthreads();
#pragma unroll
  for (int row = 0; row < rows; ++row) {
    const int left = count - (first - lane + 32 * row), digit = pass.digit(own[row]);
    if (left <= 0) continue;
    uint32_t alike = left < 32 ? (1u << left) - 1 : ~0u;
#pragma unroll
    for (int bit = 0; bit < DigitPass::most_bits; ++bit) {
      const bool is_set = digit >> bit & 1;
      if (bit < pass.bits) alike &= __ballot_sync(~0u, is_set) ^ (is_set ? 0 : ~0u);
    }
    ranks[row] = next[warp][digit] + count_ones(alike & ((1u << lane) - 1));
    __syncwarp();
    if (alike >> lane == 1) next[warp][digit] = ranks[row] + 1;
    __syncwarp();
  }
  __syncthreads();
  uint32_t in_tile = 0, all;
  for (auto& of_digit : next) in_tile += of_digit[threadIdx.x];
  uint32_t here = threads_before(in_tile, all);
  const uint32_t there = threads_before(pass.has_digit() ? pass.totals[threadIdx.x] : 0, all);
  if (pass.has_digit()) moves[threadIdx.x] = there + pass.count_of_tile() - here;
  if (starts && blockIdx.x == 0) starts[threadIdx.x] = there, starts[pass.threads] = all;
  for (auto& of_digit : next) {
    const uint32_t in_warp = of_digit[threadIdx.x];
    of_digit[threadIdx.x] = here;
    here += in_warp;
  }
  __syncthreads();
#pragma unroll
  for (int row = 0; row < rows; ++row) {
    const int64_t from = start + first + 32 * row;
    if (from >= pass.extent) continue;
    const uint32_t at = next[warp][pass.digit(own[row])] + ranks[row];
    slots[at] = own[row], items[at] = pass.items ? pass.items[from] : int32_t(from);
  }
  __syncthreads();
  for (int k = threadIdx.x; k < count; k += pass.threads) {
    const uint32_t at = moves[pass.digit(slots[k])] + k;
    pass.sorted_items[at] = items[k];
    if (pass.sorted_slots) pass.sorted_slots[at] = slots[k];
  }
}

__global__ void find_slot_starts(const int32_t* sorted, int64_t extent, int32_t* starts,
                                 int64_t slots) {
  const int64_t slot = thread_rank();
  if (slot > slots) return;
  starts[slot] = count_below(sorted, extent, [=](int32_t other) { return other < slot; });
}

struct Partition {
  const int32_t* items;   // those of slot `j` lie from `starts[j]` to `starts[j + 1]`
  const int32_t* starts;

  static int bits_of(int64_t slots) { return slots > 1 ? 64 - leading_zeros(slots - 1) : 1; }
  static int passes_of(int64_t slots) { return (bits_of(slots) - 1) / DigitPass::most_bits + 1; }

  static Bytes bytes(int64_t extent, int64_t slots) {
    const int64_t tiles = ceil_div(extent, DigitPass::tile);
    return bytes_of<int32_t>(extent) * (passes_of(slots) > 1 ? 4 : 1) +
           bytes_of<int32_t>(slots + DigitPass::threads + 1) +
           bytes_of<uint32_t>(tiles + 1, DigitPass::threads);
  }

  static Partition of(Context& ctx, Arena arena, const int32_t* targets, const int32_t* items,
                      int64_t extent, int64_t slots) {
    constexpr int threads = DigitPass::threads;
    const int passes = passes_of(slots);
    int32_t* buffers[4] = {};  // two pairs of items and slots take turns
    for (int k = 0; k < (passes > 1 ? 4 : 1); ++k) {
      buffers[k] = arena.take<int32_t>(bytes_of<int32_t>(extent));
    }
    int32_t* const starts = arena.take<int32_t>(bytes_of<int32_t>(slots + threads + 1));
    uint32_t* const totals = reinterpret_cast<uint32_t*>(arena.next);
    const int64_t tiles = ceil_div(extent, DigitPass::tile);
    const int bits = int(ceil_div(bits_of(slots), passes));
    for (int k = 0; k < passes; ++k) {
      int32_t* const* const pair = buffers + k % 2 * 2;
      const DigitPass pass{targets, items, pair[1], pair[0],  totals + threads,
                           totals,  extent, tiles,  k * bits, bits};
      launch_kernel(ctx, "count_digits", count_digits, tiles, threads, pass);
      launch_kernel(ctx, "sum_digit_counts", sum_digit_counts, 1 << bits, threads, pass);
      launch_kernel(ctx, "place_by_digit", place_by_digit, tiles, threads, pass,
                    passes > 1 ? nullptr : starts);
      targets = pass.sorted_slots, items = pass.sorted_items;
    }
    if (passes > 1) {
      launch_kernel(ctx, "find_slot_starts", find_slot_starts, slots / threads + 1, threads,
                    targets, extent, starts, slots);
    }
    return {items, starts};
  }
};
