// A long fold whose operator allows no regrouping. One thread does every step, at the latency of
// its arithmetic, because its elements are always waiting for it in shared memory.

// piece: relay_fold
// Thread 0 calls `advance(k, element)` in order. The `feeders` after its warp call `load`.
template <class T, int feeders, int rows, int length, class Load, class Advance>
__device__ void relay_fold(int64_t extent, Load load, Advance advance) {
  constexpr int runs = feeders * rows, size = runs * length;
  __shared__ Run<T, length> halves[2][runs];
  int half = 0;
  for (int64_t first = -size; first < extent; first += size, half ^= 1) {
    if (threadIdx.x >= 32) {
      for (int k = threadIdx.x - 32; k < runs; k += feeders) {
        const int64_t at = first + size + k * length;
        Run<T, length> run = {};
        if (at < extent) load(at, at_most(extent - at, length), run);
        halves[half ^ 1][k] = run;
      }
    } else if (threadIdx.x == 0 && first >= 0) {
      const int count = at_most(extent - first, size);
#pragma unroll 32
      for (int k = 0; k < count / length; ++k) {
        const Run<T, length> run = halves[half][k];
#pragma unroll
        for (int n = 0; n < length; ++n) advance(first + k * length + n, run.at[n]);
      }
      for (int k = count - count % length; k < count; ++k) {
        advance(first + k, halves[half][k / length].at[k % length]);
      }
    }
    __syncthreads();
  }
}
