"""Arguments written out, such as `-2.5`, `true` or `[[1, 2], [3, 4]]`."""

from __future__ import annotations

import math
import re
from collections import deque
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from mapal.arguments.binding import Argument, Empty
from mapal.errors import UsageError
from mapal.ir.numerics import nearest_float
from mapal.ir.types import Scalar, Type

_TOKEN = re.compile(r"[][,]|[^][,\s]+")
_INTEGER = re.compile(r"[-+]?[0-9]+")
_FLOAT = re.compile(r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|inf)|NaN")


def parse_literal(text: str, type_: Type) -> Argument:
    """A value of the rank and scalar type of `type_`. Its lengths are not compared."""
    tokens = deque([*_TOKEN.findall(text), ""])
    numbers: list[Any] = []

    def value(expected: Type) -> tuple[int, ...]:
        """Reads one value into `numbers`, and gives its shape."""
        token = tokens.popleft()
        if not expected.shape:
            numbers.append(_scalar(token, expected.scalar))
            return ()
        if token != "[":
            raise _unexpected(token, f"an array `{expected}`, written out or as a .npy file")
        shapes = []
        while tokens[0] != "]":
            shapes.append(value(expected.indexed()))
            if tokens[0] != "]" and (token := tokens.popleft()) != ",":
                raise _unexpected(token, "`,` or `]`")
        tokens.popleft()
        if len(set(shapes)) > 1:
            raise UsageError("its rows differ in length")
        return (len(shapes), *(shapes[0] if shapes else ()))

    shape = value(type_)
    if tokens[0]:
        raise _unexpected(tokens[0], "nothing more")
    if len(shape) < len(type_.shape):
        return Empty(shape)
    return np.array(numbers, type_.scalar.dtype).reshape(shape)


def _unexpected(token: str, expected: str) -> UsageError:
    return UsageError(f"expected {expected}, found {f'`{token}`' if token else 'nothing'}")


def _scalar(token: str, scalar: Scalar) -> Any:
    if scalar.is_float and _FLOAT.fullmatch(token):
        rough = float(token)
        if rough == 0 or not math.isfinite(rough):  # at any width, however long the exponent is
            return rough
        return nearest_float(Fraction(Decimal(token)), scalar.dtype)
    if scalar.is_integer and _INTEGER.fullmatch(token):
        least, greatest = scalar.limits
        if not least <= Decimal(token) <= greatest:
            raise UsageError(f"{token} does not fit `{scalar}`, which holds {least} to {greatest}")
        return int(Decimal(token))
    if scalar is Scalar.BOOL and token in ("true", "false"):
        return token == "true"
    raise _unexpected(token, f"a value of type `{scalar}`")
