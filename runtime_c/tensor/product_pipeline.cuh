// Products by Hopper's `wgmma`. A block stays on its multiprocessor and takes one tile after
// another. One group of four warps brings slabs into a ring of stages, and two multiply them.

// piece: by_pipeline
#include <type_traits>
namespace tensor_cores::by_pipeline {

constexpr int group_threads = 128, threads = 3 * group_threads;

// A stage is a slab for the left operand, and one or two for the right.
struct Ring {
  static constexpr int slab_count = 12, most_stages = slab_count / 2;
  char slabs[slab_count][slab_bytes];
  Run<uint32_t, 4> patches[8][160];  // a `SumPatch` for each warp that multiplies
  uint64_t full[most_stages], empty[most_stages];  // barriers
};

// The left operand goes through registers, and may run either way. The right is read from shared
// memory, where bytes must run along `k`. If those of `b` do not, the operands change sides, and
// the instruction computes the transposed product.
template <class P>
constexpr int left_side = sizeof(typename P::Element) == 1 && !P::along_k[1];
template <class P>
constexpr bool can_take = !left_side<P> || P::along_k[0];

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define MAPAL_FIRST_64 \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19," \
  "%20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37," \
  "%38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55," \
  "%56, %57, %58, %59, %60, %61, %62, %63"
#define MAPAL_NEXT_64 \
  ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81," \
  "%82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, %98, %99," \
  "%100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, %113, %114," \
  "%115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define MAPAL_4(as, n) as(d[n]), as(d[n + 1]), as(d[n + 2]), as(d[n + 3])
#define MAPAL_16(as, n) MAPAL_4(as, n), MAPAL_4(as, n + 4), MAPAL_4(as, n + 8), MAPAL_4(as, n + 12)
#define MAPAL_64(as, n) \
  MAPAL_16(as, n), MAPAL_16(as, n + 16), MAPAL_16(as, n + 32), MAPAL_16(as, n + 48)
#define MAPAL_FACTORS \
  "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "l"(b), "n"(int(!along_k))
#define MAPAL_WGMMA(form, as, narrow_options, wide_options)                                 \
  if constexpr (slabs == 1) {                                                               \
    asm volatile("wgmma.mma_async.sync.aligned.m64n128" form " {" MAPAL_FIRST_64 "},"       \
                 "{%64, %65, %66, %67}, %68, " narrow_options ";"                           \
                 : MAPAL_64(as, 0) : MAPAL_FACTORS);                                        \
  } else {                                                                                  \
    asm volatile("wgmma.mma_async.sync.aligned.m64n256" form " {" MAPAL_FIRST_64            \
                 MAPAL_NEXT_64 "}, {%128, %129, %130, %131}, %132, " wide_options ";"       \
                 : MAPAL_64(as, 0), MAPAL_64(as, 64) : MAPAL_FACTORS);                      \
  }

// Starts adding a quarter of the depth of one or two slabs to 64 rows of sums.
template <int slabs, class Total, class T, bool along_k>
__device__ __forceinline__ void wgmma(Total* d, Run<uint32_t, 4> a, Slab<T, along_k> right,
                                      int quarter) {
  // In chunks: where it starts, the distance between boxes, and between groups of eight lines.
  const uint64_t start = (in_shared(right.lines) & 0x3ffff) / 16 + quarter * (along_k ? 2 : 128);
  constexpr uint64_t boxes = 64 * line_bytes / 16, groups = 8 * line_bytes / 16, swizzle = 1;
  const uint64_t b = start | boxes << 16 | groups << 32 | swizzle << 62;
  if constexpr (sizeof(T) == 1) {
    MAPAL_WGMMA("k32.s32.s8.s8", "+r", "1", "1")
  } else if constexpr (std::is_same_v<T, f16>) {
    MAPAL_WGMMA("k16.f32.f16.f16", "+f", "1, 1, 1, %69", "1, 1, 1, %133")
  } else {
    MAPAL_WGMMA("k16.f32.bf16.bf16", "+f", "1, 1, 1, %69", "1, 1, 1, %133")
  }
}
#undef MAPAL_WGMMA
#undef MAPAL_FACTORS
#undef MAPAL_64
#undef MAPAL_16
#undef MAPAL_4
#undef MAPAL_NEXT_64
#undef MAPAL_FIRST_64

// Keeps the compiler from moving work on these registers past the instructions that fence `wgmma`.
template <class T, int count>
__device__ __forceinline__ void pin(T (&registers)[count]) {
#pragma unroll
  for (T& each : registers) {
    if constexpr (std::is_integral_v<T>) asm volatile("" : "+r"(each)::"memory");
    else asm volatile("" : "+f"(each)::"memory");
  }
}

// Until the barrier has completed its phase for a lap of the ring. Only the lap's parity counts.
__device__ __forceinline__ void wait_for(uint64_t& barrier, uint32_t lap) {
  for (uint32_t is_over = 0; !is_over;) {
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;"
                 "selp.u32 %0, 1, 0, p; }"
                 : "=r"(is_over) : "r"(in_shared(&barrier)), "r"(lap) : "memory");
  }
}

