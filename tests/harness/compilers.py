"""The compilers of the native backends, with every warning an error."""

from __future__ import annotations

from mapal.backends.toolchain import Compiler, find_emulator, find_gpu_compiler

TIME_LIMIT = 120  # seconds for one run of a built program

_HOST_FLAGS = ("-O0", "-Wall", "-Wextra", "-Werror")
STRICT_NVCC_FLAGS = ("-Werror", "all-warnings", "-Xcompiler", ",".join(_HOST_FLAGS))


def strict_compiler(backend: str) -> Compiler:
    if backend == "cuda":
        return Compiler((*find_gpu_compiler().command, *STRICT_NVCC_FLAGS))
    # GCC before 13 cannot be told from inside a header to accept `#pragma unroll`.
    return Compiler((*find_emulator().command, *_HOST_FLAGS, "-Wno-unknown-pragmas"))
