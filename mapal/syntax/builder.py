"""Builds the syntax tree as the parser reduces: one method for each rule of `grammar.lark`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from lark import Token, Transformer, v_args

from mapal.diagnostics import SourceError, did_you_mean
from mapal.syntax import habits, literals, precedence, tree
from mapal.syntax.lexer import span_of
from mapal.syntax.tree import Expression

ARRAY_OPERATORS = ("map", "fold", "reduce", "scan", "filter", "scatter")
_LABELS = {"true": True, "false": False, "_": None}


@dataclass(frozen=True, slots=True)
class _Terminated:
    """A chain and its `;`, which cannot be a block's tail."""

    chain: tree.Chain


def _listed(_builder: object, *items: Any) -> tuple[Any, ...]:
    return items


def _whole_number(token: Token, digits: str) -> int:
    return literals.integer(span_of(token), digits).value


@v_args(inline=True)
class TreeBuilder(Transformer[Token, Any]):
    module = generics = parameters = patterns = _listed

    def name(self, token: Token) -> tree.Name:
        return tree.Name(span_of(token), token.value)

    # Top level

    def function(
        self,
        attribute: Token | None,
        public: Token | None,
        name: Token,
        generics: tuple[tree.Name, ...] | None,
        parameters: tuple[tree.Parameter, ...] | None,
        result: tree.Type | None,
        body: tree.Block,
    ) -> tree.Function:
        signature = (name.value, generics or (), parameters or (), result)
        return tree.Function(span_of(name), *signature, body, bool(public), bool(attribute))

    def attribute(self, name: Token) -> Token:
        if name != "fma":
            raise SourceError(span_of(name), f"unknown attribute `@{name}`", "there is only `@fma`")
        return name

    def parameter(self, mut: Token | None, name: Token, type_: tree.Type) -> tree.Parameter:
        return tree.Parameter(span_of(name), name.value, bool(mut), type_)

    def struct(self, name: Token, *fields: tree.Field) -> tree.Struct:
        return tree.Struct(span_of(name), name.value, fields)

    def field(self, name: Token, type_: tree.Type) -> tree.Field:
        return tree.Field(span_of(name), name.value, type_)

    def constant(self, name: Token, type_: tree.Type | None, value: Expression) -> tree.Constant:
        return tree.Constant(span_of(name), name.value, type_, value)

    def array_type(self, start: Token, element: tree.Type, length: Expression) -> tree.ArrayType:
        return tree.ArrayType(span_of(start), element, length)

    def tuple_type(self, start: Token, *slots: tree.Type) -> tree.TupleType:
        return tree.TupleType(span_of(start), slots)

    # Statements

    def block(self, start: Token, *contents: Any) -> tree.Block:
        *items, end = contents
        tail = items.pop() if items and isinstance(items[-1], tree.Chain) else None
        statements = (item.chain if isinstance(item, _Terminated) else item for item in items)
        return tree.Block(span_of(start), tuple(statements), tail, span_of(end))

    def chain_statement(self, chain: tree.Chain) -> _Terminated:
        if not chain.stages and not isinstance(chain.head, tree.Call):
            hint = "send it on with `->`, or drop the `;` to make it the block's value"
            if isinstance(chain.head, tree.Name):
                hint = habits.WORDS.get(chain.head.text, hint)
            raise SourceError(chain.span, "this value goes nowhere", hint)
        return _Terminated(chain)

    def binding(self, declaration: tree.Declaration, value: Expression) -> tree.Binding:
        return tree.Binding(declaration.span, declaration, value)

    def store(self, place: Expression, value: Expression) -> tree.Binding | tree.Update:
        accesses = []
        while isinstance(place, tree.Member | tree.Index):
            accesses.append(place)
            place = place.whole
        if not isinstance(place, tree.Name):
            message = "the left side of `<-` must be a name, or an element or field of one"
            hint = "take a tuple apart with `value -> (a, b);`" * isinstance(place, tree.Tuple)
            raise SourceError(place.span, message, hint)
        if not accesses:
            return self.binding(tree.Declaration(place.span, place.text), value)
        return tree.Update(place.span, place.text, tuple(reversed(accesses)), value)

    def loop(self, keyword: Token, body: tree.Block) -> tree.Loop:
        return tree.Loop(span_of(keyword), body)

    def mutable(self, _mut: Token, name: Token, type_: tree.Type | None) -> tree.Declaration:
        return tree.Declaration(span_of(name), name.value, True, type_)

    def annotated(self, name: Token, type_: tree.Type) -> tree.Declaration:
        return tree.Declaration(span_of(name), name.value, False, type_)

    def lone_expression(self, head: Expression) -> tree.Chain:
        return tree.Chain(head.span, head, ())

    def open_chain(self, head: Expression | None, arrow: Token, *stages: tree.Stage) -> tree.Chain:
        return tree.Chain(head.span if head else span_of(arrow), head, stages)

    closed_chain = open_chain

    # Stages

    def ret(self, keyword: Token, slot: Token | None) -> tree.Return | tree.Record:
        span = span_of(keyword)
        return tree.Record(span, _whole_number(slot, slot.value)) if slot else tree.Return(span)

    def next_pass(self, keyword: Token) -> tree.NextPass:
        return tree.NextPass(span_of(keyword))

    def shorthand(self, *steps: tree.Step) -> tree.Shorthand:
        return tree.Shorthand(steps[0].span, precedence.grouped(steps))

    def tuple_pattern(self, start: Token, *slots: tree.Pattern) -> tree.TuplePattern:
        return tree.TuplePattern(span_of(start), slots)

    def guard(self, start: Token, *arms: tree.Arm) -> tree.Guard:
        return tree.Guard(span_of(start), arms)

    def arm(self, arrow: Token, body: tree.Chain | tree.Block) -> tree.Arm:
        text = arrow[1:-2]
        label = _LABELS[text] if text in _LABELS else _whole_number(arrow, text)
        if isinstance(body, tree.Chain):
            body = tree.Block(body.span, (), body, body.span)
        return tree.Arm(span_of(arrow), label, body)

    def fanout(self, start: Token, *branches: tree.Chain) -> tree.Fanout:
        return tree.Fanout(span_of(start), branches)

    def branch(self, arrow: Token, *stages: tree.Stage) -> tree.Chain:
        return tree.Chain(span_of(arrow), None, stages)

    def seq(self, keyword: Token, body: tree.Block) -> tree.Seq:
        return tree.Seq(span_of(keyword), body)

    def array_operator(
        self, name: Token, parameters: tuple[tree.Pattern, ...], arrow: Token, *contents: Any
    ) -> tree.ArrayOperator:
        if name not in ARRAY_OPERATORS:
            hint = did_you_mean(name, ARRAY_OPERATORS)
            raise SourceError(span_of(name), f"`{name}` does not take a block", hint)
        body = self.block(arrow, *contents)
        return tree.ArrayOperator(span_of(name), name.value, parameters, body)

    # Expressions

    def infix(self, first: Expression, *steps: tree.Step) -> Expression:
        return precedence.infix(first, precedence.grouped(steps))

    def step(self, operator: Token, operand: Expression) -> tree.Step:
        return tree.Step(span_of(operator), operator.value, operand)

    def cast(self, operand: Expression, keyword: Token, target: tree.Name) -> tree.Cast:
        return tree.Cast(span_of(keyword), operand, target)

    def prefix(self, operator: Token, operand: Expression) -> Expression:
        span = span_of(operator)
        if operator == "-":
            return literals.negated(span, operand)
        return tree.Prefix(span, "!", operand)

    def member(self, whole: Expression, key: Token) -> tree.Member:
        is_slot = key.type == "INT"
        return tree.Member(span_of(key), whole, _whole_number(key, key) if is_slot else key.value)

    def index(self, whole: Expression, bracket: Token, index: Expression) -> tree.Index:
        return tree.Index(span_of(bracket), whole, index)

    def integer(self, token: Token) -> tree.Integer:
        return literals.integer(span_of(token), token.value)

    def decimal(self, token: Token) -> tree.Decimal:
        return literals.decimal(span_of(token), token.value)

    def string(self, token: Token) -> tree.String:
        return literals.string(span_of(token), token.value)

    def boolean(self, token: Token) -> tree.Boolean:
        return tree.Boolean(span_of(token), token == "true")

    def unit(self, start: Token) -> tree.Unit:
        return tree.Unit(span_of(start))

    def parenthesised(self, _start: Token, inner: Expression) -> Expression:
        return inner

    def tuple_literal(self, start: Token, *slots: Expression) -> tree.Tuple:
        return tree.Tuple(span_of(start), slots)

    def array_literal(self, start: Token, *elements: Expression) -> tree.Array:
        return tree.Array(span_of(start), elements)

    def repeat(self, start: Token, value: Expression, count: Expression) -> tree.Repeat:
        return tree.Repeat(span_of(start), value, count)

    def range_literal(self, start: Token, low: Expression, high: Expression) -> tree.Range:
        return tree.Range(span_of(start), low, high)

    def struct_literal(
        self, name: Token, *fields: tuple[tree.Name, Expression]
    ) -> tree.StructLiteral:
        return tree.StructLiteral(span_of(name), name.value, fields)

    def field_value(
        self, name: tree.Name, value: Expression | None
    ) -> tuple[tree.Name, Expression]:
        return name, value or name

    def call(self, name: Token, *arguments: Expression) -> tree.Call:
        return tree.Call(span_of(name), name.value, arguments)
