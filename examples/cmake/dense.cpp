// A dense layer in which Mapal and cuBLAS take turns on one stream and on the same buffers.
// No array is ever on the host, and the host waits once, for the count of errors at the end.
#include <cublas_v2.h>
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <memory>

#include "layer.h"

namespace {

void require(bool is_well, const char* cause) {
  if (is_well) return;
  std::fprintf(stderr, "%s\n", cause);
  std::exit(MAPAL_BROKEN);
}

void check(cudaError_t error) { require(error == cudaSuccess, cudaGetErrorString(error)); }
void check(cublasStatus_t status) { require(!status, cublasGetStatusString(status)); }

template <class T>
auto on_device(size_t count) {
  T* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(T)));
  return std::unique_ptr<T, decltype(&cudaFree)>(memory, cudaFree);
}

}  // namespace

int main() {
  constexpr int m = 1000, k = 300, n = 500;
  const auto x = on_device<float>(m * k), w = on_device<float>(k * n), bias = on_device<float>(n);
  const auto z = on_device<float>(m * n), y = on_device<float>(m * n);
  const auto errors = on_device<int32_t>(1);

  cudaStream_t stream;
  cublasHandle_t cublas;
  layer_context* layer;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  check(cublasCreate(&cublas));
  check(cublasSetStream(cublas, stream));
  require(layer_context_create(&layer) == MAPAL_OK, "out of memory");
  const auto run = [&](int status) { require(status == MAPAL_OK, layer_context_error(layer)); };

  run(layer_pattern(layer, stream, m, k, x.get()));
  run(layer_pattern(layer, stream, k, n, w.get()));
  run(layer_pattern(layer, stream, 1, n, bias.get()));
  // cuBLAS is column-major, so the row-major z = x w is its w x.
  const float one = 1, zero = 0;
  check(cublasSgemm(cublas, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one, w.get(), n, x.get(), k, &zero,
                    z.get(), n));
  run(layer_activate(layer, stream, m, n, z.get(), bias.get(), y.get()));
  run(layer_errors(layer, stream, m, k, n, x.get(), w.get(), bias.get(), y.get(), errors.get()));

  int32_t count = -1;
  check(cudaMemcpyAsync(&count, errors.get(), sizeof count, cudaMemcpyDeviceToHost, stream));
  check(cudaStreamSynchronize(stream));
  std::printf("%d of %d elements differ\n", count, m * n);

  layer_context_destroy(layer);
  check(cublasDestroy(cublas));
  check(cudaStreamDestroy(stream));
  return count != 0;
}
