"""The heavy work that an operator or a loop would repeat to no purpose, and where it can go."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import takewhile

from mapal.ir import tuning
from mapal.ir.analysis.effects import Effect, EffectPlan
from mapal.ir.analysis.links import makers_of, plan_links
from mapal.ir.analysis.nests import covers
from mapal.ir.analysis.slices import values_read
from mapal.ir.analysis.work import WorkPlan, estimate, is_view
from mapal.ir.nodes import Blank, Call, Index, Map, Mma, Node, Region, Sort, Switch, Value, walk
from mapal.ir.types import Scalar


@dataclass(frozen=True, slots=True)
class Invariant:
    """The last of `nodes` needs the others, and they could run just before `repeater`."""

    repeater: Node
    nodes: tuple[Node, ...]
    needs_a_pass: bool = False  # they may run only if the repeater's region would
    over: Node | None = None  # an inner operator, for each of whose indices they run once


def find_invariants(
    effects: EffectPlan, work: WorkPlan, maps: bool, body: Region, refused: Container[Invariant]
) -> list[Invariant]:
    """In order, each in its best place that is not `refused`. None holds another's last node.

    Without `maps`, a map moves only inside another node. A read or a division among them may be
    safe only where it stands.
    """
    survey = _Survey(effects, work)
    survey.region(body, ())
    if not survey.heavy:
        return []
    places = _Places(body, effects, work)
    for node, (repeaters, mask) in survey.heavy.items():
        for place in places.of(node, repeaters, mask):
            is_stored = any(isinstance(each, Map) for each in place.nodes)
            if place not in refused and (maps or not is_stored):
                if places.taken.keys().isdisjoint(walk(place.nodes)):
                    places.taken[node] = place
                break
        if not isinstance(node, Map):
            places.judged.add(node)
    return list(places.taken.values())


class _Survey:
    """Bit `d` of a mask is set if a value may change as the node `d` levels deep repeats."""

    def __init__(self, effects: EffectPlan, work: WorkPlan) -> None:
        self.heavy: dict[Node, tuple[tuple[Node, ...], int]] = {}  # with what repeats each
        self._effects, self._work = effects, work
        self._masks: dict[Value, int] = {}

    def region(self, region: Region, repeaters: tuple[Node, ...]) -> int:
        """Gives the mask of all that it reads."""
        every, reads = (1 << len(repeaters)) - 1, 0
        self._masks |= dict.fromkeys(region.params, every - every // 2)
        for node in region.nodes:
            mask = every if self._effects.of(node) & Effect.HOST else self._mask(node.inputs)
            for inner in node.regions:
                around = repeaters if isinstance(node, Switch) else (*repeaters, node)
                mask |= self.region(inner, around) & every
            if mask != every and self._is_heavy(node):
                self.heavy[node] = repeaters, mask
            self._masks |= dict.fromkeys(node.results, mask)
            reads |= mask
        return reads | self._mask(region.results)

    def _mask(self, values: Sequence[Value]) -> int:
        mask = 0
        for value in values:
            mask |= self._masks.get(value, 0)
        return mask

    def _is_heavy(self, node: Node) -> bool:
        computes = bool(node.regions) or isinstance(node, Sort | Mma | Call)
        return computes and self._work.of(node).steps > tuning.LIGHT_STEPS


class _Places:
    def __init__(self, body: Region, effects: EffectPlan, work: WorkPlan) -> None:
        self.taken: dict[Node, Invariant] = {}
        self.judged: set[Node] = set()  # they move by themselves or not at all
        self._effects, self._work, self._links = effects, work, plan_links(body)
        self._makers = makers_of(body.walk())
        self._order = {node: at for at, node in enumerate(body.walk())}
        self._has_blanks, self._covers = body.holds(Blank), cache(covers)

    def of(self, node: Node, repeaters: tuple[Node, ...], mask: int) -> Iterator[Invariant]:
        if self._fills_storage(node):
            return
        depth = mask.bit_length()
        for repeater in repeaters[depth:]:
            if (place := self._before(repeater, node)) and self._is_harmless(place):
                yield place
        place = self._before(repeaters[-1], node) if repeaters[depth:] else None
        if place and self._comes_first(place):
            yield replace(place, needs_a_pass=True)
        if depth and not any(value.is_array for value in node.results):
            over, others = repeaters[depth - 1], mask - (1 << depth - 1)
            for repeater in repeaters[others.bit_length() : depth - 1]:
                place = self._before(repeater, node, over)
                if place and self._fits_a_table(place, over) and self._is_harmless(place):
                    yield place

    def _fills_storage(self, node: Node) -> bool:
        """Whether it makes a row or a first state, which would have to be copied instead."""
        users = (user for v in node.results if v.is_array for user in self._links.users[v])
        return isinstance(node, Map | Switch) and not all(isinstance(u, Index) for u in users)

    def _before(self, repeater: Node, node: Node, over: Node | None = None) -> Invariant | None:
        """`node` with what it needs from within `repeater`, if that is worth leaving."""
        is_once = repeater.sizes and estimate(repeater.extent) < 2
        if is_once or Effect.CLOCK in self._effects.of(repeater):
            return None
        needed, pending = {node}, [node]
        while pending and len(needed) <= tuning.HOIST_MOST_NODES:
            last = pending.pop()
            between = range(self._order[repeater], self._order[last])
            makers = {self._makers[v] for v in values_read([last]) if v in self._makers} - needed
            new = [m for m in makers if self._order[m] in between and not self._left(m, repeater)]
            if self.judged.intersection(new):
                return None
            pending += new
            needed.update(new)
        nodes = tuple(sorted(needed, key=self._order.__getitem__))
        return None if pending else Invariant(repeater, nodes, over=over)

    def _left(self, node: Node, repeater: Node) -> bool:
        """Whether its results are already to be had before `repeater`."""
        place = self.taken.get(node)
        if place is None or place.needs_a_pass or place.over:
            return False
        return self._order[place.repeater] <= self._order[repeater]

    def _comes_first(self, place: Invariant) -> bool:
        """Whether the first pass reaches it, with no other effect. It may then trap or not end."""
        region, last = place.repeater.regions[0], place.nodes[-1]
        earlier = filter(self._effects.of, takewhile(lambda n: n is not last, region.nodes))
        return self._links.regions[last] is region and all(node in place.nodes for node in earlier)

    def _fits_a_table(self, place: Invariant, over: Node) -> bool:
        """Whether it reads only the index of `over`, and an array as large is at hand."""
        if not (over.sizes and self._covers(place.repeater, over.extent)):
            return False
        _, *state = (param for region in over.regions for param in region.params)
        return values_read(place.nodes).isdisjoint(state)

    def _is_harmless(self, place: Invariant) -> bool:
        """Whether it may run where it would not have. A guard may be there to spare long work."""
        nodes, work = place.nodes, self._work.of(*place.nodes)
        made = makers_of(node for node in walk(nodes) if not is_view(node))
        arrays = [
            value.type for value in values_read(nodes) if value.is_array and value not in made
        ]
        # Proofs take a `bool` to be 0 or 1, which those of a blank array need not be.
        may_stray = self._has_blanks and any(array.scalar is Scalar.BOOL for array in arrays)
        if self._effects.of(*nodes) or work.has_open_loop or may_stray:
            return False
        around = self._links.around(nodes[-1])
        is_guarded = any(isinstance(n, Switch) for n in around[around.index(place.repeater) :])
        steps = work.steps * (estimate(place.over.extent) if place.over else 1)
        a_pass = tuning.LIGHT_STEPS * max((estimate(array.count) for array in arrays), default=0)
        return not is_guarded or steps <= a_pass
