"""How split values fit together again as the source's tuples, structs and arrays, for printing.

A form's leaves, read left to right, stand for consecutive values. A leaf under `n` `Rows` is an
array of rank `n`.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True, slots=True)
class Leaf:
    """One scalar."""


@dataclass(frozen=True, slots=True)
class Rows:
    """`[a, b, c]`: as many elements as the next dimension of the leaves below."""

    element: Form


@dataclass(frozen=True, slots=True)
class Group:
    """Text and forms in a row, such as `"("`, a leaf, `", "`, a leaf and `")"`."""

    parts: tuple[Form | str, ...]


Form: TypeAlias = Leaf | Rows | Group


def leaf_ranks(form: Form) -> list[int]:
    """The rank of each value that `form` stands for."""
    match form:
        case Leaf():
            return [0]
        case Rows(element):
            return [rank + 1 for rank in leaf_ranks(element)]
        case Group(parts):
            return [
                rank for part in parts if not isinstance(part, str) for rank in leaf_ranks(part)
            ]
