"""A map over rows of some dozens of elements, which pass through shared memory to a thread each."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from mapal.emit.schedules.addresses import Addresses
from mapal.emit.schedules.nest import Nest
from mapal.emit.schedules.short_rows import find_short_rows
from mapal.ir import tuning
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.work import estimate, estimated_bytes
from mapal.ir.nodes import Index, Value


@dataclass(frozen=True, slots=True)
class Shelves:
    nest: Nest
    rows: Mapping[Index, Value]  # the reads of a cell's own row or scalar, each with its array
    are_whole_sectors: bool  # some rows are, and so other schedules can read them well too


def pitch(row: Value) -> int:
    """How many elements apart such rows lie on a shelf, so that they start on different banks."""
    gap = 0 if estimated_bytes(row) % tuning.SHELF_CROWDED_BYTES else tuning.WIDEST_ACCESS
    return estimate(row.type.count) + gap // row.type.scalar.bytes


def find_shelves(whole: Nest, addresses: Addresses, plans: Plans) -> Shelves | None:
    # If each element would repeat a pass over its row, a cell is that whole row.
    has_passes = any(node.regions for axis in whole.axes[-2:-1] for node in axis.nodes)
    nest = whole.without_last_axis() if has_passes else whole
    if not nest or not (rows := find_short_rows(nest, tuning.SHELF_BYTES, addresses, plans)):
        return None
    given = (value for value in nest.body.results if value.is_array)
    shelved = (*(read.result for read in rows), *given)
    sizes = [*map(estimated_bytes, shelved)]
    suits = (
        max(sizes) >= tuning.SHELF_LEAST_BYTES
        and sum(pitch(value) * value.type.scalar.bytes for value in shelved) <= tuning.SHELF_BYTES
        and all(estimate(value.type.count) <= tuning.SHELF_MOST_WIDTH for value in shelved)
        and plans.work.of(*nest.nodes).steps <= tuning.SHELF_STEPS
    )
    are_whole_sectors = not all(size % tuning.SHELF_CROWDED_BYTES for size in sizes)
    return Shelves(nest, rows, are_whole_sectors) if suits else None
