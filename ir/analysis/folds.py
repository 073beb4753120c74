"""What in a fold's body must wait for the step before, and what could be computed ahead."""

from __future__ import annotations

from dataclasses import dataclass

from mapal.ir import tuning
from mapal.ir.analysis.effects import EffectPlan
from mapal.ir.analysis.last_use import LastUsePlan
from mapal.ir.analysis.work import WorkPlan, estimate
from mapal.ir.nodes import Fold, Node, Value


@dataclass(frozen=True, slots=True)
class FoldPlan:
    ahead: tuple[Node, ...]  # they do not depend on the state
    chain: tuple[Node, ...]
    handed: tuple[Value, ...]  # what the chain and the next state read of the nodes ahead


def plan_fold(fold: Fold, uses: LastUsePlan) -> FoldPlan:
    dependent = set(fold.body.params[1:])
    ahead: list[Node] = []
    chain: list[Node] = []
    for node in fold.body.nodes:
        if dependent.isdisjoint(uses.reads(node)):
            ahead.append(node)
        else:
            chain.append(node)
            dependent.update(node.results)
    read = {*fold.body.results, *(value for node in chain for value in uses.reads(node))}
    handed = (value for node in ahead for value in node.results if value in read)
    return FoldPlan(tuple(ahead), tuple(chain), tuple(handed))


def is_long_and_scalar(fold: Fold, work: WorkPlan) -> bool:
    return estimate(fold.extent) > tuning.LAUNCH_STEPS and not work.of(fold).makes_arrays


def can_relay(fold: Fold, effects: EffectPlan, work: WorkPlan, uses: LastUsePlan) -> bool:
    """Whether other threads can fetch and prepare the elements for the one that folds them."""
    kind = work.of(fold)
    if not is_long_and_scalar(fold, work) or not kind.uses_arrays:
        return False
    if kind.is_wide or effects.of(fold):
        return False
    handed = plan_fold(fold, uses).handed
    return 0 < len(handed) <= tuning.RELAY_MOST_VALUES and not any(v.is_array for v in handed)
