"""The memory that a kernel step must read and write, if it touches no element twice."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from mapal.ir import nodes
from mapal.ir.analysis.last_use import LastUsePlan
from mapal.ir.analysis.links import makers_of
from mapal.ir.analysis.placement import Step
from mapal.ir.analysis.work import is_view
from mapal.ir.nodes import Node, Value
from mapal.ir.poly import Poly


@dataclass(frozen=True, slots=True)
class Flow:
    value: Value
    is_written: bool
    at_most: tuple[Poly, ...]  # elements: all that it has, and the accesses if they may be fewer


def plan_traffic(step: Step, uses: LastUsePlan) -> tuple[Flow, ...]:
    accesses: dict[Value, Poly] = {}
    for array, count in _reads(step.nodes, Poly.of(1), uses):
        accesses[array] = accesses.get(array, Poly()) + count
    given = (uses.base(value) for value in uses.read_from_outside(step.nodes) if value.is_array)
    reads = [_flow(a, False, accesses[a]) for a in dict.fromkeys(given) if a in accesses]
    makers = makers_of(step.nodes)
    writes = [_flow(value, True, _touched(makers[value], value)) for value in step.outputs]
    return (*reads, *writes)


def _flow(value: Value, is_written: bool, accesses: Poly) -> Flow:
    whole = value.type.count
    if accesses.divided_by(whole) is not None:
        return Flow(value, is_written, (whole,))
    return Flow(value, is_written, (whole, accesses))


def _reads(run: Iterable[Node], times: Poly, uses: LastUsePlan) -> Iterator[tuple[Value, Poly]]:
    """Arrays with numbers of accesses. A loop of unknown length may read all of one."""
    for node in run:
        if isinstance(node, nodes.Index):
            if not is_view(node):
                yield uses.base(node.array), times
            continue
        is_opaque = isinstance(node, nodes.Loop)
        for value in uses.reads(node) if is_opaque else node.inputs:
            if isinstance(node, nodes.Update) and value is node.array:
                continue
            if value.is_array:
                yield uses.base(value), _touched(node, value) * times
        inside = times * node.extent if node.regions and node.sizes else times
        for region in () if is_opaque else node.regions:
            yield from _reads(region.nodes, inside, uses)
            yield from ((uses.base(v), v.type.count * inside) for v in region.results if v.is_array)


def _touched(node: Node, array: Value) -> Poly:
    """How much of one of its arrays the node itself touches."""
    match node:
        case nodes.Update():
            return node.value.type.count
        case nodes.Scatter():
            return node.extent * array.type.indexed(1).count
    return array.type.count
