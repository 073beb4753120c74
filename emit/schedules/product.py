"""A nest of maps around an `MmaSum`: a batch of matrix products, each with its epilogue."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from mapal.emit.schedules.addresses import Addresses
from mapal.emit.schedules.nest import Axis, Nest, find_nest
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.products import is_worth_tiles
from mapal.ir.nodes import Index, Map, MmaSum, Node, Prim, Size, Value
from mapal.ir.poly import Poly
from mapal.ir.program import Function


@dataclass(frozen=True, slots=True)
class Factor:
    """A matrix whose elements lie `stride` apart by row or column, and `step` apart by `k`."""

    reads: tuple[Index, ...]  # from the array, through its subarrays, to an element
    stride: Poly
    step: Poly

    @property
    def array(self) -> Value:
        return self.reads[0].array


@dataclass(frozen=True, slots=True)
class Product:
    """The last two axes are the rows and the columns, and those before them the batch."""

    nest: Nest
    total: MmaSum
    factors: tuple[Factor, Factor]
    arithmetic: tuple[Node, ...]  # what their indices need, after the batch's own nodes


def find_product(node: Node, function: Function, plans: Plans) -> Product | None:
    if not isinstance(node, Map) or plans.effects.of(node):
        return None
    nest = find_nest(node, plans)
    inside = nest.axes[-1].nodes
    totals = [inner for inner in inside if isinstance(inner, MmaSum)]
    if len(totals) != 1 or len(nest.axes) < 2 or plans.work.of(*inside).makes_arrays:
        return None
    (total,), (*_, rows, columns) = totals, nest.axes
    if not is_worth_tiles(rows.extent, columns.extent, total.extent):
        return None
    addresses, values = Addresses(node, function, plans), plans.bounds[function.name].values
    accesses = {access.node.result: access for access in addresses.of(total.body.nodes)}
    makers = {value: inner for inner in node.body.walk() for value in inner.results}
    moving = [*rows.nodes, *columns.nodes, *total.body.nodes]
    positions = [rows.index, columns.index, *total.body.params]
    local = {*positions, *(value for inner in moving for value in inner.results)}

    def factor(element: Value, axis: Axis) -> Factor | None:
        access = accesses.get(element)
        by_axis = access and access.offset.linear_in(addresses.symbol(axis.index))
        by_step = by_axis and by_axis[1].linear_in(addresses.symbol(positions[-1]))
        if not (access and by_axis and by_step):
            return None
        stride, (step, start) = by_axis[0], by_step
        are_sizes = values.keys().isdisjoint([*stride.symbols, *step.symbols])
        if not are_sizes or not local.isdisjoint(map(values.get, start.symbols)):
            return None
        reads = [access.node]
        while isinstance(view := makers.get(reads[0].array), Index):
            reads.insert(0, view)
        return Factor(tuple(reads), stride, step)

    a, b = map(factor, total.body.results, (rows, columns))
    if not (a and b):
        return None
    arithmetic = _needed(moving, {index for read in a.reads + b.reads for index in read.indices})
    is_plain = all(isinstance(inner, Prim | Size) for inner in arithmetic)
    return Product(nest, total, (a, b), arithmetic) if is_plain else None


def _needed(nodes: Sequence[Node], wanted: set[Value]) -> tuple[Node, ...]:
    found = []
    for node in reversed(nodes):
        if wanted.intersection(node.results):
            found.append(node)
            wanted = wanted.union(node.inputs)
    return tuple(reversed(found))
