"""A map of a few long folds, each in one lane, whose operands other warps copy far ahead."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from mapal.emit.schedules.nest import Addresses, Nest
from mapal.emit.schedules.sweeps import Sweep, bytes_per_step, find_sweeps
from mapal.ir import tuning
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.work import estimate
from mapal.ir.nodes import Fold, Index
from mapal.ir.poly import Poly

LANES = 32


@dataclass(frozen=True, slots=True)
class Convoy:
    nest: Nest
    fold: Fold
    sweeps: Mapping[Index, Sweep]
    # For each that differs among cells, how far apart their rows lie, or 0 if those are not rows.
    pitches: Mapping[Sweep, Poly]
    stages: int


def find_convoy(nest: Nest, addresses: Addresses, plans: Plans) -> Convoy | None:
    """It suits only folds that are few and long, which `launch_convoy` tests if it must."""
    folds = [node for node in nest.body.nodes if isinstance(node, Fold)]
    if len(nest.axes) > 1 or not (folds and nest.arrays):
        return None
    fold = max(folds, key=lambda node: plans.work.of(node).steps)
    (axis,), sweeps = nest.axes, find_sweeps(fold, addresses, plans)
    sweeps = {read: sweep for read, sweep in sweeps.items() if sweep.array.type.scalar.bytes >= 4}
    cell, pitches = addresses.symbol(axis.index), {}
    for sweep in sweeps.values():
        if addresses.moves_with(sweep.start, cell):
            pitch, rest = sweep.start.linear_in(cell) or (Poly(), sweep.start)
            is_even = addresses.is_size(pitch) and not addresses.moves_with(rest, cell)
            pitches[sweep] = pitch if is_even and sweep.is_contiguous else Poly()
        elif addresses.moves_with(sweep.stride, cell):
            pitches[sweep] = Poly()
    room = tuning.CONVOY_SHARED_BYTES // (LANES + 1)
    stages = room // max(LANES * bytes_per_step(pitches) + bytes_per_step(sweeps.values()), 1)
    suits = (
        any(pitch != Poly.of(1) for pitch in pitches.values())  # or the cache serves them well
        and stages >= 3
        and plans.work.of(*fold.body.nodes).steps <= tuning.LIGHT_STEPS
        and (axis.extent.constant or 0) <= tuning.CONVOY_MOST_CELLS
        and estimate(fold.extent) >= tuning.CONVOY_LEAST_STEPS
    )
    return Convoy(nest, fold, sweeps, pitches, stages) if suits else None
