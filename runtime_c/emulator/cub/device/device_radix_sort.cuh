// A stand-in for the part of CUB that emitted files use: a stable sort of numbers.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <vector>

namespace cub {

template <class T>
struct DoubleBuffer {
  T *current, *other;
  DoubleBuffer(T* first, T* second) : current(first), other(second) {}
  T* Current() const { return current; }
};

class DeviceRadixSort {
 public:
  template <class Key>
  static cudaError_t SortKeys(void* scratch, size_t& bytes, const Key* keys, Key* sorted, int count,
                              int, int, cudaStream_t) {
    return sort(scratch, bytes, keys, count, [&](int to, int from) { sorted[to] = keys[from]; });
  }

  template <class Key, class Value>
  static cudaError_t SortPairs(void* scratch, size_t& bytes, DoubleBuffer<Key>& keys,
                               DoubleBuffer<Value>& values, int count, int, int, cudaStream_t) {
    std::swap(keys.current, keys.other);
    std::swap(values.current, values.other);
    return sort(scratch, bytes, keys.other, count, [&](int to, int from) {
      keys.current[to] = keys.other[from], values.current[to] = values.other[from];
    });
  }

 private:
  // Like CUB's, it only reports its scratch when given none, and otherwise writes all over it.
  // It too takes the zeros as equal, and puts a NaN at the end that its sign points to.
  template <class Key, class Move>
  static cudaError_t sort(void* scratch, size_t& bytes, const Key* keys, int count, Move move) {
    const size_t needed = 1 + count;
    if (!scratch) return bytes = needed, cudaSuccess;
    if (bytes < needed) return cudaErrorInvalidValue;
    std::memset(scratch, 1, needed);
    const auto end = [](Key key) { return std::isnan(key) ? std::signbit(key) ? -1 : 1 : 0; };
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) {
      return end(keys[a]) != end(keys[b]) ? end(keys[a]) < end(keys[b]) : keys[a] < keys[b];
    });
    for (int k = 0; k < count; ++k) move(k, order[k]);
    return cudaSuccess;
  }
};

}  // namespace cub
