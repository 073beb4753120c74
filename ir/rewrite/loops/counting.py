"""A trace whose passes can be counted beforehand is a fold, whose index gives its counters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from mapal.ir.analysis.congruence import Congruences, is_natural, is_of_sizes
from mapal.ir.analysis.loops import carried
from mapal.ir.analysis.orderings import ORDERS
from mapal.ir.analysis.slices import values_read
from mapal.ir.analysis.work import WorkPlan
from mapal.ir.builder import like
from mapal.ir.nodes import STREAM_LENGTH, Fold, Loop, Node, Prim, Region, Value
from mapal.ir.poly import Poly
from mapal.ir.program import Function
from mapal.ir.rewrite.loops.passes import Fork, find_fork, is_arithmetic
from mapal.ir.rewrite.spelling import Speller, Values
from mapal.ir.types import I32, MAX_DIMENSION, Scalar


@dataclass(frozen=True, slots=True)
class _Run:
    """A loop goes on while `param + ahead`, moving by `step` from `start`, is short of `limit`."""

    param: Value
    ahead: int
    start: Poly
    step: int
    limit: Poly
    or_equal: bool | None  # None if it goes on until they are equal


@dataclass(frozen=True, slots=True)
class _Count:
    fork: Fork
    passes: Poly
    includes_last: bool = False  # the pass that leaves is one of them
    # If the fold has passes to spare: the counter, which is its index, and the first that is real.
    padding: tuple[Value, int] | None = None


def count_loops(function: Function, work: WorkPlan) -> Function:
    """Loops of scalars alone stay, so that a program without arrays still needs no GPU."""
    loops = [n for n in function.body.walk() if isinstance(n, Loop) and work.of(n).uses_arrays]
    if not loops:
        return function
    counter = _TripCounter(function)
    folds: dict[Node, _Count] = {}
    for loop in loops:
        fork = find_fork(loop.body)
        if fork and (count := counter.count(loop, fork)):
            folds[loop] = count
    return _Folder(folds).function(function) if folds else function


class _TripCounter:
    def __init__(self, function: Function) -> None:
        body = function.body
        self._polys = Congruences(body.walk())
        self._read = {*body.results, *values_read(body.nodes)}
        self._dimensions = {Poly.of(size) for size in function.sizes if size != STREAM_LENGTH}
        self._dimensions.update(extent for param in body.params for extent in param.type.shape)
        self._dimensions.update(size for node in body.walk() for size in node.sizes)

    def count(self, loop: Loop, fork: Fork) -> _Count | None:
        run = self._run(loop, fork)
        trips = self._trips(run) if run else None
        if not is_arithmetic(fork.before):
            is_whole = trips and self._is_dimension(trips + 1) and self._ends_alike(loop, fork)
            return _Count(fork, trips + 1, includes_last=True) if trips and is_whole else None
        if trips:
            return _Count(fork, trips)
        return self._padded(loop, fork, run) if run else None

    def _padded(self, loop: Loop, fork: Fork, run: _Run) -> _Count | None:
        """A count such as `N - 2` may be negative. The fold runs over all of `N`, with a guard."""
        first, others = run.start.constant, [p for p in loop.body.params if p is not run.param]
        if (run.step, run.ahead) != (1, 0) or run.or_equal is None or run.param.type != I32:
            return None
        if first is None or first < 0 or not (others and all(p.is_array for p in others)):
            return None
        end = run.limit + run.or_equal
        near = (d for d in self._dimensions if (d - end).constant is not None)
        covers = (d for d in near if is_natural(d - end) and self._fits(run.limit, Scalar.I32))
        passes = min(filter(self._is_dimension, covers), key=str, default=None)
        return _Count(fork, passes, padding=(run.param, first)) if passes else None

    def _is_dimension(self, poly: Poly) -> bool:
        """Whether it is certain to be a valid length."""
        if poly.constant is not None:
            return 0 <= poly.constant <= MAX_DIMENSION
        return poly in self._dimensions and STREAM_LENGTH not in poly.symbols

    def _ends_alike(self, loop: Loop, fork: Fork) -> bool:
        """Whether the last pass might as well stay, for all that is read after the loop."""
        rows = zip(loop.results, fork.staying.results, fork.leaving.results, strict=True)
        return is_arithmetic(fork.staying.nodes + fork.leaving.nodes) and all(
            stays == leaves or result not in self._read for result, stays, leaves in rows
        )

    def _run(self, loop: Loop, fork: Fork) -> _Run | None:
        test, truth = self._polys.definitions.get(fork.test), fork.truth
        if isinstance(test, Prim) and test.op == "not":
            test, truth = self._polys.definitions.get(test.inputs[0]), not truth
        if not (isinstance(test, Prim) and test.inputs[0].type.scalar.is_integer):
            return None
        operands, or_equal = test.inputs, None
        if test.op in ORDERS:
            lesser, allows_equal = ORDERS[test.op]
            operands = operands[::-1] if lesser == truth else operands
            or_equal = allows_equal == truth
        elif test.op != ("not_equal" if truth else "equal"):
            return None
        low, high = map(self._polys.of, operands)
        for (first, param, _), after in zip(carried(loop), fork.staying.results, strict=True):
            if param.type != operands[0].type:
                continue
            own = self._polys.of(param)
            step = (self._polys.of(after) - own).constant
            if not step:
                continue
            ways = [(low, high), (high, low)]
            for tested, limit in ways if or_equal is None else [ways[step < 0]]:
                ahead, start = (tested - own).constant, tested - own + self._polys.of(first)
                if ahead is not None and is_of_sizes(start):
                    return _Run(param, ahead, start, step, limit, or_equal)
        return None

    def _trips(self, run: _Run) -> Poly | None:
        """How many passes stay in the loop."""
        start, step, limit, or_equal = run.start, run.step, run.limit, run.or_equal
        distance = (limit - start) * (1 if step > 0 else -1) + bool(or_equal)
        if distance.constant is None:
            trips = distance if abs(step) == 1 else None
        elif or_equal is None:
            trips = None if distance.constant % step else distance.quotient(abs(step))
        else:
            trips = Poly.of(max(-(-distance.constant // abs(step)), 0))
        if trips is None or not self._is_dimension(trips):
            return None
        ends = start, start + trips * step, limit
        return trips if all(self._fits(end, run.param.type.scalar) for end in ends) else None

    def _fits(self, poly: Poly, scalar: Scalar) -> bool:
        least, greatest = scalar.limits
        if poly.constant is not None:
            return least <= poly.constant <= greatest
        gaps = ((poly - dimension).constant for dimension in self._dimensions)
        return STREAM_LENGTH not in poly.symbols and any(
            gap is not None and least <= gap <= greatest - MAX_DIMENSION for gap in gaps
        )


class _Folder(Speller):
    def __init__(self, folds: dict[Node, _Count]) -> None:
        super().__init__()
        self._folds = folds

    def rebuild(self, node: Node) -> Sequence[Value]:
        if node not in self._folds:
            return super().rebuild(node)
        count, params = self._folds[node], node.body.params
        fork = count.fork

        def run(rest: Region, state: Values) -> Values:
            return self.splice(Region(params, fork.before + rest.nodes, rest.results), state)

        def guarded(i: Value, state: Values) -> Values:
            assert count.padding is not None
            counter, first = count.padding
            at_i = [i if p is counter else value for p, value in zip(params, state, strict=True)]
            (test,) = self.splice(Region(params, fork.before, (fork.test,)), at_i)
            test = test if fork.truth else self.op("not", test)
            is_real = self.op("and", self.op("greater_equal", i, first), test)
            return self.choose(is_real, lambda: self.splice(fork.staying, ()), lambda: state)

        step = guarded if count.padding else lambda _, state: run(fork.staying, state)
        body = self.body([Value(I32), *like(params)], lambda i, *state: step(i, state))
        self.out.span = node.span
        state = self.out.fold(count.passes, self.new(node.inputs), body)
        return state if count.includes_last else run(fork.leaving, state)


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
