"""Builds and runs C++ for the runtime's tests, with every warning an error."""

from __future__ import annotations

import os
import shutil
import subprocess
from importlib import resources
from pathlib import Path

import pytest

from mapal.emit.runtime import select_runtime

EMULATOR = str(resources.files("mapal.runtime_c") / "emulator")
SANITIZERS = ("-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all")
WARNINGS = ("-Wall", "-Wextra", "-Werror", "-Wno-unknown-pragmas")


def with_runtime(code: str) -> str:
    """`code` after the pieces that it uses, which lie in a namespace as in an emitted file."""
    runtime = select_runtime(code)
    includes = ["#include <cuda_runtime.h>", "#include <cstdint>", *runtime.includes]
    return "\n".join([*includes, "namespace unit {", *runtime.pieces, "}", code])


def build(folder: Path, source: str, *flags: str, compiler: str = "g++") -> Path:
    """An executable for the emulator, or with `nvcc` for a GPU."""
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    path, executable = folder / "prog.cu", folder / "prog"
    path.write_text(source, encoding="utf-8")
    if compiler == "nvcc":
        command = [compiler, "-Werror", "all-warnings"]
    else:
        command = [compiler, "-std=c++17", *WARNINGS, "-I", EMULATOR, "-x", "c++"]
    done = subprocess.run([*command, *flags, path, "-o", executable], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return executable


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
