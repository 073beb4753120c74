"""Folds within folds that carry one state, and so are one fold over all their steps in order."""

from __future__ import annotations

from dataclasses import dataclass, replace

from mapal.emit.schedules.nest import Axis
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.slices import values_read
from mapal.ir.nodes import Fold, Node, Region
from mapal.ir.poly import Poly


@dataclass(frozen=True, slots=True)
class Chain:
    folds: tuple[Node, ...]  # the outermost first

    @property
    def levels(self) -> tuple[Axis, ...]:
        *outer, last = self.folds
        levels = [Axis(fold.body.params[0], fold.extent, fold.body.nodes[:-1]) for fold in outer]
        return (*levels, Axis(last.body.params[0], last.extent, last.body.nodes))

    def flattened(self) -> Node:
        """It has the last fold's parameters. Whoever runs it must give each level its index."""
        levels, last = self.levels, self.folds[-1].body
        body = Region(last.params, tuple(n for level in levels for n in level.nodes), last.results)
        steps = Poly.product(level.extent for level in levels)
        return replace(self.folds[0], sizes=(steps,), regions=(body,))


def find_chain(fold: Node, plans: Plans) -> Chain:
    folds = [fold]
    while (inner := _inner_fold(folds[-1].body, plans)) is not None:
        folds.append(inner)
    return Chain(tuple(folds))


def _inner_fold(body: Region, plans: Plans) -> Node | None:
    """The fold that takes the state and gives the next, if what precedes it is cheap to repeat."""
    if not body.nodes or not isinstance(inner := body.nodes[-1], Fold):
        return None
    before, state = body.nodes[:-1], body.params[1:]
    if (inner.inputs, inner.results) != (state, body.results):
        return None
    read = values_read([*before, *inner.body.nodes]).union(inner.body.results)
    return inner if read.isdisjoint(state) and plans.work.of(*before).is_light else None
