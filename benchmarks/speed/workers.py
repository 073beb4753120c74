"""Processes that hold a CUDA context, and that may die without ending the run."""

from __future__ import annotations

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import ParamSpec, TypeVar

from benchmarks.speed.device import cupy

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_MESSAGE_LENGTH = 600


class WorkerError(Exception):
    """What went wrong in a worker, as text: a library's own errors may not survive pickling."""


def process_pool(count: int | None = None) -> ProcessPoolExecutor:
    """CUDA does not survive a fork, so the processes come from a server that never starts it."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["benchmarks.speed.run", "mapal.frontend", "mapal.emit.unit"])
    return ProcessPoolExecutor(count or len(os.sched_getaffinity(0)), context)


class Worker:
    def __init__(self) -> None:
        self._pool = process_pool(1)

    def start(
        self,
        function: Callable[_Arguments, _Result],
        *args: _Arguments.args,
        **kwargs: _Arguments.kwargs,
    ) -> Future[_Result]:
        return self._pool.submit(_in_words, partial(function, *args, **kwargs))

    def call(
        self,
        function: Callable[_Arguments, _Result],
        *args: _Arguments.args,
        **kwargs: _Arguments.kwargs,
    ) -> _Result:
        """A process that died, or whose context a fault has spoilt, is replaced."""
        try:
            return self.start(function, *args, **kwargs).result()
        except BrokenProcessPool:
            self._replace()
            raise WorkerError("its process ran past the limit, or crashed") from None
        except WorkerError:
            if self.start(_touch_device).exception():
                self._replace()
            raise

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _replace(self) -> None:
        self.close()
        self._pool = process_pool(1)


def _in_words(work: Callable[[], _Result]) -> _Result:
    try:
        return work()
    except Exception as error:
        raise WorkerError(described(error)) from None


def _touch_device() -> None:
    cupy().cuda.runtime.deviceSynchronize()


def described(error: Exception) -> str:
    kind = "" if isinstance(error, WorkerError) else f"{type(error).__name__}: "
    return kind + str(error).strip()[:_MESSAGE_LENGTH]
