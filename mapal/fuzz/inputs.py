"""Numbers for arguments and literals, and their source text."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mapal.fuzz.types import Array, Record, Type, Variable, leaves
from mapal.ir.numerics import float_info
from mapal.ir.poly import Symbol
from mapal.ir.types import Scalar


def edges(scalar: Scalar) -> list[Any]:
    """The values at which arithmetic is most likely to go wrong."""
    if not scalar.is_float:
        least, most = scalar.limits
        wanted = (0, 1, -1, 2, most, least, most - 1, least + 1, most // 2 + 1, 8 * scalar.bytes)
        return [number for number in wanted if least <= number <= most]
    info = float_info(scalar.dtype)
    extremes = (info.max, info.min, info.smallest_normal, info.smallest_subnormal, 1 + info.eps)
    limits = [number for number in (2.0**31, -(2.0**63)) if abs(number) < float(info.max)]
    return [0.0, -0.0, 1.0, -1.0, math.inf, -math.inf, math.nan, *limits, *extremes]


def literal(scalar: Scalar, number: Any) -> str:
    if scalar is Scalar.BOOL:
        return "true" if number else "false"
    if scalar.is_float and not math.isfinite(number):
        return f"({'NAN' if math.isnan(number) else '-' * int(number < 0) + 'INF'} as {scalar})"
    value = scalar.dtype.type(number)
    text = f"{np.float32(value) if scalar.is_half else value!s}{scalar}"
    return f"({text})" if text.startswith("-") else text


def contents(variable: Variable, sizes: Mapping[Symbol, int], seed: int) -> list[NDArray[Any]]:
    """One array for each leaf. They do not depend on which other variables there are."""
    random = np.random.default_rng([seed, zlib.crc32(variable.name.encode())])
    arrays = []
    for scalar, extents in leaves(variable.type):
        shape = tuple(extent.evaluate(sizes) for extent in extents)
        if variable.below is None:
            arrays.append(_numbers(scalar, shape, random))
        else:
            limit = max(variable.below.evaluate(sizes), 1)
            arrays.append(np.asarray(random.integers(variable.least, limit, shape), scalar.dtype))
    return arrays


def _numbers(scalar: Scalar, shape: tuple[int, ...], random: np.random.Generator) -> NDArray[Any]:
    """Most arrays have no edge values, since one NaN would hide all else in a sum."""
    if scalar.is_float:
        ordinary = np.asarray(random.normal(0, random.choice([1, 1, 100]), shape), scalar.dtype)
    else:
        least, most = scalar.limits
        if random.random() < 0.4:
            least, most = max(least, -9), min(most, 9)
        ordinary = random.integers(least, most, shape, scalar.dtype, endpoint=True)
    share = random.choice([0, 0, 0, 0, 0.01, 0.3])
    special = random.choice(np.array(edges(scalar), scalar.dtype), shape)
    return np.where(random.random(shape) < share, special, ordinary)


def value_text(type_: Type, arrays: Iterator[NDArray[Any]]) -> str:
    """The expression for a value, from one array for each of its leaves."""
    match type_:
        case Record(fields):
            return type_.construct([value_text(field, arrays) for field in fields])
        case Array(element):
            columns = [next(arrays) for _ in leaves(element)]
            if len(columns[0]) == 0:
                return _zeros(type_, iter(column.shape for column in columns))
            rows = (value_text(element, iter(row)) for row in zip(*columns, strict=True))
            return f"[{', '.join(rows)}]"
    return literal(type_, next(arrays))


def _zeros(type_: Type, shapes: Iterator[tuple[int, ...]]) -> str:
    match type_:
        case Record(fields):
            return type_.construct([_zeros(field, shapes) for field in fields])
        case Array(element):
            own = [next(shapes) for _ in leaves(element)]
            return f"[{_zeros(element, iter(shape[1:] for shape in own))}; {own[0][0]}]"
    next(shapes)
    return literal(type_, 0)
