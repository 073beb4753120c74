// Copies to shared memory that go on while the thread does other work.

// piece: copy_ahead end_copy_group await_copy_groups
// Starts a copy of 4, 8 or 16 bytes to shared memory, if `wanted`. An older GPU makes it at once.
template <class T>
__device__ __forceinline__ void copy_ahead(T* to, const T* from, bool wanted) {
#if __CUDA_ARCH__ >= 800
  const auto place = uint32_t(__cvta_generic_to_shared(to));
  if constexpr (sizeof(T) == 16) {  // these stream through rows, so L2 may fetch whole lines
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0;"
                 "@p cp.async.ca.shared.global.L2::128B [%0], [%1], 16; }"
                 :: "r"(place), "l"(from), "r"(int(wanted)) : "memory");
  } else {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %3, 0;"
                 "@p cp.async.ca.shared.global [%0], [%1], %2; }"
                 :: "r"(place), "l"(from), "n"(sizeof(T)), "r"(int(wanted)) : "memory");
  }
#else
  if (wanted) *to = *from;
#endif
}

__device__ __forceinline__ void end_copy_group() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits for all but the thread's last `pending` groups.
template <int pending>
__device__ __forceinline__ void await_copy_groups() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" :: "n"(pending) : "memory");
#endif
}

// piece: await_block_copies
__device__ inline void await_block_copies() {
  end_copy_group();
  await_copy_groups<0>();
  __syncthreads();
}
