"""Builds and runs C++ for the runtime's tests, with every warning an error."""

from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from mapal.backends.toolchain import EMULATOR_HEADERS, Compiler, find_nvcc
from mapal.emit.runtime import select_runtime
from mapal.errors import BackendError
from mapal.pipeline import to_cuda, translate
from mapal.source import Source

SANITIZERS = ("-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all")
_WARNINGS = ("-Wall", "-Wextra", "-Werror", "-Wno-unknown-pragmas")


def with_runtime(code: str) -> str:
    """`code` after the pieces that it uses, which lie in a namespace as in an emitted file."""
    runtime = select_runtime(code)
    includes = ["#include <cuda_runtime.h>", "#include <cstdint>", *runtime.includes]
    return "\n".join([*includes, "namespace unit {", *runtime.pieces.values(), "}", code])


def emitted(text: str, module: str, main: bool = True, **defines: str) -> str:
    """The CUDA file of a Mapal program."""
    return to_cuda(translate(Source(f"{module}.mapal", text), defines).program, main=main)


def build(folder: Path, source: str, *flags: str, compiler: str = "g++") -> Path:
    """An executable for the emulator, or with `nvcc` for a GPU. Skips without the compiler."""
    if compiler == "nvcc":
        try:
            command = (*find_nvcc().command, "-Werror", "all-warnings")
        except BackendError as error:
            pytest.skip(str(error))
    elif shutil.which(compiler):
        command = (compiler, "-std=c++17", *_WARNINGS, f"-I{EMULATOR_HEADERS}", "-x", "c++")
    else:
        pytest.skip(f"{compiler} is not installed")
    return Compiler(command).build(source, folder, *flags)


def run(executable: Path, *arguments: str | Path, **env: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [executable, *arguments],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env=os.environ | env,
        cwd=executable.parent,
        timeout=60,
    )
