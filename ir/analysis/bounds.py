"""Which checks cannot fail, and each index as a polynomial.

Source integers wrap. Wrapping commutes with `+`, `-` and `*`, so a value is always *congruent* to
the polynomial that those operations spell, and *equal* to it wherever that is proved to fit the
value's type. Facts come from extents, guards, counters, `min`, `max` and checks already passed.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass

from mapal.ir import nodes
from mapal.ir.analysis.facts import Facts
from mapal.ir.analysis.loops import plan_loop
from mapal.ir.analysis.orderings import comparisons, orderings
from mapal.ir.nodes import Constant, Node, Region, Value
from mapal.ir.poly import Poly, Symbol
from mapal.ir.program import Function
from mapal.ir.types import BOOL, MAX_DIMENSION

_MOST_TERMS, _MOST_DEGREE = 12, 4  # anything larger is not index arithmetic
_ZERO, _ONE, _STREAM = Poly.of(0), Poly.of(1), Poly.of(nodes.STREAM_LENGTH)


@dataclass(frozen=True, slots=True)
class BoundsPlan:
    proved: frozenset[Node]  # the checks that always pass
    indices: Mapping[Node, tuple[Poly, ...]]  # for each `Index`, exactly
    operands: Mapping[Node, tuple[Poly, ...]]  # likewise, of `min`, `max` and natural remainders
    symbols: Mapping[Value, Symbol]  # what stands for each integer in those
    values: Mapping[Symbol, Value]  # the reverse
    sizes: Mapping[Value, Poly]  # the integers that are dimensions

    def size_of(self, value: Value) -> Poly | None:
        """The integer constant or dimension that `value` is, if any."""
        if isinstance(value, Constant) and value.type.scalar.is_integer:
            return Poly.of(int(value.number))
        return self.sizes.get(value)


def plan_bounds(function: Function, largest: int = MAX_DIMENSION) -> BoundsPlan:
    """It holds whenever no dimension is beyond `largest`."""
    prover = _Prover(function, largest)
    prover.region(function.body)
    values = {symbol: value for value, symbol in prover.symbols.items()}
    sizes = {n.result: n.extent for n in function.body.walk() if isinstance(n, nodes.Size)}
    proved = frozenset(prover.proved)
    return BoundsPlan(proved, prover.indices, prover.operands, prover.symbols, values, sizes)


@dataclass(frozen=True, slots=True)
class Doubt:
    """What could not be ruled out at a check."""

    operand: Poly
    may_be_low: bool
    may_be_high: bool
    wrapping: Set[Value]  # the function's integers whose overflow hides what is made from them


def find_doubts(function: Function) -> Mapping[Node, Doubt]:
    """For each check that is not proved. Only an explanation pays for these further proofs."""
    doubter = _Doubter(function)
    doubter.region(function.body)
    return {node: doubt for node, doubt in doubter.doubts.items() if node not in doubter.proved}


def find_unsafe(function: Function) -> set[Node]:
    """The reads, updates, scatters and divisions that are not proved safe where they now stand."""
    auditor = _Auditor(function)
    auditor.region(function.body)
    return auditor.unsafe


def _dimensions(function: Function) -> list[Poly]:
    """Those known only at run time. A call is refused unless all of them are in range."""
    found = [extent for param in function.body.params for extent in param.type.shape]
    found += (size for node in function.body.walk() for size in node.sizes)
    return [
        extent for extent in dict.fromkeys(found) if extent.constant is None and extent != _STREAM
    ]


class _Prover:
    def __init__(self, function: Function, largest: int = MAX_DIMENSION) -> None:
        self.proved: set[Node] = set()
        self.indices: dict[Node, tuple[Poly, ...]] = {}
        self.operands: dict[Node, tuple[Poly, ...]] = {}
        self.symbols: dict[Value, Symbol] = {}
        self._facts = Facts()
        self._congruent: dict[Value, Poly] = {}
        self._definitions: dict[Value, Node] = {}
        self._dimensions = _dimensions(function)
        for extent in self._dimensions:
            self._facts.assume_between(extent, _ZERO, Poly.of(largest))
        self._declare(function.body.params)

    def _declare(self, values: tuple[Value, ...]) -> None:
        for value in values:
            if value.type.scalar.is_integer and not value.is_array:
                symbol = self.symbols[value] = Symbol(value.name, len(self.symbols) + 1)
                self._facts.declare(symbol, *value.type.scalar.limits)

    def _itself(self, value: Value) -> Poly:
        return Poly.of(int(value.number) if isinstance(value, Constant) else self.symbols[value])

    def _spelt(self, value: Value) -> Poly:
        """A polynomial that `value` is congruent to."""
        return self._congruent.get(value) or self._itself(value)

    def _forms(self, value: Value) -> Iterator[Poly]:
        """The polynomials that `value` equals here, the most telling first."""
        spelt = self._congruent.get(value)
        if spelt is not None and self._facts.between(spelt, *value.type.scalar.limits):
            yield spelt
        yield self._itself(value)

    def _exact(self, value: Value) -> Poly:
        return next(self._forms(value))

    def _within(self, index: Value, extent: Poly) -> Poly | None:
        """A polynomial that `index` equals, if one is proved to be in `0..extent`."""
        spelt = self._congruent.get(index)
        holds_any_index = index.type.scalar.limits[1] >= MAX_DIMENSION
        forms = [spelt, self._itself(index)] if holds_any_index else self._forms(index)
        return next((p for p in forms if p and self._facts.between(p, 0, extent - 1)), None)

    def region(self, region: Region) -> None:
        for node in region.nodes:
            for inner in node.regions:
                self._declare(inner.params)
                with self._facts.scope():
                    self._enter(node, inner)
                    self.region(inner)
            self._declare(node.results)
            self._definitions |= dict.fromkeys(node.results, node)
            self._learn(node)

    def _enter(self, node: Node, region: Region) -> None:
        """Assumes what holds whenever `node` runs `region`."""
        facts, is_first = self._facts, region is node.regions[0]
        match node:
            case nodes.Map() | nodes.Fold() | nodes.Combining() | nodes.MmaSum() if is_first:
                if node.extent == _STREAM:
                    return  # its index may wrap
                self._assume_positive(node.extent)
                facts.assume_between(self._itself(region.params[0]), _ZERO, node.extent - 1)
            case nodes.Loop():
                for counter in plan_loop(node).counters:
                    moved = self._itself(counter.param) - self._exact(counter.start)
                    facts.assume(moved if counter.step > 0 else -moved)
            case nodes.Switch() if node.selector.type == BOOL:
                for known in orderings(node.selector, is_first, self._definitions):
                    gap = self._exact(known.high) - self._exact(known.low)
                    facts.assume(gap - (not known.or_equal))
                for test, holds in comparisons(node.selector, is_first, self._definitions):
                    if test.op == ("not_equal" if holds else "equal"):
                        left, right = map(self._exact, test.inputs)
                        self._assume_nonzero(left - right)
            case nodes.Switch() if region is not node.regions[-1]:
                label = Poly.of(node.labels[node.regions.index(region)])
                facts.assume_between(self._exact(node.selector), label, label)
            case nodes.Switch():
                for excluded in sorted(node.labels):
                    self._assume_nonzero(self._exact(node.selector) - excluded)

    def _is_nonzero(self, poly: Poly) -> bool:
        return self._facts.nonnegative(poly - 1) or self._facts.nonnegative(-poly - 1)

    def _assume_nonzero(self, poly: Poly) -> None:
        for signed in (poly, -poly):
            if self._facts.nonnegative(signed):
                self._facts.assume(signed - 1)
                return

    def _assume_positive(self, extent: Poly) -> None:
        self._facts.assume(extent - 1)
        if len(extent.terms) == 1:
            for factor in extent.atoms:
                self._assume_nonzero(Poly.of(factor))

    def _learn(self, node: Node) -> None:
        match node:
            case nodes.Size():
                self._congruent[node.result] = node.extent
            case nodes.Prim() if node.result.type.scalar.is_integer and self._facts.is_hopeful:
                self._arithmetic(node)
            case nodes.CheckIndex(inputs=(index,)):
                known = self._within(index, node.extent)
                if known is not None:
                    self.proved.add(node)
                self._congruent[node.result] = known = known or self._exact(index)
                if self._facts.is_hopeful:
                    self._facts.assume_between(known, _ZERO, node.extent - 1)
            case nodes.CheckDivisor(inputs=(divisor,)):
                self._congruent[node.result] = known = self._exact(divisor)
                if self._is_nonzero(known):
                    self.proved.add(node)
                self._assume_nonzero(known)
            case nodes.Index():
                spelt = self._congruent if self._facts.is_hopeful else ()
                self.indices[node] = tuple(
                    (index in spelt and self._within(index, extent)) or self._itself(index)
                    for index, extent in zip(node.indices, node.array.type.shape, strict=False)
                )

    def _arithmetic(self, node: nodes.Prim) -> None:
        result, spelt = node.result, None
        match node.op, node.inputs:
            case "add", (a, b):
                spelt = self._spelt(a) + self._spelt(b)
            case "sub", (a, b):
                spelt = self._spelt(a) - self._spelt(b)
            case "mul", (a, b):
                spelt = self._spelt(a) * self._spelt(b)
            case "neg", (a,):
                spelt = -self._spelt(a)
            case "cast", (a,) if a.type.scalar.is_integer:
                spelt = self._exact(a)
            case "cast", (a,) if a.type == BOOL:
                self._facts.assume_between(self._itself(result), _ZERO, _ONE)
            case "div" | "rem", (a, b):
                self._division(node, self._exact(a), self._exact(b))
            case "and", operands:
                for mask in filter(self._facts.nonnegative, map(self._exact, operands)):
                    self._facts.assume_between(self._itself(result), _ZERO, mask)
            case "min" | "max" | "select", (*_, a, b):
                self._choice(node, self._exact(a), self._exact(b))
        if spelt is not None and _is_small(spelt):
            self._congruent[result] = spelt

    def _choice(self, node: nodes.Prim, *options: Poly) -> None:
        self._facts.declare_one_of(self.symbols[node.result], *options)
        if node.op != "select":
            self.operands[node] = options
            for option in options:
                excess = self._itself(node.result) - option
                self._facts.assume(excess if node.op == "max" else -excess)

    def _division(self, node: nodes.Prim, dividend: Poly, divisor: Poly) -> None:
        facts, result, symbol = self._facts, self._itself(node.result), self.symbols[node.result]
        if not facts.nonnegative(divisor - 1):
            return
        is_natural = facts.nonnegative(dividend)
        if node.op == "rem":
            facts.assume_between(result, _ZERO if is_natural else -divisor + 1, divisor - 1)
            if is_natural:
                self.operands[node] = dividend, divisor
                facts.assume(dividend - result)
        elif is_natural:
            facts.assume(result)
            facts.assume_scaled(symbol, divisor, dividend, is_lower=False)
            facts.assume_scaled(symbol, divisor, dividend - divisor + 1, is_lower=True)
            for extent in self._dimensions:  # if `t < m * n`, then `t / n < m`
                rows = extent.divided_by(divisor)
                if rows is not None and facts.nonnegative(extent - 1 - dividend):
                    facts.assume(rows - 1 - result)


class _Doubter(_Prover):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.doubts: dict[Node, Doubt] = {}
        self._wrapping: set[Value] = set()

    def _learn(self, node: Node) -> None:
        if isinstance(node, nodes.CheckIndex | nodes.CheckDivisor):
            operand = self._spelt(node.inputs[0])
            margins = (operand, node.extent - 1 - operand) if node.sizes else (_ZERO, _ZERO)
            low, high = (not self._facts.nonnegative(margin) for margin in margins)
            self.doubts[node] = Doubt(operand, low, high, self._wrapping)
        elif isinstance(node, nodes.Prim) and node.op in ("div", "rem", "min", "max", "cast"):
            spelt = (value for value in node.inputs if value in self._congruent)
            self._wrapping.update(v for v in spelt if self._exact(v) != self._spelt(v))
        super()._learn(node)


class _Auditor(_Prover):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.unsafe: set[Node] = set()
        scatters = (node for node in function.body.walk() if isinstance(node, nodes.Scatter))
        self._scatters = {node.element: node for node in scatters}

    def region(self, region: Region) -> None:
        super().region(region)
        if scatter := self._scatters.get(region):
            self._audit(scatter, scatter.inputs[0], region.results[:1])

    def _learn(self, node: Node) -> None:
        if isinstance(node, nodes.Index | nodes.Update):
            self._audit(node, node.array, node.indices)
        elif isinstance(node, nodes.Prim) and node.is_integer_division:
            is_checked = isinstance(self._definitions.get(node.inputs[1]), nodes.CheckDivisor)
            if not (is_checked or self._is_nonzero(self._exact(node.inputs[1]))):
                self.unsafe.add(node)
        super()._learn(node)

    def _audit(self, node: Node, array: Value, indices: tuple[Value, ...]) -> None:
        places = zip(indices, array.type.shape, strict=False)
        if any(self._within(index, extent) is None for index, extent in places):
            self.unsafe.add(node)


def _is_small(poly: Poly) -> bool:
    return len(poly.terms) <= _MOST_TERMS and all(
        len(monomial) <= _MOST_DEGREE and abs(coefficient) < 1 << 64
        for monomial, coefficient in poly.terms
    )
