"""Lowers every function, and describes each entry point as its callers see it."""

from __future__ import annotations

from collections.abc import Iterator

from mapal.check import typed, types
from mapal.ir.poly import Symbol
from mapal.ir.program import Entry, Port, Program
from mapal.ir.types import I32
from mapal.lower.functions import Functions
from mapal.lower.operands import form_of
from mapal.lower.statements import lower_function
from mapal.source import Source


def lower_program(program: typed.Program, source: Source) -> Program:
    functions = Functions()
    for function in program.functions:
        functions.add(lower_function(function, functions))
    entries = tuple(map(_entry, program.entries))
    return Program(functions.by_name, entries, source.path, source.lines)


def _entry(entry: typed.Entry) -> Entry:
    parameters, result = entry.signature.parameters, entry.signature.result
    return Entry(
        name=entry.instance.name,
        function=str(entry.instance),
        sizes=entry.signature.sizes,
        pinned=entry.pinned,
        arguments=tuple(port for name, type_ in parameters.items() for port in _ports(name, type_)),
        results=tuple(_ports("result", result)) if result else (),
        form=form_of(result) if result else None,
        dimensions=entry.dimensions,
    )


def _ports(name: str, type_: types.Type | Symbol) -> Iterator[Port]:
    if isinstance(type_, Symbol):
        yield Port(name, I32, is_size=True)
    else:
        yield from (Port(".".join((name, *fields)), leaf) for fields, leaf in types.leaves(type_))
