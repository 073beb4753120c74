"""The typed tree: checked functions, with names resolved and the order of evaluation spelt out.

Chains, `seq`, fanouts and nested expressions are gone. What computes, can trap or has an effect
is a statement, and what only names or arranges values is an operand.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

from mapal.check import types
from mapal.check.types import Type
from mapal.ir.nodes import Constant, Span
from mapal.ir.poly import Poly, Symbol
from mapal.ir.types import Scalar


@dataclass(frozen=True, slots=True, eq=False)
class Operand:
    type: Type


@dataclass(frozen=True, slots=True, eq=False)
class Variable(Operand):
    name: str = ""  # empty for an intermediate value
    mutable: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Literal(Operand):
    """A literal or a constant. Its value depends on its width, so `Function.numbers` holds it."""


@dataclass(frozen=True, slots=True, eq=False)
class SizeOf(Operand):
    """A dimension as an `i32`."""

    dimension: Poly


@dataclass(frozen=True, slots=True, eq=False)
class Group(Operand):
    """A tuple, struct or stream: the leaves of its parts, in a row. A string has no parts."""

    parts: tuple[Operand, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Elements(Operand):
    """An array literal."""

    parts: tuple[Operand, ...]


@dataclass(frozen=True, slots=True, eq=False)
class View(Operand):
    """The leaves of `whole` from `start` on, read as `type`: a slot, a `zip` or an `unzip`."""

    whole: Operand
    start: int = 0


@dataclass(frozen=True, slots=True)
class Instance:
    """A function, with what stands for its generics and `size` parameters if it is specialised.

    The arguments are in the caller's terms, so the sizes that they mention are the instance's.
    """

    name: str
    arguments: tuple[Type | Poly, ...] = ()
    file: str = ""  # of the library; empty for the program's own functions

    @property
    def symbols(self) -> tuple[Symbol, ...]:
        lengths: list[Poly] = []
        for argument in self.arguments:
            if isinstance(argument, Poly):
                lengths.append(argument)
            else:
                lengths += (t.length for t in types.parts(argument) if isinstance(t, types.Array))
        return tuple(dict.fromkeys(symbol for length in lengths for symbol in length.symbols))

    def settled(self) -> Instance:
        arguments = (a if isinstance(a, Poly) else types.settled(a) for a in self.arguments)
        return replace(self, arguments=tuple(arguments))

    def __str__(self) -> str:
        name = f"{self.file}.{self.name}" if self.file else self.name
        return f"{name}<{', '.join(map(str, self.arguments))}>" if self.arguments else name


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Statement:
    """What all statements share. Each subclass names the parts that it uses."""

    span: Span
    operands: tuple[Operand, ...] = ()
    blocks: tuple[Block, ...] = ()
    target: Variable | None = None

    def at(self, span: Span) -> Statement:
        return replace(self, span=span)


Block: TypeAlias = tuple[Statement, ...]  # nothing follows a statement that always jumps


class Assign(Statement):
    """Gives `target` its first value or a new one."""


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Prim(Statement):
    """A row of the scalar table. Integer `div` and `rem` trap on zero."""

    op: str


class Select(Statement):
    """`select(condition, chosen, other)`, on any type."""


class Index(Statement):
    """`array[index]`, which traps out of range."""


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Update(Statement):
    """Replaces part of `target`. The operands are `target`, the indices, and the new value."""

    start: int  # the first leaf that changes
    brackets: tuple[Span, ...]  # where each index traps

    def at(self, span: Span) -> Statement:
        return replace(self, span=span, brackets=(span,) * len(self.brackets))

    @property
    def changed(self) -> range:
        return range(self.start, self.start + types.leaf_count(self.operands[-1].type))


class Range(Statement):
    """Consecutive `i32` values, from the operand if there is one, else from 0."""


class Repeat(Statement):
    """Copies of the operand."""


@dataclass(frozen=True, slots=True, eq=False)
class Body:
    """An operator's block. It gives its value by a `Return` at the end."""

    parameters: tuple[Variable, ...]
    statements: Block
    result: Type

    def captures(self) -> tuple[Variable, ...]:
        """The outer variables that it reads."""
        own: set[Variable | None] = {*self.parameters}
        read: dict[Variable, None] = {}
        pending = list(self.statements)
        for statement in pending:
            own.add(statement.target)
            if isinstance(statement, ArrayOperator):
                own.update(statement.body.parameters)
            read |= {v: None for operand in statement.operands for v in variables_in(operand)}
            pending += (inner for block in statement.blocks for inner in block)
        return tuple(variable for variable in read if variable not in own)


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class ArrayOperator(Statement):
    """Its one block is the statements of `body`."""

    body: Body


