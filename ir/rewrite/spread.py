"""A row that is put together from parts is a row of choices among them.

One thread would have to write the first form, where many can share the second.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial, reduce

from mapal.ir import tuning
from mapal.ir.analysis.links import makers_of
from mapal.ir.analysis.work import estimate, estimated_bytes
from mapal.ir.nodes import Fold, Map, Node, Pack, Reduce, Region, Update, Value
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.rebuild import each_function
from mapal.ir.rewrite.spelling import Speller, Values


def spread_rows(program: Program) -> Program:
    def spread(function: Function) -> Function:
        cells = (node.body for node in function.body.walk() if isinstance(node, Map))
        chains = {chain[0]: chain for cell in cells for chain in _chains(cell)}
        return _Spreader(chains).function(function) if chains else function

    return each_function(program, spread) if program.holds(Map) else program


def _chains(cell: Region) -> Iterator[Sequence[Node]]:
    """The pack that makes each of its rows, or the updates from the last to the first."""
    makers = makers_of(cell.nodes)
    for row in cell.results:
        chain: list[Node] = []
        while isinstance(maker := makers.get(chain[-1].inputs[0] if chain else row), Update):
            chain.append(maker)
        if 0 < len(chain) <= tuning.SPREAD_MOST_PARTS:
            yield chain
        elif not chain and isinstance(maker, Pack) and _holds_back_threads(maker, cell):
            yield [maker]


def _holds_back_threads(pack: Pack, cell: Region) -> bool:
    """Whether it packs long rows, or long reductions' results. A long fold's schedules allow it."""

    def longest(kind: type[Node]) -> int:
        return max((estimate(n.extent) for n in cell.walk() if isinstance(n, kind)), default=0)

    is_long = longest(Reduce) >= tuning.STAGE_LEAST_STEPS and longest(Fold) < tuning.LONG_FOLD_STEPS
    is_large = estimated_bytes(pack.result) > tuning.STAGE_LEAST_BYTES
    return 0 < len(pack.inputs) <= tuning.SPREAD_MOST_PARTS and (is_long or is_large)


class _Spreader(Speller):
    def __init__(self, chains: Mapping[Node, Sequence[Node]]) -> None:
        super().__init__()
        self._chains = chains

    def rebuild(self, node: Node) -> Sequence[Value]:
        return self._part(self._chains[node]) if node in self._chains else super().rebuild(node)

    def _part(self, chain: Sequence[Node], *at: Value) -> Values:
        """What the row holds under these indices."""
        if rest := chain[0].result.type.shape[len(at) :]:
            return self.tabulate(rest[0], partial(self._part, chain, *at))
        if isinstance(chain[0], Pack):
            parts = [partial(self._within, part, at[1:]) for part in chain[0].inputs]
            arms = [self.body((), part) for part in parts]
            return self.out.switch(at[0], range(len(arms) - 1), arms)
        (cell,) = self._within(chain[-1].inputs[0], at)
        for _, *indices, value in (update.inputs for update in reversed(chain)):
            tests = map(partial(self.op, "equal"), self.new(indices), at)
            is_hit = reduce(partial(self.op, "and"), tests)
            cell = self.op("select", is_hit, *self._within(value, at[len(indices) :]), cell)
        return [cell]

    def _within(self, old: Value, at: Values) -> Values:
        return self.at(self.new([old]), *at)
