"""A trace whose passes can be counted beforehand is a fold, whose index gives its counters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

from mapal.ir import tuning
from mapal.ir.analysis.congruence import Congruences, is_of_sizes
from mapal.ir.analysis.loops import carried
from mapal.ir.analysis.work import WorkPlan
from mapal.ir.builder import like
from mapal.ir.nodes import STREAM_LENGTH, Fold, Node, Region, Value
from mapal.ir.poly import Poly
from mapal.ir.program import Function
from mapal.ir.rewrite.loops.trips import Count, count_trips, lowest
from mapal.ir.rewrite.spelling import Speller, Values
from mapal.ir.types import I32


def count_loops(function: Function, work: WorkPlan) -> Function:
    folds = {loop: n for loop, n in count_trips(function, work).items() if not n.ceilings}
    return _Folder(folds).function(function) if folds else function


def rule_out_wrapping(function: Function, work: WorkPlan) -> Function:
    """A function is either of two copies of itself, and in the first its counters cannot wrap.

    `i <= N` never fails if `N` is the greatest `i32`. The second copy is for that size alone. All
    of the function is copied, so that what lies around the loop can still fuse with it.
    """
    if STREAM_LENGTH in function.sizes:  # its one operator must stay in plain sight
        return function
    counts = count_trips(function, work).values()
    ceilings = lowest(pair for count in counts for pair in count.ceilings.items())
    if not ceilings or len(list(function.body.walk())) > tuning.INLINE_SINGLE_NODES:
        return function
    speller = Speller()

    def either(*params: Value) -> Values:
        tests = [speller.op("less_equal", speller.out.size(d), top) for d, top in ceilings.items()]
        copy = partial(speller.splice, function.body, params)
        return speller.choose(reduce(partial(speller.op, "and"), tests), copy, copy)

    speller.out.span = function.span
    return replace(function, body=speller.body(like(function.body.params), either))


class _Folder(Speller):
    def __init__(self, folds: dict[Node, Count]) -> None:
        super().__init__()
        self._folds = folds

    def rebuild(self, node: Node) -> Sequence[Value]:
        if node not in self._folds:
            return super().rebuild(node)
        count, params = self._folds[node], node.body.params
        fork, padding = count.fork, count.padding

        def run(rest: Region, state: Values) -> Values:
            return self.splice(Region(params, fork.before + rest.nodes, rest.results), state)

        def guarded(i: Value, state: Values) -> Values:
            assert padding is not None
            move, has_begun = (
                ("add", "greater_equal") if padding.step > 0 else ("sub", "less_equal")
            )
            i = self.op(move, self.integer(padding.origin), i)
            at_i = [i if p is padding.counter else v for p, v in zip(params, state, strict=True)]
            (test,) = self.splice(Region(params, fork.before, (fork.test,)), at_i)
            test = test if fork.truth else self.op("not", test)
            is_real = self.op("and", self.op(has_begun, i, self.integer(padding.start)), test)
            return self.choose(is_real, lambda: self.splice(fork.staying, ()), lambda: state)

        step = guarded if padding else lambda _, state: run(fork.staying, state)
        body = self.body([Value(I32), *like(params)], lambda i, *state: step(i, state))
        self.out.span = node.span
        state: Values = self.out.fold(count.passes, self.new(node.inputs), body)
        if count.beyond > 0:
            state = run(fork.staying, state)
        return state if count.beyond < 0 else run(fork.leaving, state)


def close_counters(function: Function) -> Function:
    """State that gains `c` on each pass of a fold is `first + i * c`, even where that wraps."""
    folds = [
        node for node in function.body.walk() if isinstance(node, Fold) and not node.is_over_stream
    ]
    polys = Congruences(function.body.walk() if folds else ())
    steps = {
        param: step
        for fold in folds
        for _, param, after in carried(fold)
        if param.type.scalar.is_integer and not param.is_array
        if is_of_sizes(step := polys.of(after) - polys.of(param))
    }
    return _Closer(steps).function(function) if steps else function


class _Closer(Speller):
    def __init__(self, steps: dict[Value, Poly]) -> None:
        super().__init__()
        self._steps = steps

    def rebuild(self, node: Node) -> Sequence[Value]:
        if not isinstance(node, Fold) or self._steps.keys().isdisjoint(node.body.params):
            return super().rebuild(node)
        index, *params = node.body.params
        firsts = dict(zip(params, self.new(node.inputs), strict=True))
        kept = [param for param in params if param not in self._steps]

        def state_after(passes: Value, others: Values) -> list[Value]:
            given = dict(zip(kept, others, strict=True))
            return [given.get(p) or self._advanced(p, firsts[p], passes) for p in params]

        def one_pass(i: Value, *others: Value) -> Values:
            after = self.splice(node.body, [i, *state_after(i, others)])
            return [value for param, value in zip(params, after, strict=True) if param in kept]

        name = index.name or next(param.name for param in params if param in self._steps)
        body = self.body([Value(I32, name), *like(kept)], one_pass)
        self.out.span = node.span
        finals = self.out.fold(node.extent, [firsts[param] for param in kept], body)
        return state_after(self.out.size(node.extent), finals)

    def _advanced(self, param: Value, first: Value, passes: Value) -> Value:
        scalar = first.type.scalar
        if not self._steps[param].terms:
            return first
        step = self.integer(self._steps[param], scalar)
        return self.op("add", first, self.op("mul", self.out.prim("cast", passes, to=scalar), step))
