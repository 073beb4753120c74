"""Finds the maps that reduce each row of something like a matrix product, which is never stored."""

from __future__ import annotations

from dataclasses import dataclass, replace

from mapal.emit.schedules.addresses import Addresses
from mapal.emit.schedules.nest import Axis, Nest
from mapal.emit.schedules.tiles import Tiled, find_tiling
from mapal.ir.analysis.nests import is_like_a_product
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.slices import values_read
from mapal.ir.nodes import Node, Reduce


@dataclass(frozen=True, slots=True)
class TiledRows:
    nest: Nest
    reduce: Reduce
    after: tuple[Node, ...]  # what a row goes on to do
    elements: Tiled  # of the reduction, for all rows


def find_tiled_rows(nest: Nest, addresses: Addresses, plans: Plans) -> TiledRows | None:
    nodes, rows = nest.body.nodes, nest.innermost
    found = [node for node in nodes if isinstance(node, Reduce) and is_like_a_product(rows, node)]
    if len(found) != 1 or any(value.is_array for value in nest.body.results):
        return None
    (reduce,), at = found, nodes.index(found[0])
    columns = Axis(reduce.element.params[0], reduce.extent, reduce.element.nodes)
    axes = (*nest.axes[:-1], replace(nest.axes[-1], nodes=nodes[:at]), columns)
    tiled = find_tiling(Nest(axes, (*nest.levels, reduce), nest.arrays), addresses, plans)
    captured = values_read(reduce.combine.nodes).union(reduce.combine.results)
    if tiled is None or tiled.dependences.needs_a_loop(captured):  # other threads combine too
        return None
    return TiledRows(nest, reduce, nodes[at + 1 :], tiled)
