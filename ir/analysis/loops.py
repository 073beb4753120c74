"""What each `Loop` carries, what stays the same in it, and how often it can run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mapal.ir.nodes import Constant, Fold, Loop, Node, Prim, Region, Switch, Value

# For a comparison that holds: which operand is the lesser, and whether they may be equal.
ORDERS = {
    "less": (0, False),
    "less_equal": (0, True),
    "greater": (1, False),
    "greater_equal": (1, True),
}


@dataclass(frozen=True, slots=True)
class Ordering:
    """`low < high`, or with `or_equal`, `low <= high`, between integers."""

    low: Value
    high: Value
    or_equal: bool


@dataclass(frozen=True, slots=True)
class Counter:
    """Carried state that moves by `step` on every pass, and stops before it could wrap."""

    param: Value
    start: Value
    step: int
    passes: int | None  # at most, if that is a constant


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
    return {param: first for first, param, after in carried(node) if after in (param, first)}


def orderings(test: Value, truth: bool, definitions: Mapping[Value, Node]) -> Iterator[Ordering]:
    """What is known of integers when the `bool` `test` equals `truth`."""
    pending = {(test, truth): None}
    seen = set()
    while pending:
        (test, truth), _ = pending.popitem()
        node = definitions.get(test)
        if not isinstance(node, Prim) or (test, truth) in seen:
            continue
        seen.add((test, truth))
        if node.op in ("not", "and" if truth else "or"):
            pending |= {(operand, truth != (node.op == "not")): None for operand in node.inputs}
        elif not node.inputs[0].type.scalar.is_integer:
            continue
        elif node.op in ORDERS:
            lesser, or_equal = ORDERS[node.op]
            lesser = lesser if truth else 1 - lesser
            yield Ordering(node.inputs[lesser], node.inputs[1 - lesser], or_equal == truth)
        elif node.op == ("equal" if truth else "not_equal"):
            yield Ordering(node.inputs[0], node.inputs[1], or_equal=True)
            yield Ordering(node.inputs[1], node.inputs[0], or_equal=True)


def plan_loop(loop: Loop) -> LoopPlan:
    guard = _guard(loop.body)
    if guard is None or guard.labels != (1,) or guard.selector.type.scalar.is_integer:
        return LoopPlan(guard, ())
    again = guard.results.index(loop.body.results[0])
    continuing = [arm for arm in guard.regions if _integer(arm.results[again])]
    if len(continuing) != 1:
        return LoopPlan(guard, ())
    (arm,) = continuing
    definitions = {value: node for node in loop.body.nodes + arm.nodes for value in node.results}
    in_arm = dict(zip(guard.results, arm.results, strict=True))
    known = list(orderings(guard.selector, arm is guard.regions[0], definitions))
    counters = (
        _counter(first, param, in_arm.get(after, after), known, definitions)
        for first, param, after in carried(loop)
    )
    return LoopPlan(guard, tuple(counter for counter in counters if counter))


def _guard(body: Region) -> Switch | None:
    last = body.nodes[-1] if body.nodes else None
    if not isinstance(last, Switch) or body.results[0] not in last.results:
        return None
    again = last.results.index(body.results[0])
    return last if all(isinstance(arm.results[again], Constant) for arm in last.regions) else None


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
            if first is None or bound is None:
                return Counter(param, start, step, None)
            continues = (last - sign * (first + ahead)) // stride + 1
            return Counter(param, start, step, max(continues, 0) + 1)
    return None
