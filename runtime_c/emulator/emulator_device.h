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

// One thread runs at a time, so every access is already atomic and ordered.
inline void __threadfence() {}

inline unsigned long long atomicMin(unsigned long long* address, unsigned long long value) {
  const unsigned long long old = *address;
  if (value < old) *address = value;
  return old;
}
