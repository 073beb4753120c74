"""What the writers of one function share: its host code and each of its kernels."""

from __future__ import annotations

from collections import Counter

from mapal.emit.exact import wide_divisions
from mapal.emit.module import Module
from mapal.emit.names import Names
from mapal.ir import nodes
from mapal.ir.analysis.effects import Effect
from mapal.ir.nodes import Region, Value
from mapal.ir.program import Function

_EXPRESSIONS = nodes.Prim | nodes.Size | nodes.Index
_CARRYING = nodes.Switch | nodes.Loop | nodes.Fold


class Routine:
    """One IR function. Its kernels and its host code spell its sizes alike."""

    def __init__(self, module: Module, function: Function) -> None:
        self.module, self.function = module, function
        self.plans = plans = module.plans
        self.uses, self.storage = plans.uses[function.name], plans.storage[function.name]
        self.names = Names(module.names)
        self.sizes = {size: self.names.fresh(size.name) for size in function.sizes}
        self.divisions = wide_divisions(plans.program, function, self.sizes.__getitem__)
        self.inlined = _used_once_soon(function.body)

    def takes_traps(self, effect: Effect) -> bool:
        """Whether device code with this effect needs the trap record."""
        return Effect.TRAP in effect or (self.plans.traps.polled and Effect.DIVERGE in effect)


def _used_once_soon(body: Region) -> frozenset[Value]:
    """Values that can be written into the one expression that uses them.

    Only other expressions stand between the two, so no memory changes on the way. A named value
    keeps its line, unless it only goes into a variable that control flow carries.
    """
    owners = {region: node for node in body.walk() for region in node.regions}
    regions = [body, *owners]
    uses = Counter(value for node in body.walk() for value in node.inputs)
    uses.update(value for region in regions for value in region.results)
    found: set[Value] = set()
    for region in regions:
        recent: set[Value] = set()
        for node in region.nodes:
            used = recent.intersection(node.inputs)
            found.update(v for v in used if not v.name or isinstance(node, nodes.Loop | nodes.Fold))
            if not isinstance(node, _EXPRESSIONS):
                recent.clear()
            elif uses[node.result] == 1:
                recent.add(node.result)
        is_carried = isinstance(owners.get(region), _CARRYING)
        found.update(v for v in recent.intersection(region.results) if is_carried or not v.name)
    return frozenset(found)
