// How a product's factors reach the tensor cores, and how its sums leave them.

// piece: tensor_cores
namespace tensor_cores {

constexpr int slab_lines = 128, line_bytes = 128, slab_bytes = slab_lines * line_bytes;

#if __CUDA_ARCH__ >= 800
__device__ inline uint32_t in_shared(const void* pointer) {
  return uint32_t(__cvta_generic_to_shared(pointer));
}

// `depth` steps of 128 rows or columns of a factor, in shared memory. It is made of lines of 128
// bytes that run the way the factor does. Their chunks of 16 bytes are permuted to spread a column
// over all banks, which the copy engine and `wgmma` know as the 128-byte swizzle.
template <class T, bool along_k>
struct Slab {
  static constexpr int depth = line_bytes / sizeof(T), chunk = 16 / sizeof(T);
  // The lines of a box come from consecutive rows. The next box has the rows' next bytes.
  static constexpr int box_lines = along_k ? slab_lines : depth;
  // `ldmatrix` transposes pairs of bytes, so that even `x` come before odd ones.
  static constexpr bool is_interleaved = sizeof(T) == 1 && !along_k;

  char* lines;

  __device__ char* chunk_at(int line, int n) const {
    return lines + line * line_bytes + (n ^ line % 8) * 16;
  }

  __device__ uint32_t at(int x, int k) const {
    return in_shared(along_k ? chunk_at(x, k / chunk)
                             : chunk_at(x / depth * depth + k, x % depth / chunk));
  }

  // The `x` that is `n`th of a fragment's 16.
  __device__ static int place(int n) { return is_interleaved ? n % 8 * 2 + n / 8 : n; }

  // A warp's operand for one instruction: 16 rows or columns from `x`, and a quarter of the depth.
  __device__ __forceinline__ Run<uint32_t, 4> fragment(int x, int quarter) const {
    const int lane = threadIdx.x % 32, row = lane % 8, odd = lane / 8 % 2;
    const int k = (quarter * 2 + lane / 16) * chunk;
    uint32_t a, b, c, d;
    if constexpr (along_k) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(at(x + lane % 16, k)) : "memory");
    } else {
      // With bytes, a lane gets its four steps as two pairs, in an order that meets no bank twice.
      const uint32_t from = is_interleaved ? at(x, k + row / 2 * 4 + row % 2 + (odd ^ row / 4) * 2)
                                           : at(x + odd * 8, k + row);
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(from) : "memory");
    }
    const uint32_t evens = lane % 4 < 2 ? 0x6420 : 0x2064, odds = evens + 0x1111;
    if (!is_interleaved) return {{a, b, c, d}};
    return {{__byte_perm(a, b, evens), __byte_perm(a, b, odds), __byte_perm(c, d, evens),
             __byte_perm(c, d, odds)}};
  }

  // The first `threads` threads copy from (`x`, `k`) on, with zeros past the edges. Some of the
  // copies are asynchronous.
  template <int threads>
  __device__ __forceinline__ void fill(const ProductFactor<T>& factor, int64_t start, int64_t steps,
                                       int64_t x, int64_t k) const {
    // This thread's first chunk: `u` is its place along a line, and `v` the line.
    const int64_t u = (along_k ? k : x) + threadIdx.x % 8 * chunk;
    const int64_t v = (along_k ? x : k) + threadIdx.x / 8;
    const int64_t stride = along_k ? factor.k_stride : factor.x_stride;
    const int64_t pitch = along_k ? factor.x_stride : factor.k_stride;
    const Chunks<threads / 8> chunks{factor.array + (start + u * stride + v * pitch), pitch,
                                     clamped((along_k ? steps : factor.extent) - u),
                                     clamped((along_k ? factor.extent : steps) - v),
                                     chunk_at(threadIdx.x / 8, threadIdx.x % 8)};
    if (stride == 1 && pitch % chunk == 0 && is_whole_run<chunk>(chunks.first, chunk)) {
      chunks.copy_aligned(factor.array + start);
    } else {
      chunks.copy_unaligned(stride, v == 0);
    }
  }

 private:
  __device__ static int clamped(int64_t count) { return count < 0 ? 0 : at_most(count, 256); }

  // One thread's share of a slab: a chunk in every `gap`th line.
  template <int gap>
  struct Chunks {
    static constexpr int count = slab_lines / gap;

    const T* first;
    int64_t pitch;
    int length, rows;  // what is left of the matrix from `first` on
    char* target;

    __device__ static int row(int n) { return n * gap % box_lines; }
    __device__ static int ahead(int n) { return n * gap / box_lines * depth; }
    __device__ const T* from(int n) const { return first + row(n) * pitch + ahead(n); }
    __device__ char* to(int n) const { return target + n * gap * line_bytes; }
    __device__ int bytes(int n) const {
      return row(n) < rows ? min(max(length - ahead(n), 0), chunk) * sizeof(T) : 0;
    }

    // A copy of no bytes only writes zeros, but its source must still be `anywhere` in the array.
    __device__ __forceinline__ void copy_aligned(const T* anywhere) const {
#pragma unroll
      for (int n = 0; n < count; ++n) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(in_shared(to(n))),
                     "l"(bytes(n) ? from(n) : anywhere), "r"(bytes(n)) : "memory");
      }
    }

    // A chunk of an inner row is read as the five aligned words that cover it, which cannot leave
    // the array, as rows lie before and after. Any other is read an element at a time.
    __device__ __forceinline__ void copy_unaligned(int64_t stride, bool is_first_row) const {
      const int skew = reinterpret_cast<uintptr_t>(first) % 4;
      const int inner_rows = stride == 1 && pitch >= 2 * chunk ? rows - 1 : 0;
      const auto is_inner = [&](int n) { return row(n) < inner_rows && (row(n) || !is_first_row); };
      uint32_t words[count][5];
#pragma unroll
      for (int n = 0; n < count; ++n) {
        const auto* aligned = reinterpret_cast<const uint32_t*>(uintptr_t(from(n)) - skew);
#pragma unroll
        for (int w = 0; w < 5; ++w) words[n][w] = is_inner(n) && bytes(n) ? __ldg(aligned + w) : 0;
      }
#pragma unroll
      for (int n = 0; n < count; ++n) {
        Run<uint32_t, 4> run;
#pragma unroll
        for (int w = 0; w < 4; ++w) {
          const uint32_t wanted = __funnelshift_lc(~0u, 0, max(8 * bytes(n) - 32 * w, 0));
          run.at[w] = __funnelshift_r(words[n][w], words[n][w + 1], 8 * skew) & wanted;
        }
        *reinterpret_cast<Run<uint32_t, 4>*>(to(n)) = run;
      }
      if (!is_first_row && inner_rows > row(count - 1)) return;
#pragma unroll 1
      for (int n = 0; n < count; ++n) {
        const T* const source = first + row(n) * pitch + ahead(n) * stride;
#pragma unroll 4
        for (int e = 0; e < (is_inner(n) ? 0 : bytes(n) / int(sizeof(T))); ++e) {
          reinterpret_cast<T*>(to(n))[e] = source[e * stride];
        }
      }
    }
  };
};

