// A team's `scan`. The trees of parts and of members give the prefixes at both ends of each span,
// and then each member sweeps its tiles up and down.

// piece: scan_in_team
// The prefixes at both ends of a subtree. Where the second is not known, the subtree is the first,
// and the prefix that ends with it is its own tree.
template <class T>
struct Ends {
  Prefix<T> before, after;
};

// Lanes have neighbouring subtrees. Each gets the tree of the aligned block that ends with it.
template <class Group, class T, class Combine>
__device__ __forceinline__ T blocks_of_lanes(Group group, T value, Combine combine) {
#pragma unroll
  for (int step = 1; step < 32; step *= 2) {
    if (step >= group.lanes) break;
    const T left = group.across(value, step);
    if ((group.lane() + 1) % (2 * step) == 0) value = combine(left, value);
  }
  return value;
}

// From those blocks, and the ends of all the lanes' subtrees, the ends of the lane's own.
template <class Group, class T, class Combine>
__device__ __forceinline__ Ends<T> ends_of_lane(Group group, T blocks, Ends<T> all,
                                                Combine combine) {
  const int lane = group.lane();
  Prefix<T> before = all.before;
#pragma unroll
  for (int bit = 16; bit > 0; bit /= 2) {
    if (bit >= group.lanes) continue;
    const T block = group.from(blocks, (lane & -bit) - 1);
    if (lane & bit) before = {before.then(block, combine), true};
  }
  const T next = group.from(before.value, lane + 1);
  const T last = all.after.exists ? all.after.value : blocks;
  return {before, {lane < group.lanes - 1 ? next : last, true}};
}

// The ends of subtree `at`, among `count` that lie `stride` apart and have the ends `all`.
template <class Group, class T, class Combine>
__device__ __forceinline__ Ends<T> ends_by_lanes(Group group, Ends<T> all, const T* trees,
                                                 int64_t stride, int count, int at,
                                                 Combine combine) {
  const T tree = group.lane() < count ? trees[group.lane() * stride] : T{};
  const Ends<T> own = ends_of_lane(group, blocks_of_lanes(group, tree, combine), all, combine);
  return {{group.from(own.before.value, at), all.before.exists || at > 0},
          {group.from(own.after.value, at), true}};
}

// The same by one thread. A prefix takes an aligned block of subtrees for each bit of their number.
template <class T, class Combine>
__device__ Ends<T> ends_alone(Ends<T> all, const T* trees, int64_t stride, int count, int at,
                              Combine combine) {
  const auto prefix_of = [&](int some) {
    Prefix<T> prefix = all.before;
    for (int first = 0, size; first < some; first += size) {
      size = 1 << (31 - leading_zeros(uint32_t(some - first)));
      const T block = tree_alone(trees + first * stride, stride, size, combine);
      prefix = {prefix.then(block, combine), true};
    }
    return prefix;
  };
  return {prefix_of(at), at + 1 == count && all.after.exists ? all.after : prefix_of(at + 1)};
}

template <class Part, bool loops, class Span, class T, class Source, class Combine, class... Arrays>
__device__ __forceinline__ void scan_span(Lanes<Part, loops> group, Span span, Ends<T> ends,
                                          Source source, Combine combine, Arrays... arrays) {
  constexpr int slots = Part::slots, length = Part::length;
  T subtrees[loops ? 32 : 1];
  Prefix<T> prefixes[loops ? 33 : 1];  // before each of those subtrees, and before the tile
  Prefix<T> before = prefixes[0] = ends.before;
  int depth = 0;
  decltype(span.count) done = 0;
  for (uint32_t tile = 0; done < span.count; ++tile) {
    const Part share = group.share(span.first + done, span.count - done);
    auto values = source(share);
    T of_slot[slots];
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) {
      T(&run)[length] = values.run[slot].at;
      sweep_run_up(run, combine);
      run[length - 1] = blocks_of_lanes(group, run[length - 1], combine);
      of_slot[slot] = group.from(run[length - 1], group.lanes - 1);
    }
    sweep_run_up(of_slot, combine);
    T top = of_slot[slots - 1];
#pragma unroll 1
    for (int joins = count_ones(tile & ~(tile + 1)); loops && joins > 0; --joins) {
      top = combine(subtrees[--depth], top);
    }
    done += group.tile_size();
    const bool is_known = done == span.room && ends.after.exists;
    const T last = is_known ? ends.after.value : prefixes[depth].then(top, combine);
    sweep_run_down(of_slot, before, last, combine);
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) {
      T(&run)[length] = values.run[slot].at;
      const Prefix<T> after{of_slot[slot], true};
      const Ends<T> own = ends_of_lane(group, run[length - 1], Ends<T>{before, after}, combine);
      sweep_run_down(run, own.before, own.after.value, combine);
      before = after;
    }
    store_values(share, values, arrays...);
    if constexpr (loops) subtrees[depth] = top, prefixes[++depth] = before;
    else break;
  }
}

template <class Team, class Source, class Combine, class... Arrays>
__device__ __forceinline__ void scan_in_team(Team& team, int64_t extent, Source source,
                                             Combine combine, Arrays... arrays) {
  using T = typename decltype(source(typename Team::Part{}))::Element;
  T* const subtrees = team.template next_subtrees<T>();
  const bool is_own_phase = team.is_split() && team.phase == team.operators - 1;
  if (!is_own_phase && !team.is_last_phase()) return;
  const auto group = team.group;
  const auto own = team.own_span(extent);
  Ends<T> ends = {};
  const auto narrow = [&](const T* trees, int64_t stride, int count, int at) {
    if constexpr (Team::is_across) ends = ends_alone(ends, trees, stride, count, at, combine);
    else ends = ends_by_lanes(group, ends, trees, stride, count, at, combine);
  };
  const Teams& shape = team.shape;
  if (team.is_split() && !is_own_phase) narrow(subtrees, shape.cells, shape.parts, team.part);
  if (shape.members > 1 || is_own_phase) {
    const auto trees = team.template post_tree<false>(group, own, source, combine);
    if (is_own_phase) return void(team.part_tree(trees, extent, subtrees, combine));
    narrow(trees.all, shape.per_block, shape.members, team.member);
  }
  scan_span(group, own, ends, source, combine, arrays...);
}
