"""Amounts and tables as text for a terminal."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from mapal.insight.explanation import Amount

Marker: TypeAlias = Callable[[str], str]  # makes a text stand out
AT_RUN_TIME = "sized at run time"


def bytes_text(amount: Amount | float) -> str:
    if amount is None:
        return AT_RUN_TIME
    if isinstance(amount, str):
        return f"{amount} bytes"
    for unit, size in ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10):
        if amount >= size:
            return f"{amount / size:.4g} {unit}"
    return f"{amount:.0f} B"


def table(rows: Sequence[Sequence[str]], alignments: Iterable[str]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{side}{width}" for side, width in zip(alignments, widths, strict=True)]
    return ["  ".join(map(format, row, formats)).rstrip() for row in rows]
