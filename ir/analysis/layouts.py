"""Maps that only lay out anew what teams give, which the teams can do as they store it."""

from __future__ import annotations

from collections.abc import Sequence

from mapal.ir.analysis.effects import EffectPlan
from mapal.ir.analysis.links import makers_of
from mapal.ir.analysis.nests import REPEATABLE, levels_of
from mapal.ir.analysis.operators import has_many_fields
from mapal.ir.analysis.rows import suits_a_team
from mapal.ir.analysis.work import WorkPlan
from mapal.ir.nodes import Fold, Index, MmaSum, Node, Prim, Reduce, Region, Scan, Size, Value
from mapal.ir.program import Program


def lays_out(
    maker: Node, reader: Node, program: Program, effects: EffectPlan, work: WorkPlan
) -> bool:
    if not maker.results or effects.of(maker):
        return False
    depth = len(maker.results[0].type.shape) - 1
    outer = levels_of(maker, REPEATABLE)[:depth]
    if not 0 < depth == len(outer):
        return False
    cell = outer[-1].body
    # Only neighbouring columns are stored side by side.
    turns = _transposes(reader, maker.results) and _reads_a_column(cell)
    return (
        (turns or _flattens(reader, maker.results))
        and _needs_a_team(cell)
        and not has_many_fields(maker, *maker.body.walk())
        and suits_a_team(cell, program, effects, work)
    )


def _needs_a_team(cell: Region) -> bool:
    """Maps alone, and maps around loops, have quicker schedules to lose."""
    inside = (region for node in cell.nodes for region in node.regions)
    loops = any(isinstance(n, Fold | Reduce | MmaSum) for region in inside for n in region.walk())
    return not loops and any(isinstance(node, Reduce | Scan) for node in cell.nodes)


def _reads_a_column(cell: Region) -> bool:
    reads = (node for node in cell.walk() if isinstance(node, Index) and not node.result.is_array)
    return any(read.indices[-1:] == cell.params for read in reads)


def _transposes(reader: Node, arrays: Sequence[Value]) -> bool:
    """Whether it gives just these arrays, each with its last two axes exchanged."""
    levels = levels_of(reader, Index)
    swapped = (*levels[:-2], *reversed(levels[-2:]))
    indices = [level.body.params[0] for level in swapped]
    return (
        all(isinstance(node, Index) for node in levels[-1].body.nodes)
        and _paths(reader, levels[-1].body.results) == [(array, *indices) for array in arrays]
        and all([*array.type.shape] == [level.extent for level in swapped] for array in arrays)
    )


def _flattens(reader: Node, arrays: Sequence[Value]) -> bool:
    """Whether it gives `array[k / n][k % n]`. With no check, `n` can only be the width."""
    body = reader.body
    digits = {node.op: node for node in body.nodes if isinstance(node, Prim)}
    if digits.keys() != {"div", "rem"}:
        return False
    (k, n), (same_k, same_n) = digits["div"].inputs, digits["rem"].inputs
    indices = digits["div"].result, digits["rem"].result
    return (
        n == same_n
        and (k, same_k) == body.params * 2
        and all(isinstance(node, Index | Prim | Size) for node in body.nodes)
        and _paths(reader, body.results) == [(array, *indices) for array in arrays]
        and all(len(a.type.shape) == 2 and a.type.count == reader.extent for a in arrays)
    )


def _paths(reader: Node, values: Sequence[Value]) -> list[tuple[Value, ...]]:
    """For each value, the array and the indices by which it is read."""
    makers = makers_of(reader.body.walk())

    def path(value: Value) -> tuple[Value, ...]:
        read = makers.get(value)
        return (*path(read.array), *read.indices) if isinstance(read, Index) else (value,)

    return list(map(path, values))
