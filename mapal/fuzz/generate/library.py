"""Values from the library's functions of arrays: shapes, sorts and named reductions."""

from __future__ import annotations

from collections.abc import Callable

from mapal.fuzz.generate.expressions import convert, some_number
from mapal.fuzz.generate.scope import COLUMNS, ROWS, Scope
from mapal.fuzz.generate.statements import Values
from mapal.fuzz.types import Array, Type
from mapal.ir.poly import Poly
from mapal.ir.scalar_ops import NUMBERS
from mapal.ir.types import Scalar

_WIDTHS = (COLUMNS, ROWS, *map(Poly.of, (4, 3, 2)))


def reduction(scope: Scope, wanted: Scalar) -> tuple[str, Scalar, Scalar]:
    """A reduction of one array, with the types of its elements and of its result."""
    if wanted is Scalar.BOOL or scope.choose.chance(0.1):
        return scope.choose.one(("any", "all")), Scalar.BOOL, Scalar.BOOL
    if wanted.is_integer and scope.choose.chance(0.35):
        return scope.choose.one(("argmin", "argmax")), some_number(scope), Scalar.I32
    number = wanted if wanted in NUMBERS else some_number(scope)
    return scope.choose.one(("sum", "sum", "minimum", "maximum")), number, number


class Library:
    """Each method gives an expression, and puts the statements that it needs into the scope."""

    def __init__(self, scope: Scope, values: Callable[[Scope], Values]) -> None:
        self._scope, self._choose, self._values = scope, scope.choose, values(scope)

    def value(self, type_: Scalar | Array) -> str:
        if isinstance(type_, Scalar):
            return self._reduced(type_)
        element, extent = type_.element, type_.extent
        options: list[tuple[float, Callable[[], str]]] = [
            (2, lambda: self._call(type_, "reverse", type_)),
            (2, lambda: self._concatenated(type_)),
            (2, lambda: self._flattened(type_)),
            (3 * (element in NUMBERS), lambda: self._call(type_, "sort", type_)),
            (6 * (element is Scalar.I32), lambda: self._ranked(extent)),
        ]
        if isinstance(element, Array):
            turned = Array(Array(element.element, extent), element.extent)
            options.append((6, lambda: self._call(type_, "transpose", turned)))
        return self._choose.weighted(options)()

    def _call(self, result: Type, name: str, *arrays: Array) -> str:
        arguments = ", ".join(map(self._values.operand, arrays))
        is_stage = len(arrays) == 1 and self._choose.chance(0.3)
        text = f"{arguments} -> {name}" if is_stage else f"{name}({arguments})"
        return self._scope.declare(result, text)

    def _reduced(self, wanted: Scalar) -> str:
        name, element, result = reduction(self._scope, wanted)
        arrays = [Array(element, self._scope.long_extent())]
        if name == "sum" and self._choose.chance(0.4):
            name, arrays = "dot", arrays * 2
        return convert(self._call(result, name, *arrays), result, wanted)

    def _ranked(self, extent: Poly) -> str:
        keys = Array(some_number(self._scope), extent)
        return self._call(Array(Scalar.I32, extent), "argsort", keys)

    def _concatenated(self, type_: Array) -> str:
        """One part is a term of the extent, or a few elements."""
        whole = type_.extent
        least = whole.evaluate(dict.fromkeys(whole.symbols, 0))
        parts = [Poly.of(min(count, least)) for count in (1, 2, 33)]
        parts += [size for size in map(Poly.of, whole.symbols) if size.terms[0] in whole.terms]
        part = self._choose.one(parts)
        extents = (part, whole - part) if self._choose.chance(0.5) else (whole - part, part)
        return self._call(type_, "concat", *(Array(type_.element, each) for each in extents))

    def _flattened(self, type_: Array) -> str:
        whole = type_.extent
        shapes = [(rows, width) for width in _WIDTHS if (rows := whole.divided_by(width))]
        rows, width = self._choose.one(shapes or [(whole, Poly.of(1))])
        return self._call(type_, "flatten", Array(Array(type_.element, width), rows))
