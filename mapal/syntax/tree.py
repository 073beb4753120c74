"""The syntax tree: what the programmer wrote, less the parentheses.

Whatever can be long is flat: a block's statements, a chain's stages and a run of operators.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from mapal.ir.nodes import Span


@dataclass(frozen=True, slots=True)
class Node:
    span: Span


@dataclass(frozen=True, slots=True)
class Name(Node):
    """A name in any role: an expression, a type, a pattern or a bare stage."""

    text: str


# Expressions


@dataclass(frozen=True, slots=True)
class Integer(Node):
    magnitude: int
    suffix: str = ""
    negative: bool = False  # apart from the magnitude, because `-0` is not unsigned

    @property
    def value(self) -> int:
        return -self.magnitude if self.negative else self.magnitude


@dataclass(frozen=True, slots=True)
class Decimal(Node):
    """A float literal. It stays text, sign included, until its width is known."""

    text: str
    suffix: str = ""


@dataclass(frozen=True, slots=True)
class Boolean(Node):
    value: bool


@dataclass(frozen=True, slots=True)
class String(Node):
    value: str


@dataclass(frozen=True, slots=True)
class Unit(Node):
    """`()`, the head of a chain without an input."""


@dataclass(frozen=True, slots=True)
class Tuple(Node):
    slots: tuple[Expression, ...]


@dataclass(frozen=True, slots=True)
class Array(Node):
    elements: tuple[Expression, ...]


@dataclass(frozen=True, slots=True)
class Repeat(Node):
    """`[value; count]`."""

    value: Expression
    count: Expression


@dataclass(frozen=True, slots=True)
class Range(Node):
    low: Expression
    high: Expression


@dataclass(frozen=True, slots=True)
class StructLiteral(Node):
    name: str
    fields: tuple[tuple[Name, Expression], ...]


@dataclass(frozen=True, slots=True)
class Call(Node):
    name: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True, slots=True)
class Member(Node):
    """`whole.field` or `whole.0`, at the position of what follows the dot."""

    whole: Expression
    key: str | int


@dataclass(frozen=True, slots=True)
class Index(Node):
    """`whole[index]`, at the position of the `[`."""

    whole: Expression
    index: Expression


@dataclass(frozen=True, slots=True)
class Prefix(Node):
    operator: str
    operand: Expression


@dataclass(frozen=True, slots=True)
class Cast(Node):
    operand: Expression
    target: Name


@dataclass(frozen=True, slots=True)
class Step(Node):
    """A binary operator and its right operand, at the position of the operator."""

    operator: str
    operand: Expression


@dataclass(frozen=True, slots=True)
class Infix(Node):
    """Steps applied strictly in turn: `a * b + c * d` is `a`, then `* b`, then `+ (c * d)`."""

    first: Expression
    steps: tuple[Step, ...]


Number: TypeAlias = Integer | Decimal
Aggregate: TypeAlias = Tuple | Array | Repeat | Range | StructLiteral
Operation: TypeAlias = Call | Member | Index | Prefix | Cast | Infix
Expression: TypeAlias = Name | Number | Boolean | String | Unit | Aggregate | Operation

# Types


@dataclass(frozen=True, slots=True)
class ArrayType(Node):
    element: Type
    length: Expression


@dataclass(frozen=True, slots=True)
class TupleType(Node):
    slots: tuple[Type, ...]


Type: TypeAlias = Name | ArrayType | TupleType

# Stages


@dataclass(frozen=True, slots=True)
class TuplePattern(Node):
    slots: tuple[Pattern, ...]


Pattern: TypeAlias = Name | TuplePattern


@dataclass(frozen=True, slots=True)
class Declaration(Node):
    """`x: T`, `mut x` or `mut x: T`, and a plain `x` before `<-`."""

    name: str
    mutable: bool = False
    type: Type | None = None


@dataclass(frozen=True, slots=True)
class Return(Node):
    """`ret`."""


@dataclass(frozen=True, slots=True)
class Record(Node):
    """`ret.k`."""

    slot: int


@dataclass(frozen=True, slots=True)
class NextPass(Node):
    """`loop` as a stage."""


@dataclass(frozen=True, slots=True)
class Shorthand(Node):
    """An `Infix` whose first operand is the wire."""

    steps: tuple[Step, ...]


@dataclass(frozen=True, slots=True)
class Arm(Node):
    label: bool | int | None  # `None` for `-_->`
    body: Block  # a lone chain is a block with only a tail


@dataclass(frozen=True, slots=True)
class Guard(Node):
    arms: tuple[Arm, ...]


@dataclass(frozen=True, slots=True)
class Fanout(Node):
    branches: tuple[Chain, ...]


@dataclass(frozen=True, slots=True)
class Seq(Node):
    body: Block


@dataclass(frozen=True, slots=True)
class ArrayOperator(Node):
    """`map`, `fold`, `reduce`, `scan`, `filter` or `scatter`, with its block."""

    name: str
    parameters: tuple[Pattern, ...]
    body: Block


Braced: TypeAlias = Guard | Fanout | Seq | ArrayOperator
Stage: TypeAlias = Pattern | Declaration | Return | Record | NextPass | Shorthand | Braced

# Statements


@dataclass(frozen=True, slots=True)
class Chain(Node):
    head: Expression | None
    stages: tuple[Stage, ...]


@dataclass(frozen=True, slots=True)
class Binding(Node):
    """`x <- value;`."""

    declaration: Declaration
    value: Expression


@dataclass(frozen=True, slots=True)
class Update(Node):
    """`name[i].field <- value;`, with the accesses outermost first."""

    name: str
    accesses: tuple[Member | Index, ...]
    value: Expression


@dataclass(frozen=True, slots=True)
class Loop(Node):
    body: Block


Statement: TypeAlias = Chain | Binding | Update | Loop


@dataclass(frozen=True, slots=True)
class Block(Node):
    statements: tuple[Statement, ...]
    tail: Chain | None
    end: Span

    @property
    def items(self) -> tuple[Statement, ...]:
        return (*self.statements, self.tail) if self.tail else self.statements


# Top level


@dataclass(frozen=True, slots=True)
class Parameter(Node):
    name: str
    mutable: bool
    type: Type


@dataclass(frozen=True, slots=True)
class Function(Node):
    name: str
    generics: tuple[Name, ...]
    parameters: tuple[Parameter, ...]
    result: Type | None
    body: Block
    public: bool
    fuses: bool  # marked `@fma`


@dataclass(frozen=True, slots=True)
class Field(Node):
    name: str
    type: Type


@dataclass(frozen=True, slots=True)
class Struct(Node):
    name: str
    fields: tuple[Field, ...]


@dataclass(frozen=True, slots=True)
class Constant(Node):
    name: str
    type: Type | None
    value: Expression


Item: TypeAlias = Function | Struct | Constant
