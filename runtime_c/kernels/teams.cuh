// Maps whose elements, the *cells*, hold operators of their own, as work on a matrix's rows does.
// A team of threads takes each cell. All of them compute its scalars, and they share its operators.
//
// A team is some lanes of a warp, or several such *members* of a block, or several blocks, its
// *parts*. Blocks cannot wait for each other, so then the kernel is launched in phases: phase `k`
// ends when each part has its subtree of operator `k`, and later phases join those subtrees.

// piece: Teams
struct Teams {
  enum Trait {
    // Of the program:
    rereads = 1,    // a cell goes over some values twice
    stores = 2,     // its results include arrays
    scans = 4,      // so each thread needs the subtrees of all members and parts before its own
    may_trap = 8,   // so there is one part: several could not agree on the first trap
    streams = 16,   // cells differ in length
    mixed = 32,     // operators differ in length
    columns = 64,   // lanes take neighbouring cells, as those read neighbours or the same
    // Of its sizes:
    holds = 128,    // each member has at most a tile, which stays in its registers
    whole = 256,    // no tile is ragged
    warps = 512,    // each member is a warp
    alone = 1024,   // there is one member, and one part
    brief = 2048,   // so there is, and each lane takes a single run
  };

  int64_t cells;
  int traits, lanes = 1, members = 1, parts = 1, per_block = 1, phases = 1;

  // Each lane takes `slots` runs of `length` of a cell's `extent` elements at a time. A team would
  // like to have `least` threads, if they all have work, and it cannot use more than `most`.
  __host__ __device__ constexpr Teams(int64_t cell_count, int64_t extent, int slots, int length,
                                      int least, int most, int operators, int program)
      : cells(cell_count), traits(program) {
    const auto lesser = [](int64_t a, int64_t b) { return int(a < b ? a : b); };
    if (has(rereads) && !has(streams) && slots > 1 && extent <= length * TEAM_FEW_LANES) {
      traits |= brief;
    }
    const int share = has(brief) ? length : slots * length;
    const int cover = lesser(power_of_two_above(ceil_div(extent, share)), most);
    const int64_t to_fill = power_of_two_above(ceil_div(TEAM_FILL_THREADS, at_least_one(cells)));
    if (has(rereads) && !has(streams) && extent <= share * lesser(most, TEAM_MOST_THREADS)) {
      traits |= holds;
    }
    int size = has(holds) ? cover : lesser(cover, longest(to_fill, least));
    if (has(stores) && !has(columns) && size == 1 && extent > length) size = 2;  // whole sectors
    lanes = has(columns) ? 1 : lesser(size, 32);
    // A scan takes one more pass over memory if it has several members.
    const int most_abreast = !has(columns) ? 1 : has(scans) ? BLOCK_THREADS : 32;
    const int abreast = lesser(power_of_two_above(cells), most_abreast);
    const bool is_large = !has(columns) && (has(rereads) || has(scans));
    const int block = is_large ? TEAM_MOST_THREADS : BLOCK_THREADS;
    members = has(holds) ? int(at_least_one(ceil_div(extent, lanes * share)))
                         : lesser(size, block / abreast) / lanes;
    if (members == 1 || has(columns)) per_block = BLOCK_THREADS / lanes / members;
    if (cells < TEAM_FILL_THREADS / 4 / lanes / members && !has(holds) && !has(may_trap)) {
      const bool has_a_lane_each = has(scans) && !has(columns);
      parts = lesser(size / lanes / members, has_a_lane_each ? 32 : TEAM_MOST_PARTS);
    }
    // Down a column each thread joins a scan's parts alone, so its own elements must be more.
    const int64_t each = int64_t(cover) * share / members;
    while (has(scans | columns) && parts > 1 && 2 * parts > each / parts) parts /= 2;
    if (parts > 1) phases = operators + 1;
    const bool is_even = !has(streams) && !has(mixed);
    if (is_even && extent > 0 && extent % (lanes * share) == 0) traits |= whole;
    if (lanes == 32) traits |= warps;
    if (members * parts == 1) traits |= alone;
  }

  __host__ __device__ constexpr bool has(int some) const { return (traits & some) == some; }
  int threads() const { return lanes * per_block * members; }

  // One part is enough to finish scalars.
  int64_t blocks(int phase) const {
    return ceil_div(cells, per_block) * (phase == phases - 1 && !has(stores) ? 1 : parts);
  }

