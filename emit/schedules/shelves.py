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
        and all(size % tuning.SHELF_CROWDED_BYTES for size in sizes)
        and sum(sizes) <= tuning.SHELF_BYTES
        and all(estimate(value.type.count) <= tuning.SHELF_MOST_WIDTH for value in shelved)
        and plans.work.of(*nest.nodes).steps <= tuning.SHELF_STEPS
    )
    return Shelves(nest, rows) if suits else None
