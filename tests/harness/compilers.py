"""The compilers of the native backends, with every warning an error."""

from __future__ import annotations

import atexit
import functools
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from mapal import pipeline
from mapal.backends.toolchain import Compiler, find_emulator, find_gpu_compiler
from mapal.source import Source

TIME_LIMIT = 120  # seconds for one run of a built program

_HOST_FLAGS = ("-O0", "-Wall", "-Wextra", "-Werror")
STRICT_NVCC_FLAGS = ("-Werror", "all-warnings", "-Xcompiler", ",".join(_HOST_FLAGS))


def strict_compiler(backend: str) -> Compiler:
    if backend == "cuda":
        return Compiler((*find_gpu_compiler().command, *STRICT_NVCC_FLAGS))
    # GCC before 13 cannot be told from inside a header to accept `#pragma unroll`.
    return Compiler((*find_emulator().command, *_HOST_FLAGS, "-Wno-unknown-pragmas"))


@functools.cache
def emulator_of_executables() -> Compiler:
    """Has precompiled the headers that any program with an entry point includes anyway."""
    least = pipeline.translate(Source("least.mapal", "pub fn f(x: i32) -> i32 { x }"), {})
    includes = re.findall(r"^#include .*\n", pipeline.to_cuda(least.program), re.MULTILINE)
    header = Path(tempfile.mkdtemp()) / "includes.h"
    atexit.register(shutil.rmtree, header.parent)
    header.write_text("".join(includes), encoding="utf-8")
    compiler = strict_compiler("emu")
    precompile = ["-x", "c++-header", "-c", header, "-o", f"{header}.gch"]
    subprocess.run([*compiler.command, *precompile], check=True)
    return compiler.with_flags("-include", str(header))
