// Neighbouring lanes of a warp reduce a span of a source together, a tile at a time. Tiles and
// spans are aligned powers of two, and so subtrees of the language's order.

// piece: Lanes
// `Part` is each lane's share of a tile. Without `loops`, a span is at most one tile.
template <class Part, bool loops>
struct Lanes {
  int lanes;      // a power of two, up to 32
  unsigned mask;  // those of the warp that keep in step with them

  __device__ int lane() const { return threadIdx.x & (lanes - 1); }
  __device__ int tile_size() const { return lanes * Part::size; }

  template <class T>
  __device__ __forceinline__ T from(T value, int other) const {
    if (lanes == 1) return value;
    return from_lane(value, (threadIdx.x & -lanes) + (other & (lanes - 1)), mask);
  }

  // The value of the lane whose number differs in the bit `step`.
  template <class T>
  __device__ __forceinline__ T across(T value, int step) const {
    return shuffled(value, [&](uint32_t word) { return __shfl_xor_sync(mask, word, step); });
  }

  __device__ bool any_trapped(bool has_trapped) const {
    return Part::may_trap && __any_sync(mask, has_trapped);
  }

  // The lane's share of the tile at `first`, when `count` elements start there.
  template <class Count>
  __device__ Part share(Count first, Count count) const {
    const int own = lane() * Part::length, size = tile_size();
    return {first + own, lanes * Part::length, count < size ? int(count) - own : size};
  }

  // Lane 0 gets the tree of `count` elements, at least one. It may end early after a trap.
  template <bool is_orderless, class Count, class Source, class Combine>
  __device__ __forceinline__ auto tree(Count first, Count count, Source source, Combine combine,
                                       const bool& has_trapped = false) const {
    using T = typename decltype(source(Part{}))::Element;
    T subtrees[loops && !is_orderless ? 32 : 1];
    int depth = 0;
    for (uint32_t tile = 0;; ++tile, first += tile_size(), count -= tile_size()) {
      const auto values = source(share(first, count));
      T top = Part::is_whole || (Part::slots > 1 && count >= tile_size())
                  ? tile_tree<is_orderless, true>(values, 0, combine)
                  : tile_tree<is_orderless, false>(values, at_most(count, tile_size()), combine);
      const bool is_last = !loops || count <= tile_size() || any_trapped(has_trapped);
      if constexpr (is_orderless) {
        if (tile > 0) top = combine(subtrees[0], top);
        subtrees[0] = top;
      } else if constexpr (loops) {
        int joins = is_last ? depth : count_ones(tile & ~(tile + 1));
#pragma unroll 1
        for (; joins > 0; --joins) top = combine(subtrees[--depth], top);
        if (!is_last) subtrees[depth++] = top;
      }
      if (is_last) return top;
    }
  }

  template <bool is_orderless, bool is_whole, class T, class Combine>
  __device__ __forceinline__ T tile_tree(const Values<T, Part>& values, int count,
                                         Combine combine) const {
    constexpr int slots = Part::slots, length = Part::length;
    // Where order does not matter a lane joins its own runs first, and shuffles only one value.
    constexpr int shuffles = is_orderless ? 1 : slots;
    const int gap = lanes * length, own = count - lane() * length;
    Run<T, slots> runs;
    const auto of_runs = [&](int existing) {
      return register_tree(runs, is_whole ? 1 : gap, is_whole ? slots : existing, combine);
    };
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) {
      const int existing = is_whole ? length : own - slot * gap;
      runs.at[slot] = register_tree(values.run[slot], 1, existing, combine);
    }
    if (is_orderless) runs.at[0] = of_runs(own);
#pragma unroll
    for (int step = 1; step < 32; step *= 2) {
      if (step >= lanes) break;
#pragma unroll
      for (int slot = 0; slot < shuffles; ++slot) {
        const T right = across(runs.at[slot], step);
        const bool exists = is_whole || slot * gap + step * length < own;
        if (exists) runs.at[slot] = combine(runs.at[slot], right);
      }
    }
    return is_orderless ? runs.at[0] : of_runs(count);
  }
};

// piece: tree_alone
// One thread's tree of `count` values, at least one, which lie `stride` apart.
template <class T, class Combine>
__device__ __forceinline__ T tree_alone(const T* values, int64_t stride, int count,
                                        Combine combine) {
  const Lanes<Share<4, 4>, true> alone{1, 0};
  return alone.template tree<false>(0, count, strided(values, stride), combine);
}
