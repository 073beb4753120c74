"""Whether one thread can keep all that a cell of a map reads and makes close at hand."""

from __future__ import annotations

from collections.abc import Mapping

from mapal.emit.schedules.addresses import Addresses
from mapal.emit.schedules.nest import Nest, has_open_loop
from mapal.ir import tuning
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.work import estimate, estimated_bytes, is_view
from mapal.ir.nodes import Call, Index, Value, walk
from mapal.ir.poly import Poly


def find_short_rows(
    nest: Nest, most_made: int, addresses: Addresses, plans: Plans
) -> Mapping[Index, Value] | None:
    """The reads of a cell's own row or scalar, each with its array. `most_made` is in bytes."""
    if estimate(nest.cells) < tuning.SHORT_LEAST_CELLS or has_open_loop(nest, plans):
        return None
    if any(isinstance(n, Call) and plans.work.of(n).makes_arrays for n in walk(nest.nodes)):
        return None  # a callee's arrays may need a frame of the arena
    made = [v for node in nest.body.walk() if not is_view(node) for v in node.results if v.is_array]
    if sum(map(estimated_bytes, made)) > most_made or 0 in map(estimated_bytes, nest.body.results):
        return None
    position = _position(nest, addresses)
    rows = _own_rows(nest, position, addresses)
    if plans.effects.of(*nest.nodes):  # rows are fetched before any check, so all must exist
        rows = {r: a for r, a in rows.items() if a.type.count == nest.cells * r.result.type.count}
    return rows if _reads_little_else(nest, position, rows, addresses) else None


def _position(nest: Nest, addresses: Addresses) -> Poly:
    position = Poly()
    for axis in nest.axes:
        position = position * axis.extent + Poly.of(addresses.symbol(axis.index))
    return position


def _own_rows(nest: Nest, position: Poly, addresses: Addresses) -> dict[Index, Value]:
    rows = {}
    for read in (node for node in nest.body.nodes if isinstance(node, Index)):
        (array, offset), width = addresses.locate(read), read.result.type.count
        if array in addresses.captured and width.constant and offset == position * width:
            rows[read] = array
    return rows


def _reads_little_else(
    nest: Nest, position: Poly, rows: Mapping[Index, Value], addresses: Addresses
) -> bool:
    """With its rows far from its neighbours', a thread would read most other arrays slowly."""

    def is_own_place(offset: Poly) -> bool:
        """In one of several planes, where neighbouring threads still read neighbours."""
        plane = offset - position
        return plane.divided_by(nest.cells) is not None and not addresses.moves_with(plane, cell)

    held, cell = {read.result for read in rows}, addresses.symbol(nest.axes[-1].index)
    for node in walk(nest.body.nodes):
        if isinstance(node, Index) and node.array in held:
            held.add(node.result)
    return all(
        access.node.result in held
        or estimated_bytes(access.array) <= tuning.SHORT_TABLE_BYTES
        or not addresses.moves_with(access.offset, cell)
        or is_own_place(access.offset)
        for access in addresses.of(nest.body.walk())
    )
