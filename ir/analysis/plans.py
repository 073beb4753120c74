"""All that the emitter needs to know of a program, computed once."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from mapal.ir.analysis.bounds import BoundsPlan, plan_bounds
from mapal.ir.analysis.effects import EffectPlan, plan_effects
from mapal.ir.analysis.last_use import LastUsePlan, plan_last_use
from mapal.ir.analysis.placement import Place, PlacementPlan, plan_placement
from mapal.ir.analysis.storage import StoragePlan, plan_storage
from mapal.ir.analysis.traps import TrapPlan, plan_traps
from mapal.ir.analysis.work import WorkPlan, plan_work
from mapal.ir.program import Program


@dataclass(frozen=True, slots=True)
class Plans:
    program: Program
    effects: EffectPlan
    work: WorkPlan
    uses: Mapping[str, LastUsePlan]  # by function
    storage: Mapping[str, StoragePlan]
    bounds: Mapping[str, BoundsPlan]  # of the functions that launch parallel kernels
    placement: PlacementPlan
    traps: TrapPlan


def plan_program(program: Program) -> Plans:
    """`program` must have been through `make_explicit`."""
    effects, work = plan_effects(program), plan_work(program)
    functions = program.functions.items()
    uses = {name: plan_last_use(function.body) for name, function in functions}
    storage = {name: plan_storage(function.body, uses[name]) for name, function in functions}
    placement = plan_placement(program, effects, work, uses)
    bounds = {
        instance.function.name: plan_bounds(instance.function)
        for instance in placement.instances
        if any(step.place is Place.GRID for step in placement.all_steps(instance))
    }
    traps = plan_traps(placement, effects)
    return Plans(program, effects, work, uses, storage, bounds, placement, traps)
