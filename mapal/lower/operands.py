"""Operands as their leaves, and types as the forms that put leaves together again."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from mapal.check import typed, types
from mapal.ir import forms
from mapal.ir.nodes import Constant
from mapal.lower.paths import Leaves, Path


def leaves_of(
    path: Path, operand: typed.Operand, numbers: Mapping[typed.Literal, Constant]
) -> Leaves:
    match operand:
        case typed.Variable():
            return path.read(operand)
        case typed.Literal():
            return (numbers[operand],)
        case typed.SizeOf(dimension=dimension):
            return (path.builder.size(dimension),)
        case typed.View(whole=whole, start=start):
            return leaves_of(path, whole, numbers)[start : start + types.leaf_count(operand.type)]
        case typed.Group(parts=parts):
            return tuple(value for part in parts for value in leaves_of(path, part, numbers))
    assert isinstance(operand, typed.Elements)
    if data := _literal_data(operand, numbers):
        scalars = [leaf.scalar for _, leaf in types.leaves(operand.type)]
        return tuple(
            path.builder.table(scalar, np.array(rows, scalar.dtype))
            for scalar, rows in zip(scalars, data, strict=True)
        )
    elements = [leaves_of(path, part, numbers) for part in operand.parts]
    return tuple(path.builder.pack(*column) for column in zip(*elements, strict=True))


def _literal_data(operand: typed.Operand, numbers: Mapping[typed.Literal, Constant]) -> list[Any]:
    """For each leaf its number or nested rows of numbers; nothing, unless all are literals."""
    if isinstance(operand, typed.Literal):
        return [numbers[operand].number]
    if not isinstance(operand, typed.Group | typed.Elements):
        return []
    parts = [_literal_data(part, numbers) for part in operand.parts]
    if not all(parts):
        return []
    if isinstance(operand, typed.Group):
        return [leaf for part in parts for leaf in part]
    return list(zip(*parts, strict=True))


def form_of(type_: types.Type) -> forms.Form:
    match type_:
        case types.Text(content):
            return forms.Group((content,))
        case types.Array(element):
            return forms.Rows(form_of(element))
        case types.Tuple(slots):
            return _listed("(", [""] * len(slots), slots, ")")
        case types.Struct(name, fields, slots):
            return _listed(f"{name} {{ ", [f"{field}: " for field in fields], slots, " }")
    return forms.Leaf()


def _listed(
    opening: str, labels: list[str], slots: tuple[types.Type, ...], closing: str
) -> forms.Form:
    parts: list[forms.Form | str] = []
    for label, slot in zip(labels, slots, strict=True):
        parts += [(", " if parts else opening) + label, form_of(slot)]
    return forms.Group((*parts, closing))