__device__ inline void sync_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// What both roles keep track of.
template <class P>
struct Worker {
  using T = typename P::Element;
  static constexpr int left = left_side<P>, right = !left;
  using Left = Slab<T, P::along_k[left]>;
  using Right = Slab<T, P::along_k[right]>;

  const P& product;
  Ring& ring;
  int stage = 0, lap = 0;
  int64_t batch = 0, origin[2] = {};  // on the left, and on the right

  __device__ int passes() const { return ceil_div(product.depth, Left::depth); }
  __device__ char* slab(int n) const { return ring.slabs[stage * (1 + product.slabs_across) + n]; }
  __device__ void advance() {
    if (++stage * (1 + product.slabs_across) == Ring::slab_count) stage = 0, lap ^= 1;
  }
};

// Blocks come in clusters of two. As a team they take tiles that have the same slabs on the right.
template <class Role, class Visit>
__device__ __forceinline__ void each_tile_as(Role role, Visit visit) {
  const auto& product = role.product;
  const int team = product.team, width = product.slabs_across * slab_lines;
  const int64_t down = ceil_div(product.factors[Role::left].extent, slab_lines * team);
  const int64_t across = ceil_div(product.factors[Role::right].extent, width);
  for (int64_t n = blockIdx.x / team; n < down * across * product.batches; n += gridDim.x / team) {
    const TilePlace place(n, down, across);
    role.batch = place.batch;
    role.origin[0] = (place.down * team + blockIdx.x % team) * slab_lines;
    role.origin[1] = place.across * width;
    visit(role);
  }
}

// One thread orders slabs from the copy engine. What that cannot reach, the whole group fetches.
template <class P>
struct Loader : Worker<P> {
  using Base = Worker<P>;
  using Base::product, Base::ring, Base::stage, Base::origin, Base::left, Base::right, Base::slab;
  using typename Base::Left, typename Base::Right;

  // Its part in a tile is only to bring the slabs.
  template <class... Unused>
  __device__ __forceinline__ void multiply(int64_t a_start, int64_t b_start, Unused...) {
    const int64_t on_left = left ? b_start : a_start, on_right = left ? a_start : b_start;
    const int32_t left_chunk = chunk_in_map(left, on_left);
    const int32_t right_chunk = chunk_in_map(right, on_right);
    if (left_chunk >= 0 && right_chunk >= 0) {
      for (int pass = 0; pass < this->passes(); ++pass, this->advance()) {
        if (threadIdx.x > 0) continue;
        wait_until_empty();
        arrive(group_threads);
        order(left_chunk, right_chunk, pass);
      }
      return __syncwarp();
    }
    for (int pass = 0; pass < this->passes(); ++pass, this->advance()) {
      if (threadIdx.x == 0) wait_until_empty();
      __syncwarp();
      asm volatile("bar.sync 1, %0;" ::"n"(group_threads) : "memory");
      if (left_chunk < 0) fetch(Left{slab(0)}, left, on_left, origin[0], pass);
#pragma unroll 1
      for (int n = 0; right_chunk < 0 && n < product.slabs_across; ++n) {
        fetch(Right{slab(1 + n)}, right, on_right, origin[1] + n * slab_lines, pass);
      }
      asm volatile("cp.async.wait_all; fence.proxy.async.shared::cta;" ::: "memory");
      arrive(1);
      if (threadIdx.x == 0) order(left_chunk, right_chunk, pass);
    }
  }

  // A map's third axis counts chunks, so it reaches a matrix at any aligned place. Otherwise -1.
  __device__ int32_t chunk_in_map(int side, int64_t start) const {
    const bool is_reached = start % Left::chunk == 0 && uint64_t(start / Left::chunk) < INT32_MAX;
    return product.factors[side].has_map && is_reached ? start / Left::chunk : -1;
  }

  __device__ void wait_until_empty() const { wait_for(ring.empty[stage], this->lap ^ 1); }

  // A stage waits for each thread of the group, or one on behalf of all, and then for its `order`.
  __device__ void arrive(int count) const {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0], %1;"
                 ::"r"(in_shared(&ring.full[stage])), "r"(count) : "memory");
  }

  template <class S>
  __device__ __forceinline__ void fetch(S to, int side, int64_t start, int64_t x, int pass) const {
    const int64_t k = int64_t(pass) * S::depth;
    to.template fill<group_threads>(product.factors[side], start, product.depth, x, k);
  }

  // The stage is full once these bytes have come. Each block of a team orders a slab for both.
  __device__ __forceinline__ void order(int32_t left_chunk, int32_t right_chunk, int pass) const {
    const int slabs = (left_chunk >= 0) + (right_chunk >= 0) * product.slabs_across;
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                 ::"r"(in_shared(&ring.full[stage])), "r"(slabs * slab_bytes) : "memory");
    if (left_chunk >= 0) copy<false, left>(Left{slab(0)}, left_chunk, origin[0], pass);
    if (right_chunk < 0) return;
    const auto copy_right = [&](auto to_both, int n) {
      copy<to_both, right>(Right{slab(1 + n)}, right_chunk, origin[1] + n * slab_lines, pass);
    };
    if (product.team == 2) return copy_right(std::true_type{}, blockIdx.x % 2);
    copy_right(std::false_type{}, 0);
    if (product.slabs_across == 2) copy_right(std::false_type{}, 1);
  }

