"""Values of any type: from maps, folds, trees, guards, loops and calls."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from mapal.fuzz.case import function_sizes, function_text
from mapal.fuzz.generate.combining import combined, shuffled
from mapal.fuzz.generate.expressions import accumulate, constant, expression, path
from mapal.fuzz.generate.library import Library
from mapal.fuzz.generate.operators import Operators
from mapal.fuzz.generate.scope import Helper, Scope
from mapal.fuzz.generate.spellings import respelt
from mapal.fuzz.generate.statements import Statements, guard, loop
from mapal.fuzz.generate.streams import Streams
from mapal.fuzz.types import Array, Record, Type, Variable, contains
from mapal.ir import tuning
from mapal.ir.poly import Poly
from mapal.ir.types import Scalar

_LONGEST_LIST = 4


class Values:
    """Each method gives an expression, and puts the statements that it needs into the scope."""

    def __init__(self, scope: Scope) -> None:
        self._scope, self._draft, self._choose = scope, scope.draft, scope.choose

    def value(self, type_: Type) -> str:
        if self._draft.constructs > 0 and self._choose.chance(0.45):
            return self.construct(type_)
        return self._plain(type_)

    def construct(self, type_: Type) -> str:
        self._draft.constructs -= 1
        options: list[tuple[float, Callable[[Type], str]]] = [
            (3, self._guarded),
            (3, self._folded),
            (2, self._reduced),
            (2, self._looped),
            (3, self._called),
            (3 * (not isinstance(type_, Scalar)), self._updated),
            (0.5, self._selected),
            (1.5, self._respelt),
            (4, self.collective),
        ]
        return self._choose.weighted(options)(type_)

    def collective(self, type_: Type) -> str:
        """From a parallel operator, a stream or the library."""
        operators, library = Operators(self._scope, Values), Library(self._scope, Values)
        options: list[tuple[float, Callable[[], str]]] = [
            (1.5, partial(Streams(self._scope, Values).value, type_)),
            (3, partial(operators.folded, type_)),
        ]
        if not isinstance(type_, Record):
            options.append((4, partial(library.value, type_)))
        if isinstance(type_, Array):
            options.append((7, partial(operators.array, type_)))
        return self._choose.weighted(options)()

    def tail(self, type_: Type) -> str:
        """The value of a block, which may first make an array or a scalar of its own."""
        if self._draft.constructs > 0 and self._choose.chance(0.2):
            self._draft.constructs -= 1
            self.named(self._scope.some_array())
        elif isinstance(type_, Array) and self._choose.chance(0.3):
            self.named(self._scope.some_scalar())
        return self.value(type_)

    def named(self, type_: Type) -> Variable:
        text = self.value(type_)
        return Variable(text if text.isidentifier() else self._scope.declare(type_, text), type_)

    def _plain(self, type_: Type) -> str:
        scope, choose = self._scope, self._choose
        if isinstance(type_, Scalar):
            return expression(scope, type_)
        holders = [variable for variable in scope.visible() if contains(variable.type, type_)]
        if holders and choose.chance(0.35):
            return path(scope, choose.recent(holders), type_)
        if isinstance(type_, Record):
            return type_.construct([self.value(field) for field in type_.fields])
        length = type_.extent.constant
        if length and length <= _LONGEST_LIST and choose.chance(0.4):
            each = self.simple if choose.chance(0.5) else self._plain
            return f"[{', '.join(each(type_.element) for _ in range(length))}]"
        if choose.chance(0.08):
            return f"[{self._plain(type_.element)}; {type_.extent}]"
        return self.mapped(type_)

    def simple(self, type_: Type) -> str:
        """A constant, or now and then a variable."""
        same = [variable.name for variable in self._scope.visible() if variable.type == type_]
        if same and self._choose.chance(0.4):
            return self._choose.recent(same)
        match type_:
            case Record(fields):
                return type_.construct([self.simple(field) for field in fields])
            case Array(element, extent):
                if self._scope.has_inputs and self._choose.chance(0.6):
                    return self._scope.add_input(type_).name
                return f"[{self.simple(element)}; {extent}]"
        return constant(self._scope, type_)

    # Array operators

    def mapped(self, type_: Array, source: Variable | None = None) -> str:
        wire, pattern, parameters = self._elements(type_.extent, source)
        inner = self._scope.block(type_.extent, *parameters)
        tail = Values(inner).tail(type_.element)
        return self._scope.declare(type_, *inner.braced(f"{wire} -> map {{ {pattern} ->", tail))

    def _elements(self, extent: Poly, first: Variable | None) -> tuple[str, str, list[Variable]]:
        """An array for an operator's wire, and the pattern and variables for one element of it."""
        counter = self._scope.counter(extent)
        arrays = [first or self._array_of(extent)]
        if self._choose.chance(0.3):
            arrays.append(self._array_of(extent))
        names = [array.name for array in arrays if array]
        items = [
            Variable(self._draft.fresh("x"), array.type.element)
            for array in arrays
            if array and isinstance(array.type, Array)
        ]
        if not names or self._choose.chance(0.4):
            names, items = [f"[0..{extent}]", *names], [counter, *items]
        if len(names) == 1:
            return names[0], items[0].name, items
        pattern = f"({', '.join(item.name for item in items)})"
        if len(names) == 2 and items[0] is counter:
            return f"enumerate({names[1]})", pattern, items
        return f"zip({', '.join(names)})", pattern, items

    def _array_of(self, extent: Poly) -> Variable | None:
        scope = self._scope
        arrays = [
            v for v in scope.visible() if isinstance(v.type, Array) and v.type.extent == extent
        ]
        if arrays and not self._choose.chance(0.25):
            return self._choose.recent(arrays)
        if scope.has_inputs and self._choose.chance(0.5 if arrays else 0.8):
            element = scope.some_type(1) if self._choose.chance(0.25) else scope.some_scalar()
            if scope.fits(extent, self._draft.cells(element)):
                return scope.add_input(Array(element, extent))
        return None

    def _folded(self, type_: Type) -> str:
        scope = self._scope
        extent = scope.some_extent(self._draft.cells(type_), is_serial=True)
        first, state = self.simple(type_), Variable(self._draft.fresh("s"), type_)
        wire, pattern, parameters = self._elements(extent, None)
        inner = scope.block(extent, state, *parameters, is_serial=True)
        tail = Values(inner).successor(state)
        head = f"({first}, {wire}) -> fold {{ {state.name}, {pattern} ->"
        return scope.declare(type_, *inner.braced(head, tail))

    def _reduced(self, type_: Type) -> str:
        return self.tree(Array(type_, self._scope.some_extent(self._draft.cells(type_))))

    def tree(self, array: Array, wire: str = "") -> str:
        scope, type_ = self._scope, array.element
        first = self.simple(type_)
        head = f"({first}, {wire or self.operand(array)}) -> reduce"
        return scope.declare(type_, *combined(scope, head, type_, array.extent, exact=0.15))

    def operand(self, array: Array) -> str:
        """An array for an operator: most often a map, which it may fuse with."""
        same = [variable.name for variable in self._scope.variables if variable.type == array]
        if same and self._choose.chance(0.4):
            return self._choose.recent(same)
        return self.simple(array) if self._choose.chance(0.25) else self.mapped(array)

    # State

    def successor(self, old: Variable) -> str:
        """The next value of some state."""
        scope, type_ = self._scope, old.type
        if self._choose.chance(0.1):
            return self.value(type_)
        match type_:
            case Record(fields):
                parts = [
                    Variable(type_.project(old.name, k), fields[k]) for k in shuffled(scope, type_)
                ]
                return type_.construct(
                    [p.name if self._choose.chance(0.3) else self.successor(p) for p in parts]
                )
            case Array():
                if self._choose.chance(0.5):
                    return self._updated(type_, old.name)
                return self.mapped(type_, old)
        return accumulate(scope, type_, old.name, self.value(type_))

    def mutable(self, type_: Type, first: str | None = None) -> Variable:
        name = self._scope.declare(type_, first or self.simple(type_), is_mutable=True)
        return Variable(name, type_, is_mutable=True)

    def _updated(self, type_: Type, first: str | None = None) -> str:
        copy = self.mutable(type_, first or self._plain(type_))
        Statements(self._scope, Values).update(copy)
        return copy.name

    def _looped(self, type_: Type) -> str:
        for _ in range(self._choose.weighted([(3, 1), (2, 2), (1, 3)])):
            state = self.mutable(type_)

        def body(inner: Scope) -> None:
            if inner.choose.chance(0.5):
                Statements(inner, Values).some(2)
            new = Values(inner).successor(state)
            inner.lines.append(f"{new} -> {state.name};")

        loop(self._scope, self._draft.cells(type_), body)
        return state.name

    def _guarded(self, type_: Type) -> str:
        def arm(inner: Scope) -> list[str]:
            values = Values(inner)
            return [values.value(type_) if inner.choose.chance(0.6) else values.simple(type_)]

        return self._scope.declare(type_, *guard(self._scope, arm))

    def _selected(self, type_: Type) -> str:
        test = expression(self._scope, Scalar.BOOL)
        return f"select({test}, {self._plain(type_)}, {self.simple(type_)})"

    def _respelt(self, type_: Type) -> str:
        one, other = self.named(type_), self.mutable(type_)
        return respelt(self._scope, one, other, expression(self._scope, Scalar.BOOL, 1))

    # Functions

    def _called(self, type_: Type) -> str:
        scope = self._scope
        known = [h for h in self._draft.helpers if h.result == type_ and self._may_call(h)]
        if known and self._choose.chance(0.7):
            helper = self._choose.recent(known)
            return self._call(helper, [self._argument(each) for each in helper.parameters])
        visible = scope.visible() or [self.named(scope.some_scalar())]
        given = list(dict.fromkeys(self._choose.recent(visible) for _ in range(3)))
        helper = self._define(given, type_)
        result = self._call(helper, [variable.name for variable in given])
        if self._choose.chance(0.6):
            return result
        again = [result if p.type == type_ else self._argument(p) for p in helper.parameters]
        return self._call(helper, again)

    def _may_call(self, helper: Helper) -> bool:
        here, there = self._scope, helper.written_for
        is_affordable = here.repeats <= there.repeats and here.passes <= there.passes
        return is_affordable and (here.may_print or not there.may_print)

    def _argument(self, parameter: Variable) -> str:
        if parameter.below is None or parameter.least:
            return self.simple(parameter.type)
        return f"[0; {parameter.type.extent}]" if isinstance(parameter.type, Array) else "0"

    def _call(self, helper: Helper, arguments: list[str]) -> str:
        listed = ", ".join([*map(str, helper.sizes), *arguments])
        return self._scope.declare(helper.result, f"{helper.name}({listed})")

    def _define(self, given: list[Variable], result: Type) -> Helper:
        draft, choose = self._draft, self._choose
        parameters = []
        for each in given:
            may_change = each.below is None and self._scope.affords(each.type)
            is_mutable = may_change and choose.chance(0.4)
            parameters.append(replace(each, name=draft.fresh("p"), is_mutable=is_mutable))
        inner = replace(
            self._scope, variables=[*parameters], lines=[], has_inputs=False, returns=result
        )
        if choose.chance(0.12):
            _outgrow_inlining(inner)
        if choose.chance(0.5):
            Statements(inner, Values).some()
        tail = Values(inner).tail(result)
        name, body = draft.fresh("g"), [*inner.lines, tail]
        attribute = "@fma\n" * choose.chance(0.2)
        draft.definitions[name] = attribute + function_text(name, parameters, str(result), body)
        _, sizes = function_sizes(parameters, str(result), body)
        draft.helpers.append(Helper(name, sizes, parameters, result, inner))
        return draft.helpers[-1]


def _outgrow_inlining(scope: Scope) -> None:
    """Dead code counts toward a function's size, so it stays a call at no cost to the compiler."""
    if scope.passes == 1 and scope.repeats <= 5000:
        scope.lines.append(f"1{' -> + 1' * (tuning.INLINE_SHARED_NODES + 1)} -> unused;")
