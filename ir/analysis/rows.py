"""Whether several threads can share the work of one element of a map, such as a matrix's row.

They all compute its scalars, and each takes a part of its operators. An array that it makes stays
in their registers or is computed again, so only a later operator may read it, at its own index.
"""

from __future__ import annotations

from mapal.ir import tuning
from mapal.ir.analysis.effects import Effect, EffectPlan
from mapal.ir.analysis.work import WorkPlan, estimate
from mapal.ir.nodes import Index, Map, Node, Reduce, Region, Scan, StreamCall, Value
from mapal.ir.program import Program


def is_spread(node: Node, program: Program) -> bool:
    """Whether it is an operator on scalars, whose elements different threads can compute."""
    if isinstance(node, StreamCall):
        nodes = program.functions[node.callee].body.nodes
        return len(nodes) == 1 and is_spread(nodes[0], program)
    is_operator = isinstance(node, Map | Reduce | Scan) and bool(node.results)
    return is_operator and not any(value.is_array for value in node.regions[0].results)


def own_reads(operator: Node, row: Region) -> dict[Index, Value]:
    """The reads, at each element's own index, of arrays that the row's maps have made."""
    made = {value for node in row.nodes if isinstance(node, Map) for value in node.results}
    return {
        read: read.array
        for element in operator.regions[:1]
        for read in element.walk()
        if isinstance(read, Index) and read.array in made and read.indices == element.params
    }


def suits_a_team(row: Region, program: Program, effects: EffectPlan, work: WorkPlan) -> bool:
    operators = [node for node in row.nodes if is_spread(node, program)]
    if not any(estimate(node.sizes[0]) >= tuning.TEAM_LEAST_EXTENT for node in operators):
        return False
    if Effect.TRAP | Effect.DIVERGE in effects.of(*row.nodes):
        return False  # one lane's endless loop could hide another's trap
    others = [node for node in row.nodes if node not in operators]
    inside = [inner for node in operators for region in node.regions for inner in region.nodes]
    streams = [node for node in operators if isinstance(node, StreamCall)]
    if work.of(*others, *inside, *streams).makes_arrays:
        return False
    joined = (v for node in operators if not isinstance(node, Map) for v in node.results)
    if sum(value.type.scalar.bytes for value in joined) > tuning.TEAM_JOINED_BYTES:
        return False
    return not stray_arrays(row, program, effects)


def stray_arrays(row: Region, program: Program, effects: EffectPlan) -> set[Value]:
    """The arrays of the row's operators that would have to be kept in memory."""
    operators = [node for node in row.nodes if is_spread(node, program)]
    arrays = {value for node in operators for value in node.results if value.is_array}
    allowed = {read for node in operators for read in own_reads(node, row)}
    stray = {v for node in row.walk() if node not in allowed for v in node.inputs if v in arrays}
    stray.update(
        v for node in row.walk() for inner in node.regions for v in inner.results if v in arrays
    )
    reread = {read.array for read in allowed}
    for node in operators:
        # An effect happens once, and a scan goes straight to memory.
        is_final = reread.isdisjoint(node.results) and not set(row.results).isdisjoint(node.results)
        if not is_final and (isinstance(node, Scan) or effects.of(node)):
            stray.update(arrays.intersection(node.results))
    return stray
