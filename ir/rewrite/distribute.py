"""`map(g after f)` is `map(g)` after `map(f)`: a map is split around the large products in it.

Each part of its body then runs for the whole batch in one launch, where one thread would have done
all the parts of an element. What passes between the parts is stored for the whole batch.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from mapal.ir.analysis.effects import EffectPlan, plan_effects
from mapal.ir.analysis.products import is_addressing, is_large_product, levels_of
from mapal.ir.nodes import STREAM_LENGTH, Call, Map, Node, Prim, Region, Size, Table, Value
from mapal.ir.program import Program
from mapal.ir.rewrite.dead import remove_dead_code
from mapal.ir.rewrite.rebuild import each_function
from mapal.ir.rewrite.spelling import Speller, Values


def distribute_maps(program: Program) -> Program:
    """Each pass splits one more level of a nest, from the inside out."""
    while True:
        program = remove_dead_code(program)
        effects = plan_effects(program)
        nodes = (node for function in program.functions.values() for node in function.body.walk())
        splits = {node: parts for node in nodes if (parts := _parts(node, effects))}
        if not splits:
            return program
        program = each_function(program, _Distributor(splits, effects).function)


def _shared(node: Node, effects: EffectPlan) -> list[Node]:
    """The tables and scalars in a map's body that are the same for all elements.

    They are computed even if there is no element, so they include no read and no division.
    """
    varying, shared = set(node.body.params), []
    for inner in node.body.nodes:
        is_free = isinstance(inner, Table | Size | Prim | Call) and not effects.of(inner)
        divides = isinstance(inner, Prim) and is_addressing(inner) and inner.op in ("div", "rem")
        if is_free and not divides and not any(v in varying or v.is_array for v in inner.inputs):
            shared.append(inner)
        else:
            varying.update(inner.results)
    return shared


def _parts(node: Node, effects: EffectPlan) -> list[list[Node]] | None:
    """Each map in the body is a part, and so is each run between them, apart from addressing.

    All that has an effect stays in one part, which keeps the first trap first.
    """
    if not isinstance(node, Map) or STREAM_LENGTH in node.extent.symbols:
        return None
    if not any(map(is_large_product, node.body.nodes)) or len(levels_of(node)) > 1:
        return None
    shared = _shared(node, effects)
    work = [inner for inner in node.body.nodes if not (is_addressing(inner) or inner in shared)]
    effectful = [at for at, inner in enumerate(work) if effects.of(inner)]
    parts: list[list[Node]] = []
    for at, inner in enumerate(work):
        is_held = bool(effectful) and effectful[0] < at <= effectful[-1]
        is_run = at > 0 and not (isinstance(inner, Map) or isinstance(work[at - 1], Map))
        if is_held or is_run:
            parts[-1].append(inner)
        else:
            parts.append([inner])
    return parts if any(len(part) == 1 and is_large_product(*part) for part in parts) else None


class _Distributor(Speller):
    def __init__(self, splits: dict[Node, list[list[Node]]], effects: EffectPlan) -> None:
        super().__init__()
        self._splits, self._effects = splits, effects

    def rebuild(self, node: Node) -> Sequence[Value]:
        if node not in self._splits:
            return super().rebuild(node)
        body, stored = node.body, dict[Value, Value]()
        self.splice(Region((), tuple(_shared(node, self._effects)), ()), ())
        for part in self._splits[node]:
            given = [value for inner in part for value in inner.results]
            self.out.span = part[-1].span
            arrays = self.tabulate(node.extent, partial(self._part, body, stored, part, given))
            for value, array in zip(given, arrays, strict=True):
                stored[value], array.name = array, value.name
        rest = [value for value in body.results if value not in stored]
        self.out.span = node.span
        arrays = self.tabulate(node.extent, partial(self._part, body, stored, [], rest))
        stored |= zip(rest, arrays, strict=True)
        return [stored[value] for value in body.results]

    def _part(
        self,
        body: Region,
        stored: dict[Value, Value],
        part: list[Node],
        given: Values,
        index: Value,
    ) -> Values:
        """It reads all that is stored and repeats all addressing. Most of that will be dead."""
        self.bind(list(stored), self.at(list(stored.values()), index))
        end = body.nodes.index(part[-1]) + 1 if part else None
        nodes = tuple(node for node in body.nodes[:end] if node in part or is_addressing(node))
        return self.splice(Region(body.params, nodes, tuple(given)), [index])
