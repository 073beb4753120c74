"""A map of loops that all make the same passes is one loop of maps.

A batch of simulations then takes a parallel launch for each step, where each simulation had one
thread for all of its steps.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from mapal.ir import tuning
from mapal.ir.analysis.effects import EffectPlan, plan_effects
from mapal.ir.analysis.loops import Counter, plan_loop
from mapal.ir.analysis.nests import REPEATABLE, covers, outermost_maps
from mapal.ir.analysis.slices import values_read
from mapal.ir.analysis.work import WorkPlan, is_mostly_parallel, plan_work
from mapal.ir.builder import like
from mapal.ir.nodes import FALSE, TRUE, Fold, Loop, Map, Node, Prim, Region, Value
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.rebuild import each_function
from mapal.ir.rewrite.spelling import Speller, Values


@dataclass(frozen=True, slots=True)
class _TimeLoop:
    node: Node
    step: Region  # from an index and the state to the next state, as a fold's body is
    counter: Counter | None  # of a `Loop`, whose first value it is


def exchange_time_loops(program: Program) -> Program:
    if not (program.holds(Map) and (program.holds(Fold) or program.holds(Loop))):
        return program
    effects, work = plan_effects(program), plan_work(program)

    def exchanged(function: Function) -> Function:
        maps = outermost_maps(function.body)
        loops = {node: loop for node in maps if (loop := _time_loop(node, effects, work))}
        return _Exchanger(loops).function(function) if loops else function

    return each_function(program, exchanged)


def _time_loop(outer: Node, effects: EffectPlan, work: WorkPlan) -> _TimeLoop | None:
    """The first node of the map that is real work, if it is such a loop."""
    node = next((n for n in outer.body.nodes if not isinstance(n, REPEATABLE)), None)
    if not isinstance(node, Fold | Loop) or effects.of(outer) or not work.of(node).is_wide:
        return None
    counts = [outer.extent * value.type.count for value in node.results if value.is_array]
    if not counts or not all(covers(outer, count) for count in counts):
        return None
    is_worth_launches = work.of(*node.body.nodes).steps > tuning.LAUNCH_STEPS
    if not (is_worth_launches and is_mostly_parallel(node.body, work)):
        return None
    return _TimeLoop(node, node.body, None) if isinstance(node, Fold) else _counted(outer, node)


def _counted(outer: Node, loop: Loop) -> _TimeLoop | None:
    """`while k < stop`, where all elements of the map have one start and one stop."""
    plan, params = plan_loop(loop), loop.body.params
    counter = next((c for c in plan.counters if c.param is params[0] and c.step == 1), None)
    if counter is None or counter.limit is None or plan.guard is None:
        return None
    own = {*outer.body.params, *(value for node in outer.body.walk() for value in node.results)}
    (going, leaving, *others), (test, *rest) = plan.guard.regions, loop.body.nodes
    is_plain = (
        not others
        and rest == [plan.guard]
        and loop.body.results == plan.guard.results
        and isinstance(test, Prim)
        and (test.op, *test.inputs) == ("less", counter.param, counter.limit)
        and going.results[0] == TRUE
        and leaving.results == (FALSE, *params)
        and own.union(params).isdisjoint([counter.start, counter.limit])
        and test.result not in {*going.results, *values_read(going.nodes)}
    )
    step = Region(params, going.nodes, going.results[2:])
    return _TimeLoop(loop, step, counter) if is_plain else None


class _Exchanger(Speller):
    def __init__(self, loops: dict[Node, _TimeLoop]) -> None:
        super().__init__()
        self._loops = loops

    def rebuild(self, node: Node) -> Sequence[Value]:
        if node not in self._loops:
            return super().rebuild(node)

        def nothing() -> Values:
            return [self.out.blank(result.type) for result in node.results]

        # An empty batch makes no passes, however many each element would.
        has_elements = self.op("greater", self.out.size(node.extent), 0)
        return self.choose(has_elements, partial(self._exchanged, node), nothing)

    def _exchanged(self, node: Node) -> Values:
        loop, body = self._loops[node], node.body
        at, counted = body.nodes.index(loop.node), loop.counter is not None
        before = Region(body.params, body.nodes[:at], loop.node.inputs[counted:])
        after = Region(loop.node.results[counted:], body.nodes[at + 1 :], body.results)

        def for_all(region: Region, *first: Value, state: Values) -> Values:
            def element(i: Value) -> Values:
                self.splice(before, [i])
                return self.splice(region, [*first, *self.at(state, i)])

            return self.tabulate(node.extent, element)

        def step(k: Value, state: Values) -> Values:
            return for_all(loop.step, k, state=state)

        state = self.tabulate(node.extent, lambda i: self.splice(before, [i]))
        if loop.counter is None:
            return for_all(after, state=self.repeat(loop.node.extent, state, step))
        assert loop.counter.limit is not None
        start, stop = self.new([loop.counter.start, loop.counter.limit])

        def one_pass(k: Value, *state: Value) -> Values:
            def going() -> Values:
                return [TRUE, self.op("add", k, 1), *step(k, state)]

            return self.choose(self.op("less", k, stop), going, lambda: [FALSE, k, *state])

        last, *state = self.out.loop([start, *state], self.body(like([start, *state]), one_pass))
        self.bind(loop.node.results[:1], [last])
        return for_all(after, state=state)
