"""How an operator that combines the elements of one axis is spread over blocks and lanes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from mapal.emit.kernels.nest import Access, Addresses, Axis
from mapal.ir import tuning
from mapal.ir.analysis.folds import plan_fold
from mapal.ir.analysis.plans import Plans
from mapal.ir.nodes import Combining, Fold, Scan, Scatter, Value
from mapal.ir.poly import Poly
from mapal.ir.program import Function


@dataclass(frozen=True, slots=True)
class Runs:
    """Each thread takes `length` neighbours on an axis, and makes `loads` for all at once."""

    length: int = 1
    loads: tuple[Access, ...] = ()  # their offsets leave out the axis, whose stride is 1


@dataclass(frozen=True, slots=True)
class Line:
    """One axis whose elements are combined. A block takes a tile of it, in `rows` runs a thread."""

    axis: Axis
    runs: Runs
    rows: int

    @property
    def tile(self) -> int:
        return tuning.BLOCK_THREADS * self.rows * self.runs.length


def schedule_line(node: Combining | Fold, function: Function, plans: Plans) -> Line:
    element = node.regions[0]
    work, values = element.nodes, element.results
    if isinstance(node, Fold):
        plan = plan_fold(node, plans.uses[function.name])
        work, values = plan.ahead, plan.handed
    axis = Axis(element.params[0], node.extent, work)
    if plans.work.of(*work).steps > tuning.LIGHT_STEPS or any(value.is_array for value in values):
        return Line(axis, Runs(), rows=1)
    # A scatter's values go one by one, so only what it loads limits a run.
    held = () if isinstance(node, Scatter) else values
    runs = _runs(axis, held, Addresses(node, function, plans), plans)
    element_bytes = max(value.type.scalar.bytes for value in values) * len(values)
    run_bytes = max(runs.length * element_bytes, tuning.WIDEST_ACCESS)
    match node:
        case Scatter():
            rows = tuning.SCATTER_ROWS if node.regions[1:] else 1
        case Fold():
            rows = tuning.RELAY_BYTES // tuning.BLOCK_THREADS // run_bytes
            runs = runs if rows else Runs()
        case Scan():
            rows = min(tuning.TREE_BYTES_PER_THREAD // run_bytes, tuning.SCAN_MOST_ROWS)
        case _:
            rows = tuning.TREE_BYTES_PER_THREAD // run_bytes
    return Line(axis, runs, rows=1 << max(rows, 1).bit_length() - 1)


def _runs(inner: Axis, results: Sequence[Value], addresses: Addresses, plans: Plans) -> Runs:
    # A read that follows a check may be in range only thanks to it, so it cannot move ahead.
    certain = takewhile(lambda node: not plans.effects.of(node), inner.nodes)
    loads = []
    for access in addresses.of(certain):
        start = access.offset - Poly.of(addresses.symbol(inner.index))
        if addresses.depends_only_on(start, ()):
            loads.append(replace(access, offset=start))
    moved = [*results, *(load.array for load in loads)]
    widest = max((value.type.scalar.bytes for value in moved), default=tuning.WIDEST_ACCESS)
    return Runs(tuning.WIDEST_ACCESS // widest, tuple(loads))
