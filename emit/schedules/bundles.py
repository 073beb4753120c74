"""A map that gives short rows, with a thread for as many whole rows as make wide accesses."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from math import gcd

from mapal.emit.schedules.addresses import Addresses
from mapal.emit.schedules.nest import Nest, has_open_loop
from mapal.ir import tuning
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.work import estimate, estimated_bytes, is_view
from mapal.ir.nodes import Index, Value, walk
from mapal.ir.poly import Poly


@dataclass(frozen=True, slots=True)
class Bundles:
    nest: Nest
    rows: Mapping[Index, Value]  # the reads of a cell's own row or scalar, each with its array
    cells: int  # for each thread


def find_bundles(whole: Nest, addresses: Addresses, plans: Plans) -> Bundles | None:
    nest = _nest_of_rows(whole)
    if not nest or estimate(nest.cells) < tuning.BUNDLE_LEAST_CELLS or has_open_loop(nest, plans):
        return None
    made = [v for node in nest.body.walk() if not is_view(node) for v in node.results if v.is_array]
    given = [estimated_bytes(value) for value in nest.body.results]
    if sum(map(estimated_bytes, made)) > tuning.BUNDLE_BYTES or 0 in given:
        return None
    rows = _own_rows(nest, addresses)
    sizes = [*given, *(estimated_bytes(read.result) for read in rows)]
    cells = tuning.WIDEST_ACCESS // gcd(tuning.WIDEST_ACCESS, *sizes)
    steps = plans.work.of(*nest.nodes).steps
    suits = (
        (nest is whole or any(size % tuning.WIDEST_ACCESS for size in given))  # or strips do better
        and cells * sum(sizes) <= tuning.BUNDLE_BYTES
        and cells * sum(given) <= tuning.BUNDLE_STORED_BYTES
        and cells * steps <= tuning.STRIP_STEPS
        and _reads_little_else(nest, rows, addresses)
    )
    return Bundles(nest, rows, cells) if suits else None


def _nest_of_rows(nest: Nest) -> Nest | None:
    """Without its last axis, unless its cells give rows already."""
    if any(value.is_array for value in nest.body.results):
        return nest
    return Nest.of(nest.levels[:-1], nest.levels[0].results) if nest.levels[1:] else None


def _own_rows(nest: Nest, addresses: Addresses) -> dict[Index, Value]:
    position = Poly()
    for axis in nest.axes:
        position = position * axis.extent + Poly.of(addresses.symbol(axis.index))
    rows = {}
    for read in (node for node in nest.body.nodes if isinstance(node, Index)):
        (array, offset), width = addresses.locate(read), read.result.type.count
        if array in addresses.captured and width.constant and offset == position * width:
            rows[read] = array
    return rows


def _reads_little_else(nest: Nest, rows: Mapping[Index, Value], addresses: Addresses) -> bool:
    """With its rows far from its neighbours', a thread would read any other array slowly."""
    held, cell = {read.result for read in rows}, addresses.symbol(nest.axes[-1].index)
    for node in walk(nest.body.nodes):
        if isinstance(node, Index) and node.array in held:
            held.add(node.result)
    return all(
        access.node.result in held
        or estimated_bytes(access.array) <= tuning.BUNDLE_TABLE_BYTES
        or not addresses.moves_with(access.offset, cell)
        for access in addresses.of(nest.body.walk())
    )