#define MAPAL_COPY(to_whom, operand)                                                           \
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"   \
               to_whom " [%0], [%1, {%2, %3, %4}], [%5]" operand ";"                           \
               ::"r"(in_shared(slab.lines + line * line_bytes)), "l"(product.factors[side].map), \
               "r"(along_k ? k : x + line), "r"(along_k ? x : k), "r"(chunk),                  \
               "r"(in_shared(&ring.full[stage])), "h"(uint16_t(0b11)) : "memory")

  template <bool to_both, int side, class T, bool along_k>
  __device__ __forceinline__ void copy(Slab<T, along_k> slab, int32_t chunk, uint32_t x,
                                       uint32_t pass) const {
    const uint32_t k = pass * slab.depth;
#pragma unroll
    for (int line = 0; line < slab_lines; line += slab.box_lines) {
      if constexpr (to_both) MAPAL_COPY(".multicast::cluster", ", %6");
      else MAPAL_COPY("", "");
    }
  }
#undef MAPAL_COPY
};

// Each warp has 16 rows of the tile. While one group waits, the other has the tensor cores.
template <class P>
struct Multiplier : Worker<P> {
  using Base = Worker<P>;
  using Base::product, Base::ring, Base::stage, Base::origin, Base::left, Base::right, Base::slab;
  using typename Base::Left, typename Base::Right;
  using Total = typename P::Total;

  template <class Finish, class... Results>
  __device__ __forceinline__ void multiply(int64_t, int64_t, Finish finish, Results*... arrays) {
    const int warp = (threadIdx.x - group_threads) / 32;
    Total sums[128] = {};
    if (product.slabs_across == 2) accumulate<2>(sums, warp);
    else accumulate<1>(sums, warp);
    auto& patch = reinterpret_cast<SumPatch<Total, Left, Right, left>&>(ring.patches[warp]);
    static_assert(sizeof patch == sizeof ring.patches[warp]);
    constexpr bool may_read = !std::is_empty_v<Finish>;  // it has captured something
    const int count = product.slabs_across * 4;
    patch.template hand_out<may_read>(sums, count, [&](int n, int i, int j, const auto& runs) {
      const int64_t corner[2] = {origin[0] + warp * 16, origin[1] + n * 32};
      const int64_t row = corner[left] + i, column = corner[right] + j;
      store_results(product, this->batch, row, column, runs, finish, arrays...);
    });
  }

  template <int slabs>
  __device__ __forceinline__ void accumulate(Total (&sums)[128], int warp) {
    pin(sums);
    for (int passes = this->passes(); passes > 0; --passes, this->advance()) {
      wait_for(ring.full[stage], this->lap);
      Run<uint32_t, 4> a[4];
#pragma unroll
      for (int quarter = 0; quarter < 4; ++quarter) {
        a[quarter] = Left{slab(0)}.fragment(warp * 16, quarter);
        pin(a[quarter].at);
      }
      asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
      for (int quarter = 0; quarter < 4; ++quarter) {
        wgmma<slabs>(sums, a[quarter], Right{slab(1)}, quarter);
      }
      asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
      asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
      release();
    }
    pin(sums);
  }

  // Tells each loader of the team that this warp is done with the stage.
  __device__ void release() const {
    if (const int lane = threadIdx.x % 32; lane < product.team) {
      asm volatile("{ .reg .b32 theirs; mapa.shared::cluster.u32 theirs, %0, %1;"
                   "mbarrier.arrive.shared::cluster.b64 _, [theirs]; }"
                   ::"r"(in_shared(&ring.empty[stage])), "r"(blockIdx.x % 2 ^ lane) : "memory");
    }
  }
};

template <class P, class Visit>
__device__ __forceinline__ void run(const P& product, char* memory, Visit visit) {
  Ring& ring = *reinterpret_cast<Ring*>(memory);
  if (const int stage = threadIdx.x; stage < Ring::most_stages) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %3; mbarrier.init.shared::cta.b64 [%1], %2;"
                 "fence.mbarrier_init.release.cluster; fence.proxy.async.shared::cta;"
                 ::"r"(in_shared(&ring.full[stage])), "r"(in_shared(&ring.empty[stage])),
                 "r"(8 * product.team), "n"(group_threads + 1) : "memory");
  }
  sync_cluster();
  if (threadIdx.x < group_threads) {  // the loader lends registers to the multipliers
    asm volatile("setmaxnreg.dec.sync.aligned.u32 120;");
    each_tile_as(Loader<P>{{product, ring}}, visit);
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 192;");
    each_tile_as(Multiplier<P>{{product, ring}}, visit);
  }
  sync_cluster();  // a block's barriers must outlive the other's signals to them
}
#endif

}  // namespace tensor_cores::by_pipeline
