// The part of CUDA that emitted files use, for a plain C++ compiler and no GPU:
//
//   g++ -std=c++17 -x c++ -I runtime_c/emulator prog.cu
//
// Device memory is host memory, and every call has finished when it returns.
#pragma once

#include "emulator_api.h"
#include "emulator_device.h"
#include "emulator_graph.h"

#define __global__
#define __device__
#define __host__
#define __shared__ static  // blocks run one at a time
#define __forceinline__ inline
#define __noinline__  // standard headers write `__attribute__((__noinline__))`
#define __launch_bounds__(...)
#define __grid_constant__
#define __align__(bytes) __attribute__((aligned(bytes)))

// For `#pragma unroll`. GCC before 13 ignores this, and with -Wall needs -Wno-unknown-pragmas.
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#else
#pragma GCC diagnostic ignored "-Wunknown-pragmas"
#endif
