"""Values from streams: ranges whose bounds are known only when they run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from mapal.fuzz.generate.combining import combined
from mapal.fuzz.generate.expressions import convert, expression
from mapal.fuzz.generate.library import reduction
from mapal.fuzz.generate.scope import Scope
from mapal.fuzz.generate.statements import Values
from mapal.fuzz.types import Array, Type, Variable
from mapal.ir.poly import Poly
from mapal.ir.types import Scalar

_SHORT = 12
# The bounds within `0..n`, from any two `i32`s. Some ranges are empty, and some run backward.
_SHORT_BOUNDS = ("({x} & 1023) % ({n} + 1)", "min({low} + ({y} & 15) - 3, {n})")
_LONG_BOUNDS = ("{x} & 3", "{n} - ({y} & 3)")


@dataclass(frozen=True, slots=True)
class _Stream:
    text: str
    element: Variable
    most: Poly  # of its length


class Streams:
    def __init__(self, scope: Scope, values: Callable[[Scope], Values]) -> None:
        self._scope, self._draft, self._choose = scope, scope.draft, scope.choose
        self._values_in = values

    def value(self, type_: Type) -> str:
        scope, stream = self._scope, self._range(self._draft.cells(type_))
        if not (isinstance(type_, Array) and self._choose.chance(0.6)):
            return self._consumed(stream, type_)
        counter = scope.counter(type_.extent)
        captured = self._named(stream, [stream.text], stream.element)
        inner = scope.block(type_.extent, counter)
        tail = Streams(inner, self._values_in)._consumed(captured, type_.element)
        return scope.declare(type_, *inner.over(counter, tail))

    def _range(self, cells: int) -> _Stream:
        scope, extent = self._scope, self._scope.long_extent()
        is_long = scope.fits(extent, cells) and self._choose.chance(0.6)
        start, end = _LONG_BOUNDS if is_long else _SHORT_BOUNDS
        holes = {"x": expression(scope, Scalar.I32, 1), "y": expression(scope, Scalar.I32, 1)}
        low = scope.declare(Scalar.I32, start.format(n=f"({extent})", **holes))
        high = end.format(low=low, n=f"({extent + int(self._draft.slips())})", **holes)
        most = extent if is_long else Poly.of(_SHORT)
        return _Stream(f"[{low}..{high}]", scope.counter(extent), most)

    def _named(self, stream: _Stream, chain: list[str], element: Variable) -> _Stream:
        """The name is kept from the scope, since little else may take a stream."""
        name = self._draft.fresh("t")
        self._scope.lines += [*chain[:-1], f"{chain[-1]} -> {name};"]
        return replace(stream, text=name, element=element)

    def _mapped(self, stream: _Stream, type_: Type) -> _Stream:
        inner = self._scope.block(stream.most, stream.element)
        tail = self._values_in(inner).value(type_)
        lines = inner.braced(f"{stream.text} -> map {{ {stream.element.name} ->", tail)
        return self._named(stream, lines, Variable(self._draft.fresh("x"), type_))

    def _consumed(self, stream: _Stream, type_: Type) -> str:
        scope, choose = self._scope, self._choose
        if choose.chance(0.25):
            stream = self._mapped(stream, scope.some_scalar())
        if scope.fits(stream.most, self._draft.cells(type_), is_serial=True) and choose.chance(0.5):
            return self._folded(stream, type_)
        if isinstance(type_, Scalar) and choose.chance(0.5):
            name, element, result = reduction(scope, type_)
            call = f"{name}({self._mapped(stream, element).text})"
            return convert(scope.declare(result, call), result, type_)
        first = self._values_in(scope).simple(type_)
        head = f"({first}, {self._mapped(stream, type_).text}) -> reduce"
        return scope.declare(type_, *combined(scope, head, type_, stream.most, exact=0.2))

    def _folded(self, stream: _Stream, type_: Type) -> str:
        scope, state = self._scope, Variable(self._draft.fresh("s"), type_)
        first = self._values_in(scope).simple(type_)
        inner = scope.block(stream.most, state, stream.element, is_serial=True)
        tail = self._values_in(inner).successor(state)
        head = f"({first}, {stream.text}) -> fold {{ {state.name}, {stream.element.name} ->"
        return scope.declare(type_, *inner.braced(head, tail))