  // For the parts' subtrees of one operator.
  template <class T>
  __host__ __device__ Bytes scratch() const {
    return bytes_of<T>(parts > 1 ? cells * parts : 0);
  }
};

// piece: Team
#include <type_traits>
// A thread's view of its team. It takes `slots` runs of `length` elements at a time.
template <int traits, int slots, int length>
struct Team {
  static constexpr bool holds = traits & Teams::holds, may_trap = traits & Teams::may_trap;
  static constexpr bool is_across = traits & Teams::columns, is_brief = traits & Teams::brief;
  static constexpr bool is_alone = is_brief || traits & Teams::alone;
  using Part = Share<is_brief ? 1 : slots, length, bool(traits & Teams::whole), may_trap>;
  using Count = std::conditional_t<holds, int, int64_t>;

  // A member's own elements.
  struct Span {
    Count first, count, room;
  };

  Teams shape;
  const int phase;
  Arena arena;
  Lanes<Part, !holds> group;
  int seat, member, part = 0, operators = 0;
  int64_t cell;
  bool is_done;  // the thread has no cell, or nothing more to do in this phase
  HeldTrap held = {};

  __device__ Team(Teams teams, int launch = 0, Arena scratch = {})
      : shape(teams), phase(launch), arena(scratch) {
    if (is_alone) shape.members = shape.parts = 1;  // they are, but now the compiler knows
    const int lanes = is_across ? 1 : traits & Teams::warps ? 32 : shape.lanes;
    const bool may_drift = traits & (Teams::may_trap | Teams::streams) && lanes < 32;
    group = {lanes, may_drift ? ((1u << lanes) - 1) << (int(threadIdx.x % 32) & -lanes) : ~0u};
    const unsigned rank = threadIdx.x >> count_ones(lanes - 1);
    const int shift = count_ones(shape.per_block - 1);
    seat = rank & (shape.per_block - 1), member = shape.members > 1 ? rank >> shift : 0;
    unsigned block = blockIdx.x;
    if (is_split()) {
      const unsigned blocks = unsigned((shape.cells - 1) >> shift) + 1;
      part = block / blocks, block %= blocks;
    }
    cell = (int64_t(block) << shift) + seat;
    is_done = cell >= shape.cells;
  }

  __device__ bool is_split() const { return !holds && !may_trap && shape.parts > 1; }
  __device__ bool is_last_phase() const { return !is_split() || phase == shape.phases - 1; }
  __device__ bool leads_part() const { return group.lane() == 0 && member == 0; }
  __device__ bool leads() const { return leads_part() && part == 0; }

  // Member `at` of so many `members` gets a power of two of the elements, and whole tiles.
  __device__ static Span span_of(int64_t extent, int at, int members, int tile) {
    Count room = tile;
    if (!holds && extent > int64_t(tile) * members) {
      const int64_t all = int64_t(1) << (32 - leading_zeros(uint32_t(extent - 1)));
      room = Count(all >> count_ones(members - 1));
    }
    const Count rest = Count(extent) - at * room;
    return {at * room, rest < room ? rest : room, room};
  }

  __device__ Span own_span(int64_t extent) const {
    const int tile = group.tile_size();
    if (holds && Part::is_whole) return {member * tile, tile, tile};
    if (is_alone && !holds) return {0, Count(extent), Count(int64_t(1) << 32)};
    const int at = part * shape.members + member;
    return span_of(extent, at, shape.members * shape.parts, tile);
  }

  // How many members have elements, from the first of this part on.
  __device__ int busy_members(int64_t extent, Span own, int before) const {
    return int((Count(extent) + own.room - 1) >> count_ones(own.room - 1)) - before;
  }

  // A source for several operators, which costs only the first of them anything if the team holds.
  template <class Source>
  __device__ __forceinline__ auto hold(int64_t extent, Source source) const {
    if constexpr (holds) {
      const Span own = own_span(extent);
      return [values = source(group.share(own.first, own.count))](Part) { return values; };
    } else {
      return source;
    }
  }

  template <class T>
  struct Posted {
    T own;         // in lane 0
    const T* all;  // `per_block` apart, if there are several members
  };

  // Each operator has shared memory of its own, so one barrier is enough.
  template <class... Operator, class T>
  __device__ __forceinline__ Posted<T> post(T value) const {
    __shared__ T board[is_across ? BLOCK_THREADS : 32];
    if (shape.members == 1) return {value, board};
    if (group.lane() == 0) board[is_across ? threadIdx.x : member] = value;
    __syncthreads();
    return {value, board + (is_across ? seat : 0)};
  }

