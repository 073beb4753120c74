"""The schedule of an operator along one axis: how long a thread's runs are, and how many."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from mapal.emit.schedules.addresses import Access, Addresses
from mapal.emit.schedules.nest import Axis
from mapal.emit.schedules.powers import power_of_two_within
from mapal.ir import tuning
from mapal.ir.analysis.folds import plan_fold
from mapal.ir.analysis.operators import padded_bytes
from mapal.ir.analysis.placement import Step
from mapal.ir.analysis.plans import Plans
from mapal.ir.nodes import Combining, Filter, Fold, Index, Map, Node, Reduce, Scan, Scatter, Value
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
    threads: int = tuning.BLOCK_THREADS

    @property
    def tile(self) -> int:
        return self.threads * self.rows * self.runs.length


def schedule_line(node: Combining | Fold, step: Step, function: Function, plans: Plans) -> Line:
    element = node.regions[0]
    work, values = element.nodes, element.results[isinstance(node, Filter) :]
    if isinstance(node, Fold):
        plan = plan_fold(node, plans.uses[function.name])
        work, values = plan.ahead, plan.handed
    axis = Axis(element.params[0], node.extent, work)
    threads = tuning.SCAN_THREADS if isinstance(node, Scan | Filter) else tuning.BLOCK_THREADS
    if plans.work.of(*work).steps > tuning.LIGHT_STEPS or any(value.is_array for value in values):
        return Line(axis, Runs(), 1, threads)
    addresses = Addresses(node, function, plans)
    # A scatter's values go one by one, so only what it loads limits a run.
    runs = _runs(axis, () if isinstance(node, Scatter) else values, addresses, plans)
    size = padded_bytes(values)
    match node:
        case Scatter():
            return Line(axis, runs, rows=1)
        case Fold():
            room = tuning.RELAY_BYTES // tuning.BLOCK_THREADS
        case Scan() | Filter():
            room = tuning.SCAN_BYTES_PER_THREAD
        case _ if node is step.nodes[0] and _suits_single_elements(axis, runs, addresses):
            return Line(axis, Runs(), _tree_rows(size), tuning.TREE_THREADS)
        case _:
            loaded = _runs(axis, (), addresses, plans) if node is step.nodes[0] else runs
            return _tree(axis, runs, loaded.length if loaded.loads else 1, size, step)
    runs = replace(runs, length=min(runs.length, power_of_two_within(room // size)))
    rows = room // max(runs.length * size, tuning.WIDEST_ACCESS)
    if isinstance(node, Scan):  # each row is written out, with two sweeps of the operator
        steps = plans.work.of(*work, *node.combine.nodes, *node.combine.nodes).steps
        rows = min(rows, tuning.SCAN_UNROLLED_STEPS // max(runs.length * steps, 1))
    return Line(axis, runs, power_of_two_within(rows), threads)


def _suits_single_elements(axis: Axis, runs: Runs, addresses: Addresses) -> bool:
    """Whether it matters more that neighbouring lanes read neighbours than that runs are long."""
    index = addresses.symbol(axis.index)
    moving = (read for read in addresses.of(axis.nodes) if addresses.moves_with(read.offset, index))
    sizes = [read.array.type.scalar.bytes for read in moving]
    reads = len(sizes) - len(runs.loads) if min(sizes, default=0) >= 4 else 0
    if axis.extent.constant is None:
        return reads >= tuning.TREE_NARROW_READS_AT_RUN_TIME
    return reads >= tuning.TREE_NARROW_READS


def _tree_rows(size: int) -> int:
    return power_of_two_within(min(tuning.TREE_ROWS, tuning.TREE_HELD_BYTES // size))


def _tree(axis: Axis, runs: Runs, widest_load: int, size: int, step: Step) -> Line:
    """A run shrinks to one value as soon as it is loaded, so it may be longer than a store's."""
    rows = _tree_rows(size)
    longer = min(runs.length * tuning.TREE_ROWS // rows, tuning.WIDEST_ACCESS)
    length = max(longer, min(widest_load, power_of_two_within(tuning.TREE_HELD_BYTES // size)))
    elements = (node.regions[0] for node in step.nodes if isinstance(node, Map | Reduce))
    reads = sum(isinstance(node, Index) for region in elements for node in region.walk())
    in_flight = max(tuning.TREE_ROWS // max(reads, 1), 2)
    rows = power_of_two_within(min(rows, in_flight, tuning.TREE_THREAD_ELEMENTS // length))
    return Line(axis, replace(runs, length=length), rows, tuning.TREE_THREADS)


def schedule_root(node: Node, line: Line) -> Line:
    """For the one block that joins the subtrees of a reduction's tiles."""
    size = padded_bytes(node.results)
    runs = Runs(power_of_two_within(tuning.WIDEST_ACCESS // size))
    return replace(line, runs=runs, threads=tuning.TREE_ROOT_THREADS)


def schedule_along(node: Node, line: Line, function: Function, plans: Plans) -> Line:
    """For a map that shares an operator's kernel, and so has runs of the same length."""
    axis = Axis(node.body.params[0], node.extent, node.body.nodes)
    loads = _runs(axis, (), Addresses(node, function, plans), plans).loads
    return replace(line, axis=axis, runs=Runs(line.runs.length, loads))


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
