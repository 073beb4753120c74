"""Nests of counted loops that update an array cell by cell. Many are maps, and many nearly so."""

from __future__ import annotations

from collections.abc import Sequence

from mapal.fuzz.generate.combining import merged
from mapal.fuzz.generate.expressions import accumulate, expression, some_number
from mapal.fuzz.generate.indices import index
from mapal.fuzz.generate.scope import COLUMNS, DEPTH, ROWS, Scope
from mapal.fuzz.generate.values import Values
from mapal.fuzz.types import Array, Variable
from mapal.ir.poly import Poly
from mapal.ir.types import Scalar

_MOST_PASSES = 500  # the oracle takes them one at a time
# A start, a test, a step, and the index that the counter stands for.
_COUNTINGS = (
    (6, ("0", "{i} < {n}", "{i} + 1", "{i}")),
    (2, ("0", "!({i} >= {n})", "{i} + 1", "{i}")),
    (1, ("0", "{i} != {n}", "1 + {i}", "{i}")),
    (1, ("1", "{i} != {n} + 1", "{i} + 1", "{i} - 1")),
    (3, ("1", "{i} <= {n}", "{i} + 1", "{i} - 1")),
    (1, ("2", "{i} <= {n}", "{i} + 1", "{i} - 1")),
    (1, ("2", "{i} <= {n} - 1", "{i} + 1", "{i} - 1")),
    (1, ("0", "{i} <= {n} - 1", "{i} + 1", "{i}")),
    (1, ("1", "{n} > {i}", "{i} + 1", "{i}")),
    (1, ("1", "{i} < {n} - 1", "{i} + 1", "{i}")),
    (1, ("0", "{i} < {n}", "{i} + 2", "{i}")),
    (2, ("{n} - 1", "{i} >= 0", "{i} - 1", "{i}")),
    (1, ("{n} - 1", "{i} > 0", "{i} - 1", "{i}")),
    (1, ("{n}", "{i} >= 1", "{i} - 1", "{i} - 1")),
)


def cell_loops(scope: Scope) -> None:
    if scope.choose.chance(0.15):
        _tally(scope)
    else:
        _Nest(scope).write()


def _tally(scope: Scope) -> None:
    """One loop that joins values to cells of its own choice, which may be a scatter."""
    scalar, slots, counter = some_number(scope), scope.some_extent(), scope.counter(DEPTH)
    first, inner = Values(scope).simple(Array(scalar, slots)), scope.nested(counter, extent=DEPTH)
    array = scope.declare(Array(scalar, slots), first, is_mutable=True)
    chosen = index(inner, slots, lambda: expression(inner, Scalar.I32, 1))
    at = inner.declare(Scalar.I32, f"({chosen}) as i32")
    cell, value = f"{array}[{at}]", f"({expression(inner, scalar, 1)})"
    new = merged(inner, scalar, cell, value, is_exact=scope.choose.chance(0.8))
    inner.lines += [f"{cell} <- {new};", f"{counter.name} + 1 -> {counter.name};"]
    scope.lines.append(f"mut {counter.name} <- 0i32;")
    _while(scope, f"{counter.name} < {DEPTH}", inner)


