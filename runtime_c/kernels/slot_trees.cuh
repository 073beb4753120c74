// `scatter` with an operator whose order matters. Once the elements are sorted by slot, the trees
// of all slots grow together, by several levels in each launch. If the values are rows, each of
// their cells has a tree of its own.

// piece: tree_of_leaves
// The tree of `leaf(k)` for `k` below `count`, which is from 1 to `most`, in one thread.
template <int most, class T, class Leaf, class Combine>
__device__ __forceinline__ T tree_of_leaves(int count, Leaf leaf, Combine combine) {
  constexpr int group = 8, height = 3;  // a group's loads are in flight together
  static_assert(most <= group << height);
  T waiting[height] = {};  // for each set bit of `done / group`, a subtree
#pragma unroll 1
  for (int done = 0;; done += group) {
    Run<T, group> run;
#pragma unroll
    for (int k = 0; k < group; ++k) run.at[k] = leaf(done + k < count ? done + k : done);
    T tree = register_tree(run, 1, count - done, combine);
    const bool is_last = done + group >= count;
    bool carries = true;
#pragma unroll
    for (int bit = 0; bit < height; ++bit) {
      if (carries && done / group >> bit & 1) tree = combine(waiting[bit], tree);
      else if (carries && !is_last) waiting[bit] = tree, carries = false;
    }
    if (is_last) return tree;
  }
}

// piece: SlotTrees
// One launch joins subtrees of 2^`level` elements into *chunks* of `SLOT_TREE_LEAVES` subtrees.
// There is a thread for the first chunk of each slot, and one for each aligned window of a chunk's
// length, in which at most one other chunk can begin.
template <class T>
struct SlotTrees {
  Partition sorted;
  T *below, *above;  // two subtrees for each window, as a slot's first may begin there too
  int64_t extent, slots, cells, level;

  static Bytes level_bytes(int64_t extent, int64_t chunk, int64_t cells) {
    return bytes_of<T>(2 * ceil_div(extent, chunk), cells);
  }

  static Bytes bytes(int64_t extent, int64_t slots, int64_t cells) {
    return level_bytes(extent, SLOT_TREE_LEAVES, cells) +
           level_bytes(extent, SLOT_TREE_LEAVES * SLOT_TREE_LEAVES, cells) +
           Partition::bytes(extent, slots);
  }

  // `words` are the values, if they travel through the sort instead of their positions.
  static SlotTrees start(Context& ctx, Arena arena, const int32_t* targets, const void* words,
                         int64_t extent, int64_t slots, int64_t cells) {
    if (extent == 0 || slots == 0 || cells == 0) return {};
    T* const first = arena.take<T>(level_bytes(extent, SLOT_TREE_LEAVES, cells));
    T* const second =
        arena.take<T>(level_bytes(extent, SLOT_TREE_LEAVES * SLOT_TREE_LEAVES, cells));
    const auto* const items = static_cast<const int32_t*>(words);
    return {Partition::of(ctx, arena, targets, items, extent, slots), second, first, extent, slots,
            cells, 0};
  }

  __host__ __device__ int64_t chunk() const { return int64_t(SLOT_TREE_LEAVES) << level; }
  __host__ __device__ int64_t threads() const {
    return (slots + ceil_div(extent, chunk())) * cells;
  }

  // Whether a slot of so many elements still waits for its tree.
  __host__ __device__ bool is_open(int64_t length) const {
    return length > (level ? 1ll << level : 0);
  }

  void climb() {
    swap_buffers(below, above);
    level += count_ones(SLOT_TREE_LEAVES - 1);
  }

  // `load(item, cell)` gives a value, and `finish(slot, cell, tree)` takes a slot's whole tree.
  template <class Load, class Combine, class Finish>
  __device__ __forceinline__ void grow(Load load, Combine combine, Finish finish) const {
    if (thread_rank() >= threads()) return;
    const int64_t task = thread_rank() / cells, cell = thread_rank() % cells;
    const int64_t window = (task - slots) * chunk();
    const auto begins = [=](int32_t start) { return start <= window; };
    const int64_t slot = task < slots ? task : count_below(sorted.starts, slots, begins) - 1;
    const int64_t start = sorted.starts[slot], end = sorted.starts[slot + 1];
    const int64_t first = task < slots ? start : window + ((start - window) & (chunk() - 1));
    if (!is_open(end - start) || first >= end || (task >= slots && first == start)) return;
    const int count = at_most(((end - first - 1) >> level) + 1, SLOT_TREE_LEAVES);
    const auto place = [&](int64_t at, int64_t height) {
      return (2 * (at >> height) + (at == start)) * cells + cell;
    };
    const auto element = [&](int k) { return load(sorted.items[first + k], cell); };
    const auto subtree = [&](int k) { return below[place(first + (int64_t(k) << level), level)]; };
    const T tree = level ? tree_of_leaves<SLOT_TREE_LEAVES, T>(count, subtree, combine)
                         : tree_of_leaves<SLOT_TREE_LEAVES, T>(count, element, combine);
    if (end - start <= chunk()) finish(slot, cell, tree);
    else above[place(first, level + count_ones(SLOT_TREE_LEAVES - 1))] = tree;
  }
};

// piece: carried_value
#include <cstring>
template <class T>
__device__ T carried_value(int32_t word) {
  T value;
  memcpy(&value, &word, sizeof value);
  return value;
}
