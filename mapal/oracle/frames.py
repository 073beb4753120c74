"""The sizes and values that one call of a function has, in some set of lanes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from mapal.ir.nodes import Constant, Value
from mapal.ir.poly import Poly, Symbol
from mapal.oracle.lanes import Datum, Lanes, Selection, select


class Dimensions(dict[Poly, int]):
    """The value of each polynomial at fixed sizes, worked out when it is first asked for."""

    def __init__(self, sizes: Mapping[Symbol, int]) -> None:
        self._sizes = sizes

    def __missing__(self, dimension: Poly) -> int:
        self[dimension] = dimension.evaluate(self._sizes)
        return self[dimension]


@dataclass(frozen=True, slots=True)
class Frame:
    lanes: Lanes
    dimensions: Dimensions
    values: dict[Value, Datum] = field(default_factory=dict)

    def read(self, values: Iterable[Value]) -> list[Datum]:
        return [v.number if isinstance(v, Constant) else self.values[v] for v in values]

    def shape(self, value: Value) -> tuple[int, ...]:
        return tuple(self.dimensions[extent] for extent in value.type.shape)

    def allocate(self, values: Iterable[Value], *outer: int) -> list[NDArray[Any]]:
        """Room in each lane for each of `values`, or with `outer` for an array of each."""
        return [self.lanes.allocate((*outer, *self.shape(v)), v.type.scalar.dtype) for v in values]

    def select(self, selection: Selection, captures: Iterable[Value]) -> Frame:
        """A frame of the selected lanes, which may repeat, holding only `captures`."""
        values = {value: select(self.values[value], selection) for value in captures}
        return Frame(self.lanes.select(selection), self.dimensions, values)
