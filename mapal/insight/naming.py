"""The source's words for what the compiler has split or made up."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile

from mapal.ir.nodes import Value
from mapal.ir.program import Function

_STREAM_SUFFIX = re.compile(r"(\.\w+\.\d+)+$")  # as in `spmv.reduce.3`


def owner_name(function: Function) -> str:
    """That of the source's function in which its text stands."""
    return _STREAM_SUFFIX.sub("", function.name)


def function_name(function: Function) -> str:
    """What consumes a stream is a function that the source does not show."""
    return _STREAM_SUFFIX.sub(f" (its stream on line {function.span.line})", function.name)


def whole_name(fields: Sequence[Value]) -> str:
    """`points`, for `points_x` and `points_y`."""
    names = [value.name for value in fields if value.name]
    columns = zip(*(name.split("_") for name in names), strict=False)
    shared = takewhile(lambda words: len(set(words)) == 1, columns)
    return "_".join(words[0] for words in shared) or next(iter(names), "")