  template <bool is_orderless, class Group, class Source, class Combine>
  __device__ __forceinline__ auto post_tree(Group lanes, Span own, Source source, Combine combine) {
    typename decltype(source(Part{}))::Element tree{};
    if (own.count > 0) {
      tree = lanes.template tree<is_orderless>(own.first, own.count, source, combine, held.exists);
    }
    return post<Source, Combine>(tree);
  }

  // All threads get the tree of what the first `count` members posted.
  template <class T, class Combine>
  __device__ __forceinline__ T joined(Posted<T> trees, int count, Combine combine) const {
    count = at_most(count, shape.members);
    if (shape.members == 1 || count <= 0) return group.from(trees.own, 0);
    if constexpr (is_across) {
      return tree_alone(trees.all, shape.per_block, count, combine);
    } else {
      const int lane = threadIdx.x % 32;
      T tree = trees.all[lane < count ? lane : 0];
#pragma unroll
      for (int step = 1; step < 32; step *= 2) {
        if (step >= count) break;
        const T right = group.across(tree, step);
        if (lane + step < count) tree = combine(tree, right);
      }
      return group.from(tree, 0);
    }
  }

  // Where the parts of this cell keep their subtrees of the next operator, `cells` apart.
  template <class T>
  __device__ T* next_subtrees() {
    ++operators;
    return is_split() ? arena.take<T>(shape.scratch<T>()) + cell : nullptr;
  }

  // The tree of the part's elements, which ends the phase if there are other parts.
  template <class T, class Combine>
  __device__ __forceinline__ T part_tree(Posted<T> trees, int64_t extent, T* subtrees,
                                         Combine combine) {
    const int busy = busy_members(extent, own_span(extent), part * shape.members);
    const T tree = joined(trees, busy, combine);
    is_done = is_split();
    if (is_done && leads_part()) subtrees[part * shape.cells] = tree;
    return tree;
  }

  template <bool is_orderless, class T, class Source, class Combine>
  __device__ __forceinline__ T reduce(T first, int64_t extent, Source source, Combine combine) {
    T* const subtrees = next_subtrees<T>();
    const Span own = own_span(extent);
    T root;
    if (is_split() && phase >= operators) {
      const Lanes<Share<4, is_across ? 4 : 1>, true> lanes{group.lanes, group.mask};
      const int count = int(ceil_div(busy_members(extent, own, 0), shape.members));
      const Span span = span_of(count, member, shape.members, lanes.tile_size());
      const auto trees = post_tree<false>(lanes, span, strided(subtrees, shape.cells), combine);
      root = joined(trees, busy_members(count, span, 0), combine);
    } else {
      const auto trees = post_tree<is_orderless>(group, own, source, combine);
      root = part_tree(trees, extent, subtrees, combine);
    }
    return extent > 0 ? combine(first, root) : first;
  }

  template <class Source, class... Arrays>
  __device__ __forceinline__ void store(int64_t extent, Source source, Arrays... arrays) {
    const Span own = own_span(extent);
    for (Count done = 0; is_last_phase() && done < own.count; done += group.tile_size()) {
      const Part share = group.share(own.first + done, own.count - done);
      store_values(share, source(share), arrays...);
      if (holds || group.any_trapped(held.exists)) break;
    }
  }
};

// piece: hold_traps record_first_trap
// Until `record_first_trap`, the record's `element` is a position within an operator.
template <class Team>
__device__ void hold_traps(Team& team, Traps& traps) {
  traps.held = &team.held;
}

// Tells whether any thread of the team has trapped.
template <class Team>
__device__ __forceinline__ bool record_first_trap(Team& team, Traps& traps) {
  const HeldTrap& own = team.held;
  const int members = team.shape.members;
  traps.held = nullptr, traps.element = team.cell;
  if (members == 1 && !team.group.any_trapped(own.exists)) return false;
  const auto lesser = [](uint32_t a, uint32_t b) { return a < b ? a : b; };
  uint32_t first = own.exists ? own.position : UINT32_MAX;
  for (int step = 1; step < team.group.lanes; step *= 2) {
    first = lesser(first, team.group.across(first, step));
  }
  if (members > 1) __syncthreads();  // the last operator's positions have been read
  first = team.joined(team.post(first), members, lesser);
  if (own.exists && own.position == first) traps.record(own.trap);
  return first != UINT32_MAX;
}
