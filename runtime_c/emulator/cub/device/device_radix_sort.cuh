// A stand-in for the part of CUB that emitted files use: a stable sort of integer keys.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

namespace cub {

struct DeviceRadixSort {
  // Like CUB's, it only reports its scratch when given none, and otherwise writes all over it.
  template <class Key, class Value>
  static cudaError_t SortPairs(void* scratch, size_t& bytes, const Key* keys, Key* sorted_keys,
                               const Value* values, Value* sorted_values, int count, int, int,
                               cudaStream_t) {
    const size_t needed = 1 + count * sizeof(Key);
    if (!scratch) return bytes = needed, cudaSuccess;
    if (bytes < needed) return cudaErrorInvalidValue;
    std::memset(scratch, 1, needed);
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return keys[a] < keys[b]; });
    for (int k = 0; k < count; ++k) {
      sorted_keys[k] = keys[order[k]];
      if (values) sorted_values[k] = values[order[k]];
    }
    return cudaSuccess;
  }

  template <class Key>
  static cudaError_t SortKeys(void* scratch, size_t& bytes, const Key* keys, Key* sorted, int count,
                              int first_bit, int end_bit, cudaStream_t stream) {
    return SortPairs<Key, int>(scratch, bytes, keys, sorted, nullptr, nullptr, count, first_bit,
                               end_bit, stream);
  }
};

}  // namespace cub
