"""What a kernel can go on to do with its results, so that they need not be stored first."""

from __future__ import annotations

from collections.abc import Sequence

from mapal.ir import tuning
from mapal.ir.analysis.effects import EffectPlan
from mapal.ir.analysis.last_use import LastUsePlan
from mapal.ir.analysis.work import WorkPlan
from mapal.ir.nodes import Call, Index, Map, Node, Pack, Prim, Reduce, Region, Scan, Size, Switch


def can_follow(
    node: Node,
    sequel: Sequence[Node],
    region: Region,
    effects: EffectPlan,
    work: WorkPlan,
    uses: LastUsePlan,
) -> bool:
    """The thread that ends a reduction can do sums; a scan's can map the prefixes that it holds."""
    if isinstance(node, Reduce):
        return not effects.of(*sequel) and all(
            isinstance(step, Prim | Size | Index | Pack)
            or (isinstance(step, Call | Switch) and not work.of(step).uses_arrays)
            for step in sequel
        )
    if not (isinstance(node, Scan) and len(sequel) == 1 and isinstance(sequel[0], Map)):
        return False
    (follower,) = sequel
    body, inside = follower.body, work.of(*follower.body.nodes)
    if follower.extent != node.extent or (effects.of(node) and effects.of(follower)):
        return False
    if inside.makes_arrays or inside.steps > tuning.LIGHT_STEPS:
        return False
    readers = [inner for inner in body.walk() if set(inner.inputs).intersection(node.results)]
    ends = [at for at in map(uses.last_read[region].get, node.results) if at is not None]
    return (
        bool(readers and body.results)
        and not any(value.is_array for value in body.results)
        and all(isinstance(read, Index) and read.indices == body.params for read in readers)
        and all(region.nodes[at : at + 1] == (follower,) for at in ends)
    )
