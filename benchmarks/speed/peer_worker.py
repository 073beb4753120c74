"""Compiles and times peers, in a worker process that serves one library."""

from __future__ import annotations

import ctypes
import functools
import importlib
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.speed import device
from benchmarks.speed.cases import CASES
from benchmarks.speed.device import Stopwatch, Turns, cupy
from benchmarks.speed.inputs import Array, Library, Sizes, Slot
from benchmarks.speed.peers import CUPY, JAX, NATIVE, TORCH, Bound, Stage
from mapal.ir.types import Scalar

COMPILE_LIMIT = 60  # seconds


@dataclass(frozen=True)
class Job:
    """One peer on one case."""

    case: str
    peer: str
    sizes: Sizes
    native: Path | None = None  # the build of `peers.cu`


@dataclass(frozen=True)
class Timed:
    milliseconds: float
    samples: Sequence[NDArray[np.float64]]
    versions: dict[str, str]


class _Host:
    """Carries arrays between CuPy and a peer's library."""

    def __init__(self, library: Library, versions: dict[str, str]) -> None:
        self.library, self.versions = library, versions

    def lend(self, slot: Slot, array: Array) -> Array:
        return array

    def borrow(self, result: Array) -> Array:
        return cupy().asarray(result)

    def stopwatch(self, call: Bound) -> Stopwatch:
        return device.by_events(call)

    def release_memory(self) -> None:
        device.release_memory()


class _Torch(_Host):
    def __init__(self) -> None:
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # the workers fill the cores already
        torch = importlib.import_module("torch")
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
        warnings.simplefilter("ignore", UserWarning)  # advice on TF32, sparse tensors and the like
        super().__init__(torch, {TORCH: torch.__version__})

    def lend(self, slot: Slot, array: Array) -> Array:
        tensor = self.library.from_dlpack(array)
        return tensor.view(self.library.bfloat16) if slot.scalar is Scalar.BF16 else tensor

    def borrow(self, result: Array) -> Array:
        if not isinstance(result, self.library.Tensor):
            return super().borrow(result)
        is_bf16 = result.dtype == self.library.bfloat16
        return cupy().from_dlpack(result.float() if is_bf16 else result)

    def release_memory(self) -> None:
        self.library.cuda.empty_cache()
        super().release_memory()


class _Jax(_Host):
    def __init__(self) -> None:
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        self._jax = importlib.import_module("jax")
        self._jax.config.update("jax_enable_x64", True)
        self._jax.config.update("jax_default_matmul_precision", "highest")
        super().__init__(self._jax.numpy, {JAX: self._jax.__version__})

    def lend(self, slot: Slot, array: Array) -> Array:
        lent = self.library.from_dlpack(array)
        return lent.view(self.library.bfloat16) if slot.scalar is Scalar.BF16 else lent

    def borrow(self, result: Array) -> Array:
        is_bf16 = result.dtype == self.library.bfloat16
        return cupy().from_dlpack(result.astype("f4") if is_bf16 else result)

    def stopwatch(self, call: Bound) -> Stopwatch:
        return device.by_clock(call, self._jax.block_until_ready)


def prepare(job: Job) -> None:
    """The first call, which compiles. It takes seconds, mostly on the CPU, so it holds no lock."""
    host = _host(job)
    with Turns(None, COMPILE_LIMIT).take():
        host.stopwatch(_bind(host, job)[0])(1)
    host.release_memory()


def measure(turns: Turns, job: Job) -> Timed:
    host, case = _host(job), CASES[job.case]
    with Turns(turns.lock, COMPILE_LIMIT).take():
        call, arguments = _bind(host, job)
        results = call()
        results = case.comparable(results if isinstance(results, tuple) else [results])
        pairs = zip(case.result_slots(job.sizes), map(host.borrow, results), strict=True)
        samples = [device.sample(*pair) for pair in pairs]
    del results, pairs
    milliseconds = turns.milliseconds(host.stopwatch(call))
    del call, arguments
    host.release_memory()
    return Timed(milliseconds, samples, host.versions)


def _bind(host: _Host, job: Job) -> tuple[Bound, list[Any]]:
    """Gives the arguments too, since a call through pointers does not keep them alive."""
    case = CASES[job.case]
    (peer,) = (peer for peer in case.peers if peer.name == job.peer)
    made = zip(case.argument_slots(job.sizes), case.arguments(cupy(), job.sizes), strict=True)
    cupy().cuda.runtime.deviceSynchronize()
    arguments = [host.lend(slot, value) if slot.shape else value for slot, value in made]
    return peer.bind(Stage(host.library, case, job.sizes, arguments)), arguments


def _host(job: Job) -> _Host:
    (library,) = (peer.library for peer in CASES[job.case].peers if peer.name == job.peer)
    return _host_of(library, job.native if library == NATIVE else None)


@functools.cache
def _host_of(library: str, native: Path | None) -> _Host:
    if library == NATIVE:
        return _Host(ctypes.CDLL(str(native)), {})
    if library == CUPY:
        return _Host(cupy(), {CUPY: cupy().__version__})
    return _Torch() if library == TORCH else _Jax()
