"""A nest of maps with a block for each element, whose threads share the operators within it.

Unlike a team, a crew passes arrays through memory, so it can sort, scatter and filter. Its
operators may stand within guards and loops too.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mapal.emit.schedules.addresses import Addresses
from mapal.emit.schedules.nest import Nest
from mapal.emit.schedules.sweeps import find_sweeps
from mapal.ir import tuning
from mapal.ir.analysis.effects import Effect
from mapal.ir.analysis.operators import padded_bytes
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.work import estimate
from mapal.ir.nodes import (
    Copy,
    Filter,
    Fold,
    Loop,
    Map,
    Node,
    Reduce,
    Region,
    Scatter,
    Sort,
    Switch,
)
from mapal.ir.poly import Poly


@dataclass(frozen=True, slots=True)
class Crews:
    nest: Nest
    operators: tuple[Node, ...]  # those that the threads share. All of them do the rest
    least: int  # elements of the longest operator, below which a thread does a cell faster
    share: int  # of those for each thread


def find_crews(nest: Nest, addresses: Addresses, plans: Plans) -> Crews | None:
    nodes, cell = list(_parts(nest.body.nodes, plans)), addresses.symbol(nest.axes[-1].index)
    operators = tuple(node for node in nodes if _is_shared(node, plans))
    others = plans.work.of(*(node for node in nodes if node not in operators))
    # Rows take turns, so one that never ends could keep an earlier one's trap waiting.
    may_hide_trap = Effect.TRAP | Effect.DIVERGE in plans.effects.of(*nest.nodes)
    if may_hide_trap or others.makes_arrays or others.steps > tuning.LAUNCH_STEPS:
        return None
    if any(isinstance(node, Sort | Scatter | Filter) and _is_long(node) for node in operators):
        return Crews(nest, operators, tuning.CREW_LEAST_EXTENT, tuning.CREW_SHARE)

    def goes_along_its_row(operator: Node) -> bool:
        sweeps = find_sweeps(operator, addresses, plans).values() if operator.regions else ()
        is_own = any(s.is_contiguous and addresses.moves_with(s.start, cell) for s in sweeps)
        return is_own or isinstance(operator, Copy)

    least = tuning.CREW_PLAIN_LEAST_EXTENT
    if not any(_is_long(node, least) and goes_along_its_row(node) for node in operators):
        return None
    if any(value.is_array for value in nest.body.results):
        least = tuning.CREW_LEAST_EXTENT  # a thread writes a row more slowly than it reads one
    reduces = any(isinstance(node, Reduce) for node in operators)
    return Crews(nest, operators, least, tuning.CREW_TREE_SHARE if reduces else tuning.CREW_SHARE)


def _parts(nodes: Sequence[Node], plans: Plans) -> Iterator[Node]:
    """Those within guards and loops too, since all threads take the same way through them."""
    for node in nodes:
        inside = [part for region in _open_regions(node) for part in _parts(region.nodes, plans)]
        has_operator = any(_is_shared(part, plans) and _is_long(part) for part in inside)
        yield from inside if has_operator else [node]


def _open_regions(node: Node) -> Sequence[Region]:
    """A long fold has schedules of its own, and every thread of a crew would take all its steps."""
    is_short_fold = isinstance(node, Fold) and estimate(node.extent) < tuning.LONG_FOLD_STEPS
    is_loop = is_short_fold or isinstance(node, Loop)
    has_scalar_state = not any(value.is_array for value in node.results)
    return node.regions if isinstance(node, Switch) or (is_loop and has_scalar_state) else ()


def _is_long(operator: Node, least: int = tuning.CREW_LEAST_EXTENT) -> bool:
    return estimate(operator_extent(operator)) >= least


def _is_shared(node: Node, plans: Plans) -> bool:
    values = [value for region in node.regions for value in region.results]
    inside = plans.work.of(*(inner for region in node.regions for inner in region.nodes))
    return (
        isinstance(node, Copy | Sort | Map | Reduce | Scatter | Filter)
        and not (inside.makes_arrays or any(value.is_array for value in values))
        and not (isinstance(node, Reduce) and padded_bytes(node.results) > tuning.TREE_HELD_BYTES)
    )


def operator_extent(node: Node) -> Poly:
    return node.extent if node.sizes else node.result.type.count