class _Nest:
    def __init__(self, scope: Scope) -> None:
        self._scope, self._choose = scope, scope.choose
        self._height = self._extent(_MOST_PASSES // 4)
        self._width = self._extent(_MOST_PASSES // scope.draft.ceiling(self._height))
        self._row, self._column = scope.counter(self._height), scope.counter(self._width)
        self._scalar, self._is_flat = some_number(scope), self._choose.chance(0.5)
        flat = Array(self._scalar, self._height * self._width)
        type_ = flat if self._is_flat else Array(Array(self._scalar, self._width), self._height)
        count = self._choose.weighted([(2, 1), (1, 2)])
        firsts = [Values(scope).simple(type_) for _ in range(count)]
        self._arrays = [scope.declare(type_, first, is_mutable=True) for first in firsts]

    def _extent(self, most: int) -> Poly:
        extents = [*map(Poly.of, (3, 2, 4, 1)), DEPTH, ROWS, COLUMNS]
        return self._choose.one([e for e in extents if self._scope.draft.ceiling(e) <= most])

    def write(self) -> None:
        axes = [self._row, self._column][:: self._choose.one((1, 1, -1))]
        if self._choose.chance(0.3):
            axes.insert(self._choose.one(range(3)), self._scope.counter(Poly.of(2)))
        # Expressions do not see the arrays, so that only `_update` decides which cells are read.
        scope = self._scope.nested()
        del scope.variables[-len(self._arrays) :]
        scope.lines = self._scope.lines
        spell = self._choose.weighted([(5, self._loops), (2, self._flat), (2, self._carrying)])
        spell(scope, axes)

    def _loops(self, scope: Scope, axes: Sequence[Variable]) -> None:
        if not axes:
            self._update(scope)
            return
        axis, *others = axes
        for _ in range(self._choose.weighted([(7, 1), (1, 2)])):
            start, test, step, at = self._choose.weighted(_COUNTINGS)
            holes = {"i": scope.draft.fresh("n"), "n": f"({axis.below})"}
            test = test.replace(" < ", " <= ") if scope.draft.slips() else test
            inner = scope.nested(axis, extent=axis.below)
            inner.lines.append(f"{axis.name} <- {at.format(**holes)};")
            self._loops(inner, others)
            if not others and self._choose.chance(0.1) and axis is not self._row:
                self._loops(inner, [self._choose.one((self._row, axis))])
            if others:
                self._perhaps_swap(inner, 0.5)
            inner.lines.append(f"{step} -> {{i}};".format(**holes))
            scope.lines.append(f"mut {holes['i']}: i32 <- {start.format(**holes)};")
            _while(scope, test.format(**holes), inner)

    def _flat(self, scope: Scope, _: Sequence[Variable]) -> None:
        at, count = scope.draft.fresh("n"), self._height * self._width
        inner = scope.nested(self._row, self._column, extent=count)
        inner.lines.append(f"{at} / {self._width} -> {self._row.name};")
        inner.lines.append(f"{at} % {self._width} -> {self._column.name};")
        self._update(inner, at)
        inner.lines.append(f"{at} + 1 -> {at};")
        scope.lines.append(f"mut {at} <- 0i32;")
        _while(scope, f"{at} < {count}", inner)

    def _carrying(self, scope: Scope, _: Sequence[Variable]) -> None:
        """One loop with two counters, of which the second overflows into the first."""
        i, j = self._row.name, self._column.name
        inner = scope.nested(self._row, self._column, extent=self._height * self._width)
        self._update(inner)
        carry = f"-false-> {{ 0 -> {j}; {i} + 1 -> {i}; }}"
        inner.lines.append(f"{j} + 1 -> {j};")
        if self._choose.chance(0.5):
            inner.lines.append(f"{j} < {self._width} -> {{ -true-> {{}} {carry} }}")
        else:
            inner.lines = [f"{j} < {self._width} -> {{", *inner.braced("-true-> {"), carry, "}"]
        scope.lines.append(f"mut {i} <- 0i32; mut {j} <- 0i32;")
        _while(scope, f"{i} < {self._height}", inner)

    def _update(self, scope: Scope, flat: str = "") -> None:
        i, j, choose = self._row.name, self._column.name, self._choose
        by_rows = f"[{i} * {self._width} + {j}]"
        others = [f"[{j} * {self._height} + {i}]", f"[{i} + {j}]", f"[{flat or j}]"]
        if not self._is_flat:
            by_rows = f"[{i}][{j}]"
            others = [f"[{i}][max({j} - 1, 0)]", f"[{self._height} - 1 - {i}][{j}]", f"[0][{j}]"]
        places = [(6, by_rows), *((1, other) for other in others)]
        place = choose.weighted(places)
        written = self._arrays[0] + place
        read = self._arrays[-1] + (choose.weighted(places) if choose.chance(0.2) else place)
        new = expression(scope, self._scalar)
        if choose.chance(0.6):
            new = accumulate(scope, self._scalar, read, f"({new})")
        _mostly(scope, f"{written} <- {new};")
        self._perhaps_swap(scope, 0.25)

    def _perhaps_swap(self, scope: Scope, chance: float) -> None:
        """That changes every cell at once."""
        if self._arrays[1:] and self._choose.chance(chance):
            _mostly(scope, "({1}, {0}) -> ({0}, {1});".format(*self._arrays))


def _mostly(scope: Scope, line: str) -> None:
    """Adds the line, now and then under a guard."""
    if scope.choose.chance(0.15):
        line = f"{expression(scope, Scalar.BOOL)} -> {{ -true-> {{ {line} }} -false-> {{}} }}"
    scope.lines.append(line)


def _while(scope: Scope, test: str, body: Scope) -> None:
    arm = body.braced("-true-> {", "-> loop;")
    scope.lines += [f"loop {{ {test} -> {{", *(f"    {line}" for line in arm), "-false-> {} } }"]
