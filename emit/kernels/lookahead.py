"""A thread's own long fold, with wide loads that run a chunk ahead of its steps."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from mapal.emit.code import bare
from mapal.emit.kernels.sources import Source, swept, taking_operands
from mapal.emit.schedules.powers import power_of_two_within
from mapal.emit.schedules.sweeps import bytes_per_step, find_interleaved, find_sweeps
from mapal.ir import tuning
from mapal.ir.analysis.placement import Place
from mapal.ir.analysis.work import estimate
from mapal.ir.nodes import Fold, Index

if TYPE_CHECKING:
    from mapal.emit.kernels.kernel import Kernel


def fold_with_lookahead(kernel: Kernel, fold: Fold) -> bool:
    """Writes `fold` if it sweeps arrays that the kernel only reads, and tells whether it did."""
    plans, body = kernel.plans, fold.body
    step = plans.work.of(*body.nodes)
    if (
        kernel.step.place is not Place.GRID
        or isinstance(kernel.step.nodes[0], Fold)
        or kernel.routine is not kernel.host.routine
        or estimate(fold.extent) <= max(tuning.UNROLLED_STEPS, kernel.unrolled_steps)
        or plans.effects.of(fold)
        or step.steps > tuning.LIGHT_STEPS
        or plans.work.of(fold).makes_arrays
    ):
        return False
    sweeps = find_sweeps(fold, kernel.addresses, plans)
    sweeps = {read: sweep for read, sweep in sweeps.items() if read not in kernel.staged}
    sweeps |= find_interleaved(sweeps)
    if not 0 < (each_step := bytes_per_step(sweeps.values())) <= tuning.LOOKAHEAD_BYTES:
        return False
    length = tuning.WIDEST_ACCESS // max(sweep.array.type.scalar.bytes for sweep in sweeps.values())
    chunk = power_of_two_within(min(kernel.lookahead_bytes // each_step, tuning.UNROLLED_STEPS))

    sources = {sweep: swept(kernel, sweep) for sweep in dict.fromkeys(sweeps.values())}
    opening = f"in_order<{chunk // length}, {length}>("
    fold_over(kernel, fold, opening, {read: sources[sweep] for read, sweep in sweeps.items()})
    return True


def fold_over(kernel: Kernel, fold: Fold, opening: str, sources: Mapping[Index, Source]) -> None:
    """Writes `opening extent, step, sources...)`."""
    reads, state = {read: (source, "{}") for read, source in sources.items()}, kernel.state(fold)
    opening += f"{bare(kernel.size(fold.extent))}, "
    with taking_operands(kernel, opening, fold.body.params[0], reads):
        kernel.region(fold.body)
        kernel.assign(state, fold.body.results)
    for read in reads:  # the fold may be written again, as in a `combine`
        del kernel.staged[read]
