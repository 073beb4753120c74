"""The part of a region that some of its values need."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence

from mapal.ir.nodes import Index, Node, Region, Value, walk


def values_read(nodes: Iterable[Node]) -> set[Value]:
    """By the nodes and by all inside them."""
    inside = list(walk(nodes))
    given = (value for node in inside for region in node.regions for value in region.results)
    return {*given, *(value for node in inside for value in node.inputs)}


def sliced(region: Region, results: Sequence[Value], also: Container[Node] = ()) -> Region:
    """The region with only the nodes that `results` need, and those in `also`."""
    needed, kept = set(results), []
    for node in reversed(region.nodes):
        if node in also or not needed.isdisjoint(node.results):
            kept.append(node)
            needed |= values_read([node])
    return Region(region.params, tuple(reversed(kept)), tuple(results))


def array_read_for(element: Region, value: Value) -> Value | None:
    """The outer array of which `value` is element `i`, in a region that takes `i`."""
    match sliced(element, [value]).nodes:
        case (Index() as read,) if read.indices == element.params:
            return read.array
    return None
