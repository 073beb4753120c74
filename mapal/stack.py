"""Room to recurse: passes and the oracle go as deep as the program's calls and nesting do."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

# Only address space until it is used, but `ulimit -v` may allow no more than the smaller.
STACK_BYTES = (512 << 20, 32 << 20)
BYTES_PER_CALL = 2500

T = TypeVar("T")


class _DeepThreads:
    """Python has one recursion limit for all threads. It stays raised until the last has ended."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running = 0
        self._usual_limit = 0

    def start(self, target: Callable[[], None]) -> bool:
        with self._lock:
            if not self._running:
                self._usual_limit = sys.getrecursionlimit()
            self._running += 1
            return any(_start(target, size) for size in STACK_BYTES)

    def end(self) -> None:
        with self._lock:
            self._running -= 1
            if not self._running:
                sys.setrecursionlimit(self._usual_limit)


_threads = _DeepThreads()
os.register_at_fork(after_in_child=lambda: _DeepThreads.__init__(_threads))


def on_deep_stack(work: Callable[[], T]) -> T:
    """`work()`, in a thread of its own. Ctrl-C abandons it, so it must need no cleaning up."""
    future: Future[T] = Future()

    def settle() -> None:
        try:
            try:
                result = work()
            finally:
                _threads.end()
            future.set_result(result)
        except BaseException as error:
            future.set_exception(error)

    if not _threads.start(settle):
        _threads.end()
        raise MemoryError(f"A thread needs {STACK_BYTES[-1]} bytes of stack")
    return future.result()


def _start(target: Callable[[], None], stack_bytes: int) -> bool:
    usual = threading.stack_size(stack_bytes)
    sys.setrecursionlimit(stack_bytes // BYTES_PER_CALL)
    try:
        threading.Thread(target=target, daemon=True).start()
    except RuntimeError:
        return False
    finally:
        threading.stack_size(usual)
    return True
