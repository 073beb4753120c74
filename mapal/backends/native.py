"""The `cuda` and `emu` backends, which build the same `.cu` text."""

from __future__ import annotations

import platform
import threading
from contextlib import ExitStack

from mapal.arguments.binding import Invocation
from mapal.backends import driver, readiness
from mapal.backends.executable import StoredExecutable
from mapal.backends.job import Job
from mapal.backends.library import Library, bridged_text
from mapal.backends.protocol import Module, Output
from mapal.backends.receipts import Stage
from mapal.backends.staging import staged
from mapal.backends.toolchain import (
    Artefact,
    Compiler,
    find_emulator,
    find_gpu_compiler,
    host_optimisation,
)
from mapal.files import scratch_folder
from mapal.oracle import Finished, Outcome


class EmulatorBackend:
    def check(self) -> None:
        readiness.check_emulator()

    def load(self, job: Job) -> Module:
        if job.isolated:
            return _executable(job, find_emulator())
        return EmulatedModule(_library(job, find_emulator()))


class CudaBackend:
    def check(self) -> None:
        readiness.check_cuda()

    def load(self, job: Job) -> Module:
        return _executable(job, _nvcc(job, 0)) if job.isolated else CudaModule(job)


class EmulatedModule:
    """The emulator's device memory is host memory, so it works on the arrays themselves."""

    def __init__(self, library: Library) -> None:
        self._library = library

    def call(self, invocation: Invocation, output: Output) -> Outcome:
        results = invocation.result_buffers()
        addresses = [array.ctypes.data for array in (*invocation.arrays, *results)]
        return self._library.invoke(invocation, addresses, 0, 0, output) or Finished(results)


class CudaModule:
    """Built at once for the current GPU, and for another kind of GPU when one is first used."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._by_device: dict[int, Library] = {}
        self._building = threading.Lock()
        self.library(driver.current_device())

    def library(self, device: int) -> Library:
        if device not in self._by_device:
            with self._building:
                if device not in self._by_device:  # another thread may have built it meanwhile
                    readiness.check_cuda(device)
                    self._by_device[device] = _library(self._job, _nvcc(self._job, device))
        return self._by_device[device]

    def call(self, invocation: Invocation, output: Output) -> Outcome:
        device, results = driver.current_device(), invocation.result_buffers()
        library, ledger = self.library(device), self._job.ledger
        with ExitStack() as held:
            with ledger.stage(Stage.LAUNCH):
                staging = held.enter_context(staged(device, invocation.arrays, results))
                trap = library.invoke(invocation, staging.addresses, device, staging.stream, output)
                staging.wait()
            if trap is None:
                with ledger.stage(Stage.READ_BACK):
                    staging.download()
        return trap or Finished(results)


def _nvcc(job: Job, device: int) -> Compiler:
    return find_gpu_compiler(device).with_flags(*["-lineinfo"] * job.debug)


def _executable(job: Job, compiler: Compiler) -> Module:
    binary = _built(job, compiler, job.to_cuda(main=True), Artefact.EXECUTABLE)
    job.ledger.skip("not_needed", Stage.LOAD)
    return StoredExecutable(binary)


def _library(job: Job, compiler: Compiler) -> Library:
    binary = _built(job, compiler, bridged_text(job), Artefact.LIBRARY)
    with job.ledger.stage(Stage.LOAD):
        return Library(binary, job.outline.entries)


def _built(job: Job, compiler: Compiler, text: str, artefact: Artefact) -> bytes:
    def build() -> bytes:
        with scratch_folder() as folder:
            flag = host_optimisation(text)
            return compiler.build(text, folder, flag, artefact=artefact).read_bytes()

    with job.ledger.stage(Stage.COMPILE) as progress:
        tools = compiler.command, readiness.version_of(compiler), readiness.nvcc_settings()
        host = platform.machine(), platform.libc_ver()  # a home folder may be shared
        binary, was_cached = job.cache.fetch((text, artefact, tools, host), build)
        if was_cached:
            progress.skip("cached")
    return binary
