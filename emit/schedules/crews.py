"""A nest of maps with a block for each element, whose threads share the operators within it.

Unlike a team, a crew passes arrays through memory, so it can sort, scatter and filter.
"""

from __future__ import annotations

from mapal.emit.schedules.nest import Nest
from mapal.ir import tuning
from mapal.ir.analysis.effects import Effect
from mapal.ir.analysis.operators import padded_bytes
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.work import estimate
from mapal.ir.nodes import Copy, Filter, Map, Node, Reduce, Scatter, Sort
from mapal.ir.poly import Poly


def suits_a_crew(nest: Nest, plans: Plans) -> bool:
    nodes = nest.axes[-1].nodes
    operators = [node for node in nodes if is_shared(node, plans)]
    others = plans.work.of(*(node for node in nodes if node not in operators))
    needed = (node for node in operators if isinstance(node, Sort | Scatter | Filter))
    return (
        any(estimate(operator_extent(node)) >= tuning.CREW_LEAST_EXTENT for node in needed)
        and not (others.makes_arrays or others.steps > tuning.LAUNCH_STEPS)
        and Effect.DIVERGE not in plans.effects.of(*nodes)  # a later row could hide a trap
    )


def is_shared(node: Node, plans: Plans) -> bool:
    values = [value for region in node.regions for value in region.results]
    inside = plans.work.of(*(inner for region in node.regions for inner in region.nodes))
    return (
        isinstance(node, Copy | Sort | Map | Reduce | Scatter | Filter)
        and not (inside.makes_arrays or any(value.is_array for value in values))
        and not (isinstance(node, Reduce) and padded_bytes(node.results) > tuning.TREE_HELD_BYTES)
    )


def operator_extent(node: Node) -> Poly:
    return node.extent if node.sizes else node.result.type.count
