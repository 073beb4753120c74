// Small CUDA programs for test_emulator.py. The first argument picks one, and it prints its result.
#include <cuda_runtime.h>

#include <cstdio>
#include <cstring>

// Each thread reads what its mirror image in the block wrote.
__global__ void __launch_bounds__(256) mirror(int* out, int with_barrier) {
  __shared__ int tile[256];
  const int t = threadIdx.x + blockDim.x * threadIdx.y, count = blockDim.x * blockDim.y;
  tile[t] = t + 1000 * blockIdx.y + 1;
  if (with_barrier) __syncthreads();
  out[count * blockIdx.y + t] = tile[count - 1 - t];
}

__global__ void shuffles(int* out, int width) {
  const int t = threadIdx.x;
  out[t] = __shfl_sync(~0u, t, t + 3, width);
  out[64 + t] = __shfl_up_sync(~0u, t, 2, width);
  out[128 + t] = int(__shfl_down_sync(~0u, double(t), 2, width));
  out[192 + t] = int(__shfl_xor_sync(~0u, float(t), 5, width));
}

// The halves of a warp shuffle apart, the last lanes leave early, and then the block meets.
__global__ void divergent(int* out, int) {
  __shared__ int sums[64];
  const int t = threadIdx.x;
  if (t >= 48) return;
  int sum = t;
#pragma unroll
  for (int step = 1; step < 16; step *= 2) {
    sum += __shfl_xor_sync(t % 32 < 16 ? 0xffff : 0xffff0000, sum, step);
  }
  __syncwarp();
  sums[t] = sum;
  __syncthreads();
  out[t] = sums[(t + 16) % 48];
}

__global__ void least(int* out, int) {
  __threadfence();
  atomicMin(reinterpret_cast<unsigned long long*>(out), (threadIdx.x + 5) % 64 + 7);
}

__global__ void stuck(int* out, int how) {
  if (threadIdx.x % 2) {
    __syncthreads();
  } else if (how == 0) {
    __syncthreads();
  } else {
    *out = __shfl_sync(how == 1 ? ~0u : 1u, 0, 0);
  }
}

__global__ void overrun(int* out, int at) {
  __syncthreads();
  out[at] = 1;
}

__device__ const int primes[] = {2, 3, 5};

void launch(void (*kernel)(int*, int), dim3 blocks, dim3 threads, int parameter, int shown) {
  int host[256], *out;
  void* arguments[] = {&out, &parameter};
  cudaMalloc(&out, sizeof host);
  cudaError_t error = cudaLaunchKernel(kernel, blocks, threads, arguments, 0, nullptr);
  if (!error) error = cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
  if (error) std::printf("%s", cudaGetErrorString(cudaGetLastError()));
  for (int i = 0; i < shown && !error; ++i) std::printf("%d ", host[i]);
  std::puts("");
  cudaFree(out);
}

void memory() {
  int host[4] = {0, 0, 0, 7}, *a, *b;
  void *table, *huge;
  cudaEvent_t start, stop;
  float elapsed = -1;
  cudaEventCreate(&start), cudaEventCreate(&stop), cudaEventRecord(start, nullptr);
  cudaMalloc(&a, 100), cudaMalloc(&b, 50), cudaFree(b), cudaMalloc(&b, 16);
  cudaGetSymbolAddress(&table, primes);
  cudaMemcpyAsync(a, table, 12, cudaMemcpyDeviceToDevice, nullptr);
  cudaMemsetAsync(a + 1, 0, 4, nullptr);
  cudaMemcpy(a + 2, host + 3, 4, cudaMemcpyHostToDevice);
  cudaMemcpyAsync(host, a, 16, cudaMemcpyDeviceToHost, nullptr);
  cudaStreamSynchronize(nullptr);
  cudaEventRecord(stop, nullptr), cudaEventSynchronize(stop);
  cudaEventElapsedTime(&elapsed, start, stop);
  std::printf("%d %d %d %x, offset %d, timed %d, %s\n", host[0], host[1], host[2], host[3],
              int(size_t(b) % 256), elapsed >= 0,
              cudaGetErrorString(cudaMalloc(&huge, size_t(1) << 60)));
  cudaFree(a), cudaFree(b), cudaEventDestroy(start), cudaEventDestroy(stop);
}

int main(int argc, char** argv) {
  int n = 0;
  if (argc > 2) std::sscanf(argv[2], "%d", &n);
  const auto is = [&](const char* name) { return std::strcmp(argv[1], name) == 0; };
  if (is("mirror")) launch(mirror, dim3(1, 2), dim3(10, 7), n, 140);
  if (is("shuffles")) launch(shuffles, 1, 64, n, 256);
  if (is("divergent")) launch(divergent, 3, 64, 0, 48);
  if (is("least")) launch(least, 2, 64, 0, 2);
  if (is("stuck")) launch(stuck, 1, 64, n, 0), launch(mirror, 1, 2, 1, 2);
  if (is("overrun")) launch(overrun, 1, 64, n, 0);
  if (is("shapes")) {
    launch(least, 0, 1, 0, 0);
    launch(least, dim3(1, 65536), 1, 0, 0);
    launch(least, 1, dim3(32, 33), 0, 0);
    launch(least, 1, dim3(1, 1, 65), 0, 0);
  }
  if (is("memory")) memory();
}
