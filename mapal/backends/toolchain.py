"""Finds the compilers that turn emitted text into an executable, and runs them."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mapal import runtime_c
from mapal.backends.driver import gpu_architecture
from mapal.errors import BackendError

EMULATOR_HEADERS = Path(runtime_c.__file__).parent / "emulator"


@dataclass(frozen=True, slots=True)
class Compiler:
    command: tuple[str, ...]

    def build(self, text: str, folder: Path, *flags: str) -> Path:
        """Builds `text` in `folder`, which also gets the compiler's temporary files."""
        source, executable = folder / "program.cu", folder / "program"
        source.write_text(text, encoding="utf-8")
        command = [*self.command, *flags, str(source), "-o", str(executable)]
        try:
            done = subprocess.run(
                command,
                env=os.environ | {"TMPDIR": str(folder)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
            )
        except OSError as error:
            raise BackendError(f"cannot start {command[0]}: {error.strerror}") from None
        if done.returncode or not executable.exists():
            raise BackendError(f"`{shlex.join(command)}` failed\n{done.stdout}".rstrip())
        return executable


def host_optimisation(text: str) -> str:
    """GCC's optimisers take far more than linear time on a function with thousands of branches."""
    return "-O2" if len(text) < 150_000 else "-O1" if len(text) < 700_000 else "-O0"


def find_nvcc(architecture: str | None = None) -> Compiler:
    """From `$NVCC`, `$CUDA_HOME`, `PATH` or NVIDIA's wheels, in that order."""
    command = _from_environment("NVCC") or next(_installed_nvccs(), None)
    if command is None:
        raise BackendError(
            "nvcc was not found; install the CUDA toolkit or mapalc's `[cuda]` extra, or set NVCC"
        )
    # The wheels keep the CUDA runtime in `lib`, where their nvcc does not look for it.
    libraries = Path(command[0]).resolve().parent.parent / "lib"
    if (libraries / "libcudart_static.a").exists():
        command += (f"-L{libraries}",)
    return Compiler((*command, f"-arch={architecture}") if architecture else command)


def find_gpu_compiler() -> Compiler:
    """nvcc, set up for the GPU that is present."""
    return find_nvcc(gpu_architecture())


def find_emulator() -> Compiler:
    """A C++ compiler, set up to build CUDA against the emulator's headers."""
    installed = filter(None, map(shutil.which, ("g++", "clang++")))
    command = _from_environment("CXX") or next(((path,) for path in installed), None)
    if command is None:
        raise BackendError("no C++ compiler was found; install g++ or clang++, or set CXX")
    return Compiler((*command, "-std=c++17", "-x", "c++", f"-I{EMULATOR_HEADERS}"))


def _installed_nvccs() -> Iterator[tuple[str, ...]]:
    if (home := os.environ.get("CUDA_HOME")) and (found := shutil.which(f"{home}/bin/nvcc")):
        yield (found,)
    if found := shutil.which("nvcc"):
        yield (found,)
    for packages in sys.path:
        for nvcc in sorted(Path(packages).glob("nvidia/*/bin/nvcc"), reverse=True):
            yield (str(nvcc),)


def _from_environment(variable: str) -> tuple[str, ...] | None:
    """The program that `variable` names, with any flags after it. A wrong one is an error."""
    setting = os.environ.get(variable, "").strip()
    if not setting:
        return None
    if found := shutil.which(setting):
        return (found,)
    name, *flags = setting.split()
    if found := shutil.which(name):
        return (found, *flags)
    raise BackendError(f"{variable} is `{setting}`, which is not a program; correct or unset it")
