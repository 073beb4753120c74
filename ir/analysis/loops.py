"""What each `Loop` carries, what stays the same in it, and how often it can run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from mapal.ir.analysis.links import makers_of
from mapal.ir.analysis.orderings import Ordering, orderings
from mapal.ir.nodes import Constant, Fold, Loop, Node, Prim, Region, Switch, Value
from mapal.ir.types import BOOL


@dataclass(frozen=True, slots=True)
class Counter:
    """Carried state that moves by `step` on every pass, and stops before it could wrap."""

    param: Value
    start: Value
    step: int
    passes: int | None  # at most, if that is a constant
    limit: Value | None = field(default=None, compare=False)  # that its steps of one stop at


@dataclass(frozen=True, slots=True)
class LoopPlan:
    guard: Switch | None  # the last node, if it gives `again` and each arm gives a constant
    counters: tuple[Counter, ...]  # a loop that has one always ends

    @property
    def passes(self) -> int | None:
        return min((c.passes for c in self.counters if c.passes is not None), default=None)


def carried(node: Loop | Fold) -> Iterator[tuple[Value, Value, Value]]:
    """For each piece of state: its first value, its parameter in the body, and its next value."""
    count = len(node.inputs)
    params, results = node.body.params, node.body.results
    return zip(
        node.inputs, params[len(params) - count :], results[len(results) - count :], strict=True
    )


def invariants(node: Loop | Fold) -> dict[Value, Value]:
    """The parameters that keep their first value on every pass, with that value."""
    state = list(carried(node))
    nexts = _outcomes(node.body.nodes, [after for _, _, after in state])
    return {
        param: first
        for (first, param, _), afters in zip(state, nexts, strict=True)
        if afters <= {param, first}
    }


def _outcomes(nodes: Sequence[Node], values: Sequence[Value]) -> list[set[Value]]:
    """What each value may be, by the arms of the switch that ends `nodes`."""
    last = nodes[-1] if nodes else None
    if not isinstance(last, Switch):
        return [{value} for value in values]
    by_arm = (_outcomes(arm.nodes, through(last, arm, values).results) for arm in last.regions)
    return [set().union(*column) for column in zip(*by_arm, strict=True)]


def through(switch: Switch, arm: Region, values: Sequence[Value]) -> Region:
    """The arm, giving what `values` are when it is taken."""
    given = dict(zip(switch.results, arm.results, strict=True))
    return Region((), arm.nodes, tuple(given.get(value, value) for value in values))


def plan_loop(loop: Loop) -> LoopPlan:
    definitions: dict[Value, Node] = {}
    state = list(carried(loop))
    paths = list(_continuing(loop.body.nodes, loop.body.results, [], definitions))
    counters = []
    for k, (first, param, _) in enumerate(state):
        found = {_counter(first, param, after[k], known, definitions) for after, known in paths}
        if len(found) == 1 and (counter := found.pop()):
            counters.append(counter)
    guard = deciding_switch(loop.body.nodes, loop.body.results[0])
    again = guard.results.index(loop.body.results[0]) if guard else 0
    is_plain = guard and all(isinstance(arm.results[again], Constant) for arm in guard.regions)
    return LoopPlan(guard if is_plain else None, tuple(counters))


def deciding_switch(nodes: Sequence[Node], again: Value) -> Switch | None:
    """The last node, if it is a switch that gives `again`."""
    last = nodes[-1] if nodes else None
    return last if isinstance(last, Switch) and again in last.results else None


def _continuing(
    nodes: Sequence[Node],
    results: Sequence[Value],
    known: list[Ordering],
    definitions: dict[Value, Node],
) -> Iterator[tuple[Sequence[Value], list[Ordering]]]:
    """For each way through a body that may start another pass: the next state, and what holds."""
    definitions |= makers_of(nodes)
    again, *after = results
    switch = deciding_switch(nodes, again)
    if switch is None:
        if _integer(again) != 0:
            yield after, [*known, *orderings(again, True, definitions)]
        return
    for arm in switch.regions:
        truth = arm is switch.regions[0]
        is_test = switch.selector.type == BOOL
        tested = orderings(switch.selector, truth, definitions) if is_test else ()
        in_arm = through(switch, arm, results).results
        yield from _continuing(arm.nodes, in_arm, [*known, *tested], definitions)


def _integer(value: Value) -> int | None:
    return int(value.number) if isinstance(value, Constant) else None


def _offset(value: Value, param: Value, definitions: Mapping[Value, Node]) -> int | None:
    """`c`, if `value` is `param + c`."""
    if value is param:
        return 0
    match definitions.get(value):
        case Prim(op="add", inputs=(base, Constant() as c) | (Constant() as c, base)):
            return int(c.number) if base is param else None
        case Prim(op="sub", inputs=(base, Constant() as c)):
            return -int(c.number) if base is param else None
    return None


def _counter(
    start: Value, param: Value, after: Value, known: list[Ordering], nodes: Mapping[Value, Node]
) -> Counter | None:
    step = _offset(after, param, nodes) if param.type.scalar.is_integer else None
    if not step:
        return None
    # Mirror a falling counter, so that all counters rise toward `top`.
    sign, stride = (1, step) if step > 0 else (-1, -step)
    top = max(sign * limit for limit in param.type.scalar.limits)
    first = _integer(start)
    for ordering in known:
        tested, limit = (ordering.low, ordering.high)[::sign]
        bound = _integer(limit)
        last = (top if bound is None else sign * bound) - (not ordering.or_equal)
        ahead = _offset(tested, param, nodes)
        first_step_fits = first is not None and sign * first + stride <= top
        if last + stride <= top and (ahead == 0 or (ahead == step and first_step_fits)):
            stop = limit if (stride, ahead, ordering.or_equal) == (1, 0, False) else None
            if first is None or bound is None:
                return Counter(param, start, step, None, stop)
            continues = (last - sign * (first + ahead)) // stride + 1
            return Counter(param, start, step, max(continues, 0) + 1, stop)
    return None
