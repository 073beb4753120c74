"""Statements that change variables, branch, loop, print and return."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from mapal.fuzz.generate.expressions import expression, path
from mapal.fuzz.generate.scope import Scope
from mapal.fuzz.types import Array, Record, Type, Variable
from mapal.ir.types import Scalar

_MOST_PRINTED = 400  # numbers, by one statement over all its passes


class Values(Protocol):
    """What statements and operators need from the values that they, in turn, help to build."""

    def value(self, type_: Type) -> str: ...
    def simple(self, type_: Type) -> str: ...
    def operand(self, array: Array) -> str: ...
    def successor(self, old: Variable) -> str: ...


@dataclass(frozen=True, slots=True)
class _Counting:
    """A way to count up to or down from `n`, in which `at` is an index of that extent."""

    weight: float
    start: str
    test: str
    step: str
    slipped_test: str
    at: str = "{i}"


_COUNTINGS = (
    _Counting(6, "0i32", "{i} < {n}", "{i} + 1", "{i} <= {n}"),
    _Counting(1, "0i32", "{n} - 1 >= {i}", "{i} + 2", "{n} >= {i}"),
    _Counting(1.5, "{n} as i32 - 1", "{i} >= 0", "{i} - 1", "{i} >= -1"),
    _Counting(1, "{n} as i32", "{i} > 0", "{i} - 1", "{i} >= 0", "{i} - 1"),
    _Counting(2, "1i32", "{i} <= {n}", "{i} + 1", "{i} <= {n} + 1", "{i} - 1"),
    _Counting(1, "0i32", "{i} <= {n}", "{i} + 1", "{i} <= {n} + 1", "max({i} - 1, 0)"),
    _Counting(1, "0i32", "{i} != {n}", "{i} + 1", "{i} != {n} + 1"),
    _Counting(0.7, "0u8", "{i} < {n} as u8", "{i} + 1", "{i} <= {n} as u8", "{i} as i32"),
    _Counting(0.7, "0i32", "{i} < {n}", "{i} * 2 + 1", "{i} < 2 * {n}"),
    _Counting(2, "0i32", "{i} < {n} && {more}", "{i} + 1", "{i} <= {n} && {more}"),
)


def guard(scope: Scope, arm: Callable[[Scope], Sequence[str]]) -> list[str]:
    """The lines of a guard. `arm` fills the scope of each arm, and gives its last lines."""
    if scope.choose.chance(0.3):
        type_ = scope.choose.one((Scalar.I32, Scalar.U8, Scalar.I64))
        test = f"{expression(scope, type_, 1)} & 3"
        labels = [*scope.choose.one((("0",), ("1", "3"), ("2", "0", "1"))), "_"]
    else:
        test, labels = expression(scope, Scalar.BOOL), ["true", "false"]
    arms = scope.nested()
    for label in labels:
        inner = scope.nested()
        tail = arm(inner)
        arms.lines += inner.braced(f"-{label}-> {{", *tail)
    return arms.braced(f"{test} -> {{")


def loop(scope: Scope, cells: int, body: Callable[[Scope], object]) -> None:
    """A loop that ends. Each pass works on about `cells` numbers."""
    choose, extent = scope.choose, scope.some_extent(cells, is_serial=True)
    form = choose.weighted((form.weight, form) for form in _COUNTINGS)
    holes = {"i": scope.draft.fresh("n"), "n": f"({extent})", "more": ""}
    outer = scope.nested(extent=extent)
    if "{more}" in form.test:
        holes["more"] = f"({expression(outer, Scalar.BOOL)} || {holes['i']} < 2)"
    at = Variable(scope.draft.fresh("k"), Scalar.I32, below=extent)
    test = (form.slipped_test if scope.draft.slips() else form.test).format(**holes)
    step = f"{form.step} -> {{i}};".format(**holes)
    if choose.chance(0.15):
        body(outer)
    inner = outer.nested(at)
    inner.lines.append(f"{form.at.format(**holes)} -> {at.name};")
    body(inner)
    tests_last = choose.chance(0.2)
    if not tests_last and choose.chance(0.15):
        skips = expression(inner, Scalar.BOOL)
        inner.lines.append(f"{skips} -> {{ -true-> {{ {step} -> loop; }} -false-> {{}} }}")
        body(inner)
    leaving = scope.nested(*outer.variables[len(scope.variables) :])
    if choose.chance(0.3):
        body(leaving)
    escaping = choose.recent(leaving.copyable()) if leaving.copyable() else None
    if escaping and choose.chance(0.3):
        leaving.declare(escaping.type, escaping.name)
        scope.variables.append(leaving.variables[-1])
    arms = outer.nested()
    if tests_last:
        outer.lines += [*inner.lines, step]
        arms.lines.append("-true-> -> loop;")
    else:
        arms.lines += inner.braced("-true-> {", step, "-> loop;")
    arms.lines += leaving.braced("-false-> {")
    outer.lines += arms.braced(f"{test} -> {{")
    scope.lines += [f"mut {holes['i']} <- {form.start.format(**holes)};", *outer.braced("loop {")]


class Statements:
    def __init__(self, scope: Scope, values: Callable[[Scope], Values]) -> None:
        self._scope, self._values_in = scope, values
        self._values = values(scope)

    def some(self, most: int = 3) -> None:
        for _ in range(self._scope.choose.one(range(1, most + 1))):
            self._one()

    def _one(self) -> None:
        scope = self._scope
        mutable = [variable for variable in scope.copyable() if variable.is_mutable]
        if not mutable:
            self._view()
            return
        may_nest = scope.draft.constructs > 0
        target = scope.choose.recent(mutable)
        is_whole = isinstance(target.type, Scalar)
        twins = [other for other in mutable if other.type == target.type and other is not target]
        options: list[tuple[float, Callable[[], object]]] = [
            (3, lambda: self._assign(target)),
            (5 * (not is_whole), lambda: self.update(target)),
            (1.5, self._view),
            (3 * (not is_whole), lambda: self._exchange_parts(target)),
            (3 * bool(twins), lambda: self._rotate([*twins[-2:], target])),
            (2 * may_nest, self._branch),
            (3 * may_nest, lambda: self._repeat(target)),
            (1.5 * scope.may_print, self.print),
            (2 * (scope.returns is not None), self._return),
        ]
        scope.choose.weighted(options)()

    def _assign(self, target: Variable) -> None:
        new = self._values.successor(target)
        self._scope.lines.append(f"{new} -> {target.name};")

    def update(self, target: Variable) -> None:
        """Changes one element, row or field."""
        scope, part = self._scope, self._part_of(target.type)
        if scope.choose.chance(0.5):
            new = self._values.successor(Variable(path(scope, target, part), part))
        else:
            new = self._values.value(part)
        scope.lines.append(f"{path(scope, target, part)} <- {new};")

    def _part_of(self, whole: Type) -> Type:
        match whole:
            case Array(element):
                part = element
            case Record(fields):
                part = self._scope.choose.one(fields)
            case _:
                return whole
        return self._part_of(part) if self._scope.choose.chance(0.5) else part

    def _view(self) -> None:
        """Names a variable or a part of one, which later updates must leave as it was."""
        scope = self._scope
        if not scope.copyable():
            return
        variable = scope.choose.recent(scope.copyable())
        part = variable.type if scope.choose.chance(0.3) else self._part_of(variable.type)
        scope.declare(part, path(scope, variable, part), is_mutable=scope.choose.chance(0.3))

    def _exchange_parts(self, target: Variable) -> None:
        """The first part must keep its value while the second overwrites it."""
        scope, part = self._scope, self._part_of(target.type)
        one, other = path(scope, target, part), path(scope, target, part)
        held = scope.declare(part, one)
        scope.lines += [f"{one} <- {other};", f"{other} <- {held};"]

    def _rotate(self, variables: Sequence[Variable]) -> None:
        first, *others = (variable.name for variable in variables)
        self._scope.lines.append(
            f"({', '.join(others)}, {first}) -> ({first}, {', '.join(others)});"
        )

    def _branch(self) -> None:
        def arm(inner: Scope) -> list[str]:
            if inner.choose.chance(0.7):
                Statements(inner, self._values_in).some(2)
            return []

        self._scope.draft.constructs -= 1
        self._scope.lines += guard(self._scope, arm)

    def _repeat(self, target: Variable) -> None:
        scope = self._scope
        scope.draft.constructs -= 1
        cells = max(scope.draft.cells(v.type) for v in (*scope.variables[-4:], target))
        loop(scope, cells, lambda inner: Statements(inner, self._values_in).some())

    def print(self) -> None:
        scope = self._scope
        small = [
            variable.name
            for variable in scope.variables
            if scope.draft.cells(variable.type) * scope.repeats <= _MOST_PRINTED
        ]
        if small and scope.choose.chance(0.5):
            text = scope.choose.recent(small)
        else:
            text = expression(scope, scope.some_scalar(), 1)
        label = '"now: " -> print; ' * scope.choose.chance(0.2)
        scope.lines.append(f"{label}{text} -> println;")

    def _return(self) -> None:
        scope = self._scope
        assert scope.returns is not None
        test, inner = expression(scope, Scalar.BOOL), scope.nested()
        inner.returns = None
        result = self._values_in(inner).value(scope.returns)
        arms = scope.nested()
        arms.lines += [*inner.braced("-true-> {", f"{result} -> ret;"), "-false-> {}"]
        scope.lines += arms.braced(f"{test} -> {{")
