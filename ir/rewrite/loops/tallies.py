"""A fold that joins a value to one cell on each pass, by an exact operation, is a scatter."""

from __future__ import annotations

from collections.abc import Sequence

from mapal.ir import tuning
from mapal.ir.analysis.effects import Effect, EffectPlan
from mapal.ir.analysis.links import makers_of
from mapal.ir.analysis.operators import is_exact
from mapal.ir.analysis.slices import values_read
from mapal.ir.analysis.work import estimate
from mapal.ir.nodes import Fold, Index, Node, Prim, Region, Update, Value
from mapal.ir.program import Function
from mapal.ir.rewrite.spelling import Speller


def scatter_folds(function: Function, effects: EffectPlan) -> Function:
    scatters: dict[Node, tuple[Region, str]] = {}
    for fold in function.body.outside_maps():
        is_long = isinstance(fold, Fold) and estimate(fold.extent) >= tuning.NESTED_LAUNCH_STEPS
        is_plain = is_long and not fold.is_over_stream
        if is_plain and not effects.of(fold) & Effect.HOST and (found := _sending(fold)):
            scatters[fold] = found
    return _Scatterer(scatters).function(function) if scatters else function


def _sending(fold: Node) -> tuple[Region, str] | None:
    """For `a[slot] <- a[slot] op value`, a region that gives the slot and the value, and `op`."""
    if len(fold.inputs) != 1:
        return None
    body = fold.body
    (index, array), definitions = body.params, makers_of(body.nodes)
    update = definitions.get(body.results[0])
    if not (isinstance(update, Update) and update.array is array and len(array.type.shape) == 1):
        return None
    join = definitions.get(update.value)
    if not (isinstance(join, Prim) and is_exact(join.op, join.inputs[0].type.scalar)):
        return None
    for held, value in (join.inputs, join.inputs[::-1]):
        read = definitions.get(held)
        if isinstance(read, Index) and read.inputs == update.inputs[:-1]:
            rest = tuple(node for node in body.nodes if node not in (read, join, update))
            used = {value, *update.indices, *values_read(rest)}
            if used.isdisjoint((array, held, join.result, update.result)):
                return Region((index,), rest, (*update.indices, value)), join.op
    return None


class _Scatterer(Speller):
    def __init__(self, scatters: dict[Node, tuple[Region, str]]) -> None:
        super().__init__()
        self._scatters = scatters

    def rebuild(self, node: Node) -> Sequence[Value]:
        if node not in self._scatters:
            return super().rebuild(node)
        sending, op = self._scatters[node]
        regions = self.region(sending), self.fieldwise(sending.results[1:], [op])
        return self.out.scatter(node.extent, self.new(node.inputs), *regions)
