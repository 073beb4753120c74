"""Where each value is read for the last time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from mapal.ir.analysis.work import is_view
from mapal.ir.nodes import Constant, Node, Region, Value


@dataclass(frozen=True, slots=True)
class LastUsePlan:
    bases: Mapping[Value, Value]  # for each subarray, the whole array whose storage it shares
    captures: Mapping[Region, tuple[Value, ...]]  # what a region reads from outside
    # For each region, the position of the last node to read a value or a subarray of it. A body's
    # reads count as its node's, and the region's results are read after every node.
    last_read: Mapping[Region, Mapping[Value, int]]

    def base(self, value: Value) -> Value:
        return self.bases.get(value, value)

    def reads(self, node: Node) -> Iterator[Value]:
        yield from (value for value in node.inputs if not isinstance(value, Constant))
        for region in node.regions:
            yield from self.captures[region]

    def read_from_outside(self, nodes: Sequence[Node]) -> tuple[Value, ...]:
        defined = {value for node in nodes for value in node.results}
        reads = (value for node in nodes for value in self.reads(node))
        return tuple(dict.fromkeys(value for value in reads if value not in defined))


def plan_last_use(body: Region) -> LastUsePlan:
    bases: dict[Value, Value] = {}
    captures: dict[Region, tuple[Value, ...]] = {}
    last_read: dict[Region, dict[Value, int]] = {}
    plan = LastUsePlan(bases, captures, last_read)
    regions = [body]
    for node in body.walk():
        regions += node.regions
        if is_view(node):
            bases[node.result] = plan.base(node.inputs[0])
    for region in reversed(regions):
        read = {value: at for at, node in enumerate(region.nodes) for value in plan.reads(node)}
        read |= {v: len(region.nodes) for v in region.results if not isinstance(v, Constant)}
        defined = {*region.params, *(value for node in region.nodes for value in node.results)}
        captures[region] = tuple(value for value in read if value not in defined)
        for view in [value for value in read if value in bases]:
            read[bases[view]] = max(read[view], read.get(bases[view], 0))
        last_read[region] = read
    return plan
