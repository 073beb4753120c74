"""How a parallel node is spread over blocks, lanes and registers.

The choice looks only at axes, strides and amounts of work, never at which operations are done.
Every schedule computes the same bits.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from mapal.emit.kernels.nest import Access, Addresses, Axis, Nest, find_nest
from mapal.ir import tuning
from mapal.ir.analysis.folds import plan_fold
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.work import estimate
from mapal.ir.nodes import Combining, Fold, Node, Prim, Region, Scan, Scatter, Value
from mapal.ir.poly import Poly, Symbol
from mapal.ir.program import Function

_ROW, _COLUMN = Symbol("row", -1), Symbol("column", -2)


@dataclass(frozen=True, slots=True)
class Runs:
    """Each thread takes `length` neighbours on an axis, and makes `loads` for all at once."""

    length: int = 1
    loads: tuple[Access, ...] = ()  # their offsets leave out the axis, whose stride is 1


@dataclass(frozen=True, slots=True)
class Pointwise:
    """A thread for each run of the innermost axis."""

    nest: Nest
    runs: Runs


@dataclass(frozen=True, slots=True)
class Line:
    """One axis whose elements are combined. A block takes a tile of it, in `rows` runs a thread."""

    axis: Axis
    runs: Runs
    rows: int

    @property
    def tile(self) -> int:
        return tuning.BLOCK_THREADS * self.rows * self.runs.length


@dataclass(frozen=True, slots=True)
class Panel:
    """A read that a whole row or column of results shares, staged in shared memory."""

    access: Access  # its offset is that of the first row or column and the first step
    axis: int  # it moves with the row (0) or with the column (1)
    stride: Poly
    step_stride: Poly


@dataclass(frozen=True, slots=True)
class Tiled:
    """A block for each square of results, with `cells` by `cells` folds in each thread."""

    nest: Nest
    batch: tuple[Axis, ...]
    extents: tuple[Poly, Poly]  # the last two axes, or the last one split in two
    fold: Fold
    panels: tuple[Panel, ...]
    cells: int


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
    runs = _runs([axis], held, Addresses(node, function, plans), plans)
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


def schedule_map(node: Node, function: Function, plans: Plans) -> Pointwise | Tiled:
    addresses = Addresses(node, function, plans)
    nest = find_nest(node, plans)
    *outer, inner = nest.axes
    work = plans.work.of(*inner.nodes)
    if work.makes_arrays or plans.effects.of(*(n for axis in outer for n in axis.nodes)):
        return Pointwise(nest, Runs())
    tiled = None if plans.effects.of(node) else next(_tilings(nest, addresses, plans), None)
    if tiled is not None:
        return tiled
    runs = _runs(nest.axes, nest.arrays, addresses, plans)
    is_worth_it = work.steps <= tuning.LIGHT_STEPS and estimate(inner.extent) >= runs.length
    return Pointwise(nest, runs if is_worth_it else Runs())


def _runs(
    axes: Sequence[Axis], results: Sequence[Value], addresses: Addresses, plans: Plans
) -> Runs:
    *outer, inner = axes
    known = [v for axis in outer for node in axis.nodes for v in node.results]
    known += (axis.index for axis in outer)
    # A read that follows a check may be in range only thanks to it, so it cannot move ahead.
    certain = takewhile(lambda node: not plans.effects.of(node), inner.nodes)
    loads = []
    for access in addresses.of(certain):
        start = access.offset - Poly.of(addresses.symbol(inner.index))
        if addresses.depends_only_on(start, known):
            loads.append(replace(access, offset=start))
    moved = [*results, *(load.array for load in loads)]
    widest = max((value.type.scalar.bytes for value in moved), default=tuning.WIDEST_ACCESS)
    return Runs(tuning.WIDEST_ACCESS // widest, tuple(loads))


def _tilings(nest: Nest, addresses: Addresses, plans: Plans) -> Iterator[Tiled]:
    inner = nest.axes[-1]
    folds = [node for node in inner.nodes if isinstance(node, Fold)]
    if not folds or not nest.arrays:
        return
    fold = max(folds, key=lambda node: plans.work.of(node).steps)
    others = [node for axis in nest.axes for node in axis.nodes if node is not fold]
    if (
        max(plans.work.of(*others).steps, plans.work.of(*fold.body.nodes).steps)
        > tuning.LIGHT_STEPS
    ):
        return
    for batch, extents, renaming in _planes(nest, addresses):
        panels = _panels(fold, batch, renaming, addresses)
        is_large = min(map(estimate, (*extents, fold.extent))) >= tuning.TILE_LEAST_EXTENT
        state = sum(value.type.scalar.bytes for value in fold.results)
        operands = sum(panel.access.array.type.scalar.bytes for panel in panels)
        is_shared_both_ways = {panel.axis for panel in panels} == {0, 1}
        if is_large and is_shared_both_ways and operands <= tuning.TILE_OPERAND_BYTES:
            yield Tiled(
                nest, batch, extents, fold, panels, 8 if state <= 4 and operands <= 8 else 4
            )


def _planes(
    nest: Nest, addresses: Addresses
) -> Iterator[tuple[tuple[Axis, ...], tuple[Poly, Poly], dict[Symbol, Poly]]]:
    """Ways to see the results as matrices: batch, extents, and the indices in those terms."""
    *outer, inner = nest.axes
    row, column, last = Poly.of(_ROW), Poly.of(_COLUMN), addresses.symbol(inner.index)
    if outer:
        renaming = {addresses.symbol(outer[-1].index): row, last: column}
        yield tuple(outer[:-1]), (outer[-1].extent, inner.extent), renaming
    # With `t = row * width + column`, `t / width` is the row and `t % width` the column.
    divisions: dict[Poly, dict[Symbol, Poly]] = {}
    for node in Region((), inner.nodes, ()).walk():
        if isinstance(node, Prim) and node.op in ("div", "rem") and node.inputs[0] is inner.index:
            width = addresses.size_of(node.inputs[1])
            if width is not None and estimate(width) > 0:
                renaming = divisions.setdefault(width, {last: row * width + column})
                renaming[addresses.symbol(node.result)] = row if node.op == "div" else column
    for width, renaming in divisions.items():
        if (height := inner.extent.divided_by(width)) is not None:
            yield tuple(outer), (height, width), renaming


def _panels(
    fold: Fold, batch: Sequence[Axis], renaming: Mapping[Symbol, Poly], addresses: Addresses
) -> tuple[Panel, ...]:
    panels, step = [], addresses.symbol(fold.body.params[0])
    read = {value for node in fold.body.walk() for value in node.inputs}
    for access in addresses.of(fold.body.nodes):
        offset = access.offset.substitute(renaming)
        for axis, moving in enumerate((_ROW, _COLUMN)):
            by_axis = offset.linear_in(moving)
            by_step = by_axis and by_axis[1].linear_in(step)
            if not (by_axis and by_step and access.node.result in read):
                continue
            parts = (by_axis[0], *by_step)
            is_affine = all(
                addresses.depends_only_on(part, (outer.index for outer in batch))
                and not {_ROW, _COLUMN}.intersection(part.symbols)
                for part in parts
            )
            if is_affine and Poly() not in parts[:2]:
                panels.append(Panel(replace(access, offset=parts[2]), axis, *parts[:2]))
    return tuple(panels)
