"""The types of generated programs, which print as their source text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from mapal.ir.poly import Poly
from mapal.ir.types import Scalar


@dataclass(frozen=True, slots=True)
class Array:
    element: Type
    extent: Poly

    def __str__(self) -> str:
        return f"[{self.element}; {self.extent}]"


@dataclass(frozen=True, slots=True)
class Record:
    """A struct with the fields `f0`, `f1` and so on, or without a name, a tuple."""

    fields: tuple[Type, ...]
    name: str = ""

    def __str__(self) -> str:
        return self.name or self.construct(list(map(str, self.fields)))

    def construct(self, parts: Sequence[str]) -> str:
        if not self.name:
            return f"({', '.join(parts)})"
        return f"{self.name} {{ {', '.join(f'f{k}: {part}' for k, part in enumerate(parts))} }}"

    def project(self, text: str, field: int) -> str:
        return f"{text}.{'f' * bool(self.name)}{field}"


Type: TypeAlias = Scalar | Array | Record


@dataclass(frozen=True, slots=True)
class Variable:
    name: str
    type: Type
    is_mutable: bool = False
    below: Poly | None = None  # every number in it is an index of this extent
    least: int = 0  # of those indices

    @property
    def extent(self) -> Poly:
        """`below`, of a variable that is known to be a counter."""
        assert self.below is not None
        return self.below


def leaves(type_: Type) -> Iterator[tuple[Scalar, tuple[Poly, ...]]]:
    """The type and shape of each array or scalar that a value is split into."""
    match type_:
        case Array(element, extent):
            yield from ((scalar, (extent, *shape)) for scalar, shape in leaves(element))
        case Record(fields):
            yield from (leaf for field in fields for leaf in leaves(field))
        case _:
            yield type_, ()


def contains(whole: Type, part: Type) -> bool:
    """Whether indices and projections lead from `whole` to `part`."""
    match whole:
        case Array(element) if whole != part:
            return contains(element, part)
        case Record(fields) if whole != part:
            return any(contains(field, part) for field in fields)
    return whole == part
