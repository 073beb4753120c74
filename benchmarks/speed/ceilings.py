"""What the GPU can do at best, measured."""

from __future__ import annotations

import numpy as np

from benchmarks.speed.device import Turns, by_events, cupy
from benchmarks.speed.results import Machine

_COPIED_BYTES = 1 << 30
_BLOCKS_EACH, _THREADS, _CHAINS, _STEPS = 32, 256, 8, 4096
_MULTIPLY_ADDS = f"""
extern "C" __global__ void multiply_adds(float* out, float a) {{
  float x[{_CHAINS}], total = 0;
  for (int c = 0; c < {_CHAINS}; ++c) x[c] = threadIdx.x + c;
  #pragma unroll 64
  for (int step = 0; step < {_STEPS}; ++step)
    for (int c = 0; c < {_CHAINS}; ++c) x[c] = fmaf(x[c], a, 1.0f);
  for (int c = 0; c < {_CHAINS}; ++c) total += x[c];
  out[threadIdx.x] = total;
}}
"""


def measure_machine(turns: Turns) -> Machine:
    cp = cupy()
    properties = cp.cuda.runtime.getDeviceProperties(cp.cuda.Device().id)
    source, target = cp.empty(_COPIED_BYTES, "u1"), cp.empty(_COPIED_BYTES, "u1")
    copy_ms = turns.milliseconds(
        by_events(lambda: target.data.copy_from_device_async(source.data, _COPIED_BYTES))
    )
    kernel = cp.RawKernel(_MULTIPLY_ADDS, "multiply_adds")
    kernel.compile()
    blocks = _BLOCKS_EACH * properties["multiProcessorCount"]
    arithmetic_ms = turns.milliseconds(
        by_events(lambda: kernel((blocks,), (_THREADS,), (target, np.float32(0.5))))
    )
    return Machine(
        gpu=properties["name"].decode(),
        bytes_per_ms=2 * _COPIED_BYTES / copy_ms,
        operations_per_ms=blocks * _THREADS * _CHAINS * _STEPS / arithmetic_ms,
    )
