"""Processes that share out work, and leave nothing behind however it ends."""

from __future__ import annotations

import multiprocessing
import os
import signal
import tempfile
import threading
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
    signal.signal(signal.SIGTERM, lambda *_: _end_group())
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        _end_group()


def _end_group() -> None:
    os.killpg(os.getpid(), signal.SIGKILL)
