"""Applies `map(f)[i] = f(i)` wherever the fusion plan says so."""

from __future__ import annotations

from collections.abc import Sequence

from mapal.ir.analysis.effects import plan_effects
from mapal.ir.analysis.fusion import is_free, plan_fusion
from mapal.ir.analysis.links import makers_of
from mapal.ir.analysis.work import plan_work
from mapal.ir.builder import Builder
from mapal.ir.nodes import Index, Map, Node, Region, Value
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.rebuild import Rebuilder, each_function


def fuse_maps(program: Program) -> Program:
    if not program.holds(Map):
        return program
    effects, work = plan_effects(program), plan_work(program)
    plans = {each.name: plan_fusion(each, effects, work) for each in program.callees_first()}

    def fused(function: Function) -> Function:
        maps = plans[function.name].fused
        return _Fuser(function, maps).function(function) if maps else function

    program = each_function(program, fused)
    return fuse_maps(program) if any(plan.leaves_rows for plan in plans.values()) else program


class _Fuser(Rebuilder):
    def __init__(self, function: Function, fused: frozenset[Node]) -> None:
        super().__init__()
        self._fused = fused
        self._producers = makers_of(fused)
        self._map_bodies = {node.body for node in function.body.walk() if isinstance(node, Map)}
        self._elements: dict[Node, dict[tuple[Builder, Value], tuple[Value, ...]]] = {}

    def splice(self, region: Region, arguments: Sequence[Value]) -> tuple[Value, ...]:
        """A map that repeats a free array makes it anew, as in `[[0; n]; m]`."""
        results = list(super().splice(region, arguments))
        for k, row in enumerate(region.results if region in self._map_bodies else ()):
            producer = self._producers.get(row)
            if producer is not None and producer not in region.nodes:
                results[k] = self.out.add(self.copy(producer))[producer.results.index(row)]
        return tuple(results)

    def rebuild(self, node: Node) -> Sequence[Value]:
        if node in self._fused:
            self._elements[node] = {}
            if not is_free(node):
                return self.fresh(node.results)  # every use is replaced, so these stay undefined
        if not (isinstance(node, Index) and node.array in self._producers):
            return super().rebuild(node)
        producer = self._producers[node.array]
        first, *rest = self.new(node.indices)
        computed, key = self._elements[producer], (self.out, first)
        if key not in computed:
            computed[key] = self.splice(producer.body, (first,))
        element = computed[key][producer.results.index(node.array)]
        return (self.out.index(element, *rest) if rest else element,)
