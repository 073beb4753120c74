
// Appended to each timed unit. The linker's `--wrap` sends the unit's allocations through here.
extern "C" {
size_t allocated_bytes = 0;

cudaError_t __real_cudaMalloc(void** memory, size_t bytes);

cudaError_t __wrap_cudaMalloc(void** memory, size_t bytes) {
  allocated_bytes += bytes;
  return __real_cudaMalloc(memory, bytes);
}
}
