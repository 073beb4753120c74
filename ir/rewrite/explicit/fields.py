"""A scatter to arrays of several shapes is one for each shape, if its operator keeps them apart.

A count beside a row of sums is the usual case. Each part then suits a kernel.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from mapal.ir.analysis.effects import EffectPlan, plan_effects
from mapal.ir.analysis.slices import sliced, values_read
from mapal.ir.nodes import Node, Region, Scatter, Value
from mapal.ir.poly import Poly
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.rebuild import Rebuilder, each_function

Part = tuple[list[int], Region]  # some fields, and the operator on them alone


def split_scatters(program: Program) -> Program:
    def split(function: Function) -> Function:
        scatters = (node for node in function.body.walk() if isinstance(node, Scatter))
        parts: dict[Node, list[Part]] = {n: found for n in scatters if (found := _parts(n))}
        return _Splitter(parts, plan_effects(program)).function(function) if parts else function

    return each_function(program, split) if program.holds(Scatter) else program


def _parts(node: Scatter) -> list[Part]:
    shapes: dict[tuple[Poly, ...], list[int]] = defaultdict(list)
    for k, array in enumerate(node.results):
        shapes[array.type.shape].append(k)
    parts = []
    for fields in shapes.values() if len(shapes) > 1 and node.regions[1:] else ():
        combine = sliced(node.combine, [node.combine.results[k] for k in fields])
        own = tuple(combine.params[side + k] for side in (0, len(node.results)) for k in fields)
        if set(combine.params).difference(own) & {*combine.results, *values_read(combine.nodes)}:
            return []
        parts.append((fields, replace(combine, params=own)))
    return parts


class _Splitter(Rebuilder):
    def __init__(self, parts: dict[Node, list[Part]], effects: EffectPlan) -> None:
        super().__init__()
        self._parts, self._effects = parts, effects

    def rebuild(self, node: Node) -> Sequence[Value]:
        if node not in self._parts:
            return super().rebuild(node)
        whole, results = node.regions[0], dict[int, Value]()
        slot, *sent = whole.results
        for fields, combine in self._parts[node]:
            effects = () if results else self._effects.nodes  # the first part meets every trap
            element = sliced(whole, [slot, *(sent[k] for k in fields)], effects)
            arrays = self.new(node.inputs[k] for k in fields)
            made = self.out.scatter(node.extent, arrays, *map(self.region, (element, combine)))
            results |= zip(fields, made, strict=True)
        return [results[k] for k in range(len(results))]
