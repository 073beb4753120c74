"""Room to recurse: passes and the oracle go as deep as the program's calls and nesting do."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

STACK_BYTES = 512 << 20  # only address space, until it is used
RECURSION_LIMIT = 200_000

T = TypeVar("T")


def on_deep_stack(work: Callable[[], T]) -> T:
    """`work()`, in a thread of its own. Ctrl-C abandons it, so it must need no cleaning up."""
    future: Future[T] = Future()

    def settle() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    limit, size = sys.getrecursionlimit(), threading.stack_size(STACK_BYTES)
    sys.setrecursionlimit(max(limit, RECURSION_LIMIT))
    try:
        threading.Thread(target=settle, daemon=True).start()
    finally:
        threading.stack_size(size)
    future.exception()  # waits
    sys.setrecursionlimit(limit)
    return future.result()
