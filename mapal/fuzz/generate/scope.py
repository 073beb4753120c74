"""The program being written, and the block that the next statement goes into."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from mapal.fuzz.case import K, L, M, N, Setting
from mapal.fuzz.generate.choices import Choices
from mapal.fuzz.types import Array, Record, Type, Variable, leaves
from mapal.ir.poly import Poly, Symbol
from mapal.ir.types import Scalar

LONG, ROWS, COLUMNS, DEPTH = map(Poly.of, (L, M, N, K))

_MOST_PASSES = 70  # the oracle takes the passes of a fold or a loop one at a time
_EXTENTS = (
    *((6, size) for size in (LONG, COLUMNS, ROWS, DEPTH)),
    *((1.5, Poly.of(constant)) for constant in (2, 3, 4)),
    *((0.4, Poly.of(constant)) for constant in (1, 8, 17, 33, 140, 300)),
    *((0.7, derived) for derived in (LONG + 2, COLUMNS + 1, ROWS * COLUMNS, DEPTH * 2)),
    (0.7, LONG.quotient(2)),
    (0.1, Poly.of(0)),
)


@dataclass(frozen=True, slots=True)
class Helper:
    """A function that has been written, and can be called again."""

    name: str
    sizes: Sequence[Symbol]  # its `size` parameters
    parameters: Sequence[Variable]
    result: Type
    written_for: Scope


@dataclass(slots=True)
class Draft:
    choose: Choices
    settings: Sequence[Setting]
    palette: Sequence[Scalar]  # most values have one of these types, so that few need a cast
    most_cells: int  # in any array, counted over all passes and elements around it
    may_slip: bool
    is_elementary: bool  # whether it may call `exp` and the like, which are large
    definitions: dict[str, str]
    is_large: bool = False  # whether its sizes are meant to reach a schedule
    constructs: int = 0  # how many more guards, folds, loops and calls the current step may have
    inputs: list[Variable] = field(default_factory=list)
    helpers: list[Helper] = field(default_factory=list)
    numbers: Iterator[int] = field(default_factory=count)

    def fresh(self, prefix: str) -> str:
        return f"{prefix}{next(self.numbers)}"

    def ceiling(self, extent: Poly) -> int:
        return max(1, *(extent.evaluate(setting.sizes) for setting in self.settings))

    def cells(self, type_: Type) -> int:
        return sum(math.prod(map(self.ceiling, shape)) for _, shape in leaves(type_))

    @property
    def straying(self) -> float:
        """It scales the chance of what may keep a theme from its schedule."""
        return 0.2 if self.is_large else 1

    def strays(self, chance: float) -> bool:
        return self.choose.chance(chance * self.straying)

    def slips(self) -> bool:
        """Whether to write an index or a divisor slightly wrong, so that it may trap."""
        return self.may_slip and self.choose.chance(0.3)


@dataclass(slots=True)
class Scope:
    draft: Draft
    variables: list[Variable] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    repeats: int = 1  # how often the block runs, at most
    passes: int = 1  # how many of those runs follow one another
    may_print: bool = True
    has_inputs: bool = True  # it lies in `run`, whose parameters can be added at any time
    returns: Type | None = None  # what `-> ret` takes, where it is allowed

    @property
    def choose(self) -> Choices:
        return self.draft.choose

    def nested(self, *variables: Variable, extent: Poly | None = None) -> Scope:
        """An arm, or with `extent`, the body of a loop."""
        times = 1 if extent is None else self.draft.ceiling(extent)
        return replace(
            self,
            variables=[*self.variables, *variables],
            lines=[],
            repeats=self.repeats * times,
            passes=self.passes * times,
        )

    def block(self, extent: Poly, *parameters: Variable, is_serial: bool = False) -> Scope:
        """The block of an array operator, which can change nothing outside it."""
        inner = self.nested(extent=extent)
        inner.variables = [*(replace(v, is_mutable=False) for v in self.variables), *parameters]
        inner.passes = inner.passes if is_serial else self.passes
        inner.may_print, inner.returns = False, None
        return inner

    def braced(self, head: str, *tail: str) -> list[str]:
        """`head`, which opens a brace, then this block's lines and `tail`, and the closing one."""
        body = [*self.lines, *tail]
        if len(body) < 2:
            return [" ".join([head, *body, "}"])]
        return [head, *(f"    {line}" for line in body), "}"]

    def over(self, counter: Variable, *tail: str) -> list[str]:
        """This block, as that of a map over the counter's range."""
        return self.braced(f"[0..{counter.extent}] -> map {{ {counter.name} ->", *tail)

    def nest(self, counters: Sequence[Variable]) -> list[Scope]:
        """This scope, and then the block of a map over each counter, one inside another."""
        scopes = [self]
        for counter in counters:
            scopes.append(scopes[-1].block(counter.extent, counter))
        return scopes

    def declare(self, type_: Type, *chain: str, is_mutable: bool = False) -> str:
        """Ends the lines of `chain` in a new variable, and gives its name."""
        name = self.draft.fresh("v")
        self.lines += [*chain[:-1], f"{chain[-1]} -> {'mut ' * is_mutable}{name};"]
        self.variables.append(Variable(name, type_, is_mutable))
        return name

    def add_input(self, type_: Type, below: Poly | None = None, least: int = 0) -> Variable:
        self.draft.inputs.append(Variable(self.draft.fresh("a"), type_, below=below, least=least))
        return self.draft.inputs[-1]

    def counter(self, extent: Poly) -> Variable:
        return Variable(self.draft.fresh("i"), Scalar.I32, below=extent)

    def visible(self) -> list[Variable]:
        return [*self.draft.inputs, *self.variables] if self.has_inputs else self.variables

    def affords(self, type_: Type) -> bool:
        """Whether a value of this type may be copied on every run of the block."""
        return self.repeats * self.draft.cells(type_) <= 2 * self.draft.most_cells

    def copyable(self) -> list[Variable]:
        return [variable for variable in self.variables if self.affords(variable.type)]

    def fits(self, extent: Poly, each: int = 1, *, is_serial: bool = False) -> bool:
        """Whether the oracle stays quick if `each` cells are worked on `extent` times here."""
        times = self.draft.ceiling(extent)
        is_brief = not is_serial or self.passes * times <= _MOST_PASSES
        return is_brief and self.repeats * times * each <= self.draft.most_cells

    def some_extent(self, each: int = 1, *, is_serial: bool = False) -> Poly:
        at_hand = [v.type.extent for v in self.visible() if isinstance(v.type, Array)]
        options = [*((12, extent) for extent in reversed(at_hand[-3:])), *_EXTENTS]
        fitting = [pair for pair in options if self.fits(pair[1], each, is_serial=is_serial)]
        return self.choose.weighted(fitting or [(1, Poly.of(1))])

    def long_extent(self, each: int = 1) -> Poly:
        is_long = self.fits(LONG, each) and self.choose.chance(0.7)
        return LONG if is_long else self.some_extent(each)

    def some_scalar(self) -> Scalar:
        return self.choose.one(list(Scalar) if self.choose.chance(0.12) else self.draft.palette)

    def some_type(self, depth: int = 2) -> Type:
        kinds = [(5, Scalar), (3 * bool(depth), Array), (1.5 * bool(depth), Record)]
        kind: type = self.choose.weighted(kinds)
        if kind is Scalar:
            return self.some_scalar()
        return self.some_array(depth) if kind is Array else self.some_record(depth)

    def some_array(self, depth: int = 2) -> Array:
        element = self.some_type(depth - 1)
        return Array(element, self.some_extent(self.draft.cells(element)))

    def some_record(self, depth: int = 1) -> Record:
        """Fields often share a type, so that a loop can swap them."""
        fields = [self.some_type(depth - 1)]
        for _ in range(self.choose.weighted([(4, 1), (1, 2)])):
            fields.append(fields[-1] if self.choose.chance(0.5) else self.some_type(depth - 1))
        extents = [extent for each in fields for _, shape in leaves(each) for extent in shape]
        if any(extent.constant is None for extent in extents) or self.choose.chance(0.6):
            return Record(tuple(fields))
        struct = Record(tuple(fields), self.draft.fresh("S"))
        self.draft.definitions[struct.name] = f"type {struct.construct(list(map(str, fields)))}\n"
        return struct


def close_nest(scopes: list[Scope], counters: Sequence[Variable], type_: Type, tail: str) -> None:
    """Declares the maps that `Scope.nest` began. The innermost gives `tail`, of this type."""
    for counter, outer, body in reversed(list(zip(counters, scopes, scopes[1:], strict=False))):
        type_ = Array(type_, counter.extent)
        tail = outer.declare(type_, *body.over(counter, tail))
