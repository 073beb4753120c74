"""The IR's edges read backward: who makes and who uses each value, and what encloses each node."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from mapal.ir.nodes import Node, Region, Value


@dataclass(frozen=True, slots=True)
class LinkPlan:
    users: Mapping[Value, Sequence[Node | None]]  # as written; then a None for each region's result
    regions: Mapping[Node, Region]
    owners: Mapping[Region, Node]

    def around(self, node: Node, within: Region | None = None) -> tuple[Node, ...]:
        """The nodes that enclose `node`, in `within` or the whole function, outermost first."""
        found = []
        while (region := self.regions[node]) is not within and region in self.owners:
            found.append(node := self.owners[region])
        return tuple(reversed(found))


def plan_links(body: Region) -> LinkPlan:
    users: dict[Value, list[Node | None]] = defaultdict(list)
    regions: dict[Node, Region] = {}
    owners = {region: node for node in body.walk() for region in node.regions}
    for node in body.walk():
        for value in node.inputs:
            users[value].append(node)
    for region in (body, *owners):
        regions |= dict.fromkeys(region.nodes, region)
        for value in region.results:
            users[value].append(None)
    return LinkPlan(users, regions, owners)


def makers_of(nodes: Iterable[Node]) -> dict[Value, Node]:
    return {value: node for node in nodes for value in node.results}