// Where a tile is. Tiles are numbered down each column of a band of rows, one band after another.
struct TilePlace {
  int64_t batch, down, across;

  __device__ TilePlace(uint64_t number, uint64_t tiles_down, uint64_t tiles_across) {
    constexpr uint64_t band = MMA_BAND_TILES;
    batch = number / (tiles_down * tiles_across);
    const uint64_t within = number - batch * tiles_down * tiles_across;
    const uint64_t top = within / (band * tiles_across) * band, rest = within - top * tiles_across;
    const uint64_t height = min(band, tiles_down - top);
    across = rest / height, down = top + rest - across * height;
  }
};

// A warp's sums come in patches of 16 by 32, scattered over its lanes. Through shared memory each
// lane gets neighbours in a row. `is_turned` if the instruction's rows are the result's columns.
template <class Total, class Left, class Right, bool is_turned>
struct SumPatch {
  static constexpr int runs = is_turned ? 4 : 8;  // in a row
  Run<Total, 4> cells[128 / runs][runs + runs / 4];  // the spare runs spread writes over banks

  // Every lane calls `store(patch, row, column, sums)` for `count` patches, a power of two.
  // Warps that start apart find a row of biases cached by each other, but store a little slower.
  template <bool start_apart, int most, class Store>
  __device__ __forceinline__ void hand_out(const Total (&sums)[most], int count, Store store) {
    const int lane = threadIdx.x % 32;
#pragma unroll 1
    for (int turn = 0; turn < count; ++turn) {
      const int patch = start_apart ? (turn + threadIdx.x / 32) & (count - 1) : turn;
#pragma unroll
      for (int p = 0; p < most / 16; ++p) {  // only a constant can index registers
        if (p == patch) put(sums + 16 * p, lane);
      }
      __syncwarp();
      RowsOfSums<Total, 4, 32 / runs> own;
#pragma unroll
      for (int n = 0; n < 4; ++n) own.rows[n] = cells[(32 * n + lane) / runs][lane % runs];
      __syncwarp();
      store(patch, lane / runs, lane % runs * 4, own);
    }
  }

  __device__ __forceinline__ void put(const Total* sums, int lane) {
#pragma unroll
    for (int n = 0; n < 16; ++n) {
      const int u = Left::place(lane / 4 + n / 2 % 2 * 8);
      const int v = n / 8 * 16 + Right::place(n / 4 % 2 * 8 + lane % 4 * 2 + n % 2);
      reinterpret_cast<Total*>(cells[is_turned ? v : u])[is_turned ? u : v] = sums[n];
    }
  }
};
#endif

}  // namespace tensor_cores
