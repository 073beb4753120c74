"""How the programs under test are built and started."""

from __future__ import annotations

import shutil
from dataclasses import dataclass
from pathlib import Path

from mapal.backends.batch import Launcher
from mapal.backends.toolchain import Compiler, find_emulator, find_gpu_compiler
from mapal.errors import BackendError, UsageError
from mapal.ir import tuning

_SANITIZERS = (
    "-fsanitize=address,undefined,float-cast-overflow",
    "-fno-sanitize=null,pointer-overflow,vptr",  # slow to compile, and ASan sees their effects
    "-fno-sanitize-recover=all",
)


@dataclass(frozen=True, slots=True)
class Rig:
    backend: str
    compiler: Compiler
    launchers: tuple[Launcher, ...]  # every call is made under each
    poison: bool


def find_rig(
    backend: str, *, sanitize: bool, quick: bool, time_limit: int = 0, is_large: bool = False
) -> Rig | None:
    """None for the oracle, which builds nothing. `quick` leaves host code unoptimised.

    If it `is_large`, the emulator chooses its schedules as an H100 would.
    """
    if backend == "oracle":
        return None
    if backend == "cuda":
        compiler = find_gpu_compiler().with_flags("-O0" if quick else "-O2")
        wrappers = _compute_sanitizers(compiler.command[0]) if sanitize else [()]
        launchers = tuple(Launcher(wrapper, {}, time_limit) for wrapper in wrappers)
        return Rig(backend, compiler, launchers, poison=False)
    if backend != "emu":
        raise UsageError(f"only `cuda` and `emu` can be fuzzed or sanitized, and not `{backend}`")
    flags = ["-O0" if quick or sanitize else "-O2", *(_SANITIZERS if sanitize else ())]
    flags += [f"-DEMULATED_MULTIPROCESSORS={tuning.MULTIPROCESSORS}"] * is_large
    launchers = tuple(
        Launcher((), {"MAPAL_EMU_ORDER": order, "ASAN_OPTIONS": "detect_leaks=0"}, time_limit)
        for order in ("forward", "reverse")
    )
    return Rig(backend, find_emulator().with_flags(*flags), launchers, poison=True)


def _compute_sanitizers(nvcc: str) -> list[tuple[str, ...]]:
    name = "compute-sanitizer"
    found = shutil.which(Path(nvcc).with_name(name)) or shutil.which(name)
    if found is None:
        raise BackendError(f"{name} is neither beside nvcc nor on PATH; install the CUDA toolkit")
    return [(found, "--error-exitcode", "1", "--tool", tool) for tool in ("memcheck", "racecheck")]
