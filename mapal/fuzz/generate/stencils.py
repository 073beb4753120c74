"""Maps that read an array a few steps from their own position, or along other axes."""

from __future__ import annotations

from collections.abc import Sequence

from mapal.fuzz.generate.choices import Weighted
from mapal.fuzz.generate.expressions import accumulate, constant, expression, some_number
from mapal.fuzz.generate.scope import COLUMNS, LONG, ROWS, Scope, close_nest
from mapal.fuzz.generate.searches import positive_input, searched
from mapal.fuzz.types import Array, Type, Variable
from mapal.ir.poly import Poly
from mapal.ir.types import Scalar

_SHAPES = ((1, [LONG]), (4, [ROWS, COLUMNS]), (1, [Poly.of(3), ROWS, COLUMNS]))
_EDGES = ("inside", "clamp", "limit", "wrap", "guard")
_REACH = 3


def stencil(scope: Scope, shapes: Weighted[list[Poly]] = _SHAPES) -> None:
    choose, scalar = scope.choose, some_number(scope)
    extents = choose.weighted(shapes)
    axes = [scope.counter(extent) for extent in extents]
    is_flat = len(axes) > 1 and choose.chance(0.25)
    counters = [*axes[:-2], scope.counter(ROWS * COLUMNS)] if is_flat else axes
    scopes = scope.nest(counters)
    inner = scopes[-1]
    if is_flat:
        for axis, operator in zip(axes[-2:], "/%", strict=True):
            inner.lines.append(f"{counters[-1].name} {operator} {COLUMNS} -> {axis.name};")

    array = _Source(scope, scalar, axes)
    total = constant(inner, scalar)
    for _ in range(choose.one((1, 2, 3))):
        if choose.chance(0.4):
            steps = Poly.of(choose.one((2, 3, 9)))
            step, state = inner.counter(steps), scope.draft.fresh("s")
            body = inner.block(steps, step, is_serial=True)
            tail = accumulate(body, scalar, state, array.read(body, step.name))
            head = f"({total}, [0..{steps}]) -> fold {{ {state}, {step.name} ->"
            total = inner.declare(scalar, *body.braced(head, tail))
        else:
            total = inner.declare(scalar, accumulate(inner, scalar, total, array.read(inner, "")))
    tail = expression(inner, scalar) if scope.draft.strays(0.2) else total
    close_nest(scopes, counters, scalar, tail)


class _Source:
    """An input with an edge of some kind for each axis."""

    def __init__(self, scope: Scope, scalar: Scalar, axes: Sequence[Variable]) -> None:
        choose, self._scalar = scope.choose, scalar
        turned = choose.one((axes[::-1], [*axes[1:], axes[0]])) if choose.chance(0.3) else axes
        self._sides = [(axis, choose.one(_EDGES)) for axis in turned]
        self._sizes = [axis.extent + 2 * _REACH * (e == "inside") for axis, e in self._sides]
        self._is_flat = len(axes) == 2 and choose.chance(0.3)
        type_: Type = scalar
        for size in [Poly.product(self._sizes)] if self._is_flat else reversed(self._sizes):
            type_ = Array(type_, size)
        self._has_loops = scope.draft.strays(0.15)
        self._name = (
            positive_input(scope, type_) if self._has_loops else scope.add_input(type_)
        ).name

    def read(self, scope: Scope, step: str) -> str:
        choose, places, tests = scope.choose, [], []
        for (axis, edge), size in zip(self._sides, self._sizes, strict=True):
            offset: int | None = choose.one(range(-_REACH, _REACH + 1)) if choose.chance(0.7) else 0
            at = f"{axis.name} + {offset}".replace("+ -", "- ")
            if step and choose.chance(0.7):
                offset, at = None, f"{axis.name} {choose.one('+-')} {step} {choose.one('/%')} 3"
            if edge == "inside":
                at = f"{at} + {_REACH + scope.draft.slips()}"
            elif edge == "wrap":
                at = f"({at} + {choose.one((1, _REACH))} * ({size})) % ({size})"
            elif edge == "guard":
                tests += [f"{at} >= 0", f"{at} < {size}"]
            elif edge == "limit" and offset is not None:
                at = f"max({at}, 0)" if offset < 0 else f"min({at}, {size} - 1)"
            else:
                at = f"clamp({at}, 0, {size} - 1)"
            places.append(at)
        if self._is_flat:
            places = [f"({places[0]}) * ({self._sizes[1]}) + ({places[1]})"]
        text = self._name + "".join(f"[{at}]" for at in places)
        if tests:
            outside = f"1 as {self._scalar}" if self._has_loops else constant(scope, self._scalar)
            text = f"{' && '.join(tests)} -> {{ -true-> {text}; -false-> {outside}; }}"
        name = scope.declare(self._scalar, text)
        return searched(scope, name, self._scalar) if self._has_loops else name
