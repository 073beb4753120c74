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
template <class T, class Key>
__global__ void make_sort_keys(const T* numbers, Key* keys, int32_t* positions, int64_t count) {
  const int64_t k = thread_rank();
  if (k >= count) return;
  if (keys) keys[k] = sort_key(numbers[k]);
  if (positions) positions[k] = int32_t(k);
}

template <class Key>
__global__ void floats_from_sort_keys(Key* keys, int64_t count) {
  const int64_t k = thread_rank();
  const Key sign = Key(1) << (8 * sizeof(Key) - 1);
  if (k < count) keys[k] = keys[k] & sign ? keys[k] ^ sign : ~keys[k];
}

// CUB's radix sort. It orders the zeros and NaNs in another way, so floats go through their keys.
template <class T, bool gives_positions>
struct RadixSort {
  using Key = decltype(sort_key(T{}));
  using Result = std::conditional_t<gives_positions, int32_t, T>;
  static constexpr bool is_mapped = std::is_floating_point_v<T>;

  static Bytes scratch(int64_t count) {
    return bytes_of<Key>(count) * (is_mapped + gives_positions) +
           bytes_of<int32_t>(count) * gives_positions + bytes_of<char>(bytes_for_cub(count));
  }

  static void run(Context& ctx, Arena arena, const T* numbers, Result* result, int64_t count) {
    if (count == 0) return;
    const int64_t blocks = ceil_div(count, 256);
    Key* const mapped = is_mapped ? arena.take<Key>(bytes_of<Key>(count)) : nullptr;
    Key* sorted = reinterpret_cast<Key*>(result);
    int32_t* positions = nullptr;
    if (gives_positions) {
      sorted = arena.take<Key>(bytes_of<Key>(count));
      positions = arena.take<int32_t>(bytes_of<int32_t>(count));
    }
    if (mapped || positions) {
      launch_kernel(ctx, "make_sort_keys", make_sort_keys<T, Key>, blocks, 256, numbers, mapped,
                    positions, count);
    }
    const Key* const keys = mapped ? mapped : reinterpret_cast<const Key*>(numbers);
    size_t bytes = bytes_for_cub(count);
    launching(ctx, "cub_radix_sort", [&] {
      return call_cub(arena.next, bytes, keys, sorted, positions, result, count, ctx.stream);
    });
    if constexpr (is_mapped && !gives_positions) {
      launch_kernel(ctx, "floats_from_sort_keys", floats_from_sort_keys<Key>, blocks, 256, sorted,
                    count);
    }
  }

  static size_t bytes_for_cub(int64_t count) {
    size_t bytes = 0;
    check_cuda(call_cub(nullptr, bytes, nullptr, nullptr, nullptr, nullptr, count, nullptr),
               "cub::DeviceRadixSort");
    return bytes;
  }

  static cudaError_t call_cub(void* scratch, size_t& bytes, const Key* keys, Key* sorted,
                              [[maybe_unused]] const int32_t* positions,
                              [[maybe_unused]] Result* order, int64_t count, cudaStream_t stream) {
    using Cub = cub::DeviceRadixSort;
    constexpr int bits = 8 * sizeof(Key);
    if constexpr (gives_positions) {
      return Cub::SortPairs(scratch, bytes, keys, sorted, positions, order, int(count), 0, bits,
                            stream);
    } else {
      return Cub::SortKeys(scratch, bytes, keys, sorted, int(count), 0, bits, stream);
    }
  }
};
