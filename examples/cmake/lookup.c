// Calls Mapal from C, meets a trap, and carries on with the same context.
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>

#include "layer.h"

static void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  fprintf(stderr, "CUDA failed: %s\n", cudaGetErrorString(error));
  exit(MAPAL_BROKEN);
}

int main(void) {
  const float table[4] = {0.5f, 1.5f, 2.5f, 3.5f};
  const int32_t requests[2][3] = {{3, 9, 0}, {3, 1, 0}};
  float found[3], *device_table, *device_found;
  int32_t* device_ids;
  check(cudaMalloc((void**)&device_table, sizeof table));
  check(cudaMalloc((void**)&device_ids, sizeof requests[0]));
  check(cudaMalloc((void**)&device_found, sizeof found));
  check(cudaMemcpy(device_table, table, sizeof table, cudaMemcpyHostToDevice));

  layer_context* context;
  if (layer_context_create(&context) != MAPAL_OK) return MAPAL_BROKEN;
  for (int k = 0; k < 2; ++k) {
    check(cudaMemcpy(device_ids, requests[k], sizeof requests[k], cudaMemcpyHostToDevice));
    const int status = layer_lookup(context, NULL, 4, 3, device_table, device_ids, device_found);
    if (status != MAPAL_OK) {
      printf("%d: %s\n", status, layer_context_error(context));
      continue;
    }
    check(cudaMemcpy(found, device_found, sizeof found, cudaMemcpyDeviceToHost));
    printf("%g %g %g\n", found[0], found[1], found[2]);
  }
  layer_context_destroy(context);
  check(cudaFree(device_table));
  check(cudaFree(device_ids));
  check(cudaFree(device_found));
  return 0;
}
