// Chooses how a product is computed, from what the file was built for and the GPU that it meets.

// piece: each_product_tile ProductResult MAPAL_PRODUCT_BOUNDS
// The bound on a kernel's threads also tells the host whether it was built with `wgmma`.
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define MAPAL_IF_WGMMA(yes, no, ...) (tensor_cores::by_pipeline::can_take<__VA_ARGS__> ? yes : no)
#define MAPAL_PRODUCT_BOUNDS(...)                                                  \
  __launch_bounds__(MAPAL_IF_WGMMA(tensor_cores::by_pipeline::threads,             \
                                   tensor_cores::by_warps::threads, __VA_ARGS__),  \
                    MAPAL_IF_WGMMA(1, 2, __VA_ARGS__))                             \
  __cluster_dims__(MAPAL_IF_WGMMA(2, 1, __VA_ARGS__), 1, 1)
#else
#define MAPAL_PRODUCT_BOUNDS(...) __launch_bounds__(tensor_cores::by_warps::threads, 2)
#endif

// Where no tensor core gives the right bits, each thread computes one result.
template <class P>
struct ProductResult {
  const P& product;
  int64_t batch, i, j;

  template <class Finish, class... Results>
  __device__ void multiply(int64_t a_start, int64_t b_start, Finish finish,
                           Results*... arrays) const {
    const auto &a = product.factors[0], &b = product.factors[1];
    MmaSum<typename P::Element> sum;
    for (int64_t k = 0; k < product.depth; ++k) {
      sum.add_product(a.array[a_start + i * a.x_stride + k * a.k_stride],
                      b.array[b_start + j * b.x_stride + k * b.k_stride]);
    }
    const RowsOfSums<typename P::Total, 1, 1> total{{{{sum.total()}}}};
    store_results(product, batch, i, j, total, finish, arrays...);
  }
};

// Calls `visit(tile)`, which must call `tile.multiply` with where the matrices of `tile.batch`
// start, what becomes of each sum, and the arrays for that.
template <class P, class Visit>
__device__ __forceinline__ void each_product_tile(const P& product, Visit visit) {
#if __CUDA_ARCH__ >= 800
  namespace by_warps = tensor_cores::by_warps;
  extern __shared__ __align__(1024) char product_slabs[];
#endif
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  namespace by_pipeline = tensor_cores::by_pipeline;
  if constexpr (by_pipeline::can_take<P>) by_pipeline::run(product, product_slabs, visit);
  else by_warps::run(product, product_slabs, visit);
#else
#if __CUDA_ARCH__ >= 800
  if (product.on_tensor_cores) return by_warps::run(product, product_slabs, visit);
#endif
  const int64_t rows = product.factors[0].extent, columns = product.factors[1].extent;
  if (const int64_t n = thread_rank(); n < product.batches * rows * columns) {
    visit(ProductResult<P>{product, n / columns / rows, n / columns % rows, n % columns});
  }
#endif
}

