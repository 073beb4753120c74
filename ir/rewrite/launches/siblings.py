"""Products: operators over one extent that do not depend on each other are one, with all results.

Their common reads are then made once, and in one launch.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mapal.ir import tuning
from mapal.ir.analysis.effects import Effect, EffectPlan, plan_effects
from mapal.ir.analysis.nests import levels_of
from mapal.ir.analysis.operators import padded_bytes
from mapal.ir.analysis.slices import values_read
from mapal.ir.analysis.work import WorkPlan, plan_work
from mapal.ir.builder import like
from mapal.ir.nodes import Combining, Fold, Loop, Map, Node, Prim, Reduce, Region, Switch, Value
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.rebuild import each_function
from mapal.ir.rewrite.spelling import Speller, Values
from mapal.ir.types import I32

Group = tuple[Node, ...]


def merge_siblings(program: Program) -> Program:
    if not (program.holds(Map) or program.holds(Reduce)):
        return program
    effects, work = plan_effects(program), plan_work(program)

    def merged(function: Function) -> Function:
        planner = _Planner(effects, work)
        if work.functions[function.name].is_wide:
            planner.region(function.body)
        return _Merger(planner.orders).function(function) if planner.orders else function

    return each_function(program, merged)


class _Planner:
    def __init__(self, effects: EffectPlan, work: WorkPlan) -> None:
        self._effects, self._work = effects, work
        self.orders: dict[Region, list[Group]] = {}

    def region(self, region: Region) -> None:
        groups: list[Group] = []
        for node in region.nodes:
            if not (self._is_light(node) and self._join(groups, node)):
                groups.insert(self._place_of(node, groups), (node,))
            if isinstance(node, Loop | Fold | Switch) and self._work.of(node).is_wide:
                for inner in node.regions:
                    self.region(inner)
        if groups != [(node,) for node in region.nodes]:
            self.orders[region] = groups

    def _place_of(self, node: Node, groups: list[Group]) -> int:
        """Arithmetic on a reduction's result goes before other kernels, to be that one's sequel."""
        end = place = len(groups)
        if not isinstance(node, Prim) or node.is_integer_division:
            return end
        for at in reversed(range(max(end - tuning.SIBLING_DISTANCE, 0), end)):
            first = groups[at][0]
            if Effect.CLOCK in self._effects.of(first):
                break
            if any(value in node.inputs for member in groups[at] for value in member.results):
                return place if isinstance(first, Reduce | Prim) else end
            place = at if isinstance(first, Map | Combining) else place
        return end

    def _is_light(self, node: Node) -> bool:
        """A parallel operator whose elements are scalars, and take no loop to compute."""
        if not (isinstance(node, Map | Reduce) and node.results and self._work.of(node).is_wide):
            return False
        *outer, inner = levels_of(node)
        nodes = [step for level in outer for step in level.body.nodes[:-1]]
        nodes += (step for region in inner.regions for step in region.walk())
        is_plain = all(isinstance(step, Switch) or not step.regions for step in nodes)
        gives_scalars = not any(value.is_array for value in inner.regions[0].results)
        # In a nest, a trap has a place between its levels that merging would not keep.
        is_safe = not (outer and self._effects.of(node))
        return is_plain and gives_scalars and is_safe and not self._work.of(*nodes).makes_arrays

    def _join(self, groups: list[Group], node: Node) -> bool:
        """Adds `node` to the nearest group that suits it. What needs that group goes after both."""
        for at in reversed(range(max(len(groups) - tuning.SIBLING_DISTANCE, 0), len(groups))):
            group, before, after = groups[at], list[Group](), list[Group]()
            if self._suit(group, node):
                made = {value for member in group for value in member.results}
                for other in groups[at + 1 :]:
                    waits = not made.isdisjoint(values_read(other))
                    (after if waits else before).append(other)
                    made.update(value for member in other for value in member.results if waits)
                is_free = made.isdisjoint(values_read([node]))
                if is_free and self._commute(group, after, before, node):
                    groups[at:] = [*before, (*group, node), *after]
                    return True
            # Going past more than scalar work could keep an array alive, or force its copy.
            kind = self._work.of(*group)
            if kind.makes_arrays or Effect.CLOCK in self._effects.of(*group):
                break
        return False

    def _suit(self, group: Group, node: Node) -> bool:
        shapes = [[(type(n), n.sizes) for n in levels_of(each)] for each in (group[0], node)]
        if shapes[0] != shapes[1] or not self._is_light(group[0]):
            return False
        elements = [levels_of(member)[-1].regions[0] for member in (*group, node)]
        steps = self._work.of(*(step for element in elements for step in element.nodes)).steps
        size = padded_bytes([value for element in elements for value in element.results])
        if steps > tuning.LIGHT_STEPS or size > tuning.SIBLING_BYTES:
            return False
        # Nests have schedules of their own, which only a shared read is worth disturbing.
        shared = values_read(group) & values_read([node])
        return len(shapes[0]) == 1 or any(value.is_array for value in shared)

    def _commute(self, group: Group, after: list[Group], before: list[Group], node: Node) -> bool:
        """Only one side may have effects, and nothing may overtake a check that it may rely on."""
        delayed = self._effects.of(*(member for other in after for member in other))
        hastened = self._effects.of(node, *(member for other in before for member in other))
        return delayed in Effect.OUTPUT and not (hastened and (delayed | self._effects.of(*group)))


class _Merger(Speller):
    def __init__(self, orders: dict[Region, list[Group]]) -> None:
        super().__init__()
        self._orders = orders
        self._groups: dict[Node, Group] = {}

    def splice(self, region: Region, arguments: Sequence[Value]) -> tuple[Value, ...]:
        if region in self._orders:
            self._groups |= {g[0]: g for g in self._orders[region] if len(g) > 1}
            region = replace(region, nodes=tuple(group[0] for group in self._orders[region]))
        return super().splice(region, arguments)

    def rebuild(self, node: Node) -> Sequence[Value]:
        if node not in self._groups:
            return super().rebuild(node)
        self._merge(self._groups[node])
        return self.new(node.results)

    def _merge(self, group: Group) -> Values:
        first, span = group[0], self.out.span
        old = [value for member in group for value in member.results]

        def element(i: Value) -> Values:
            if len(levels_of(first)) == 1:
                return [v for member in group for v in self.splice(member.regions[0], [i])]
            for member in group:
                self.splice(Region(member.body.params, member.body.nodes[:-1], ()), [i])
            return self._merge(tuple(member.body.nodes[-1] for member in group))

        def combine(*operands: Value) -> Values:
            lefts, rights, joined = iter(operands), iter(operands[len(old) :]), list[Value]()
            for member in group:
                sides = [next(side) for side in (lefts, rights) for _ in member.results]
                joined += self.splice(member.regions[1], sides)
            return joined

        body = self.body([Value(I32, first.regions[0].params[0].name)], element)
        self.out.span = span
        if isinstance(first, Map):
            new = self.out.map(first.extent, body)
        else:
            initial = self.new(value for member in group for value in member.inputs)
            new = self.out.reduce(first.extent, initial, body, self.body(like(old * 2), combine))
        for value, result in zip(old, new, strict=True):
            result.name = value.name
        self.bind(old, new)
        return new
