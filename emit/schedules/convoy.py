"""A map of a few long folds, each in one lane, whose operands other warps copy far ahead."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from mapal.emit.schedules.addresses import Addresses
from mapal.emit.schedules.nest import Nest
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
    # For each sweep that differs among cells, how far apart they start, or 0 if that is not even.
    pitches: Mapping[Sweep, Poly]
    stages: int  # of the ring

    @property
    def lanes(self) -> Poly:
        """Of all convoys, each of which takes neighbours along the last axis."""
        *batch, last = (axis.extent for axis in self.nest.axes)
        return Poly.product(batch) * (last + LANES - 1).quotient(LANES) * LANES if batch else last


def find_convoy(nest: Nest, fold: Fold, addresses: Addresses, plans: Plans) -> Convoy | None:
    """It suits only folds that are few and long, which the host tests if it must."""
    if not plans.work.of(*fold.body.nodes).is_light:
        return None
    found = find_sweeps(fold, addresses, plans).items()
    sweeps = {read: sweep for read, sweep in found if sweep.array.type.scalar.bytes >= 4}
    pitches, line = _pitches(nest, sweeps, addresses), LANES + tuning.WIDEST_ACCESS // 4
    stage = line * (LANES * bytes_per_step(pitches) + bytes_per_step(sweeps.values()))
    convoy = Convoy(nest, fold, sweeps, pitches, tuning.CONVOY_SHARED_BYTES // max(stage, 1))
    is_few = (convoy.lanes.constant or 0) <= tuning.CONVOY_MOST_CELLS
    is_full = len(nest.axes) == 1 or estimate(nest.axes[-1].extent) >= LANES // 2
    suits = is_few and is_full and convoy.stages >= 3 and not _is_cached(nest, pitches, addresses)
    return convoy if suits else None


def _pitches(nest: Nest, sweeps: Mapping[Index, Sweep], addresses: Addresses) -> dict[Sweep, Poly]:
    cell, pitches = addresses.symbol(nest.axes[-1].index), {}
    for sweep in sweeps.values():
        if addresses.moves_with(sweep.stride, cell):
            pitches[sweep] = Poly()
        elif addresses.moves_with(sweep.start, cell):
            pitch, rest = sweep.start.linear_in(cell) or (Poly(), sweep.start)
            is_even = addresses.is_size(pitch) and not addresses.moves_with(rest, cell)
            pitches[sweep] = pitch if is_even else Poly()
    return pitches


def _is_cached(nest: Nest, pitches: Mapping[Sweep, Poly], addresses: Addresses) -> bool:
    """Whether the folds read windows that overlap, or what other convoys read too."""
    are_windows = all(sweep.stride == pitch == Poly.of(1) for sweep, pitch in pitches.items())
    batch = [addresses.symbol(axis.index) for axis in nest.axes[:-1]]
    return are_windows or not all(addresses.moves_with(s.start, i) for s in pitches for i in batch)
