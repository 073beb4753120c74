"""A map of a few long folds, whose steps several lanes prepare and then take in turn."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from mapal.emit.schedules.addresses import Addresses
from mapal.emit.schedules.nest import Nest
from mapal.emit.schedules.powers import power_of_two_within
from mapal.emit.schedules.sweeps import Sweep, bytes_per_step, find_interleaved, find_sweeps
from mapal.ir import tuning
from mapal.ir.analysis.folds import FoldPlan, plan_fold
from mapal.ir.analysis.last_use import LastUsePlan
from mapal.ir.analysis.operators import padded_bytes
from mapal.ir.analysis.plans import Plans
from mapal.ir.nodes import Fold, Index


@dataclass(frozen=True, slots=True)
class Rota:
    nest: Nest
    fold: Fold
    plan: FoldPlan
    sweeps: Mapping[Index, Sweep]
    length: int  # steps in a lane's turn
    ahead: int  # the work of a step that lanes share out,
    chain: int  # and that which they take in turn, with its part of passing the state on


def find_rota(
    nest: Nest, fold: Fold, addresses: Addresses, uses: LastUsePlan, plans: Plans
) -> Rota | None:
    """It suits only folds that are few and long, which the host tests if it must."""
    if (nest.cells.constant or 0) > tuning.ROTA_MOST_CELLS:
        return None
    plan, sweeps = plan_fold(fold, uses), find_sweeps(fold, addresses, plans)
    sweeps |= find_interleaved(sweeps)
    if not plan.handed or any(value.is_array for value in plan.handed):
        return None
    ahead, chain = (plans.work.of(*nodes).steps for nodes in (plan.ahead, plan.chain))
    held = padded_bytes(plan.handed) + bytes_per_step(sweeps.values())
    most = tuning.ROTA_STEPS if ahead <= tuning.LIGHT_STEPS else 1
    length = power_of_two_within(min(tuning.ROTA_HELD_BYTES // held, most))
    if not length:
        return None
    chain += -(-(tuning.ROTA_TURN_STEPS + len(fold.results)) // length)
    pays = ahead >= tuning.ROTA_AHEAD_SHARE * chain
    return Rota(nest, fold, plan, sweeps, length, ahead, chain) if pays else None
