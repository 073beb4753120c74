// Products by `mma.sync`, the tensor cores' instruction for one warp.

// piece: by_warps
#include <type_traits>
namespace tensor_cores::by_warps {

constexpr int threads = 256, stages = 3, shared_bytes = stages * 2 * slab_bytes;

#if __CUDA_ARCH__ >= 800
#define MAPAL_MMA(form, sum)                                                               \
  asm("mma.sync.aligned." form " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : sum(d[0]), sum(d[1]), sum(d[2]), sum(d[3])                                         \
      : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b0), "r"(b1))

// Adds a quarter of a slab's depth to 16 x 8 sums.
template <class T, class Total>
__device__ __forceinline__ void mma(Total* d, Run<uint32_t, 4> a, uint32_t b0, uint32_t b1) {
  if constexpr (sizeof(T) == 1) MAPAL_MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r");
  else if constexpr (std::is_same_v<T, f16>) MAPAL_MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f");
  else MAPAL_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
}
#undef MAPAL_MMA

// A block of eight warps takes 128 x 128 results, 32 x 64 to a warp.
template <class P>
struct Block {
  using T = typename P::Element;
  using Total = typename P::Total;
  using Left = Slab<T, P::along_k[0]>;
  using Right = Slab<T, P::along_k[1]>;

  const P& product;
  char* memory;
  int64_t batch, row, column;

  __device__ char* slab(int pass, int side) const {
    return memory + (pass % stages * 2 + side) * slab_bytes;
  }

  template <class Finish, class... Results>
  __device__ __forceinline__ void multiply(int64_t a_start, int64_t b_start, Finish finish,
                                           Results*... arrays) const {
    const int warp = threadIdx.x / 32, u = warp / 2 * 32, v = warp % 2 * 64;
    const int passes = ceil_div(product.depth, Left::depth);
    Total sums[64] = {};
    for (int pass = 1 - stages; pass < passes; ++pass) {
      asm volatile("cp.async.wait_group %0;" ::"n"(stages - 2) : "memory");
      __syncthreads();
      if (const int ahead = pass + stages - 1; ahead < passes) {
        const int64_t k = int64_t(ahead) * Left::depth, depth = product.depth;
        Left{slab(ahead, 0)}.template fill<threads>(product.factors[0], a_start, depth, row, k);
        Right{slab(ahead, 1)}.template fill<threads>(product.factors[1], b_start, depth, column, k);
      }
      asm volatile("cp.async.commit_group;" ::: "memory");
      if (pass >= 0) accumulate(sums, Left{slab(pass, 0)}, u, Right{slab(pass, 1)}, v);
    }
    __syncthreads();
    auto& patch = reinterpret_cast<SumPatch<Total, Left, Right, false>*>(memory)[warp];
    patch.template hand_out<false>(sums, 4, [&](int n, int i, int j, const auto& runs) {
      const int64_t top = row + u + n / 2 * 16, start = column + v + n % 2 * 32;
      store_results(product, batch, top + i, start + j, runs, finish, arrays...);
    });
  }

  __device__ __forceinline__ static void accumulate(Total* sums, Left left, int u, Right right,
                                                    int v) {
#pragma unroll
    for (int quarter = 0; quarter < 4; ++quarter) {
      const Run<uint32_t, 4> a[2] = {left.fragment(u, quarter), left.fragment(u + 16, quarter)};
#pragma unroll
      for (int n = 0; n < 4; ++n) {
        const Run<uint32_t, 4> b = right.fragment(v + n * 16, quarter);
#pragma unroll
        for (int m = 0; m < 2; ++m) {
          mma<T>(sums + m * 32 + n * 8, a[m], b.at[0], b.at[2]);
          mma<T>(sums + m * 32 + n * 8 + 4, a[m], b.at[1], b.at[3]);
        }
      }
    }
  }
};

template <class P, class Visit>
__device__ __forceinline__ void run(const P& product, char* memory, Visit visit) {
  const TilePlace place(blockIdx.x, ceil_div(product.factors[0].extent, slab_lines),
                        ceil_div(product.factors[1].extent, slab_lines));
  visit(Block<P>{product, memory, place.batch, place.down * slab_lines, place.across * slab_lines});
}
#endif

}  // namespace tensor_cores::by_warps
