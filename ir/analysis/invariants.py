"""The heavy work that an operator or a loop would repeat to no purpose, and where it can go."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

from mapal.ir import tuning
from mapal.ir.analysis.effects import Effect, EffectPlan
from mapal.ir.analysis.links import makers_of, plan_links
from mapal.ir.analysis.nests import covers
from mapal.ir.analysis.slices import values_read
from mapal.ir.analysis.work import WorkPlan, estimate, is_view
from mapal.ir.nodes import Blank, Call, Index, Map, Mma, Node, Region, Sort, Switch, Value, walk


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
    """Each in its best place that is not `refused`. None needs the last node of another.

    Without `maps`, a map moves only inside another node. A read or a division among them may be
    safe only where it stands.
    """
    survey = _Survey(effects, work)
    survey.region(body, ())
    if not survey.heavy:
        return []
    places, found = _Places(body, effects, work), dict[Node, Invariant]()
    for node, (repeaters, mask) in survey.heavy.items():
        for place in places.of(node, repeaters, mask):
            is_stored = any(isinstance(each, Map) for each in place.nodes)
            if place not in refused and (maps or not is_stored):
                if found.keys().isdisjoint(walk(place.nodes)):
                    found[node] = place
                break
    return list(found.values())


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
        self._effects, self._work, self._links = effects, work, plan_links(body)
        self._makers = makers_of(body.walk())
        self._order = {node: at for at, node in enumerate(body.walk())}
        self._has_blanks = body.holds(Blank)  # only a guard keeps their stray bytes from being read

    def of(self, node: Node, repeaters: tuple[Node, ...], mask: int) -> Iterator[Invariant]:
        if self._fills_storage(node):
            return
        depth = mask.bit_length()
        for repeater in filter(self._is_worth_leaving, repeaters[depth:]):
            if self._is_harmless(place := Invariant(repeater, self._needed(node, repeater))):
                yield place
        if repeaters[depth:] and (first := self._as_first_work(node, repeaters[-1])):
            yield first
        if depth and not any(value.is_array for value in node.results):
            others = mask - (1 << depth - 1)
            for repeater in repeaters[others.bit_length() : depth - 1]:
                if table := self._as_table(node, repeater, repeaters[depth - 1]):
                    yield table

    def _as_first_work(self, node: Node, repeater: Node) -> Invariant | None:
        """It may trap or never end, if the first pass would come to it with no other effect."""
        region = repeater.regions[0]
        if self._links.regions[node] is not region or not self._is_worth_leaving(repeater):
            return None
        nodes = self._needed(node, repeater)
        earlier = filter(self._effects.of, region.nodes[: region.nodes.index(node)])
        is_first = set(earlier) <= set(nodes)
        return Invariant(repeater, nodes, needs_a_pass=True) if is_first else None

    def _as_table(self, node: Node, repeater: Node, over: Node) -> Invariant | None:
        """It may change with the inner index, if its table is no larger than an array at hand."""
        if not (over.sizes and self._is_worth_leaving(repeater) and covers(repeater, over.extent)):
            return None
        place = Invariant(repeater, self._needed(node, repeater), over=over)
        _, *state = (param for region in over.regions for param in region.params)
        is_indexed = values_read(place.nodes).isdisjoint(state)
        return place if is_indexed and self._is_harmless(place) else None

    def _fills_storage(self, node: Node) -> bool:
        """Whether it makes a row or a first state, which would have to be copied instead."""
        users = (user for v in node.results if v.is_array for user in self._links.users[v])
        return isinstance(node, Map | Switch) and not all(isinstance(u, Index) for u in users)

    def _is_worth_leaving(self, repeater: Node) -> bool:
        repeats = not repeater.sizes or estimate(repeater.extent) > 1
        return repeats and Effect.CLOCK not in self._effects.of(repeater)

    def _needed(self, node: Node, repeater: Node) -> tuple[Node, ...]:
        needed, pending = {node}, [node]
        while pending:
            last = pending.pop()
            between = range(self._order[repeater], self._order[last])
            makers = (self._makers[v] for v in values_read([last]) if v in self._makers)
            pending += (new := {m for m in makers if self._order[m] in between} - needed)
            needed |= new
        return tuple(sorted(needed, key=self._order.__getitem__))

    def _is_harmless(self, place: Invariant) -> bool:
        """Whether it may run where it would not have. A guard may be there to spare long work."""
        nodes, work = place.nodes, self._work.of(*place.nodes)
        if self._effects.of(*nodes) or work.has_open_loop:
            return False
        around = self._links.around(nodes[-1])
        if not any(isinstance(node, Switch) for node in around[around.index(place.repeater) :]):
            return True
        made = makers_of(node for node in walk(nodes) if not is_view(node))
        sizes = [estimate(v.type.count) for v in values_read(nodes) if v.is_array and v not in made]
        steps = work.steps * (estimate(place.over.extent) if place.over else 1)
        return steps <= tuning.LIGHT_STEPS * max(sizes, default=0) and not self._has_blanks
