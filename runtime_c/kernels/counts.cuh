// Running totals of a count in each thread, which tell it where its own elements go.

// piece: lanes_before
// The sum of `count` over the lanes before this one, and in `total` over all of them.
__device__ __forceinline__ uint32_t lanes_before(uint32_t count, uint32_t& total) {
  const int lane = threadIdx.x % 32;
  uint32_t sum = count;
#pragma unroll
  for (int step = 1; step < 32; step *= 2) {
    const uint32_t left = __shfl_up_sync(~0u, sum, step);
    if (lane >= step) sum += left;
  }
  total = from_lane(sum, 31);
  return sum - count;
}

// piece: threads_before
// The sum of `count` over the block's earlier threads, and in `total` over all of them.
__device__ __forceinline__ uint32_t threads_before(uint32_t count, uint32_t& total) {
  __shared__ uint32_t of_warp[32];
  uint32_t before = lanes_before(count, total);
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = total;
  __syncthreads();
  total = 0;
  for (unsigned warp = 0; warp < blockDim.x / 32; ++warp) {
    before += warp < threadIdx.x / 32 ? of_warp[warp] : 0;
    total += of_warp[warp];
  }
  __syncthreads();
  return before;
}
