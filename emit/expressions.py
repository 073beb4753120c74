"""Constants, sizes and addresses as C++ expressions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from mapal.emit.code import bare
from mapal.ir.poly import Poly, Spelt, Symbol
from mapal.ir.types import MAX_DIMENSION, Scalar, Type

_INT64_MAX = 2**63 - 1


def number(scalar: Scalar, value: Any) -> str:
    """A constant as an initialiser, which converts to `scalar` exactly."""
    if scalar is Scalar.BOOL:
        return "true" if value else "false"
    if scalar.is_integer:
        if scalar.is_signed and scalar.bytes >= 4 and value == scalar.limits[0]:
            return f"INT{8 * scalar.bytes}_MIN"
        return f"{value}{'u' * (int(value) > _INT64_MAX)}"
    if scalar.is_half:
        return f"{scalar.cxx}{{{_bits(value)}}}"
    if np.isfinite(value):
        return f"{value!s}{'f' * (scalar is Scalar.F32)}"
    return "NAN" if np.isnan(value) else "-INFINITY" if value < 0 else "INFINITY"


def literal(scalar: Scalar, value: Any) -> str:
    """A constant as an expression of exactly the type `scalar`."""
    if scalar.is_half or (scalar.is_float and not np.isfinite(value)):
        return f"from_bits<{scalar.cxx}>({_bits(value)}u)"
    text = number(scalar, value)
    return f"{scalar.cxx}({text})" if scalar.is_integer and scalar is not Scalar.I32 else text


def _bits(value: Any) -> str:
    return hex(value.view(f"u{value.itemsize}"))


def size(poly: Poly, name: Callable[[Symbol], str], spelt: Spelt) -> str:
    """A size as an operand. Symbols are `int64_t`; a count too large to allocate saturates."""
    if poly.constant is not None:
        return str(min(poly.constant, _INT64_MAX))
    text = poly.render(name, spelt)
    is_atom = len(poly.terms) == 1 and poly == Poly.of(poly.atoms[0])
    return text if is_atom else f"({text})"


def offset(array: Type, indices: Sequence[str], size: Callable[[Poly], str]) -> str:
    """Where `array[i][j]...` starts, in scalars. It is 64 bits wide unless the array is small."""
    count = array.count.constant
    is_small = count is not None and count <= MAX_DIMENSION
    terms = []
    for depth, index in enumerate(indices, 1):
        stride = array.indexed(depth).count
        if index == "0" or stride.constant == 0:
            continue
        suffix = "LL" if stride.constant is not None and not is_small else ""
        terms.append(index if stride.constant == 1 else f"{index} * {size(stride)}{suffix}")
    return " + ".join(terms) or "0"


def shifted(pointer: str, *offsets: str) -> str:
    terms = [term for term in offsets if term != "0"]
    if not terms:
        return pointer
    total = " + ".join(terms)
    # A negative term could take the pointer out of its array on the way.
    return f"({pointer} + ({total}))" if "-" in total else f"({pointer} + {total})"


def product(sizes: Sequence[str]) -> str:
    """Constants come last and as one, so that all arithmetic is in 64 bits."""
    factors = [size for size in sizes if not size.isdigit()]
    constant = min(prod(int(size) for size in sizes if size.isdigit()), _INT64_MAX)
    if constant != 1 or not factors:
        factors.append(str(constant))
    return bare(" * ".join(factors))


def coordinates(flat: str, sizes: Sequence[str]) -> list[str]:
    """The row-major indices of a position. Where a size is 0 there are no positions."""
    indices = []
    for extent in reversed(sizes[1:]):
        divisor = "1" if extent == "0" else extent
        indices.append(f"{flat} % {divisor}")
        flat = f"{flat} / {divisor}"
    return [flat, *reversed(indices)] if sizes else []
