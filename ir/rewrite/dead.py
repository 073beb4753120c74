"""A value that nothing needs is not computed, unless computing it has an effect."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from mapal.ir.analysis.effects import EffectPlan, plan_effects
from mapal.ir.nodes import (
    Combining,
    Filter,
    Fold,
    Loop,
    Map,
    MmaSum,
    Node,
    Region,
    Scatter,
    Switch,
    Value,
)
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.rebuild import each_function


def remove_dead_code(program: Program) -> Program:
    effects = plan_effects(program)

    def pruned(function: Function) -> Function:
        return replace(function, body=_prune(function.body, _needed(function, effects)))

    # The second pass drops the functions whose last call the first removed.
    return each_function(each_function(program, pruned), lambda function: function)


def _strands(node: Node) -> Iterator[tuple[Value, list[Value], list[Value]]]:
    """For each result of a node with bodies: the parameters that carry it, and what feeds it."""
    for k, result in enumerate(node.results):
        back = k - len(node.results)
        fed = [region.results[back] for region in node.regions]
        match node:
            case Map() | Switch():
                yield result, [], fed
            case Fold() | Loop():
                yield result, [node.body.params[back]], [*fed, node.inputs[k]]
            case Combining():
                params = [p for r in node.regions[1:] for p in (r.params[k], r.params[back])]
                yield result, params, [*fed, *node.inputs[k : k + 1]]


def _needed(function: Function, effects: EffectPlan) -> set[Node | Value]:
    needs: dict[Node | Value, list[Node | Value]] = {}
    pending: list[Node | Value] = [*function.body.results]
    for node in function.body.walk():
        for result in node.results:
            needs[result] = [node]
        needs[node] = [] if node.regions and not isinstance(node, Switch) else [*node.inputs]
        if isinstance(node, Filter):
            needs[node].append(node.results[0])
        if isinstance(node, Loop | Scatter):  # whether to go on, or the slot
            needs[node].append(node.regions[0].results[0])
        if isinstance(node, MmaSum):
            needs[node] += node.body.results
        for result, params, fed in _strands(node) if node.regions else ():
            needs[result] += fed
            needs |= {param: [result] for param in params}
        if node in effects.nodes:
            pending.append(node)
    needed = set()
    while pending:
        item = pending.pop()
        if item not in needed:
            needed.add(item)
            pending += needs.get(item, ())
    return needed


def _prune(region: Region, needed: set[Node | Value]) -> Region:
    kept = (_prune_node(node, needed) for node in region.nodes if node in needed)
    return replace(region, nodes=tuple(kept))


def _prune_node(node: Node, needed: set[Node | Value]) -> Node:
    if not node.regions:
        return node
    dead = {p for result, params, _ in _strands(node) if result not in needed for p in params}

    def live(values: tuple[Value, ...]) -> tuple[Value, ...]:
        """Those of the last `values` that stand beside a needed result."""
        extra = len(values) - len(node.results)
        pairs = zip(values[extra:], node.results, strict=True)
        return values[:extra] + tuple(value for value, result in pairs if result in needed)

    regions = tuple(
        Region(
            tuple(param for param in region.params if param not in dead),
            _prune(region, needed).nodes,
            live(region.results),
        )
        for region in node.regions
    )
    if isinstance(node, Combining) and needed.isdisjoint(node.results):  # only effects are left
        return Map(sizes=node.sizes, regions=(replace(regions[0], results=()),), span=node.span)
    inputs = node.inputs if isinstance(node, Switch) or not node.inputs else live(node.inputs)
    return replace(node, inputs=inputs, regions=regions, results=live(node.results))
