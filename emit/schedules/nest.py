"""A kernel as axes: what a schedule needs to know, whatever the program computes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from mapal.ir import tuning
from mapal.ir.analysis.nests import closing_map
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.work import estimate, is_view
from mapal.ir.nodes import (
    Fold,
    Node,
    Pack,
    Prim,
    Region,
    Size,
    Value,
)
from mapal.ir.poly import Poly


@dataclass(frozen=True, slots=True)
class Axis:
    index: Value
    extent: Poly
    nodes: tuple[Node, ...]  # what runs once the index is known, apart from the next axis


@dataclass(frozen=True, slots=True)
class Nest:
    """Maps within maps that one launch covers. Threads repeat the work of the outer axes."""

    axes: tuple[Axis, ...]
    levels: tuple[Node, ...]  # the map of each axis. The last may be a reduction.
    arrays: tuple[Value, ...]  # for each result of the innermost, the array that collects it

    @staticmethod
    def of(levels: Sequence[Node], arrays: tuple[Value, ...]) -> Nest:
        """`arrays` are for the results of the outermost."""
        axes = []
        for node, inner in pairwise(levels):
            axes.append(Axis(node.body.params[0], node.extent, node.body.nodes[:-1]))
            collects = dict(zip(node.body.results, arrays, strict=True))
            arrays = tuple(collects[row] for row in inner.results)
        axes.append(Axis(levels[-1].body.params[0], levels[-1].extent, levels[-1].body.nodes))
        return Nest(tuple(axes), tuple(levels), arrays)

    @property
    def innermost(self) -> Node:
        return self.levels[-1]

    @property
    def body(self) -> Region:
        return self.innermost.regions[0]

    @property
    def cells(self) -> Poly:
        return Poly.product(axis.extent for axis in self.axes)

    @property
    def nodes(self) -> tuple[Node, ...]:
        """All that a cell takes, in order."""
        return (*self.outer_nodes, *self.axes[-1].nodes)

    @property
    def outer_nodes(self) -> tuple[Node, ...]:
        """What runs before the last index is known."""
        return tuple(node for axis in self.axes[:-1] for node in axis.nodes)

    def without_last_axis(self) -> Nest | None:
        """Its cells are this one's rows."""
        return Nest.of(self.levels[:-1], self.levels[0].results) if self.levels[1:] else None

    def long_fold(self, plans: Plans) -> Fold | None:
        """The one that is the most work for a cell, if it has many steps.

        The cell must make no array, except by packing its results at the end.
        """
        nodes = list(self.body.nodes)
        while nodes and isinstance(nodes[-1], Pack) and nodes[-1].result in self.body.results:
            nodes.pop()
        if plans.work.of(*nodes).makes_arrays:
            return None
        folds = [node for node in nodes if isinstance(node, Fold)]
        fold = max(folds, key=lambda node: plans.work.of(node).steps, default=None)
        is_long = fold and estimate(fold.extent) >= tuning.LONG_FOLD_STEPS
        return fold if is_long and self.arrays else None


def find_nest(outer: Node, plans: Plans) -> Nest:
    levels = [outer]
    while inner := _inner_map(levels[-1], plans):
        levels.append(inner)
    return Nest.of(levels, outer.results)


def _inner_map(node: Node, plans: Plans) -> Node | None:
    """The map that gives all of the node's results, if what precedes it is cheap to repeat."""
    inner = closing_map(node.body, in_order=False)
    if not (inner and node.results):
        return None
    repeated = plans.work.of(*node.body.nodes[:-1])
    budget = max(tuning.LIGHT_STEPS, plans.work.of(*inner.body.nodes).steps)
    return None if repeated.makes_arrays or repeated.steps > budget else inner


def has_open_loop(nest: Nest, plans: Plans) -> bool:
    """One whose length is data. Past an edge operands are arbitrary, and it might not end."""
    return plans.work.of(*nest.nodes).has_open_loop


def cannot_fail(node: Node) -> bool:
    """On any inputs, even those that a guard or the order of steps would have kept from it."""
    if isinstance(node, Prim):
        return not node.is_integer_division
    return isinstance(node, Size) or is_view(node)
