"""What a kernel can go on to do with its results, so that they need not be read from memory."""

from __future__ import annotations

from collections.abc import Sequence

from mapal.ir.analysis.effects import EffectPlan
from mapal.ir.analysis.last_use import LastUsePlan
from mapal.ir.analysis.layouts import lays_out
from mapal.ir.analysis.work import WorkPlan
from mapal.ir.nodes import (
    Call,
    Index,
    Map,
    Node,
    Pack,
    Prim,
    Reduce,
    Region,
    Scan,
    Size,
    Switch,
    walk,
)
from mapal.ir.program import Program


class Sequels:
    def __init__(
        self, program: Program, effects: EffectPlan, work: WorkPlan, uses: LastUsePlan
    ) -> None:
        self._program, self._effects, self._work, self._uses = program, effects, work, uses

    def can_follow(self, kernel: Sequence[Node], sequel: Sequence[Node], region: Region) -> bool:
        match kernel, sequel:
            case [*_, Reduce()], _:
                return all(map(self._suits_one_thread, sequel))
            case [Map() as made], [Reduce() as reader]:
                return self._is_plain(made) and self._reads_in_step(reader, made)
            case [Scan() as made], [Map() as reader] if self._reads_last(reader, made, region):
                return self._is_plain(reader) and self._reads_in_step(reader, made)
            case [Map() as made], [Map() as reader] if self._reads_last(reader, made, region):
                return lays_out(made, reader, self._program, self._effects, self._work)
        return False

    def _reads_last(self, reader: Node, maker: Node, region: Region) -> bool:
        ends = (self._uses.last_read[region].get(value) for value in maker.results)
        return all(at is None or region.nodes[at : at + 1] == (reader,) for at in ends)

    def _suits_one_thread(self, node: Node) -> bool:
        return not self._effects.of(node) and (
            isinstance(node, Prim | Size | Index | Pack)
            or (isinstance(node, Call | Switch) and not self._work.of(node).uses_arrays)
        )

    def _is_plain(self, node: Map) -> bool:
        """Whether the map has no schedule of its own to lose."""
        return (
            bool(node.results)
            and not any(value.is_array for value in node.body.results)
            and self._work.of(*node.body.nodes).is_light
            and all(isinstance(inner, Switch) or not inner.regions for inner in node.body.walk())
        )

    def _reads_in_step(self, reader: Node, maker: Node) -> bool:
        """Whether each element reads only its own of those made, and the first trap stays first."""
        reads = [node for node in walk([reader]) if not set(maker.results).isdisjoint(node.inputs)]
        return (
            bool(reads)
            and reader.extent == maker.extent
            and all(isinstance(n, Index) and n.indices == reader.regions[0].params for n in reads)
            and not (self._effects.of(maker) and self._effects.of(reader))
        )
