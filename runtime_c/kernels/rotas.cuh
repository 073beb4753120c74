// A few long folds whose steps are mostly work that need not wait for the step before. Some lanes
// share a fold: each prepares some of its steps, and then they take turns to advance its state.

// piece: Rota
struct Rota {
  int lanes = 1;  // for each fold
  int64_t folds;

  // A step has `ahead` instructions that the lanes share out, and `chain` that they take in turn.
  Rota(int64_t count, int ahead, int chain) : folds(count) {
    const int processors = device_attribute(cudaDevAttrMultiProcessorCount);
    const auto time = [&](int each) {
      const double warps = double(ceil_div(blocks(each), processors));  // on the busiest scheduler
      return (warps + ROTA_IDLE_PERCENT / (100 * warps)) * (double(ahead) / each + chain);
    };
    for (int each = 2; each <= 32; ++each) lanes = time(each) < time(lanes) ? each : lanes;
  }

  int64_t blocks(int each) const {
    return at_least_one(ceil_div(folds, 32 / each * (ROTA_THREADS / 32)));
  }
  int64_t blocks() const { return folds ? blocks(lanes) : 0; }
};

// piece: RotaPlace
// Lanes past the last fold repeat it, and those that a warp has left over never get a turn.
struct RotaPlace {
  int lanes, abreast, turn;
  int64_t cell;
  bool has_result;

  __device__ explicit RotaPlace(Rota rota) : lanes(rota.lanes), abreast(32 / lanes) {
    turn = threadIdx.x % 32 / abreast;
    const int64_t own = thread_rank() / 32 * abreast + threadIdx.x % 32 % abreast;
    cell = own < rota.folds ? own : rota.folds - 1;
    has_result = turn == 0 && own < rota.folds;
  }

  // In each of `turns`, one lane calls `act()`, and the others of its fold `copy_from(that lane)`.
  // If it `is_harmless` out of turn, all lanes call it, which saves a branch.
  template <bool is_harmless, class Act, class Copy>
  __device__ __forceinline__ void in_turns(int turns, Act act, Copy copy_from) const {
    int lane = threadIdx.x % 32 % abreast;
#pragma unroll 1
    for (int now = 0; now < turns; ++now, lane += abreast) {
      if (is_harmless || now == turn) act();
      copy_from(lane);
    }
  }
};

// piece: in_rota
template <class Chunk, class Source>
struct Loaded {
  Source source;
  decltype(source(Chunk{})) values;
};

// Takes the steps from `first` on, a `Chunk` in each turn. The next loads fly during the turns.
template <class Chunk, bool is_harmless, class Copy, class Advance, class Prepare, class... Loads>
__device__ __forceinline__ void rota_passes(RotaPlace place, int32_t first, int32_t extent,
                                            bool is_wide, Copy copy_from, Advance advance,
                                            Prepare prepare, Loads... ahead) {
  constexpr int length = Chunk::size;
  const auto chunk = [&] {  // a lane without a turn repeats the last
    return Chunk{first + at_most(extent - first - length, place.turn * length), length, length};
  };
  const auto load = [&] {
    if (first >= extent) return;
    if (is_wide) ((ahead.values = ahead.source(chunk(), true)), ...);
    else ((ahead.values = ahead.source(chunk(), false)), ...);
  };
  load();
  while (first < extent) {
    const Chunk own = chunk();
    auto prepared = elements_of(own, prepare, ahead.values...);
    const int turns = at_most((extent - first) / length, place.lanes);
    first += turns * length;
    load();
    const auto take_steps = [&] {
#pragma unroll
      for (int n = 0; n < length; ++n) advance(own.first + n, prepared[n]);
    };
    place.in_turns<is_harmless>(turns, take_steps, copy_from);
  }
}

// Calls `advance(k, prepare(k, sources[k]...))` for rising `k`, each time in a lane that has the
// state. `copy_from(lane)` fetches the state from another.
template <int length, bool is_harmless, class Copy, class Advance, class Prepare, class... Sources>
__device__ __forceinline__ void in_rota(RotaPlace place, int64_t extent, Copy copy_from,
                                        Advance advance, Prepare prepare, Sources... sources) {
  using Chunk = Share<1, length, true>;
  const int32_t whole = int32_t(extent) / length * length;
  const bool is_wide = (sources.fits(Chunk{}) && ...);
  rota_passes<Chunk, is_harmless>(place, 0, whole, is_wide, copy_from, advance, prepare,
                                  Loaded<Chunk, Sources>{sources, {}}...);
  if constexpr (length > 1) {
    using One = Share<1, 1, true>;
    rota_passes<One, is_harmless>(place, whole, int32_t(extent), true, copy_from, advance, prepare,
                                  Loaded<One, Sources>{sources, {}}...);
  }
}
