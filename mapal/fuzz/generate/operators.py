"""Values from `scan`, `filter` and `scatter`, and from folds that need not run one by one."""

from __future__ import annotations

from collections.abc import Callable

from mapal.fuzz.generate.combining import combined, merged
from mapal.fuzz.generate.expressions import INTEGERS, expression
from mapal.fuzz.generate.indices import index
from mapal.fuzz.generate.scope import LONG, Scope
from mapal.fuzz.generate.statements import Values
from mapal.fuzz.types import Array, Record, Type, Variable
from mapal.ir.poly import Poly
from mapal.ir.types import Scalar

_MOST_LONG_PASSES = 9000  # past two buffers of a relayed fold, and about a second of the oracle


class Operators:
    """Each method gives an expression, and puts the statements that it needs into the scope."""

    def __init__(self, scope: Scope, values: Callable[[Scope], Values]) -> None:
        self._scope, self._draft, self._choose = scope, scope.draft, scope.choose
        self._values = values(scope)

    def array(self, type_: Array) -> str:
        operators = [(4, self.scanned), (2.5, self.filtered), (4, self.scattered)]
        return self._choose.weighted(operators)(type_)

    def scanned(self, type_: Array) -> str:
        head = f"{self._values.operand(type_)} -> scan"
        lines = combined(self._scope, head, type_.element, type_.extent, exact=0.3)
        return self._scope.declare(type_, *lines)

    def filtered(self, type_: Array) -> str:
        wire, item = self._values.operand(type_), Variable(self._draft.fresh("x"), type_.element)
        inner = self._scope.block(type_.extent, item)
        test = expression(inner, Scalar.BOOL)
        lines = inner.braced(f"{wire} -> filter {{ {item.name} ->", test)
        return f"{self._scope.declare(Record((type_, Scalar.I32)), *lines)}.0"

    def scattered(self, type_: Array) -> str:
        scope, element = self._scope, type_.element
        sent = Array(element, scope.long_extent(self._draft.cells(element)))
        first = self._values.operand(type_) if self._choose.chance(0.3) else None
        operands = (
            first or self._values.simple(type_),
            self._indices(sent.extent, type_.extent),
            self._values.operand(sent),
        )
        head = f"({', '.join(operands)}) -> scatter"
        if self._choose.chance(0.25):
            return scope.declare(type_, head)
        return scope.declare(type_, *combined(scope, head, element, sent.extent, exact=0.5))

    def _indices(self, count: Poly, slots: Poly) -> str:
        scope = self._scope
        wide_enough = [s for s in INTEGERS if s.limits[1] >= self._draft.ceiling(slots)]
        scalar = self._choose.one(wide_enough) if self._choose.chance(0.3) else Scalar.I32
        if scope.has_inputs and self._choose.chance(0.5):
            return scope.add_input(Array(scalar, count), slots + int(self._draft.slips())).name
        counter = scope.counter(count)
        inner = scope.block(count, counter)
        at = index(inner, slots, lambda: expression(inner, Scalar.I32, 1))
        lines = inner.over(counter, f"({at}) as {scalar}")
        return scope.declare(Array(scalar, count), *lines)

    def folded(self, type_: Type) -> str:
        """A fold that runs as a tree if its operator is exact, and is otherwise fed by others."""
        scope, choose = self._scope, self._choose
        cells = self._draft.cells(type_)
        is_long = scope.repeats == 1 and cells * self._draft.ceiling(LONG) <= _MOST_LONG_PASSES
        is_long = is_long and scope.fits(LONG, cells) and choose.chance(0.8)
        extent = LONG if is_long else scope.some_extent(cells, is_serial=True)
        is_mapped_first = choose.chance(0.6)
        source = Array(type_ if is_mapped_first else scope.some_scalar(), extent)
        first, wire = self._values.simple(type_), self._values.operand(source)
        state, item = self._draft.fresh("s"), Variable(self._draft.fresh("x"), source.element)
        inner = scope.block(extent, item, is_serial=True)
        new = item.name if is_mapped_first else inner.declare(type_, _brief(inner, type_))
        tail = merged(inner, type_, state, new, is_exact=choose.chance(0.55))
        head = f"({first}, {wire}) -> fold {{ {state}, {item.name} ->"
        return scope.declare(type_, *inner.braced(head, tail))


def _brief(scope: Scope, type_: Type) -> str:
    """A value that takes few steps."""
    match type_:
        case Record(fields):
            return type_.construct([_brief(scope, field) for field in fields])
        case Array(element, extent):
            return f"[{_brief(scope, element)}; {extent}]"
    return expression(scope, type_, 1)