class Map(ArrayOperator):
    """Over one operand, an array."""


class StreamMap(ArrayOperator):
    """Over a stream. The other operands are the body's captures."""


class Fold(ArrayOperator):
    """Over a seed, and an array or a stream."""


class OutermostFold(Fold):
    """One that stands in no block and no loop."""


class Reduce(ArrayOperator):
    """Over an initial value, and an array or a stream."""


class Scan(ArrayOperator):
    """Over an array."""


class Filter(ArrayOperator):
    """Over an array. It gives what passes, then zeros, and the count."""


class Scatter(ArrayOperator):
    """Over a destination, indices and values. It traps on an index out of range."""


class Mma(Statement):
    """The product of two matrices."""


class Overwrite(Statement):
    """A `scatter` without a block."""


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Sort(Statement):
    gives_positions: bool


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Call(Statement):
    callee: Instance  # its widths are final only once the calling function is checked
    sizes: tuple[Poly, ...]


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Print(Statement):
    ending: str


class Time(Statement):
    """Reads the clock."""


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Guard(Statement):
    """Runs the block whose label equals the operand, or else the last, which has none."""

    labels: tuple[int, ...]


class Loop(Statement):
    """Runs its block, and again each time that it reaches a `NextPass`."""


class NextPass(Statement):
    """Starts the innermost loop's next pass."""


class Return(Statement):
    """Leaves the function or the array operator's block, with the operand if there is one."""


@dataclass(frozen=True, slots=True)
class Signature:
    """A function as its callers see it."""

    generics: Mapping[str, types.Generic | Symbol]  # those in `<...>`, then the `size` parameters
    parameters: Mapping[str, Type | Symbol]  # a `size` parameter is its symbol
    result: Type | None

    @property
    def sizes(self) -> tuple[Symbol, ...]:
        return tuple(size for size in self.generics.values() if isinstance(size, Symbol))

    @property
    def has_type_parameters(self) -> bool:
        return len(self.sizes) < len(self.generics)


@dataclass(frozen=True, slots=True, eq=False)
class Function:
    instance: Instance
    span: Span
    sizes: tuple[Symbol, ...]
    parameters: tuple[Variable, ...]
    result: Type | None
    body: Block
    numbers: Mapping[Literal, Constant]


@dataclass(frozen=True, slots=True)
class Entry:
    instance: Instance
    signature: Signature
    pinned: Mapping[Symbol, int]
    dimensions: Mapping[Poly, Span]


@dataclass(frozen=True, slots=True)
class Program:
    functions: tuple[Function, ...]  # each after all that it calls
    entries: tuple[Entry, ...]


def variables_in(operand: Operand) -> Iterator[Variable]:
    match operand:
        case Variable():
            yield operand
        case View(whole=whole):
            yield from variables_in(whole)
        case Group(parts=parts) | Elements(parts=parts):
            for part in parts:
                yield from variables_in(part)


def size_of(dimension: Poly) -> SizeOf:
    return SizeOf(Scalar.I32, dimension)


def view(whole: Operand, type_: Type, start: int = 0) -> View:
    if isinstance(whole, View):
        return View(type_, whole.whole, whole.start + start)
    return View(type_, whole, start)


def slot(whole: Operand, position: int) -> Operand:
    assert isinstance(whole.type, types.Product)
    if isinstance(whole, Group):
        return whole.parts[position]
    return view(whole, whole.type.slots[position], whole.type.offsets[position])
