"""Weighted sums over a window, whose taps may be counted at run time and span channels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from mapal.fuzz.generate.choices import Weighted
from mapal.fuzz.generate.expressions import accumulate, constant, expression, some_number
from mapal.fuzz.generate.scope import COLUMNS, DEPTH, LONG, ROWS, Scope, close_nest
from mapal.fuzz.types import Array, Type, Variable
from mapal.ir.poly import Poly

T = TypeVar("T")

_TWO, _THREE, _FIVE = map(Poly.of, (2, 3, 5))
_FILTERS = Poly.of(9)  # enough to fill most of a small tile
# The extents of the result, its taps along each, and the channels that are summed.
_SHAPES: Weighted[tuple[list[Poly], ...]] = (
    (3, ([LONG], [DEPTH], [])),
    (1, ([COLUMNS], [ROWS], [])),
    (1, ([LONG], [_FIVE], [_THREE])),
    (1, ([COLUMNS], [DEPTH], [_THREE])),
    (1, ([ROWS, COLUMNS], [_THREE, DEPTH], [])),
    (1, ([ROWS, COLUMNS], [DEPTH, _TWO], [])),
    (1, ([Poly.of(9), COLUMNS], [DEPTH, DEPTH], [])),
    (2, ([ROWS, COLUMNS], [_THREE, _THREE], [_TWO])),
    (2, ([_FIVE, COLUMNS], [_THREE, _THREE], [DEPTH])),
)


def convolution(scope: Scope, shapes: Weighted[tuple[list[Poly], ...]] = _SHAPES) -> None:
    _Convolution(scope, shapes).write()


class _Convolution:
    def __init__(self, scope: Scope, shapes: Weighted[tuple[list[Poly], ...]]) -> None:
        choose, self._scope, self._scalar = scope.choose, scope, some_number(scope)
        self._axes, self._taps, self._channels = (
            [*map(scope.counter, extents)] for extents in choose.weighted(shapes)
        )
        self._filters = [scope.counter(_FILTERS)] * (bool(self._channels) and choose.chance(0.5))
        self._batch = [scope.counter(_TWO)] * (bool(self._filters) and choose.chance(0.5))
        self._edge = choose.one(("inside", "inside", "clamp", "guard"))
        self._order = choose.one((1, 1, -1))  # channels come first or last, in memory and in turn

    def write(self) -> None:
        scope, scalar = self._scope, self._scalar
        counters = [*self._batch, *self._with(self._filters, self._axes)]
        scopes = scope.nest(counters)
        steps = self._with(self._channels, self._taps)
        total = self._summed(scopes[-1], steps, constant(scope, scalar))
        tail = expression(scopes[-1], scalar) if scope.draft.strays(0.2) else total
        close_nest(scopes, counters, scalar, tail)

    def _with(self, channels: Sequence[T], others: Sequence[T]) -> list[T]:
        return [*channels, *others] if self._order > 0 else [*others, *channels]

    def _summed(self, scope: Scope, steps: Sequence[Variable], first: str) -> str:
        """For each step a fold that goes on from `first`, or now and then a tree."""
        scalar = self._scalar
        if not steps:
            return accumulate(scope, scalar, first, self._term(scope))
        step, state = steps[0], scope.draft.fresh("s")
        body = scope.block(step.extent, step, is_serial=True)
        if scope.draft.strays(0.2):
            zero = constant(scope, scalar)
            term = self._summed(body, steps[1:], zero) if steps[1:] else self._term(body)
            terms = scope.declare(Array(scalar, step.extent), *body.over(step, term))
            return accumulate(scope, scalar, first, f"sum({terms})")
        head = f"({first}, [0..{step.extent}]) -> fold {{ {state}, {step.name} ->"
        return scope.declare(scalar, *body.braced(head, self._summed(body, steps[1:], state)))

    def _term(self, scope: Scope) -> str:
        places, tests = [], []
        is_flipped = scope.choose.chance(0.2)
        for axis, tap in zip(self._axes, self._taps, strict=True):
            offset = f"({tap.extent} - 1 - {tap.name})" if is_flipped else tap.name
            at, size = f"{axis.name} + {offset}", axis.extent
            if self._edge == "inside":
                places.append((at + " + 2" * scope.draft.slips(), size + tap.extent))
                continue
            at = f"{at} - {tap.extent} / 2"
            tests += [f"{at} >= 0", f"{at} < {size}"] * (self._edge == "guard")
            places.append((at if tests else f"clamp({at}, 0, {size} - 1)", size))
        batch, channels = ([(c.name, c.extent) for c in cs] for cs in (self._batch, self._channels))
        pixel = self._read([*batch, *self._with(channels, places)])
        if tests:
            arms = f"-true-> {pixel}; -false-> {constant(scope, self._scalar)};"
            pixel = scope.declare(self._scalar, f"{' && '.join(tests)} -> {{ {arms} }}")
        steps = [*self._filters, *self._with(self._channels, self._taps)]
        return f"({pixel} * {self._read([(step.name, step.extent) for step in steps])})"

    def _read(self, places: Sequence[tuple[str, Poly]]) -> str:
        """An element of a new input, from an index and an extent for each dimension."""
        type_: Type = self._scalar
        for _, extent in reversed(places):
            type_ = Array(type_, extent)
        return self._scope.add_input(type_).name + "".join(f"[{at}]" for at, _ in places)
