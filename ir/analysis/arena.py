"""Lays out buffers in slots, so that those never alive together share one.

A call makes one allocation. Each host function takes its slots from the front and leaves the rest
to its kernels and callees, in which each thread does the same with its share.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from mapal.ir.analysis.last_use import LastUsePlan
from mapal.ir.analysis.placement import Place, Step
from mapal.ir.analysis.storage import Buffer, Move, StoragePlan
from mapal.ir.analysis.work import estimated_bytes
from mapal.ir.nodes import Map, Node, Region, Value


@dataclass(frozen=True, slots=True)
class ArenaPlan:
    slots: tuple[tuple[Buffer, ...], ...]  # each is as large as its largest buffer
    supplied: tuple[Buffer, ...] = ()  # those that the caller's buffers serve for, with no slot
    swapped: tuple[tuple[Buffer, ...], ...] = ()  # groups among which the host exchanges pointers


def plan_host_arena(
    body: Region,
    steps: Mapping[Region, Sequence[Step]],
    storage: StoragePlan,
    uses: LastUsePlan,
    results: Collection[Buffer],
) -> ArenaPlan:
    """For a host function. A scalar that a kernel gives is a buffer too."""
    if not (storage.buffers or any(step.is_kernel for run in steps.values() for step in run)):
        return ArenaPlan(())
    lives = _Lives(storage, uses)
    lives.steps(body, steps)
    moves = [move for region in steps for move in storage.moves.get(region, ())]
    order = {buffer: at for at, buffer in enumerate(lives.spans)}
    groups = tuple(tuple(sorted(group, key=order.__getitem__)) for group in _swap_groups(moves))
    for group in groups:  # any of them may be in any of the group's slots
        starts, ends = zip(*(lives.spans[buffer] for buffer in group), strict=True)
        lives.spans |= dict.fromkeys(group, (min(starts), max(ends)))
    # Two results in one group could end up in each other's buffers, so only one is supplied.
    crowded = {buffer for group in groups for buffer in [b for b in group if b in results][1:]}
    supplied = tuple(b for b in results if b in lives.spans and b not in crowded)
    spans = {buffer: span for buffer, span in lives.spans.items() if buffer not in supplied}
    return ArenaPlan(_share(spans), supplied, groups)


def _swap_groups(moves: Sequence[Move]) -> list[set[Buffer]]:
    pairs = list(dict.fromkeys((move.target, move.source) for move in moves))
    if len({buffer for pair in pairs for buffer in pair}) == 2 * len(pairs):
        return [set(pair) for pair in pairs]  # plain double buffering
    import networkx as nx  # only now, as that takes a fifth of a short program's compile time

    return list(nx.connected_components(nx.Graph(pairs)))


def plan_thread_arena(
    region: Region, storage: StoragePlan, uses: LastUsePlan, own: Collection[Buffer]
) -> ArenaPlan:
    """For the buffers `own` of serial code. A map's body builds its rows in their final place."""
    lives = _Lives(storage, uses)
    lives.nodes(region)
    maps = (node for node in region.walk() if isinstance(node, Map))
    rows = {storage.buffers[v] for node in maps for v in node.body.results if v.is_array}
    return ArenaPlan(_share({b: s for b, s in lives.spans.items() if b in own and b not in rows}))


class _Lives:
    """When each buffer is first and last touched, on one clock for the whole function."""

    def __init__(self, storage: StoragePlan, uses: LastUsePlan) -> None:
        self._storage, self._uses = storage, uses
        self._now = 0
        self._cells: set[Value] = set()
        self.spans: dict[Buffer, tuple[int, int]] = {}

    def _touch(self, values: Iterable[Value]) -> None:
        for value in values:
            is_cell = value in self._cells
            buffer = value if is_cell else self._storage.buffers.get(self._uses.base(value))
            if buffer is not None:
                self.spans[buffer] = self.spans.get(buffer, (self._now,))[0], self._now

    def _bodies(self, node: Node) -> Iterator[Region]:
        """Everything that a node touches from outside is alive from its start to its end."""
        touched = [*self._uses.reads(node), *node.results]
        self._touch(touched)
        for region in node.regions:
            self._now += 1
            yield region
            self._touch(region.results)
        self._touch(touched)
        self._now += 1

    def nodes(self, region: Region) -> None:
        for node in region.nodes:
            for inner in self._bodies(node):
                self.nodes(inner)
        self._touch(region.results)

    def steps(self, region: Region, steps: Mapping[Region, Sequence[Step]]) -> None:
        for step in steps[region]:
            if step.place is Place.HOST:
                for inner in self._bodies(*step.nodes):
                    self.steps(inner, steps)
                continue
            outputs = step.outputs if step.is_kernel else step.nodes[0].results
            self._cells.update(value for value in step.outputs if not value.is_array)
            self._touch([*self._uses.read_from_outside(step.nodes), *outputs])
            self._cells.difference_update(step.fetched)
            self._now += 1
        self._touch(region.results)


def _share(spans: Mapping[Buffer, tuple[int, int]]) -> tuple[tuple[Buffer, ...], ...]:
    """Colours the intervals in order of their starts, each with the free slot nearest in size."""
    slots: list[list[Buffer]] = []
    sizes: list[int] = []
    for buffer in sorted(spans, key=lambda buffer: spans[buffer][0]):
        start, size = spans[buffer][0], estimated_bytes(buffer) + 1
        free = [k for k, slot in enumerate(slots) if spans[slot[-1]][1] < start]
        if free:
            best = min(free, key=lambda k: max(sizes[k], size) / min(sizes[k], size))
            slots[best].append(buffer)
            sizes[best] = max(sizes[best], size)
        else:
            slots.append([buffer])
            sizes.append(size)
    return tuple(map(tuple, slots))
