"""Which of the source's maps a kernel computes on the way. Nodes keep their place in the source."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from mapal.insight.explanation import Fused
from mapal.insight.naming import whole_name
from mapal.ir.nodes import Map, Node, Region, Span, walk
from mapal.ir.program import Program
from mapal.ir.rewrite.inline import inline_calls


class Fusions:
    def __init__(self, raw: Program) -> None:
        self._names: dict[Span, str] = {}
        self._owners: dict[Span, set[Span]] = {}  # the maps in whose bodies each place stands
        for function in inline_calls(raw).functions.values():
            for node in function.body.walk():
                if isinstance(node, Map):
                    self._names[node.span] = whole_name(node.results)
                    for inner in _own_nodes(node.body):
                        self._owners.setdefault(inner.span, set()).add(node.span)

    def is_map(self, span: Span) -> bool:
        return span in self._names

    def within(self, run: Sequence[Node]) -> list[Fused]:
        """The maps whose work is among these nodes, though they neither are nor surround them."""
        present = list(walk(run))
        standing = {node.span for node in present if node.regions}
        owners = (self._owners.get(node.span, ()) for node in present if node.span.line)
        fused = {span for found in owners if len(found) == 1 for span in found} - standing
        fused -= self._around(node.span for node in run)
        return [Fused(self._names[span], span.line) for span in sorted(fused)]

    def _around(self, places: Iterable[Span]) -> set[Span]:
        """The maps that hold them, and were split into stages or made a loop of the host."""
        found, pending = set[Span](), list(places)
        for place in pending:
            pending += (owners := self._owners.get(place, set()) - found)
            found |= owners
        return found


def _own_nodes(region: Region) -> Iterator[Node]:
    """Those that no inner map holds."""
    for node in region.nodes:
        yield node
        for inner in () if isinstance(node, Map) else node.regions:
            yield from _own_nodes(inner)
