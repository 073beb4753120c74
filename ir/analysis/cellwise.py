"""Operators on arrays that join each cell with the same cell of the other operand alone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mapal.ir.analysis.slices import values_read
from mapal.ir.nodes import Index, Map, Node, Region, Value, walk


@dataclass(frozen=True, slots=True)
class CellOperator:
    """What a `combine` region does to one cell. On scalars, that is all that it does."""

    operands: Mapping[Value, int]  # the scalars that are a cell of a parameter, and of which
    nodes: tuple[Node, ...]
    results: tuple[Value, ...]


def cell_operator(combine: Region) -> CellOperator | None:
    if len({param.type.shape for param in combine.params}) != 1:
        return None
    operands = {param: k for k, param in enumerate(combine.params)}
    depths = dict.fromkeys(operands, 0)  # how many of the maps' indices have been applied
    indices: set[Value] = set()
    cells: dict[Value, Value] = {}  # for a map's array, the scalar in each of its cells
    nodes: list[Node] = []

    def gather(region: Region, around: Sequence[Value]) -> bool:
        for node in region.nodes:
            if isinstance(node, Map):
                indices.update(node.body.params)
                if not gather(node.body, [*around, *node.body.params]):
                    return False
                for array, value in zip(node.results, node.body.results, strict=True):
                    cells[array] = cells.get(value, value)
            elif isinstance(node, Index) and node.array in operands:
                depth = depths[node.array] + len(node.indices)
                if list(node.indices) != around[depths[node.array] : depth]:
                    return False
                operands[node.result], depths[node.result] = operands[node.array], depth
            else:
                nodes.append(node)
        return True

    if not gather(combine, []):
        return None
    results = tuple(cells.get(value, value) for value in combine.results)
    made = (value for node in walk(nodes) for value in node.results)
    wholes = {*indices, *cells, *(value for value in operands if value.is_array)}
    if any(value.is_array for value in (*results, *made)):
        return None
    if not wholes.isdisjoint({*results, *values_read(nodes)}):
        return None
    scalars = {value: k for value, k in operands.items() if not value.is_array}
    return CellOperator(scalars, tuple(nodes), results)
