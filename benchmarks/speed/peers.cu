// The peers that are written in CUDA. Each takes what our C interface does, but for the context.
#include <cstdint>
#include <cub/cub.cuh>

namespace {

// Asks `algorithm` how much scratch memory it needs, and runs it. The memory is kept for next time.
template <class Algorithm>
int with_scratch(Algorithm algorithm) {
  static void* scratch = nullptr;
  static size_t capacity = 0;
  size_t bytes = 0;
  if (const cudaError_t error = algorithm(nullptr, bytes)) return error;
  if (bytes > capacity) {
    cudaFree(scratch);
    if (const cudaError_t error = cudaMalloc(&scratch, capacity = bytes)) return error;
  }
  return algorithm(scratch, bytes);
}

struct Above {
  float threshold;
  __device__ bool operator()(float x) const { return x > threshold; }
};

__global__ void escape_times(int n, int* times) {
  const int i = blockIdx.y * blockDim.y + threadIdx.y, j = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n || j >= n) return;
  const float re = 3.0f * j / n - 2.0f, im = 3.0f * i / n - 1.5f;
  float x = 0, y = 0;
  int steps = 0;
  for (; steps < 256 && x * x + y * y < 4.0f; ++steps) {
    const float next = x * x - y * y + re;
    y = 2.0f * x * y + im;
    x = next;
  }
  times[size_t(i) * n + j] = steps;
}

}  // namespace

extern "C" {

int cub_sum(cudaStream_t stream, int64_t n, const float* xs, float* total) {
  return with_scratch([=](void* scratch, size_t& bytes) {
    return cub::DeviceReduce::Sum(scratch, bytes, xs, total, int(n), stream);
  });
}

int cub_scan(cudaStream_t stream, int64_t n, const float* xs, float* totals) {
  return with_scratch([=](void* scratch, size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(scratch, bytes, xs, totals, int(n), stream);
  });
}

int cub_histogram(cudaStream_t stream, int64_t n, const uint8_t* pixels, int* counts) {
  return with_scratch([=](void* scratch, size_t& bytes) {
    return cub::DeviceHistogram::HistogramEven(scratch, bytes, pixels, counts, 257, 0, 256, int(n),
                                               stream);
  });
}

int cub_filter(cudaStream_t stream, int64_t n, const float* xs, float threshold, float* kept,
               int* count) {
  return with_scratch([=](void* scratch, size_t& bytes) {
    return cub::DeviceSelect::If(scratch, bytes, xs, kept, count, n, Above{threshold}, stream);
  });
}

int cub_sort(cudaStream_t stream, int64_t n, const float* xs, float* sorted) {
  return with_scratch([=](void* scratch, size_t& bytes) {
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, xs, sorted, int(n), 0, 32, stream);
  });
}

int plain_mandelbrot(cudaStream_t stream, int64_t n, int* times) {
  const unsigned side = 16, blocks = (n + side - 1) / side;
  escape_times<<<dim3(blocks, blocks), dim3(side, side), 0, stream>>>(int(n), times);
  return cudaGetLastError();
}
}
