"""Processes that share out work, and leave nothing behind however it ends."""

from __future__ import annotations

import multiprocessing
import os
import signal
import tempfile
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import contextmanager

from hypothesis.configuration import set_hypothesis_home_dir

from mapal.errors import BackendError
from mapal.files import scratch_folder


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def workers(count: int) -> Iterator[Executor]:
    """Leaving the block abandons unfinished work, and ends the compilers that it started."""
    others = set(multiprocessing.active_children())
    spawning = multiprocessing.get_context("spawn")  # a fork would inherit CUDA's state
    with (
        scratch_folder() as folder,
        ProcessPoolExecutor(count, spawning, _start, (str(folder),)) as pool,
    ):
        try:
            yield pool
        except BrokenExecutor:
            raise BackendError("a worker was killed; if memory ran out, lower `--jobs`") from None
        finally:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()


def _start(folder: str) -> None:
    tempfile.tempdir = folder
    set_hypothesis_home_dir(folder)
    os.setpgrp()
    signal.signal(signal.SIGTERM, lambda *_: os.killpg(os.getpid(), signal.SIGKILL))
