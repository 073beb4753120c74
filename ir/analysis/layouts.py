"""Work down the columns of a matrix, whose results a second map only turns back into rows.

One kernel does both. Each column goes straight to its place, beside those of neighbouring threads.
"""

from __future__ import annotations

from collections.abc import Sequence

from mapal.ir.analysis.effects import EffectPlan
from mapal.ir.analysis.links import makers_of
from mapal.ir.analysis.nests import REPEATABLE, levels_of
from mapal.ir.analysis.rows import suits_a_team
from mapal.ir.analysis.work import WorkPlan
from mapal.ir.nodes import Index, Node, Value
from mapal.ir.program import Program


def turns_columns(
    maker: Node, reader: Node, program: Program, effects: EffectPlan, work: WorkPlan
) -> bool:
    levels = levels_of(reader, Index)
    if len(levels) < 2 or not _transposes(levels, maker.results):
        return False
    outer = levels_of(maker, REPEATABLE)[: len(levels) - 1]
    column = outer[-1].body
    reads = (node for node in column.walk() if isinstance(node, Index) and not node.result.is_array)
    return (
        len(outer) == len(levels) - 1
        and not effects.of(maker)
        and any(read.indices[-1:] == column.params for read in reads)
        and suits_a_team(column, program, effects, work)
    )


def _transposes(levels: Sequence[Node], arrays: Sequence[Value]) -> bool:
    """Whether the nest gives just these arrays, each with its last two axes exchanged."""
    *batch, rows, columns = levels
    swapped, makers = (*batch, columns, rows), makers_of(levels[0].body.walk())

    def path(value: Value) -> tuple[Value, ...]:
        read = makers.get(value)
        return (*path(read.array), *read.indices) if isinstance(read, Index) else (value,)

    indices, shape = [level.body.params[0] for level in swapped], [n.extent for n in swapped]
    return (
        bool(arrays)
        and all(isinstance(node, Index) for node in columns.body.nodes)
        and [*map(path, columns.body.results)] == [(array, *indices) for array in arrays]
        and all([*array.type.shape] == shape for array in arrays)
    )
