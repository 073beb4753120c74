"""The types of the source language, and their unification.

A value's structure is always known when the checker reaches it. Only the width of a literal can
be unknown, until the end of its function.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from mapal.ir import types as ir
from mapal.ir.poly import Poly
from mapal.ir.types import Scalar


@dataclass(eq=False, slots=True)
class Width:
    """The type of a literal, which unification may decide."""

    default: Scalar  # `i32` or `f64`, which also tells the kind
    decided: Width | Scalar | None = None
    has_arithmetic: bool = False  # so it cannot be a half float

    def __str__(self) -> str:
        found = resolved(self)
        if isinstance(found, Width):
            return "{float}" if self.default.is_float else "{integer}"
        return str(found)


@dataclass(frozen=True)
class Array:
    element: Type
    length: Poly

    def __str__(self) -> str:
        return f"[{self.element}; {self.length}]"


class Product:
    """A tuple or a struct."""

    slots: tuple[Type, ...]

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(map(str, range(len(self.slots))))

    @cached_property
    def offsets(self) -> tuple[int, ...]:
        """Where each slot's leaves start, and then where the last one's end."""
        offsets = [0]
        for slot in self.slots:
            offsets.append(offsets[-1] + leaf_count(slot))
        return tuple(offsets)

    @cached_property
    def rank(self) -> int:
        return max(map(rank, self.slots))


@dataclass(frozen=True)
class Tuple(Product):
    slots: tuple[Type, ...]

    def __str__(self) -> str:
        return f"({', '.join(map(str, self.slots))})"


@dataclass(frozen=True, eq=False)
class Struct(Product):
    name: str
    fields: tuple[str, ...]
    slots: tuple[Type, ...]

    @property
    def labels(self) -> tuple[str, ...]:
        return self.fields

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Text:
    """A string. Its content is part of its type, so it needs no value at run time."""

    content: str

    def __str__(self) -> str:
        return "string"


@dataclass(frozen=True, slots=True, eq=False)
class Stream:
    """A range whose bounds are not sizes, or what `map` makes of one. Each has a type of its own.

    Its value is its two bounds, and then what its maps captured.
    """

    element: Type = Scalar.I32
    slots: tuple[Type, ...] = (Scalar.I32, Scalar.I32)
    source: Stream | None = None
    enumerates: bool = False  # it pairs the source's elements with their positions, and is no map

    def __str__(self) -> str:
        return "stream"


@dataclass(frozen=True, slots=True)
class Generic:
    """A type parameter. It occurs only in signatures, since each use is checked apart."""

    name: str

    def __str__(self) -> str:
        return self.name


Type: TypeAlias = Scalar | Width | Array | Tuple | Struct | Text | Stream | Generic


def resolved(type_: Type) -> Type:
    """`type_`, or what it has been decided to be."""
    root = type_
    while isinstance(root, Width) and root.decided is not None:
        root = root.decided
    while isinstance(type_, Width) and isinstance(root, Width | Scalar) and type_ is not root:
        assert type_.decided is not None
        type_.decided, type_ = root, type_.decided
    return root


def scalar_of(type_: Type) -> Scalar | None:
    """The scalar that `type_` is, or will be if nothing more is decided."""
    found = resolved(type_)
    if isinstance(found, Width):
        return found.default
    return found if isinstance(found, Scalar) else None


def final_scalar(type_: Type) -> Scalar:
    """`scalar_of`, for a type that is known to be a scalar."""
    scalar = scalar_of(type_)
    assert scalar is not None
    return scalar


def unify(left: Type, right: Type) -> bool:
    """Makes the two types equal, if that only takes deciding widths."""
    left, right = resolved(left), resolved(right)
    if left is right:
        return True
    if isinstance(right, Width):
        left, right = right, left
    match left, right:
        case Width(), Width() | Scalar() as other:
            return _decide(left, other)
        case Array(), Array():
            return left.length == right.length and unify(left.element, right.element)
        case Tuple(), Tuple():
            return len(left.slots) == len(right.slots) and all(map(unify, left.slots, right.slots))
    return False


def _decide(width: Width, other: Width | Scalar) -> bool:
    scalar = other.default if isinstance(other, Width) else other
    same_kind = scalar.is_float if width.default.is_float else scalar.is_integer
    if not same_kind or (scalar.is_half and width.has_arithmetic):
        return False
    if isinstance(other, Width):
        other.has_arithmetic |= width.has_arithmetic
    width.decided = other
    return True


def _rebuilt(type_: Type, atom: Callable[[Type], Type], length: Callable[[Poly], Poly]) -> Type:
    match type_:
        case Array():
            return Array(_rebuilt(type_.element, atom, length), length(type_.length))
        case Tuple():
            return Tuple(tuple(_rebuilt(slot, atom, length) for slot in type_.slots))
    return atom(type_)


def settled(type_: Type) -> Type:
    """`type_` with every width that is still unknown at its default."""
    return _rebuilt(type_, lambda atom: scalar_of(atom) or atom, lambda length: length)


def instantiated(type_: Type, types: Mapping[str, Type], length: Callable[[Poly], Poly]) -> Type:
    """A signature's type as one call sees it."""
    return _rebuilt(type_, lambda t: types.get(t.name, t) if isinstance(t, Generic) else t, length)


def replaced(type_: Type, old: Scalar, new: Type) -> Type:
    return _rebuilt(type_, lambda atom: new if atom is old else atom, lambda length: length)


def parts(type_: Type) -> Iterator[Type]:
    """`type_` and every type in it, short of a struct's fields."""
    yield type_
    if isinstance(type_, Array):
        yield from parts(type_.element)
    elif isinstance(type_, Tuple):
        for slot in type_.slots:
            yield from parts(slot)


def rank(type_: Type) -> int:
    """The most arrays that enclose any one scalar."""
    if isinstance(type_, Array):
        return 1 + rank(type_.element)
    return type_.rank if isinstance(type_, Product) else 0


def leaf_count(type_: Type) -> int:
    """How many IR values stand for one value of this type."""
    while isinstance(type_, Array):
        type_ = type_.element
    if isinstance(type_, Product):
        return type_.offsets[-1]
    if isinstance(type_, Stream):
        return sum(map(leaf_count, type_.slots))
    return 0 if isinstance(type_, Text) else 1


def leaves(type_: Type) -> list[tuple[tuple[str, ...], ir.Type]]:
    """For each leaf, the fields and slots that lead to it, and its IR type."""
    if isinstance(type_, Array):
        return [(path, leaf.repeated(type_.length)) for path, leaf in leaves(type_.element)]
    if isinstance(type_, Product):
        return [
            ((label, *path), leaf)
            for label, slot in zip(type_.labels, type_.slots, strict=True)
            for path, leaf in leaves(slot)
        ]
    if isinstance(type_, Stream):
        return leaves(Tuple(type_.slots))
    scalar = scalar_of(type_)
    return [((), ir.Type(scalar))] if scalar else []
