"""A trace whose passes can be counted beforehand is a fold, whose index gives its counters."""

from __future__ import annotations

from collections.abc import Sequence

from mapal.ir.analysis.congruence import Congruences, is_of_sizes
from mapal.ir.analysis.loops import ORDERS, carried
from mapal.ir.analysis.slices import values_read
from mapal.ir.analysis.work import WorkPlan
from mapal.ir.builder import like
from mapal.ir.nodes import STREAM_LENGTH, Fold, Loop, Node, Prim, Region, Value
from mapal.ir.poly import Poly
from mapal.ir.program import Function
from mapal.ir.rewrite.loops.passes import Fork, find_fork, is_arithmetic
from mapal.ir.rewrite.spelling import Speller, Values
from mapal.ir.types import I32, MAX_DIMENSION, Scalar


def count_loops(function: Function, work: WorkPlan) -> Function:
    """Loops of scalars alone stay, so that a program without arrays still needs no GPU."""
    loops = [n for n in function.body.walk() if isinstance(n, Loop) and work.of(n).uses_arrays]
    if not loops:
        return function
    counter = _TripCounter(function)
    folds: dict[Node, tuple[Poly, Fork, bool]] = {}
    for loop in loops:
        fork = find_fork(loop.body)
        trips = counter.trips(loop, fork) if fork else None
        if fork is None or trips is None:
            continue
        if is_arithmetic(fork.before):
            folds[loop] = trips, fork, False
        elif counter.is_dimension(trips + 1) and counter.ends_like_any_pass(loop, fork):
            folds[loop] = trips + 1, fork, True
    return _Folder(folds).function(function) if folds else function


class _TripCounter:
    def __init__(self, function: Function) -> None:
        body = function.body
        self._polys = Congruences(body.walk())
        self._read = {*body.results, *values_read(body.nodes)}
        self._dimensions = {Poly.of(size) for size in function.sizes if size != STREAM_LENGTH}
        self._dimensions.update(extent for param in body.params for extent in param.type.shape)
        self._dimensions.update(size for node in body.walk() for size in node.sizes)

    def is_dimension(self, poly: Poly) -> bool:
        """Whether it is certain to be a valid length."""
        if poly.constant is not None:
            return 0 <= poly.constant <= MAX_DIMENSION
        return poly in self._dimensions and STREAM_LENGTH not in poly.symbols

    def ends_like_any_pass(self, loop: Loop, fork: Fork) -> bool:
        """Whether the last pass might as well stay, for all that is read after the loop."""
        rows = zip(loop.results, fork.staying.results, fork.leaving.results, strict=True)
        return is_arithmetic(fork.staying.nodes + fork.leaving.nodes) and all(
            stays == leaves or result not in self._read for result, stays, leaves in rows
        )

    def trips(self, loop: Loop, fork: Fork) -> Poly | None:
        """How many passes stay in the loop."""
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
                start = tested - own + self._polys.of(first)
                if (tested - own).constant is not None and is_of_sizes(start):
                    return self._steps_to(start, step, limit, or_equal, param.type.scalar)
        return None

    def _steps_to(
        self, start: Poly, step: int, limit: Poly, or_equal: bool | None, scalar: Scalar
    ) -> Poly | None:
        """From `start` to the first value that fails the test, which with None is `!=`."""
        distance = (limit - start) * (1 if step > 0 else -1) + bool(or_equal)
        if distance.constant is None:
            trips = distance if abs(step) == 1 else None
        elif or_equal is None:
            trips = None if distance.constant % step else distance.quotient(abs(step))
        else:
            trips = Poly.of(max(-(-distance.constant // abs(step)), 0))
        if trips is None or not self.is_dimension(trips):
            return None
        never_wraps = all(self._fits(end, scalar) for end in (start, start + trips * step, limit))
        return trips if never_wraps else None

    def _fits(self, poly: Poly, scalar: Scalar) -> bool:
        least, greatest = scalar.limits
        if poly.constant is not None:
            return least <= poly.constant <= greatest
        gaps = ((poly - dimension).constant for dimension in self._dimensions)
        return STREAM_LENGTH not in poly.symbols and any(
            gap is not None and least <= gap <= greatest - MAX_DIMENSION for gap in gaps
        )


class _Folder(Speller):
    def __init__(self, folds: dict[Node, tuple[Poly, Fork, bool]]) -> None:
        super().__init__()
        self._folds = folds

    def rebuild(self, node: Node) -> Sequence[Value]:
        if node not in self._folds:
            return super().rebuild(node)
        trips, fork, includes_last = self._folds[node]

        def run(rest: Region, state: Values) -> Values:
            whole = Region(node.body.params, fork.before + rest.nodes, rest.results)
            return self.splice(whole, state)

        params = [Value(I32), *like(node.body.params)]
        body = self.body(params, lambda _, *state: run(fork.staying, state))
        self.out.span = node.span
        state = self.out.fold(trips, self.new(node.inputs), body)
        return state if includes_last else run(fork.leaving, state)


def close_counters(function: Function) -> Function:
    """State that gains `c` on each pass of a fold is `first + i * c`, even where that wraps."""
    folds = [
        node
        for node in function.body.walk()
        if isinstance(node, Fold) and STREAM_LENGTH not in node.extent.symbols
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
