"""A line on the terminal that says how far long work has come, and vanishes when it ends."""

from __future__ import annotations

import shutil
import sys
import threading
import time
from typing import Self

from mapal.cli.console import is_terminal

_BAR_WIDTH = 20


class Progress:
    """Its clock ticks even while the work says nothing. Off a terminal it is silent."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._text = ""
        self._ended = threading.Event()
        self._is_shown = is_terminal(sys.stderr)
        self._ticker = threading.Thread(target=self._tick, daemon=True)

    def __enter__(self) -> Self:
        if self._is_shown:
            self._ticker.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_shown:
            self._ended.set()
            self._ticker.join()
            self._draw("")

    def say(self, text: str) -> None:
        self._text = text
        if self._is_shown:
            self._refresh()

    def count(self, done: int, total: int, remark: str) -> None:
        bar = ("#" * (_BAR_WIDTH * done // total)).ljust(_BAR_WIDTH, ".")
        self.say(f"[{bar}] {done} of {total}, {remark}")

    def _tick(self) -> None:
        while not self._ended.wait(1):
            self._refresh()

    def _refresh(self) -> None:
        self._draw(f"{time.monotonic() - self._started:3.0f} s  {self._text}")

    def _draw(self, line: str) -> None:
        fitting = line[: shutil.get_terminal_size().columns - 1]
        print(f"\r\x1b[K{fitting}", end="", file=sys.stderr, flush=True)
