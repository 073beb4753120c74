// A batch of matrix products, as every way of computing one sees it.

// piece: store_streaming store_run_fields
#include <cstring>
#include <type_traits>
// `store_run`, for results that should leave the cache before the factors do.
template <class T, int length>
__device__ __forceinline__ void store_streaming(T* first, const Run<T, length>& run, int count) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof run == 16 || sizeof run == 8) {
    std::conditional_t<sizeof run == 16, int4, int2> words;
    memcpy(&words, &run, sizeof run);
    if (is_whole_run<length>(first, count)) {
      return __stcs(reinterpret_cast<decltype(words)*>(first), words);
    }
  }
#endif
  store_run(first, run, count);
}

template <int k = 0, class Results, class T, class... Rest>
__device__ __forceinline__ void store_run_fields(const Results& results, int64_t at, int count,
                                                 T* array, Rest*... rest) {
  store_streaming(array + at, run_of_field<k>(results), count);
  if constexpr (sizeof...(rest) > 0) store_run_fields<k + 1>(results, at, count, rest...);
}

// piece: Product ProductFactor RowsOfSums store_results
// One side of a product. Its element for a row or column `x` and a step `k` is at
// `array[start + x * x_stride + k * k_stride]`, where `start` depends on the matrix of the batch.
template <class T>
struct ProductFactor {
  const T* array;
  int64_t extent, x_stride, k_stride;
  bool has_map = false;
  alignas(64) uint64_t map[16] = {};  // describes it to Hopper's copy engine
};

// `along_k` says which of a factor's strides is expected to be 1. Any strides work.
template <class T, bool a_along_k, bool b_along_k>
struct Product {
  using Element = T;
  using Total = typename MmaSum<T>::Total;
  static constexpr bool along_k[2] = {a_along_k, b_along_k};

  ProductFactor<T> factors[2];
  int64_t depth, batches;
  // The launch chooses the rest.
  bool on_tensor_cores = false;
  int slabs_across = 1, team = 1;  // a tile's width; the blocks that share its right slabs

  Product(const ProductFactor<T>& a, const ProductFactor<T>& b, int64_t steps, int64_t count)
      : factors{a, b}, depth(steps), batches(count) {}
};

// A thread's sums: `side` neighbours in each of `side` rows, which lie `gap` apart.
template <class Total, int side, int gap>
struct RowsOfSums {
  Run<Total, side> rows[side];
};

// Puts the sums from (`i`, `j`) on through `finish(i, j, sum)`, and each field of that into its
// array. Past an edge it repeats the last row or column: reads stay in range without a branch.
template <class P, int side, int gap, class Finish, class... Results>
__device__ __forceinline__ void store_results(const P& product, int64_t batch, int64_t i, int64_t j,
                                              const RowsOfSums<typename P::Total, side, gap>& sums,
                                              Finish finish, Results*... arrays) {
  const int64_t rows = product.factors[0].extent, columns = product.factors[1].extent;
  if (i >= rows || j >= columns) return;
  const int height = at_most(rows - i, side * gap), width = at_most(columns - j, side);
  Run<Fields<Results...>, side> results[side];
#pragma unroll
  for (int n = 0; n < side * side; ++n) {
    const int r = n / side, c = n % side;
    const int32_t row = i + at_most(r * gap, height - 1), column = j + at_most(c, width - 1);
    results[r].at[c] = finish(row, column, sums.rows[r].at[c]);
  }
  const int64_t first = (batch * rows + i) * columns + j;
#pragma unroll
  for (int r = 0; r < side; ++r) {
    if (r * gap < height) store_run_fields(results[r], first + r * gap * columns, width, arrays...);
  }
}
