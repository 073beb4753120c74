"""What a region reads from outside, and when its own values can be forgotten."""

from __future__ import annotations

from dataclasses import dataclass

from mapal.ir.nodes import Call, Constant, Loop, Node, Region, Value


@dataclass(frozen=True, slots=True)
class Scope:
    captures: tuple[Value, ...]
    steps: tuple[tuple[Node, tuple[Value, ...]], ...]  # each node, and what is dead after it
    may_loop: bool


class Scopes(dict[Region, Scope]):
    """Works out each region's scope when it is first asked for."""

    def __missing__(self, region: Region) -> Scope:
        local = set(region.params).union(*(node.results for node in region.nodes))
        live = dict.fromkeys(region.results)
        steps = []
        may_loop = False
        for node in reversed(region.nodes):
            inner = [self[body] for body in node.regions]
            captured = (value for scope in inner for value in scope.captures)
            touched = dict.fromkeys((*node.inputs, *captured, *node.results))
            steps.append((node, tuple(v for v in touched if v in local and v not in live)))
            live |= touched
            may_loop |= isinstance(node, Loop | Call) or any(scope.may_loop for scope in inner)
        captures = tuple(v for v in live if v not in local and not isinstance(v, Constant))
        self[region] = Scope(captures, tuple(reversed(steps)), may_loop)
        return self[region]