// piece: launch_product
#include <type_traits>
namespace tensor_cores {

// A kernel as it was built, on the GPU that is to run it. The emulator has none of these.
struct Target {
  int built_for = 0, capability = 0;  // as in `sm_90`
  int most_threads = 0, processors = 0;
};

struct Grid {
  int64_t blocks;
  BlockShape block;
};

struct TileShape {
  int slabs_across, team;
  int time;  // that one tile takes on an H100, in proportion to the others
};

// A wide tile and a team move fewer bytes for each result, but may leave multiprocessors idle.
template <class P>
Grid for_pipeline(P& product, int processors) {
  constexpr int left = by_pipeline::left_side<P>;
  constexpr TileShape shapes[] = {{2, 2, 15}, {2, 1, 16}, {1, 1, 10}};
  const int64_t resident = processors > 2 ? processors / 2 * 2 : 2;
  int64_t blocks = 0, least_time = INT64_MAX;
  for (const auto& [slabs_across, team, time] : shapes) {
    const int64_t down = ceil_div(product.factors[left].extent, slab_lines * team) * team;
    const int64_t across = ceil_div(product.factors[!left].extent, slab_lines * slabs_across);
    const int64_t tiles = product.batches * down * across;
    if (ceil_div(tiles, resident) * time >= least_time) continue;
    least_time = ceil_div(tiles, resident) * time;
    product.slabs_across = slabs_across, product.team = team;
    blocks = tiles < resident ? tiles + tiles % 2 : resident;
  }
  return {blocks, {by_pipeline::threads, sizeof(by_pipeline::Ring)}};
}

// Sums of floats differ between generations of tensor cores, and the driver may have compiled this
// kernel's PTX for a later one. Sums of integers are exact on all.
template <class P>
Grid choose(P& product, Target target) {
  const bool is_exact = sizeof(typename P::Element) == 1 || target.capability == 90;
  product.on_tensor_cores = is_exact && target.built_for >= 80;
  if (target.most_threads == by_pipeline::threads) {
    return for_pipeline(product, target.processors);
  }
  constexpr int threads = by_warps::threads;
  const int64_t rows = product.factors[0].extent, columns = product.factors[1].extent;
  const int64_t results = product.batches * rows * columns;
  if (!product.on_tensor_cores) return {ceil_div(results, threads), threads};
  const int64_t tiles = ceil_div(rows, slab_lines) * ceil_div(columns, slab_lines);
  return {product.batches * tiles, {threads, by_warps::shared_bytes}};
}

#ifdef __CUDACC__
template <class Kernel>
Target find_target(Kernel* kernel) {
  cudaFuncAttributes built;
  check_cuda(cudaFuncGetAttributes(&built, kernel), "cudaFuncGetAttributes");
  const int major = device_attribute(cudaDevAttrComputeCapabilityMajor);
  return {built.ptxVersion, 10 * major + device_attribute(cudaDevAttrComputeCapabilityMinor),
          built.maxThreadsPerBlock, device_attribute(cudaDevAttrMultiProcessorCount)};
}

// The copy engine takes rows that start at multiples of 16 bytes. Its maps come from the driver,
// whose function is looked up so that the file links with no library but CUDA's runtime.
template <class P>
void make_maps(P& product) {
  constexpr uint32_t bytes = sizeof(typename P::Element), depth = line_bytes / bytes;
  void* found = nullptr;
  check_cuda(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &found, 12000, 0),
             "cudaGetDriverEntryPointByVersion");
  using Encode = int(void*, int, uint32_t, const void*, const uint64_t*, const uint64_t*,
                     const uint32_t*, const uint32_t*, int, int, int, int);
  for (int side = 0; side < 2 && found && product.depth > 0; ++side) {
    auto& factor = product.factors[side];
    const bool along_k = P::along_k[side];
    const int64_t stride = along_k ? factor.k_stride : factor.x_stride;
    const int64_t pitch = (along_k ? factor.x_stride : factor.k_stride) * bytes;
    if (stride != 1 || pitch <= 0 || (pitch | uintptr_t(factor.array)) % 16 != 0) continue;
    const uint64_t k = product.depth, x = factor.extent;
    const uint64_t extents[] = {along_k ? k : x, along_k ? x : k, INT32_MAX};
    const uint64_t pitches[] = {uint64_t(pitch), 16};
    const uint32_t box[] = {depth, along_k ? slab_lines : depth, 1}, steps[] = {1, 1, 1};
    constexpr int unsigned_type = bytes - 1, plain = 0, swizzle_128 = 3, fetch_128 = 2, zeros = 0;
    factor.has_map = !reinterpret_cast<Encode*>(found)(factor.map, unsigned_type, 3, factor.array,
                                                       extents, pitches, box, steps, plain,
                                                       swizzle_128, fetch_128, zeros);
  }
}
#endif

}  // namespace tensor_cores

template <class P, class... Parameters>
void launch_product(Context& ctx, const char* name, void (*kernel)(P, Parameters...),
                    const P& given, std::decay_t<Parameters>... arguments) {
  if (given.batches == 0 || given.factors[0].extent == 0 || given.factors[1].extent == 0) return;
  P product = given;
  tensor_cores::Target target;
#ifdef __CUDACC__
  target = tensor_cores::find_target(kernel);
  if (target.most_threads == tensor_cores::by_pipeline::threads) tensor_cores::make_maps(product);
#endif
  const auto [blocks, block] = tensor_cores::choose(product, target);
  launch_kernel(ctx, name, kernel, blocks, block, product, arguments...);
}
