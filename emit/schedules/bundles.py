"""A map that gives short rows, with a thread for as many whole rows as make wide accesses."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from math import gcd

from mapal.emit.schedules.addresses import Addresses
from mapal.emit.schedules.nest import Nest
from mapal.emit.schedules.short_rows import find_short_rows
from mapal.ir import tuning
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.work import estimated_bytes
from mapal.ir.nodes import Index, Value


@dataclass(frozen=True, slots=True)
class Bundles:
    nest: Nest
    rows: Mapping[Index, Value]  # the reads of a cell's own row or scalar, each with its array
    cells: int  # for each thread


def find_bundles(whole: Nest, addresses: Addresses, plans: Plans) -> Bundles | None:
    gives_rows = any(value.is_array for value in whole.body.results)
    nest = whole if gives_rows else whole.without_last_axis()
    if not nest or (rows := find_short_rows(nest, tuning.BUNDLE_BYTES, addresses, plans)) is None:
        return None
    given = [estimated_bytes(value) for value in nest.body.results]
    sizes = [*given, *(estimated_bytes(read.result) for read in rows)]
    cells = tuning.WIDEST_ACCESS // gcd(tuning.WIDEST_ACCESS, *sizes)
    steps = plans.work.of(*nest.nodes).steps
    suits = (
        (gives_rows or any(size % tuning.WIDEST_ACCESS for size in given))  # or strips do better
        and cells * sum(sizes) <= tuning.BUNDLE_BYTES
        and cells * sum(given) <= tuning.BUNDLE_STORED_BYTES
        and cells * steps <= tuning.STRIP_STEPS
    )
    return Bundles(nest, rows, cells) if suits else None
