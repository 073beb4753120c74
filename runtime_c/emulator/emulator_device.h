// What device code calls: barriers, shuffles and atomics.
#pragma once

#include <cstring>

#include "emulator_block.h"

namespace cuda_emulator {

// The `value` of lane `source`, counted from the start of this thread's group of `width` lanes.
template <class T>
T shuffle(unsigned mask, T value, int source, int width) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8, "a shuffle moves 32 or 64 bits");
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = block.meet_warp(mask, bits, (block.lane() & -width) + source);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

}  // namespace cuda_emulator

inline void __syncthreads(int line = __builtin_LINE()) { cuda_emulator::block.meet_block(line); }

inline int __syncthreads_or(int holds, int line = __builtin_LINE()) {
  static thread_local bool any;
  __syncthreads(line);
  any = false;
  __syncthreads(line);
  any |= holds != 0;
  __syncthreads(line);
  return any;
}

inline void __nanosleep(unsigned) { cuda_emulator::block.give_way(); }

inline void __syncwarp(unsigned mask = ~0u) { cuda_emulator::block.meet_warp(mask, 0, 0); }

template <class T>
T __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
  return cuda_emulator::shuffle(mask, value, source & (width - 1), width);
}

template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  const int own = cuda_emulator::block.lane() % width, source = own - int(delta % 32);
  return cuda_emulator::shuffle(mask, value, source >= 0 ? source : own, width);
}

template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  const int own = cuda_emulator::block.lane() % width, source = own + int(delta % 32);
  return cuda_emulator::shuffle(mask, value, source < width ? source : own, width);
}

// It can reach into earlier groups, but not into later ones.
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flip, int width = warpSize) {
  const int lane = cuda_emulator::block.lane(), source = (lane ^ (flip & 31)) - (lane & -width);
  return cuda_emulator::shuffle(mask, value, source < width ? source : lane % width, width);
}

inline int __any_sync(unsigned mask, int holds) {
  const int lane = cuda_emulator::block.lane();
  for (int flip = 1; flip < 32; flip *= 2) {  // enough for the aligned groups that we vote in
    if (mask >> (lane ^ flip) & 1) holds |= __shfl_xor_sync(mask, holds, flip);
  }
  return holds;
}

// Only for a whole warp.
inline unsigned __ballot_sync(unsigned mask, int holds) {
  static unsigned votes[cuda_emulator::max_block_threads / 32];
  unsigned& of_warp = votes[threadIdx.x / 32];
  const unsigned own = 1u << cuda_emulator::block.lane();
  of_warp = holds ? of_warp | own : of_warp & ~own;
  __syncwarp(mask);
  const unsigned all = of_warp;
  __syncwarp(mask);
  return all;
}

// One thread runs at a time, so every access is already atomic and ordered.
inline void __threadfence() {}

namespace cuda_emulator {

// Through `memcpy`, since CUDA code may reach one word as several types.
template <class Word, class Change>
Word exchange(Word* address, Change change) {
  Word old;
  std::memcpy(&old, address, sizeof old);
  const Word changed = change(old);
  std::memcpy(address, &changed, sizeof old);
  return old;
}

}  // namespace cuda_emulator

#define MAPAL_EMULATE_ATOMIC(name, result)                                        \
  template <class Word>                                                           \
  Word name(Word* address, decltype(+Word{}) value) {                             \
    return cuda_emulator::exchange(address, [=](Word old) { return result; });    \
  }
MAPAL_EMULATE_ATOMIC(atomicAdd, old + value)
MAPAL_EMULATE_ATOMIC(atomicAnd, old & value)
MAPAL_EMULATE_ATOMIC(atomicOr, old | value)
MAPAL_EMULATE_ATOMIC(atomicXor, old ^ value)
MAPAL_EMULATE_ATOMIC(atomicMin, value < old ? value : old)
MAPAL_EMULATE_ATOMIC(atomicMax, value > old ? value : old)
#undef MAPAL_EMULATE_ATOMIC

template <class Word>
Word atomicCAS(Word* address, Word expected, Word value) {
  return cuda_emulator::exchange(address, [=](Word old) { return old == expected ? value : old; });
}
