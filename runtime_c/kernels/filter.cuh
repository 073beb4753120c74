// `filter` in one pass. Each warp packs what it keeps into shared memory, learns from a scan of the
// counts where that belongs, and also writes a zero for each element that it drops, from the back.

// piece: filter_tile
// `load(first, count, run, kept)` gives `count` elements, and sets bit `n` of `kept` for each that
// passes. `store(first, count, run)` writes some. Gives how many pass up to the warp's end.
template <class T, int warps, int rows, int length, class Load, class Store>
__device__ __forceinline__ int filter_tile(ScanBoard<int> board, int tile, int64_t extent,
                                           Load load, Store store) {
  // The counts of a few rows share a word, in fields that are wide enough for a row's total.
  constexpr int size = rows * 32 * length, field = length <= 4 ? 8 : 16;
  constexpr int batch = rows < 32 / field ? rows : 32 / field;
  __shared__ T packed[warps][size];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const int64_t start = (int64_t(tile) * warps + warp) * size;
  const int count = extent < start ? 0 : at_most(extent - start, size);
  int passed = 0;
#pragma unroll 1
  for (int done = 0; done < count; done += batch * 32 * length) {
    Run<T, length> runs[batch] = {};
    uint32_t kept[batch] = {}, counts = 0, totals;
    const bool is_whole = done + batch * 32 * length <= count;
#pragma unroll
    for (int row = 0; row < batch && is_whole; ++row) {
      load(start + done + (32 * row + lane) * length, length, runs[row], kept[row]);
    }
#pragma unroll
    for (int row = 0; row < batch && !is_whole; ++row) {
      const int at = done + (32 * row + lane) * length;
      if (at < count) load(start + at, at_most(count - at, length), runs[row], kept[row]);
    }
#pragma unroll
    for (int row = 0; row < batch; ++row) counts |= count_ones(kept[row]) << field * row;
    const uint32_t earlier = lanes_before(counts, totals), mask = (1u << field) - 1;
#pragma unroll
    for (int row = 0; row < batch; ++row) {
      T* next = packed[warp] + passed + (earlier >> field * row & mask);
#pragma unroll
      for (int n = 0; n < length; ++n) {
        if (kept[row] >> n & 1) *next++ = runs[row].at[n];
      }
      passed += totals >> field * row & mask;
    }
  }
  Prefix<int> before = {};
  const auto plus = [](int a, int b) { return a + b; };
  const int last = board.join_warps<warps>(tile, passed, before, plus);
  const auto write = [&](int first, int how_many, auto element) {
    const auto write_run = [&](int k, int some) {
      Run<T, length> run = {};
#pragma unroll
      for (int n = 0; n < length; ++n) {
        if (n < some) run.at[n] = element(k + n);
      }
      store(first + k, some, run);
    };
    const int head = at_most(-first & 31, how_many);  // after these, the runs are aligned
    if (lane < head) write_run(lane, 1);
    int k = head + lane * length;
    for (; k + length <= how_many; k += 32 * length) write_run(k, length);
    if (k < how_many) write_run(k, how_many - k);
  };
  write(last - passed, passed, [&](int k) { return packed[warp][k]; });
  if (count == passed) return last;
  write(int(extent - start - count) + last, count - passed, [](int) { return T{}; });
  return last;
}
