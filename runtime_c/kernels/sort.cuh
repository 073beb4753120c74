// `sort` and `argsort`: ascending and stable, with -0 below +0 and NaN last.

// piece: sort_key
#include <type_traits>
// An integer in the same order as the number. All NaNs get the greatest.
template <class T>
__host__ __device__ auto sort_key(T number) {
  if constexpr (std::is_floating_point_v<T>) {
    using Key = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    const Key bits = Key(raw_bits(number)), sign = Key(1) << (8 * sizeof(T) - 1);
    return is_nan(number) ? ~Key(0) : bits & sign ? ~bits : bits | sign;
  } else {
    return number;
  }
}

// piece: from_sort_key
#include <type_traits>
template <class T, class Key>
__device__ T from_sort_key(Key key) {
  if constexpr (std::is_floating_point_v<T>) {
    const Key sign = Key(1) << (8 * sizeof(T) - 1);
    return from_bits<T>(key & sign ? key ^ sign : ~key);
  } else {
    return key;
  }
}

// piece: heap_sort
// For one thread. It needs no scratch. Items that `keys` cannot order must be alike.
template <class T, class Keys>
__host__ __device__ void heap_sort(T* items, int64_t count, Keys keys) {
  for (int64_t unsifted = count / 2; count > 1;) {
    const bool is_building = unsifted > 0;
    int64_t hole = is_building ? --unsifted : 0;
    const T item = items[is_building ? hole : --count];
    if (!is_building) items[count] = items[0];
    for (int64_t child; (child = 2 * hole + 1) < count; hole = child) {
      if (child + 1 < count && keys.precedes(items[child], items[child + 1])) ++child;
      if (!keys.precedes(item, items[child])) break;
      items[hole] = items[child];
    }
    items[hole] = item;
  }
}

// piece: sort_serially
struct ByNumber {
  template <class T>
  __host__ __device__ bool precedes(T a, T b) const { return sort_key(a) < sort_key(b); }
};

template <class T>
__host__ __device__ void sort_serially(const T* numbers, T* sorted, int64_t count) {
  for (int64_t k = 0; k < count; ++k) sorted[k] = numbers[k];
  heap_sort(sorted, count, ByNumber{});
}

// piece: argsort_serially
template <class T>
struct ByPosition {
  const T* numbers;

  __host__ __device__ bool precedes(int32_t a, int32_t b) const {
    const auto left = sort_key(numbers[a]), right = sort_key(numbers[b]);
    return left < right || (left == right && a < b);
  }
};

template <class T>
__host__ __device__ void argsort_serially(const T* numbers, int32_t* order, int64_t count) {
  for (int32_t k = 0; k < count; ++k) order[k] = k;
  heap_sort(order, count, ByPosition<T>{numbers});
}

// piece: sort_mirrored
#include <vector>
template <class T, class Result>
void sort_mirrored(void (*sort)(const T*, Result*, int64_t), Mirrored<T> numbers,
                   Mirrored<Result> result, int64_t count) {
  std::vector<T> given(count);
  std::vector<Result> sorted(count);
  for (int64_t k = 0; k < count; ++k) given[k] = numbers.get(k);
  sort(given.data(), sorted.data(), count);
  for (int64_t k = 0; k < count; ++k) result.set(k, sorted[k]);
}

// piece: RadixSort
#include <cub/device/device_radix_sort.cuh>
#include <type_traits>
// CUB leaves negative NaNs first, and the two zeros mixed. Mending that reads next to nothing when
// there are none.
struct FloatFlaws {
  unsigned nans, zeros_begin, zeros_end, negative_zeros;
};

template <class T>
__device__ bool has_sign(T number) {
  return raw_bits(number) >> (8 * sizeof(T) - 1) & 1;
}

template <class T>
__global__ void find_float_flaws(const T* sorted, int64_t count, FloatFlaws* flaws) {
  if (threadIdx.x % 32) return;
  const int warp = threadIdx.x / 32;
  const unsigned found = count_below(sorted, count, [=](T x) {
    return is_nan(x) ? has_sign(x) : warp == 1 ? less(x, T(0)) : warp == 2 && less_equal(x, T(0));
  });
  if (warp == 0) flaws->nans = found, flaws->negative_zeros = 0;
  else (warp == 1 ? flaws->zeros_begin : flaws->zeros_end) = found;
}

template <class T>
__global__ void weigh_float_flaws(const T* sorted, int64_t count, FloatFlaws* flaws, T* copy) {
  const int64_t stride = int64_t(gridDim.x) * blockDim.x, zeros_end = flaws->zeros_end;
  unsigned negative = 0;
  for (int64_t k = flaws->zeros_begin + thread_rank(); k < zeros_end; k += stride) {
    negative += has_sign(sorted[k]);
  }
  if (negative) atomicAdd(&flaws->negative_zeros, negative);
  if (!flaws->nans) return;
  for (int64_t k = thread_rank(); k < count; k += stride) copy[k] = sorted[k];
}

