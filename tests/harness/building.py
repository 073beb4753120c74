"""Shorthand for writing IR by hand."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from mapal.ir.builder import Builder
from mapal.ir.forms import Form, Group, Leaf, Rows
from mapal.ir.nodes import Constant, Region, Value
from mapal.ir.poly import Poly, Symbol
from mapal.ir.program import Entry, Function, Port, Program
from mapal.ir.types import I32, Scalar, Type
from mapal.ir.verify import verify

Body = Callable[..., Value | Sequence[Value] | None]


def i32(number: int) -> Constant:
    return Constant(Scalar.I32, number)


def size(extent: str | int | Poly) -> Poly:
    return Poly.of(Symbol(extent) if isinstance(extent, str) else extent)


def array(scalar: Scalar, *shape: str | int | Poly) -> Type:
    return Type(scalar, tuple(map(size, shape)))


def region(types: Sequence[Type], body: Body) -> Region:
    """`body` takes a builder and the parameters, and gives none, one or several results."""
    builder = Builder(*map(Value, types))
    results = body(builder, *builder.params)
    return builder.finish(*([results] if isinstance(results, Value) else results or ()))


def function(name: str, types: Sequence[Type], body: Body) -> Function:
    """A function of the sizes that `types` mention."""
    symbols = [symbol for type_ in types for extent in type_.shape for symbol in extent.symbols]
    return Function(name, tuple(dict.fromkeys(symbols)), region(types, body))


def program(types: Sequence[Type], body: Body, *callees: Function) -> Program:
    """A verified program whose one entry point, `f`, has the ports `x0`, `x1` and so on."""
    main = function("f", types, body)
    entry = Entry(
        "f",
        "f",
        main.sizes,
        arguments=tuple(Port(f"x{at}", type_) for at, type_ in enumerate(types)),
        results=tuple(Port(f"result.{at}", v.type) for at, v in enumerate(main.body.results)),
        form=Group(tuple(_form(len(value.type.shape)) for value in main.body.results)),
    )
    built = Program({each.name: each for each in (*callees, main)}, (entry,))
    verify(built)
    return built


def _form(rank: int) -> Form:
    return Rows(_form(rank - 1)) if rank else Leaf()


def map_(builder: Builder, extent: str | int | Poly, body: Body) -> Any:
    return _unpacked(builder.map(size(extent), region([I32], body)))


def fold(builder: Builder, extent: str | int | Poly, initial: Sequence[Value], body: Body) -> Any:
    return _unpacked(builder.fold(size(extent), initial, region([I32, *_types(initial)], body)))


def reduce(
    builder: Builder, extent: str | int | Poly, initial: Sequence[Value], each: Body, combine: Body
) -> Any:
    regions = region([I32], each), region(_types(initial) * 2, combine)
    return _unpacked(builder.reduce(size(extent), initial, *regions))


def loop(builder: Builder, initial: Sequence[Value], body: Body) -> Any:
    return _unpacked(builder.loop(initial, region(_types(initial), body)))


def branch(builder: Builder, condition: Value, then: Body, otherwise: Body) -> Any:
    return _unpacked(builder.switch(condition, [1], [region([], then), region([], otherwise)]))


def _types(values: Sequence[Value]) -> list[Type]:
    return [value.type for value in values]


def _unpacked(values: tuple[Value, ...]) -> Any:
    return values[0] if len(values) == 1 else values
