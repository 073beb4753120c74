"""Room to recurse: passes and the oracle go as deep as the program's calls and nesting do."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

# Only address space until it is used, but `ulimit -v` may allow no more than the smaller.
STACK_BYTES = (512 << 20, 32 << 20)
BYTES_PER_CALL = 2500

T = TypeVar("T")


def on_deep_stack(work: Callable[[], T]) -> T:
    """`work()`, in a thread of its own. Ctrl-C abandons it, so it must need no cleaning up."""
    future: Future[T] = Future()

    def settle() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    limit = sys.getrecursionlimit()
    if any(_start(settle, size) for size in STACK_BYTES):
        future.exception()  # waits
    else:
        future.set_exception(MemoryError(f"A thread needs {STACK_BYTES[-1]} bytes of stack"))
    sys.setrecursionlimit(limit)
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
