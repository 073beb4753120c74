// A map over short rows, such as pixels or points in space. A thread takes so many whole rows that
// together they suit wide accesses, and works on them in registers.

// piece: Bundle in_bundle
#include <cstring>
#include <type_traits>
// `cells` rows of `width` elements, in an array that is read if `T` is constant and else written.
template <int cells, int width, class T>
struct Bundle {
  using Held = Run<std::remove_const_t<T>, cells * width>;
  using Piece = Run<std::remove_const_t<T>, WIDEST_ACCESS / sizeof(T)>;
  static constexpr int pieces = sizeof(Held) / sizeof(Piece);
  T* array;
  Held held = {};

  __device__ bool fits() const { return is_whole_run<cells * width>(array, cells * width); }

  __device__ __forceinline__ void load(int64_t first) {
    if constexpr (std::is_const_v<T>) held = *reinterpret_cast<const Held*>(array + first * width);
  }

  // The warp deals its pieces out again, as memory takes half a sector at the cost of a whole one.
  __device__ __forceinline__ void store(int64_t first) const {
    if constexpr (!std::is_const_v<T>) {
      __shared__ Piece dealt[BLOCK_THREADS / 32][32 * pieces];
      Piece* const own = dealt[threadIdx.x / 32];
      const int lane = threadIdx.x % 32;
      __syncwarp();  // another array of this kind may have been here
#pragma unroll
      for (int n = 0; n < pieces; ++n) {
        Piece piece;
        memcpy(&piece, held.at + n * (sizeof piece / sizeof(T)), sizeof piece);
        own[lane * pieces + n] = piece;
      }
      __syncwarp();
      Piece* const to = reinterpret_cast<Piece*>(array + (first - lane * cells) * width);
#pragma unroll
      for (int n = 0; n < pieces; ++n) store_aligned(to[32 * n + lane].at, own[32 * n + lane]);
    }
  }

  __device__ T* row_in_memory(int64_t cell) const { return array + cell * width; }
  __device__ T* row_held(int n) { return held.at + n * width; }
};

// Calls `compute(cell, rows...)` for the thread's cells, of `count` in all.
template <int cells, class Compute, class... Bundles>
__device__ __forceinline__ void in_bundle(int64_t count, Compute compute, Bundles... bundles) {
  const int64_t first = thread_rank() * cells, of_warp = thread_rank() / 32 * 32 * cells;
  if (of_warp + 32 * cells <= count && (bundles.fits() && ...)) {
    (bundles.load(first), ...);
#pragma unroll
    for (int n = 0; n < cells; ++n) compute(first + n, bundles.row_held(n)...);
    (bundles.store(first), ...);
    return;
  }
#pragma unroll 1
  for (int n = threadIdx.x % 32; n < 32 * cells && of_warp + n < count; n += 32) {
    compute(of_warp + n, bundles.row_in_memory(of_warp + n)...);
  }
}