template <class T>
__global__ void mend_float_flaws(T* sorted, int64_t count, const FloatFlaws* found,
                                 const T* copy) {
  const auto [nans, zeros_begin, zeros_end, negative_zeros] = *found;
  const int64_t first = nans ? nans : zeros_begin;
  const int64_t end = nans ? count + nans : negative_zeros ? zeros_end : 0;
  for (int64_t k = first + thread_rank(); k < end; k += int64_t(gridDim.x) * blockDim.x) {
    const T zero = k < zeros_begin + negative_zeros ? T(-0.0) : T(0.0);
    sorted[k - nans] = zeros_begin <= k && k < zeros_end ? zero : copy[k < count ? k : k - count];
  }
}

template <class T>
struct RadixSort {
  static constexpr bool has_flaws = std::is_floating_point_v<T>;

  static Bytes scratch(int64_t count) {
    const Bytes mending = bytes_of<FloatFlaws>() + bytes_of<T>(count);
    return larger_of(bytes_of<char>(bytes_for_cub(count)), mending * has_flaws);
  }

  static void run(Context& ctx, Arena arena, const T* numbers, T* sorted, int64_t count) {
    if (count == 0) return;
    size_t bytes = bytes_for_cub(count);
    flush_launches(ctx);
    launching(ctx, "cub_radix_sort", [&] {
      return cub::DeviceRadixSort::SortKeys(arena.next, bytes, numbers, sorted, int(count), 0,
                                            8 * sizeof(T), ctx.stream);
    });
    if constexpr (has_flaws) {
      auto* const flaws = arena.take<FloatFlaws>(bytes_of<FloatFlaws>());
      T* const copy = reinterpret_cast<T*>(arena.next);
      const int64_t blocks = count < SORT_MENDERS ? ceil_div(count, 256) : SORT_MENDERS / 256;
      launch_kernel(ctx, "find_float_flaws", find_float_flaws<T>, 1, 96, sorted, count, flaws);
      launch_kernel(ctx, "weigh_float_flaws", weigh_float_flaws<T>, blocks, 256, sorted, count,
                    flaws, copy);
      launch_kernel(ctx, "mend_float_flaws", mend_float_flaws<T>, blocks, 256, sorted, count, flaws,
                    copy);
    }
  }

  static size_t bytes_for_cub(int64_t count) {
    size_t bytes = 0;
    T* const none = nullptr;
    check_cuda(cub::DeviceRadixSort::SortKeys(nullptr, bytes, none, none, int(count), 0,
                                              8 * sizeof(T), nullptr),
               "cub::DeviceRadixSort");
    return bytes;
  }
};

// piece: RadixArgsort
#include <cub/device/device_radix_sort.cuh>
template <class T, class Key>
__global__ void make_sort_keys(const T* numbers, Key* keys, int32_t* positions, int64_t count) {
  const int64_t k = thread_rank();
  if (k < count) keys[k] = sort_key(numbers[k]), positions[k] = int32_t(k);
}

template <class T>
struct RadixArgsort {
  using Key = decltype(sort_key(T{}));

  static Bytes scratch(int64_t count) {
    return bytes_of<Key>(count) * 2 + bytes_of<int32_t>(count) +
           bytes_of<char>(bytes_for_cub(count));
  }

  // Keys and positions each go back and forth between two buffers, a byte of the key at a time.
  static void run(Context& ctx, Arena arena, const T* numbers, int32_t* order, int64_t count) {
    if (count == 0) return;
    Key* const first = arena.take<Key>(bytes_of<Key>(count));
    cub::DoubleBuffer<Key> keys(first, arena.take<Key>(bytes_of<Key>(count)));
    cub::DoubleBuffer<int32_t> positions(order, arena.take<int32_t>(bytes_of<int32_t>(count)));
    launch_kernel(ctx, "make_sort_keys", make_sort_keys<T, Key>, ceil_div(count, 256), 256, numbers,
                  first, order, count);
    size_t bytes = bytes_for_cub(count);
    flush_launches(ctx);
    launching(ctx, "cub_radix_sort", [&] {
      return cub::DeviceRadixSort::SortPairs(arena.next, bytes, keys, positions, int(count), 0,
                                             8 * sizeof(Key), ctx.stream);
    });
    copy_on_device(ctx, order, positions.Current(), count);
  }

  static size_t bytes_for_cub(int64_t count) {
    size_t bytes = 0;
    cub::DoubleBuffer<Key> keys(nullptr, nullptr);
    cub::DoubleBuffer<int32_t> positions(nullptr, nullptr);
    check_cuda(cub::DeviceRadixSort::SortPairs(nullptr, bytes, keys, positions, int(count), 0,
                                               8 * sizeof(Key), nullptr),
               "cub::DeviceRadixSort");
    return bytes;
  }
};
