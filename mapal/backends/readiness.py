"""What keeps the native backends from running on this machine, each with its mend."""

from __future__ import annotations

import functools
import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mapal.backends import driver
from mapal.backends.receipts import Blocked, Stage
from mapal.backends.toolchain import Compiler, find_emulator, find_nvcc, run_tool
from mapal.errors import BackendError

OLDEST_GPU = 75


def check_emulator() -> None:
    _found(find_emulator, "no_host_compiler")


def check_cuda(device: int = 0) -> None:
    """Raises the first blocker, which lists the others."""
    blockers: dict[str, Blocked] = {}
    for check in functools.partial(_check_gpu, device), _check_versions, _check_host_compiler:
        try:
            check()
        except Blocked as blocked:
            blockers.setdefault(blocked.reason, blocked)
    if blockers:
        first, *others = blockers.values()
        first.others = tuple(others)
        raise first


def survey() -> dict[str, str | None]:
    """The GPU and the tools that the native backends would use, where they are found."""
    questions: dict[str, Callable[[], str]] = {
        "gpu": driver.gpu_architecture,
        "driver": lambda: "CUDA {}.{}".format(*driver.cuda_version()),
        "nvcc": lambda: _described(find_nvcc()),
        "c++": lambda: _described(find_emulator()),
    }
    answers: dict[str, str | None] = dict.fromkeys(questions)
    for subject, ask in questions.items():
        with suppress(BackendError):
            answers[subject] = ask()
    return answers


def _described(compiler: Compiler) -> str:
    version = re.search(r"\d+\.\d+\.\d+", version_of(compiler))
    return f"{compiler.command[0]} {version[0] if version else ''}".rstrip()


def version_of(compiler: Compiler) -> str:
    """What it says of itself. It is asked once, and again if its file changes."""
    file = Path(compiler.command[0]).stat()
    return _version(compiler.command, (file.st_ino, file.st_mtime_ns))


@functools.cache
def _version(command: tuple[str, ...], _stamp: object) -> str:
    return run_tool([*command, "--version"]).stdout


def _found(find: Callable[[], Compiler], reason: str) -> Compiler:
    try:
        return find()
    except BackendError as error:
        raise Blocked.at(Stage.COMPILE, reason, str(error)) from None


def _check_gpu(device: int) -> None:
    architecture = driver.gpu_architecture(device)
    if int(architecture.removeprefix("sm_")) < OLDEST_GPU:
        message = (
            f"the GPU is {architecture}, and Mapal needs sm_{OLDEST_GPU} or later; "
            "choose a newer one with CUDA_VISIBLE_DEVICES"
        )
        raise Blocked.at(Stage.LOAD, "gpu_too_old", message)


def _check_versions() -> None:
    """A driver runs the machine code of any toolkit of its own major version."""
    nvcc = _found(find_nvcc, "no_nvcc")
    major, minor = driver.cuda_version()
    release = re.search(r"release ((\d+)\.\d+)", version_of(nvcc))
    if release and int(release[2]) > major:
        message = (
            f"the driver is for CUDA {major}.{minor}, and nvcc is {release[1]}; "
            f"update the driver, or set NVCC to an nvcc {major}"
        )
        raise Blocked.at(Stage.LOAD, "driver_too_old", message)


def _check_host_compiler() -> None:
    flags = [*_found(find_nvcc, "no_nvcc").command[1:], *nvcc_settings().values()]
    is_named = "NVCC_CCBIN" in nvcc_settings() or re.search("-ccbin|-bindir", " ".join(flags))
    if not is_named and not (shutil.which("gcc") and shutil.which("g++")):
        message = "nvcc has no host compiler; install g++, or set NVCC_CCBIN"
        raise Blocked.at(Stage.COMPILE, "no_host_compiler", message)


def nvcc_settings() -> dict[str, str]:
    """The variables through which nvcc takes flags."""
    names = "NVCC_CCBIN", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"
    return {name: os.environ[name] for name in names if os.environ.get(name)}
