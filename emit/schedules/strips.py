"""A nest of maps with a thread for each run of the innermost axis, which moves in one access."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from mapal.emit.schedules.addresses import Addresses
from mapal.emit.schedules.nest import Nest
from mapal.emit.schedules.sweeps import Sweep, find_interleaved, find_sweeps
from mapal.ir import tuning
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.work import estimate
from mapal.ir.nodes import Index, Loop, walk


@dataclass(frozen=True, slots=True)
class Strips:
    nest: Nest
    length: int
    sweeps: Mapping[Index, Sweep]
    is_heavy: bool  # it is bound by instructions


def find_strips(nest: Nest, addresses: Addresses, plans: Plans) -> Strips | None:
    inner = nest.axes[-1]
    found = find_sweeps(nest.innermost, addresses, plans)
    sweeps = {read: sweep for read, sweep in found.items() if sweep.is_contiguous}
    narrow = {read: sweep for read, sweep in found.items() if sweep.array.type.scalar.bytes < 4}
    sweeps |= (interleaved := find_interleaved(narrow))
    moved = [*nest.arrays, *(sweep.array for sweep in sweeps.values())]
    if not nest.arrays or any(value.is_array for value in nest.body.results):
        return None
    length = tuning.WIDEST_ACCESS // max(value.type.scalar.bytes for value in moved)
    steps = plans.work.of(*inner.nodes).steps
    if is_heavy := steps > tuning.LIGHT_STEPS:  # it gains too, if it can spare the threads
        length *= tuning.HEAVY_STRIP_RUNS
        loops = any(isinstance(node, Loop) for node in walk(inner.nodes))
        is_few = estimate(nest.arrays[0].type.count) < tuning.UNKNOWN_EXTENT
        if not sweeps or loops or is_few or steps * length > tuning.STRIP_STEPS:
            return None
    is_heavy |= bool(interleaved)
    return Strips(nest, length, sweeps, is_heavy) if estimate(inner.extent) >= length else None
