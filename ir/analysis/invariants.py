"""The heavy work that an operator or a loop would repeat to no purpose, and where it can go."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, takewhile

from mapal.ir import tuning
from mapal.ir.analysis.effects import Effect, EffectPlan
from mapal.ir.analysis.links import makers_of, plan_links
from mapal.ir.analysis.nests import covers
from mapal.ir.analysis.slices import values_read
from mapal.ir.analysis.work import WorkPlan, estimate
from mapal.ir.nodes import (
    Blank,
    Call,
    Combining,
    Index,
    Map,
    Mma,
    Node,
    Region,
    Sort,
    Switch,
    Value,
    walk,
)
from mapal.ir.poly import Poly
from mapal.ir.types import Scalar


@dataclass(frozen=True, slots=True)
class Invariant:
    """The last of `nodes` needs the others, and they could run just before `repeater`."""

    repeater: Node
    nodes: tuple[Node, ...]
    needs_a_pass: bool = False  # they may run only if the repeater's region would
    over: Node | None = None  # an inner operator, for each of whose indices they run once


def find_invariants(
    body: Region, refused: Container[Invariant], *, effects: EffectPlan, work: WorkPlan, maps: bool
) -> list[Invariant]:
    """In order, each in its best place that is not `refused`. None holds another's last node.

    Without `maps`, a map moves only inside another node. A read or a division among them may be
    safe only where it stands.
    """
    survey = _Survey(effects, work)
    survey.region(body, ())
    return _Placer(body, effects, work).place(survey.heavy, refused, maps) if survey.heavy else []


@dataclass(frozen=True, slots=True)
class _Repetition:
    repeaters: tuple[Node, ...]  # the operators and loops around a node, outermost first
    changing: frozenset[Node]  # those of them whose passes may change its results

    def inside(self, some: Container[Node]) -> tuple[Node, ...]:
        """The repeaters within all of these."""
        return tuple(takewhile(lambda node: node not in some, self.repeaters[::-1]))[::-1]


class _Survey:
    def __init__(self, effects: EffectPlan, work: WorkPlan) -> None:
        self.heavy: dict[Node, _Repetition] = {}  # those that some repeater does not change
        self._effects, self._work = effects, work
        self._changing: dict[Value, frozenset[Node]] = {}

    def region(self, region: Region, repeaters: tuple[Node, ...]) -> frozenset[Node]:
        """Gives the repeaters that change anything that it reads."""
        every, reads = frozenset(repeaters), set[Node]()
        self._changing |= dict.fromkeys(region.params, frozenset(repeaters[-1:]))
        for node in region.nodes:
            changing = every if self._effects.of(node) & Effect.HOST else self._of(node.inputs)
            for inner in node.regions:
                around = repeaters if isinstance(node, Switch) else (*repeaters, node)
                changing |= self.region(inner, around) & every
            if changing != every and self._is_heavy(node):
                self.heavy[node] = _Repetition(repeaters, changing)
            self._changing |= dict.fromkeys(node.results, changing)
            reads |= changing
        return self._of(region.results) | reads

    def _of(self, values: Sequence[Value]) -> frozenset[Node]:
        return frozenset().union(*(self._changing.get(value, ()) for value in values))

    def _is_heavy(self, node: Node) -> bool:
        """Mere arithmetic must be worth a launch, or the schedule that its move may cost."""
        work = self._work.of(node)
        least = tuning.LIGHT_STEPS if work.uses_arrays else tuning.LAUNCH_STEPS
        return (bool(node.regions) or isinstance(node, Sort | Mma | Call)) and work.steps > least


class _Placer:
    def __init__(self, body: Region, effects: EffectPlan, work: WorkPlan) -> None:
        self._effects, self._work, self._links = effects, work, plan_links(body)
        self._makers = makers_of(body.walk())
        self._order = {node: at for at, node in enumerate(body.walk())}
        self._has_blanks, self._covers = body.holds(Blank), cache(covers)
        self._placed: dict[Node, Invariant] = {}
        self._judged: set[Node] = set()  # they move by themselves or not at all

    def place(
        self, heavy: Mapping[Node, _Repetition], refused: Container[Invariant], maps: bool
    ) -> list[Invariant]:
        def is_allowed(move: Invariant) -> bool:
            return move not in refused and (maps or not any(isinstance(n, Map) for n in move.nodes))

        for node, repetition in heavy.items():
            ways = () if self._fills_storage(node) else (self._as_it_is, self._tested, self._tabled)
            moves = chain.from_iterable(way(node, repetition) for way in ways)
            best = next(filter(is_allowed, moves), None)
            if best and self._placed.keys().isdisjoint(walk(best.nodes)):
                self._placed[node] = best
            if not isinstance(node, Map):
                self._judged.add(node)
        return list(self._placed.values())

    def _fills_storage(self, node: Node) -> bool:
        """Whether it makes a row or a first state, which would have to be copied instead."""
        users = (user for v in node.results if v.is_array for user in self._links.users[v])
        return isinstance(node, Map | Switch) and not all(isinstance(u, Index) for u in users)

    def _as_it_is(self, node: Node, repetition: _Repetition) -> Iterator[Invariant]:
        repeaters = repetition.inside(repetition.changing)
        return filter(self._is_harmless, self._before(repeaters, node))

    def _tested(self, node: Node, repetition: _Repetition) -> Iterator[Invariant]:
        """Work that the first pass surely reaches. It may have effects, if they are the first."""
        region, innermost = self._links.regions[node], repetition.repeaters[-1]
        if innermost in repetition.changing or region is not innermost.regions[0]:
            return
        for move in self._before([innermost], node):
            earlier = filter(self._effects.of, takewhile(lambda n: n is not node, region.nodes))
            is_first = self._is_pure(move) or all(each in move.nodes for each in earlier)
            if is_first and self._is_worth_a_test(move):
                yield replace(move, needs_a_pass=True)

    def _is_worth_a_test(self, move: Invariant) -> bool:
        repeater = move.repeater
        if repeater.sizes and repeater.is_over_stream:
            return False
        if not (repeater.sizes and repeater.extent.constant is None and self._parallel(repeater)):
            return True
        moved = self._work.of(*move.nodes).steps
        rest = self._work.of(*repeater.regions[0].nodes).steps - moved
        return moved > tuning.HOIST_TESTED_SHARE * rest

    def _tabled(self, node: Node, repetition: _Repetition) -> Iterator[Invariant]:
        """For scalars that change with an inner index, if an array as large is at hand."""
        over = next((n for n in repetition.repeaters[::-1] if n in repetition.changing), None)
        if (
            not (over and over.sizes)
            or over.is_over_stream
            or any(v.is_array for v in node.results)
        ):
            return
        _, *state = (param for region in over.regions for param in region.params)
        repeaters = repetition.inside(repetition.changing - {over})
        for move in self._before(repeaters[: repeaters.index(over)], node):
            outer, table = self._parallel(move.repeater), replace(move, over=over)
            cells = Poly.product(level.extent for level in (*outer, over))
            fits = self._covers((*outer, move.repeater)[0], cells)
            if fits and values_read(move.nodes).isdisjoint(state) and self._is_harmless(table):
                yield table

    def _parallel(self, node: Node) -> list[Node]:
        return [outer for outer in self._links.around(node) if isinstance(outer, Map | Combining)]

    def _before(self, repeaters: Iterable[Node], node: Node) -> Iterator[Invariant]:
        """For each of them that is worth leaving, `node` with what it needs from within."""
        for repeater in repeaters:
            is_once = repeater.sizes and estimate(repeater.extent) < 2
            is_timed = Effect.CLOCK in self._effects.of(repeater)
            if not (is_once or is_timed) and (nodes := self._needed(node, repeater)):
                yield Invariant(repeater, nodes)

    def _needed(self, node: Node, repeater: Node) -> tuple[Node, ...]:
        """Nothing, if they are too many or one of them must stay."""
        needed, pending = {node}, [node]
        while pending:
            last = pending.pop()
            between = range(self._order[repeater], self._order[last])
            makers = {self._makers[v] for v in values_read([last]) if v in self._makers} - needed
            new = [m for m in makers if self._order[m] in between and not self._left(m, repeater)]
            if self._judged.intersection(new) or len(needed) > tuning.HOIST_MOST_NODES:
                return ()
            pending += new
            needed.update(new)
        return tuple(sorted(needed, key=self._order.__getitem__))

    def _left(self, node: Node, repeater: Node) -> bool:
        """Whether its results are already to be had before `repeater`."""
        move = self._placed.get(node)
        if move is None or move.needs_a_pass or move.over:
            return False
        return self._order[move.repeater] <= self._order[repeater]

    def _is_pure(self, move: Invariant) -> bool:
        """Proofs take a `bool` to be 0 or 1, which those of a blank array need not be."""
        arrays = (value.type.scalar for value in values_read(move.nodes) if value.is_array)
        may_stray = self._has_blanks and Scalar.BOOL in arrays
        has_open_loop = self._work.of(*move.nodes).has_open_loop
        return not (self._effects.of(*move.nodes) or has_open_loop or may_stray)

    def _is_harmless(self, move: Invariant) -> bool:
        """Where it might not have run, it may be no more than a light pass over arrays at hand."""
        if not self._is_pure(move):
            return False
        around = self._links.around(move.nodes[-1])
        crossed = around[around.index(move.repeater) :]
        if not any(isinstance(n, Switch) or (n.sizes and not n.extent.constant) for n in crossed):
            return True
        trips, times = set(_trips(move.nodes)), move.over.extent if move.over else Poly.of(1)
        budget = tuning.LIGHT_STEPS * max(map(estimate, trips))
        return self._work.of(*move.nodes).steps <= budget and all(
            estimate(count) <= tuning.LAUNCH_STEPS or self._covers(move.repeater, count)
            for count in (times * each for each in trips)
        )


def _trips(nodes: Iterable[Node]) -> Iterator[Poly]:
    """How often each part of them runs."""
    for node in nodes:
        own = node.extent if node.sizes and node.regions else Poly.of(1)
        yield node.result.type.count if isinstance(node, Sort) else own
        yield from (own * inner for region in node.regions for inner in _trips(region.nodes))
