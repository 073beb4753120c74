"""Finds the compilers that turn emitted text into binaries, and runs them."""

from __future__ import annotations

import functools
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from mapal import runtime_c
from mapal.backends.architectures import code_flags, with_all_features, within_reach
from mapal.backends.driver import gpu_architecture
from mapal.errors import BackendError

EMULATOR_HEADERS = Path(runtime_c.__file__).parent / "emulator"
# C++ names stay inside a library, so that two builds of one module never share a definition.
_ONLY_C_SYMBOLS = "{ local: _Z*; };\n"


class Artefact(StrEnum):
    """What can be built, as the ending of its file's name. The emulator makes the first two."""

    EXECUTABLE = ""
    LIBRARY = ".so"
    ARCHIVE = ".a"
    PTX = ".ptx"
    CUBIN = ".cubin"
    FATBIN = ".fatbin"


@dataclass(frozen=True, slots=True)
class Compiler:
    command: tuple[str, ...]
    to_host: str = ""  # what stands before a flag that is meant for the host's compiler

    def with_flags(self, *flags: str) -> Compiler:
        return replace(self, command=(*self.command, *flags))

    def build(
        self, text: str, folder: Path, *flags: str, artefact: Artefact = Artefact.EXECUTABLE
    ) -> Path:
        """Builds `text` in `folder`, which also gets the compiler's temporary files."""
        folder = folder.absolute()
        source, built = folder / "program.cu", folder / f"program{artefact}"
        source.write_text(text, encoding="utf-8")
        flags += self._ask_for(artefact, folder)
        command = [*self.command, *flags, str(source), "-o", str(built)]
        inside = folder if artefact is Artefact.LIBRARY else None
        done = run_tool(command, inside, {"TMPDIR": str(folder)})
        if done.returncode or not built.exists():
            report = f"`{shlex.join(command)}` failed\n{done.stdout}".rstrip()
            raise BackendError(report, "build_failed")
        return built

    def _ask_for(self, artefact: Artefact, folder: Path) -> tuple[str, ...]:
        relocatable = f"{self.to_host}-fPIC"
        match artefact:
            case Artefact.EXECUTABLE:
                return ()
            case Artefact.LIBRARY:  # a bare name, as nvcc splits a path at its spaces and commas
                (folder / "exports").write_text(_ONLY_C_SYMBOLS)
                return "-shared", relocatable, "-Xlinker", "--version-script=exports"
            case Artefact.ARCHIVE:
                return "--lib", relocatable
            case _:
                return (f"--{artefact.name.lower()}",)


def run_tool(
    command: Sequence[str], folder: Path | None = None, variables: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs `command` to its end. All that it says, on either stream, is the result's `stdout`."""
    try:
        return subprocess.run(
            command,
            cwd=folder,
            env={**os.environ, **(variables or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
    except OSError as error:
        raise BackendError(f"cannot start {command[0]}: {error.strerror}", "cannot_start") from None


def host_optimisation(text: str) -> str:
    """GCC's optimisers take far more than linear time on a function with thousands of branches."""
    return "-O2" if len(text) < 150_000 else "-O1" if len(text) < 700_000 else "-O0"


def find_nvcc() -> Compiler:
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
    return Compiler(command, to_host="-Xcompiler=")


def find_gpu_compiler(device: int = 0) -> Compiler:
    """nvcc, set up for the GPU that is present and no other, which is the quickest build."""
    architecture = gpu_architecture(device)
    nvcc = find_nvcc()
    return nvcc.with_flags(*code_flags(within_reach(architecture, _targets(nvcc)), portable=False))


def find_shipping_compiler(artefact: Artefact, architecture: str | None) -> Compiler:
    """nvcc, set up for a file that may run elsewhere: on `architecture`, and on newer GPUs.

    The default is the GPU that is present. With none it is the oldest that nvcc knows.
    """
    nvcc = find_nvcc()
    if architecture in (None, "native"):
        try:
            architecture = with_all_features(within_reach(gpu_architecture(), _targets(nvcc)))
        except BackendError:
            return nvcc
    assert architecture is not None
    if artefact is Artefact.PTX:
        return nvcc.with_flags(f"-arch={architecture}")
    return nvcc.with_flags(*code_flags(architecture, portable=artefact is not Artefact.CUBIN))


@functools.cache
def _targets(nvcc: Compiler) -> str:
    return run_tool([*nvcc.command, "--list-gpu-code"]).stdout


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
    name, *flags = [setting] if shutil.which(setting) else setting.split()
    if found := shutil.which(name):
        return (str(Path(found).absolute()), *flags)
    raise BackendError(f"{variable} is `{setting}`, which is not a program; correct or unset it")
