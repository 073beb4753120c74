"""What a node can do besides giving its results. A node with no effect may move or vanish."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Flag, auto

from mapal.ir.analysis.loops import plan_loop
from mapal.ir.nodes import Call, CheckDivisor, CheckIndex, Loop, Node, Prim, Print, Time
from mapal.ir.program import Program


class Effect(Flag):
    NONE = 0
    TRAP = auto()
    DIVERGE = auto()  # it may never end
    OUTPUT = auto()
    CLOCK = auto()
    HOST = OUTPUT | CLOCK


@dataclass(frozen=True, slots=True)
class EffectPlan:
    nodes: Mapping[Node, Effect]  # only those that have any, through bodies and calls too
    functions: Mapping[str, Effect]

    def of(self, *nodes: Node) -> Effect:
        total = Effect.NONE
        for node in nodes:
            if node in self.nodes:
                total |= self.nodes[node]
        return total


def plan_effects(program: Program) -> EffectPlan:
    nodes: dict[Node, Effect] = {}
    functions: dict[str, Effect] = {}
    plan = EffectPlan(nodes, functions)
    for function in program.callees_first():
        for node in reversed(list(function.body.walk())):
            if isinstance(node, Prim):
                continue
            effect = _own_effect(node, functions)
            for region in node.regions:
                effect |= plan.of(*region.nodes)
            if effect:
                nodes[node] = effect
        functions[function.name] = plan.of(*function.body.nodes)
    return plan


def _own_effect(node: Node, functions: Mapping[str, Effect]) -> Effect:
    match node:
        case CheckIndex() | CheckDivisor():
            return Effect.TRAP
        case Loop() if not plan_loop(node).counters:
            return Effect.DIVERGE
        case Print():
            return Effect.OUTPUT
        case Time():
            return Effect.CLOCK
        case Call():
            return functions[node.callee]
    return Effect.NONE
