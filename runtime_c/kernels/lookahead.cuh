// One thread's steps in order, with the loads of its sources made well before their use.

// piece: Lookahead
// A source, and the two chunks of it that a thread holds: the one in use and the next.
template <class Chunk, class Source>
struct Lookahead {
  Source source;
  decltype(source(Chunk{})) halves[2];
};

// piece: in_order
// Steps through an even number of chunks. With an exit between the halves, the compiler would delay
// each load until it is used.
template <class Chunk, bool is_wide, class Step, class... Lookaheads>
__device__ __forceinline__ void chunks_in_order(int32_t extent, Step step, Lookaheads... ahead) {
  const auto chunk = [](int32_t first) { return Chunk{first, Chunk::length, Chunk::size}; };
  ((ahead.halves[0] = ahead.source(chunk(0), is_wide)), ...);
#ifdef __CUDA_ARCH__
  asm("" : "+r"(extent));  // or a constant would remove the branch that holds the loads in place
#endif
  for (int32_t k = 0; k < extent;) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (k + Chunk::size < extent) {
        ((ahead.halves[1 - half] = ahead.source(chunk(k + Chunk::size), is_wide)), ...);
      }
#pragma unroll
      for (int n = 0; n < Chunk::size; ++n, ++k) step(k, ahead.halves[half][n]...);
    }
  }
}

template <int length, class Step, class... Operands>
__device__ __forceinline__ void run_in_order(int32_t first, Step step, Operands... operands) {
#pragma unroll
  for (int n = 0; n < length; ++n) step(first + n, operands[n]...);
}

// One thread calls `step(k, sources[k]...)` for rising `k`, and loads `slots` runs ahead.
template <int slots, int length, class Step, class... Sources>
__device__ __forceinline__ void in_order(int64_t extent, Step step, Sources... sources) {
  ((sources.start = opaque(sources.start)), ...);
  using OneRun = Share<1, length, true>;
  bool is_wide = (sources.fits(OneRun{}) && ...);
#ifdef __CUDA_ARCH__
  is_wide = __all_sync(__activemask(), is_wide);  // or the warp would run both loops in turn
#endif
  int32_t k = 0;
  if constexpr (slots > 0) {
    using Chunk = Share<slots, length, true>;
    k = int32_t(extent) & -2 * Chunk::size;
    if (k > 0 && is_wide) {
      chunks_in_order<Chunk, true>(k, step, Lookahead<Chunk, Sources>{sources, {}}...);
    } else if (k > 0) {
      chunks_in_order<Chunk, false>(k, step, Lookahead<Chunk, Sources>{sources, {}}...);
    }
  }
#pragma unroll(slots > 0 ? 1 : 2)  // without chunks this is the main loop
  for (; is_wide && k <= int32_t(extent) - length; k += length) {
    run_in_order<length>(k, step, sources(OneRun{k, length, length}, true)...);
  }
#pragma unroll 1
  for (; k < int32_t(extent); ++k) step(k, sources(Share<1, 1, true>{k, 1, 1})[0]...);
}
