"""A map of a few long folds, each in one lane, whose operands other warps supply ahead."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from mapal.emit.schedules.nest import Addresses, Nest
from mapal.emit.schedules.powers import power_of_two_within
from mapal.emit.schedules.sweeps import Sweep, bytes_per_step, find_sweeps
from mapal.ir import tuning
from mapal.ir.analysis.folds import FoldPlan, plan_fold
from mapal.ir.analysis.last_use import LastUsePlan
from mapal.ir.analysis.operators import padded_bytes
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.work import estimate
from mapal.ir.nodes import Fold, Index
from mapal.ir.poly import Poly

LANES = 32


@dataclass(frozen=True, slots=True)
class Copying:
    """The other warps copy what the folds read into a ring."""

    # For each sweep that differs among cells, how far apart they start, or 0 if that is not even.
    pitches: Mapping[Sweep, Poly]
    stages: int


@dataclass(frozen=True, slots=True)
class Computing:
    """The other warps do all that need not wait for the step before, `length` steps at a time."""

    plan: FoldPlan
    length: int


@dataclass(frozen=True, slots=True)
class Convoy:
    nest: Nest
    fold: Fold
    sweeps: Mapping[Index, Sweep]
    supply: Copying | Computing
    most_lanes: int

    @property
    def lanes(self) -> Poly:
        """Of all convoys, each of which takes neighbours along the last axis."""
        *batch, last = (axis.extent for axis in self.nest.axes)
        return Poly.product(batch) * (last + LANES - 1).quotient(LANES) * LANES if batch else last


def find_convoy(nest: Nest, addresses: Addresses, uses: LastUsePlan, plans: Plans) -> Convoy | None:
    """It suits only folds that are few and long, which `launch_convoy` tests if it must."""
    folds = [node for node in nest.body.nodes if isinstance(node, Fold)]
    if not (folds and nest.arrays):
        return None
    fold = max(folds, key=lambda node: plans.work.of(node).steps)
    sweeps = find_sweeps(fold, addresses, plans)
    words = {read: sweep for read, sweep in sweeps.items() if sweep.array.type.scalar.bytes >= 4}
    is_light = plans.work.of(*fold.body.nodes).steps <= tuning.LIGHT_STEPS
    if is_light and (copying := _copying(nest, words, addresses)):
        convoy = Convoy(nest, fold, words, copying, tuning.CONVOY_MOST_CELLS)
    elif computing := _computing(plan_fold(fold, uses), sweeps, plans):
        most = tuning.MULTIPROCESSORS * tuning.CONVOY_COMPUTING_BLOCKS * LANES
        convoy = Convoy(nest, fold, sweeps, computing, most)
    else:
        return None
    is_few = (convoy.lanes.constant or 0) <= convoy.most_lanes
    is_full = len(nest.axes) == 1 or estimate(nest.axes[-1].extent) >= LANES // 2
    return (
        convoy
        if is_few and is_full and estimate(fold.extent) >= tuning.CONVOY_LEAST_STEPS
        else None
    )


def _copying(nest: Nest, sweeps: Mapping[Index, Sweep], addresses: Addresses) -> Copying | None:
    cell, pitches, one = addresses.symbol(nest.axes[-1].index), {}, Poly.of(1)
    for sweep in sweeps.values():
        if addresses.moves_with(sweep.stride, cell):
            pitches[sweep] = Poly()
        elif addresses.moves_with(sweep.start, cell):
            pitch, rest = sweep.start.linear_in(cell) or (Poly(), sweep.start)
            is_even = addresses.is_size(pitch) and not addresses.moves_with(rest, cell)
            pitches[sweep] = pitch if is_even else Poly()
    line = LANES + tuning.WIDEST_ACCESS // 4
    stage = line * (LANES * bytes_per_step(pitches) + bytes_per_step(sweeps.values()))
    stages = tuning.CONVOY_SHARED_BYTES // max(stage, 1)
    are_windows = all(sweep.stride == pitch == one for sweep, pitch in pitches.items())
    batch = [addresses.symbol(axis.index) for axis in nest.axes[:-1]]
    are_shared = not all(addresses.moves_with(s.start, index) for s in pitches for index in batch)
    is_cached = are_windows or are_shared
    return None if is_cached or stages < 3 else Copying(pitches, stages)


def _computing(plan: FoldPlan, sweeps: Mapping[Index, Sweep], plans: Plans) -> Computing | None:
    ahead, chain = (plans.work.of(*nodes).steps for nodes in (plan.ahead, plan.chain))
    if not plan.handed or any(value.is_array for value in plan.handed):
        return None
    size, loaded = padded_bytes(plan.handed), bytes_per_step(sweeps.values())
    most = min(
        tuning.CONVOY_SHARED_BYTES // (2 * LANES * tuning.CONVOY_SUPPLYING_WARPS * size),
        tuning.CONVOY_COMPUTED_BYTES // (size + loaded),
        tuning.CONVOY_COMPUTED_STEPS if ahead <= tuning.LIGHT_STEPS else 1,
    )
    pays = ahead >= tuning.CONVOY_COMPUTED_SHARE * (chain + len(plan.handed))
    return Computing(plan, power_of_two_within(most)) if pays and most else None
