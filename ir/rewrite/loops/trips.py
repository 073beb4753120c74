"""How many passes each loop makes, where constants and sizes say so."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

from mapal.ir import tuning
from mapal.ir.analysis.congruence import Congruences, is_natural, is_of_sizes
from mapal.ir.analysis.loops import carried
from mapal.ir.analysis.orderings import ORDERS, orderings
from mapal.ir.analysis.slices import values_read
from mapal.ir.analysis.work import WorkPlan
from mapal.ir.nodes import (
    STREAM_LENGTH,
    Constant,
    Loop,
    Node,
    Prim,
    Region,
    Size,
    Switch,
    Update,
    Value,
)
from mapal.ir.poly import Poly
from mapal.ir.program import Function
from mapal.ir.rewrite.loops.passes import Fork, find_fork, is_arithmetic
from mapal.ir.types import BOOL, I32, MAX_DIMENSION, Scalar

Ceilings: TypeAlias = Mapping[Poly, int]  # the most that each of some dimensions may be


@dataclass(frozen=True, slots=True)
class Padding:
    """A fold has passes to spare. `counter` sets out from `origin`, and is real from `start` on."""

    counter: Value
    origin: Poly
    step: int
    start: Poly


@dataclass(frozen=True, slots=True)
class Count:
    fork: Fork
    passes: Poly
    ceilings: Ceilings  # above these the counter would wrap, and the count be wrong
    beyond: int = 0  # passes that stay in the loop, less `passes`: -1, 0 or 1
    padding: Padding | None = None


@dataclass(frozen=True, slots=True)
class _Run:
    """A loop goes on while `param + ahead`, moving by `step` from `start`, is short of `limit`."""

    param: Value
    ahead: int
    start: Poly
    step: int
    limit: Poly
    or_equal: bool | None  # None if it goes on until they are equal


def count_trips(function: Function, work: WorkPlan) -> dict[Node, Count]:
    """Loops of scalars alone are left out, so that a program without arrays still needs no GPU."""
    if not any(_is_on_arrays(node, work) for node in function.body.walk()):
        return {}
    return dict(_TripCounter(function, work).counts(function.body, {}))


def _is_on_arrays(node: Node, work: WorkPlan) -> bool:
    return isinstance(node, Loop) and work.of(node).uses_arrays


def lowest(ceilings: Iterable[tuple[Poly, int]]) -> Ceilings:
    """One for each dimension."""
    return dict(sorted(ceilings, key=lambda pair: -pair[1]))


class _TripCounter:
    def __init__(self, function: Function, work: WorkPlan) -> None:
        body, self._work = function.body, work
        self._polys = Congruences(body.walk())
        self._read = {*body.results, *values_read(body.nodes)}
        dimensions = [Poly.of(size) for size in function.sizes]
        dimensions += (extent for param in body.params for extent in param.type.shape)
        dimensions += (size for node in body.walk() for size in node.sizes)
        self._dimensions = dict.fromkeys(d for d in dimensions if STREAM_LENGTH not in d.symbols)

    def counts(self, region: Region, known: Ceilings) -> Iterator[tuple[Node, Count]]:
        """A count's ceilings are only those that the guards around its loop do not ensure."""
        for node in region.nodes:
            fork = find_fork(node.body) if _is_on_arrays(node, self._work) else None
            if fork and isinstance(node, Loop) and (count := self._count(node, fork)):
                doubts = {
                    d: top for d, top in count.ceilings.items() if known.get(d, top + 1) > top
                }
                yield node, replace(count, ceilings=doubts)
            for inner in node.regions:
                yield from self.counts(inner, lowest([*known.items(), *self._tested(node, inner)]))

    def _tested(self, node: Node, arm: Region) -> Iterator[tuple[Poly, int]]:
        if isinstance(node, Switch) and node.selector.type == BOOL:
            for known in orderings(node.selector, arm is node.regions[0], self._polys.definitions):
                size = self._polys.definitions.get(known.low)
                if isinstance(size, Size) and isinstance(known.high, Constant):
                    yield size.extent, int(known.high.number) - (not known.or_equal)

    def _count(self, loop: Loop, fork: Fork) -> Count | None:
        if (run := self._run(loop, fork)) is None:
            return None
        trips = self._trips(run)
        if not is_arithmetic(fork.before):  # the pass that leaves has to be one of the fold's
            is_whole = trips and self._is_dimension(trips) and self._ends_alike(loop, fork)
            return self._exactly(fork, run, trips, beyond=-1) if trips and is_whole else None
        # `0..=N` is one more than a length. That pass is written out, if it is short.
        is_short = all(isinstance(n, Switch) or not n.regions for n in loop.body.walk())
        return (
            (trips and self._exactly(fork, run, trips, beyond=0))
            or self._padded(loop, fork, run)
            or (self._exactly(fork, run, trips, beyond=1) if trips and is_short else None)
        )

    def _exactly(self, fork: Fork, run: _Run, trips: Poly, beyond: int) -> Count | None:
        ends = [run.start, run.start + trips * run.step, run.limit]
        if (run.or_equal, abs(run.step), run.param.type) == (None, 1, I32):
            ends = []  # it meets its limit even if both wrap
        ceilings = self._ceilings(ends, run.param.type.scalar)
        if ceilings is None or not self._is_dimension(trips - beyond):
            return None
        return Count(fork, trips - beyond, ceilings, beyond)

    def _padded(self, loop: Loop, fork: Fork, run: _Run) -> Count | None:
        """A count such as `N - 2` may be negative. The fold runs over all of `N`, with a guard."""
        others = [param for param in loop.body.params if param is not run.param]
        if (abs(run.step), run.ahead) != (1, 0) or run.or_equal is None or run.param.type != I32:
            return None
        last = run.limit - run.step * (not run.or_equal)
        low, high = (run.start, last)[:: run.step]
        if low.constant is None or low.constant < 0:
            return None
        if not (others and all(param.is_array for param in others)):
            return None
        shift = self._shift(run.param, fork.staying, low.constant)
        near = (d for d in self._dimensions if (d - high).constant is not None)
        covers = (d for d in near if is_natural(d + shift - 1 - high) and self._is_dimension(d))
        if (passes := min(covers, key=str, default=None)) is None:
            return None
        top = passes + shift - 1
        ceilings = self._ceilings([run.start, run.limit, last + run.step, top], Scalar.I32)
        padding = Padding(run.param, Poly.of(shift) if run.step > 0 else top, run.step, run.start)
        return None if ceilings is None else Count(fork, passes, ceilings, padding=padding)

    def _shift(self, counter: Value, body: Region, most: int) -> int:
        """How far the counter is ahead of the cells that it updates, as in `c[i - 1]`."""
        indices = (i for node in body.walk() if isinstance(node, Update) for i in node.indices)
        gaps = ((self._polys.of(counter) - self._polys.of(index)).constant for index in indices)
        return next((gap for gap in gaps if gap is not None and 0 <= gap <= most), 0)

    def _is_dimension(self, poly: Poly) -> bool:
        """Whether it is certain to be a valid length."""
        if poly.constant is not None:
            return 0 <= poly.constant <= MAX_DIMENSION
        return poly in self._dimensions or (
            is_natural(poly) and any(is_natural(d - poly) for d in self._dimensions)
        )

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
        """How many passes stay in the loop, if that is not negative and the counter cannot wrap."""
        distance = (run.limit - run.start) * (1 if run.step > 0 else -1) + bool(run.or_equal)
        if distance.constant is None:
            return distance if abs(run.step) == 1 else None
        if run.or_equal is None:
            return None if distance.constant % run.step else distance.quotient(abs(run.step))
        return Poly.of(max(-(-distance.constant // abs(run.step)), 0))

    def _ceilings(self, numbers: Iterable[Poly], scalar: Scalar) -> Ceilings | None:
        """Those under which all the numbers fit the type. Each must be near to a dimension."""
        least, greatest = scalar.limits
        found: list[tuple[Poly, int]] = []
        for number in numbers:
            if number.constant is not None:
                if not least <= number.constant <= greatest:
                    return None
            elif not (self._is_dimension(number) and greatest >= MAX_DIMENSION):
                gaps = {d: (number - d).constant for d in self._dimensions}
                tops = [(d, greatest - g) for d, g in gaps.items() if g is not None and g >= least]
                dimension, top = max(tops, key=lambda pair: pair[1], default=(number, 0))
                if top < tuning.MODERATE_SIZE:
                    return None
                found += [(dimension, top)] * (top < MAX_DIMENSION)
        return lowest(found)
