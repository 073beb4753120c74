"""The buffer that holds each array, once `insert_copies` has made ownership explicit.

An update keeps its array's buffer, and so does loop state. Where an arm or a pass leaves a result
in another buffer, a *move* brings it to the right one: the host exchanges two pointers, which is
double buffering, and a thread copies the contents.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mapal.ir import nodes
from mapal.ir.analysis.last_use import LastUsePlan
from mapal.ir.analysis.loops import carried
from mapal.ir.analysis.work import is_view
from mapal.ir.nodes import Node, Region, Value

Buffer = Value  # a buffer goes by the first value that it holds


@dataclass(frozen=True, slots=True)
class Move:
    target: Buffer
    source: Buffer
    is_exchange: bool  # what `target` holds is still needed, and goes to `source`


@dataclass(frozen=True, slots=True)
class StoragePlan:
    buffers: Mapping[Value, Buffer]  # of every array that the function makes, but for tables
    moves: Mapping[Region, tuple[Move, ...]]  # to do at the end of the region
    names: Mapping[Buffer, str]

    def name(self, buffer: Buffer) -> str:
        """What the source calls the first of the buffer's values that it names, if any."""
        return self.names.get(buffer, buffer.name)

    def written_in(self, region: Region) -> list[Buffer]:
        """The buffers that the region's nodes may change, at any depth."""
        written: list[Buffer] = []
        for node in region.walk():
            written += (self.buffers[value] for value in node.results if value in self.buffers)
            for move in (move for inner in node.regions for move in self.moves.get(inner, ())):
                written += (move.target, move.source)
        return list(dict.fromkeys(written))


def plan_storage(body: Region, uses: LastUsePlan) -> StoragePlan:
    planner = _Planner(uses)
    planner.assign(body)
    buffers = {value: planner.buffer(value) for value in planner.held_in}
    moves = {
        region: _sequence([(buffers[target], buffers[source]) for target, source in pairs])
        for region, pairs in planner.deliveries.items()
    }
    names = {buffer: value.name for value, buffer in reversed(buffers.items()) if value.name}
    return StoragePlan(buffers, moves, names)


class _Planner:
    def __init__(self, uses: LastUsePlan) -> None:
        self._uses = uses
        self.held_in: dict[Value, Value] = {}  # a union-find forest, whose roots are the buffers
        self.deliveries: dict[Region, list[tuple[Value, Value]]] = {}
        self._blanks: set[Value] = set()

    def buffer(self, value: Value) -> Buffer:
        root = value
        while self.held_in[root] is not root:
            root = self.held_in[root]
        self.held_in[value] = root
        return root

    def assign(self, region: Region) -> None:
        for node in region.nodes:
            if isinstance(node, nodes.Loop | nodes.Fold):
                self._state(node)
                continue
            for inner in node.regions:
                self.assign(inner)
            if isinstance(node, nodes.Switch):
                self._join(node)
            elif isinstance(node, nodes.Update | nodes.Scatter):
                for result, array in zip(node.results, node.inputs, strict=False):
                    self.held_in[result] = self.buffer(array)
            elif not (is_view(node) or isinstance(node, nodes.Table)):
                self.held_in |= {value: value for value in node.results if value.is_array}
                self._blanks.update(node.results if isinstance(node, nodes.Blank) else ())

    def _state(self, node: nodes.Loop | nodes.Fold) -> None:
        for (first, param, _), result in zip(carried(node), node.results, strict=True):
            if first.is_array:
                self.held_in[param] = self.held_in[result] = self.buffer(first)
        self.assign(node.body)
        self._deliver(node.body, node)

    def _join(self, node: nodes.Switch) -> None:
        """Each result takes a buffer that an arm gives it, best one that came from outside."""
        if not any(result.is_array for result in node.results):
            return
        read = (self._uses.base(value) for value in self._uses.reads(node))
        outer = {self.buffer(value) for value in read if value in self.held_in}
        taken: set[Buffer] = set()
        for k, result in enumerate(node.results):
            if not result.is_array:
                continue
            given = [self.buffer(arm.results[k]) for arm in node.regions]
            free = [buffer for buffer in given if buffer not in taken]
            inherited = [buffer for buffer in free if buffer in outer]
            target = self.held_in[result] = next(iter(inherited or free), result)
            taken.add(target)
            if not inherited:  # the arms can all build the result in one buffer
                self.held_in |= dict.fromkeys(free, target)
        for arm in node.regions:
            self._deliver(arm, node)

    def _deliver(self, region: Region, node: Node) -> None:
        given = region.results[len(region.results) - len(node.results) :]
        self.deliveries[region] = [
            (result, value)
            for result, value in zip(node.results, given, strict=True)
            if value.is_array and value not in self._blanks
        ]


def _sequence(pairs: Sequence[tuple[Buffer, Buffer]]) -> tuple[Move, ...]:
    """Simultaneous moves from distinct sources to distinct targets, as one after another."""
    waiting = {source: target for target, source in pairs if source is not target}
    moves = []
    while waiting:
        source, target = waiting.popitem()
        is_exchange = target in waiting
        moves.append(Move(target, source, is_exchange))
        if is_exchange and (displaced := waiting.pop(target)) is not source:
            waiting[source] = displaced
    return tuple(moves)
