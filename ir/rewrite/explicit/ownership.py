"""Makes every copy explicit, so that whatever changes an array can do so in place.

A region *owns* the whole arrays that it makes, and those that die on entering it. Afterwards:

- an `Update`, a `Scatter` and the state of a loop consume owned arrays that nothing reads again;
- the arrays that a region gives are owned, and all different, unless a `Scatter` only reads them.

Copies are the identity, so this is part of code generation at every optimisation level.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from mapal.ir.analysis.last_use import LastUsePlan, plan_last_use
from mapal.ir.analysis.work import is_view
from mapal.ir.builder import Builder
from mapal.ir.nodes import (
    Fold,
    Loop,
    Map,
    Node,
    Prim,
    Region,
    Scatter,
    Switch,
    Table,
    Update,
    Value,
    walk,
)
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.rebuild import Rebuilder, each_function
from mapal.ir.types import I32

_CONSUMING = Loop | Fold | Scatter


def insert_copies(program: Program) -> Program:
    def with_copies(function: Function) -> Function:
        if not _has_arrays(function.body):
            return function
        if stale := set(_views_outliving_a_change(function.body)):
            function = _Detacher(stale).function(function)
        body = _own(function.body, set(), plan_last_use(function.body))
        return replace(function, body=body)

    return each_function(program, with_copies)


def _has_arrays(body: Region) -> bool:
    results = (value for node in body.walk() for value in node.results)
    return any(value.is_array for value in chain(body.results, results))


def _changed(node: Node) -> Sequence[Value]:
    """The arrays that `node` would like to overwrite."""
    if isinstance(node, Update):
        return [node.array]
    return [v for v in node.inputs if v.is_array] if isinstance(node, _CONSUMING) else []


def _views_outliving_a_change(body: Region) -> Iterator[Node]:
    """Copying such a row costs less than keeping its whole array as it was."""
    if not any(map(is_view, body.walk())):
        return
    uses = plan_last_use(body)
    for region, last_read in uses.last_read.items():
        next_change: dict[Value, int] = {}
        for at, node in reversed(list(enumerate(region.nodes))):
            if is_view(node):
                change = next_change.get(uses.base(node.result))
                if change is not None and change < last_read.get(node.result, 0):
                    yield node
            for inner in walk([node]):
                next_change |= dict.fromkeys(_changed(inner), at)


class _Detacher(Rebuilder):
    def __init__(self, views: set[Node]) -> None:
        super().__init__()
        self._views = views

    def rebuild(self, node: Node) -> Sequence[Value]:
        results = super().rebuild(node)
        return (self.out.copy(*results),) if node in self._views else results


def _own(region: Region, owned: set[Value], uses: LastUsePlan, owner: Node | None = None) -> Region:
    out = Builder(*region.params)
    last_read = uses.last_read[region]

    def take(value: Value, is_free: bool) -> Value:
        """`value` itself if it can be handed over, or else a copy."""
        if not value.is_array:
            return value
        if is_free and value in owned:
            owned.remove(value)
            return value
        return out.copy(value)

    for at, node in enumerate(region.nodes):
        if isinstance(node, Prim):
            out.add(node)
            continue
        out.span = node.span
        dying = {base for base in map(uses.base, uses.reads(node)) if last_read[base] == at}
        inputs, regions = node.inputs, []
        if isinstance(node, Update):
            inputs = (take(node.array, node.array in dying), *inputs[1:])
        elif isinstance(node, _CONSUMING):
            dying -= {uses.base(value) for inner in node.regions for value in uses.captures[inner]}
            inputs = tuple(take(value, value in dying) for value in inputs)
        for inner in node.regions:
            given = dying & owned if isinstance(node, Switch) else set(inner.params)
            regions.append(_own(inner, given, uses, node))
        out.add(replace(node, inputs=inputs, regions=tuple(regions)))
        if not (is_view(node) or isinstance(node, Table)):
            owned.update(node.results)
    if isinstance(owner, Scatter):
        return out.finish(*region.results)

    def give(value: Value) -> Value:
        """Threads can share out a map that is a cell's only result, or is a row of scalars."""
        is_shared = len(region.results) == 1 or len(value.type.shape) == 1
        if isinstance(owner, Map) and is_shared and value not in owned:
            return _cell_by_cell(out, value)
        return take(value, is_free=True)

    return out.finish(*map(give, region.results))


def _cell_by_cell(out: Builder, array: Value) -> Value:
    """A copy as a nest of maps, which can join the map around it in one parallel launch."""
    if not array.is_array:
        return array
    body = Builder(Value(I32), span=out.span)
    element = _cell_by_cell(body, body.index(array, *body.params))
    return out.map(array.type.shape[0], body.finish(element))[0]
