"""The objects of the category: scalars, and rectangular arrays of one scalar type.

There are no tuples or structs. Lowering splits a product into one value for each field, and an
array of products into one array for each field.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any, cast

import numpy as np

from mapal.ir.poly import Poly, Symbol

MAX_DIMENSION = 2**31 - 1


class Scalar(Enum):
    BOOL = "bool"
    I8 = "i8"
    I16 = "i16"
    I32 = "i32"
    I64 = "i64"
    U8 = "u8"
    U16 = "u16"
    U32 = "u32"
    U64 = "u64"
    F16 = "f16"
    BF16 = "bf16"
    F32 = "f32"
    F64 = "f64"

    __hash__ = object.__hash__  # an enum's own hash is slow, and scalars key many tables

    def __init__(self, spelling: str) -> None:
        self.is_float = "f" in spelling
        self.is_half = spelling.endswith("f16")  # a float for storage, without arithmetic
        self.is_integer = spelling[0] in "iu"
        self.is_signed = spelling[0] == "i"  # of integer types only
        self.bytes = 1 if spelling == "bool" else int(spelling.lstrip("biuf")) // 8

    def __str__(self) -> str:
        return self.value

    @property
    def mma_total(self) -> Scalar | None:
        """What `mma` sums products of this type in, if it takes the type."""
        return Scalar.F32 if self.is_half else Scalar.I32 if self is Scalar.I8 else None

    @cached_property
    def limits(self) -> tuple[int, int]:
        """The least and greatest value of an integer type or of `bool`."""
        if self is Scalar.BOOL:
            return 0, 1
        count = 1 << 8 * self.bytes
        return (-count // 2, count // 2 - 1) if self.is_signed else (0, count - 1)

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        if self is Scalar.BF16:
            import ml_dtypes  # only here, since it is slow to import

            return cast(np.dtype[Any], np.dtype(ml_dtypes.bfloat16))
        return np.dtype("bool" if self is Scalar.BOOL else f"{self.value[0]}{self.bytes}")

    @cached_property
    def cxx(self) -> str:
        if self.is_integer:
            return f"{'' if self.is_signed else 'u'}int{8 * self.bytes}_t"
        return {"f32": "float", "f64": "double"}.get(self.value, self.value)

    @cached_property
    def c(self) -> str:
        """The type in the C interface, where a half float is its bits."""
        return "uint16_t" if self.is_half else self.cxx


@dataclass(frozen=True, slots=True)
class Type:
    """A row-major array of `scalar`, outermost dimension first; with no dimensions, a scalar."""

    scalar: Scalar
    shape: tuple[Poly, ...] = ()

    @property
    def count(self) -> Poly:
        """How many scalars a value holds."""
        return Poly.product(self.shape)

    @property
    def from_caller(self) -> Type:
        """How compiled code takes an argument: an array of `bool` may hold any bytes."""
        return Type(Scalar.U8, self.shape) if self.shape and self.scalar is Scalar.BOOL else self

    def repeated(self, extent: Poly) -> Type:
        return Type(self.scalar, (extent, *self.shape))

    def indexed(self, depth: int = 1) -> Type:
        return Type(self.scalar, self.shape[depth:])

    def substitute(self, sizes: Mapping[Symbol, Poly]) -> Type:
        if not (sizes and self.shape):
            return self
        return Type(self.scalar, tuple(extent.substitute(sizes) for extent in self.shape))

    def __str__(self) -> str:
        return f"[{self.indexed()}; {self.shape[0]}]" if self.shape else str(self.scalar)


BOOL = Type(Scalar.BOOL)
I32 = Type(Scalar.I32)
F64 = Type(Scalar.F64)
