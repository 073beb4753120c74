"""The IR as text, for people and for tests."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from mapal.ir.forms import Form, Group, Leaf, Rows
from mapal.ir.nodes import (
    Call,
    Constant,
    Node,
    Prim,
    Print,
    Region,
    Sort,
    StreamCall,
    Switch,
    Table,
    Value,
)
from mapal.ir.poly import Poly, Symbol
from mapal.ir.program import Function, Program


def print_program(program: Program) -> str:
    return "\n".join(map(print_function, program.functions.values()))


def print_function(function: Function, marked: Node | None = None) -> str:
    """`marked` gets an arrow, to show where an error is."""
    printer = _Printer(marked)
    sizes = sizes_text(function.sizes)
    return "\n".join(printer.region(function.body, f"fn {function.name}{sizes}", "")) + "\n"


def _form(form: Form | str) -> str:
    match form:
        case Leaf():
            return "{}"
        case Rows(element):
            return f"[{_form(element)}, ..]"
        case Group(parts):
            return "".join(map(_form, parts))
    return form


def sizes_text(sizes: Sequence[Poly | Symbol]) -> str:
    return f"<{', '.join(map(str, sizes))}>" if sizes else ""


def region_titles(node: Node) -> list[str]:
    if isinstance(node, Switch):
        return [*(f"case {label} " for label in node.labels), "else "]
    return [""] * len(node.regions)


def operation_text(node: Node) -> str:
    match node:
        case Prim(op=op):
            return op
        case Call(callee=callee):
            return f"{'stream_' * isinstance(node, StreamCall)}call {callee}"
        case Sort(gives_positions=True):
            return "argsort"
        case Print(form=form):
            return f"print {json.dumps(_form(form))}"
        case Table(data=data):
            return f"table {data.tolist()}"
    return "".join(f"_{c.lower()}" if c.isupper() else c for c in type(node).__name__)[1:]


class ValueNames:
    """Tells apart the values of one function, numbering them as they are first asked for."""

    def __init__(self) -> None:
        self._names: dict[Value, str] = {}
        self._taken: Counter[str] = Counter()

    def of(self, value: Value) -> str:
        if isinstance(value, Constant):
            return f"{value.number!s}:{value.type}".lower()
        if value not in self._names:
            count = self._taken[value.name]
            self._taken[value.name] += 1
            suffix = f"'{count}" if count else ""
            self._names[value] = f"{value.name}{suffix}" if value.name else f"%{count}"
        return self._names[value]

    def definition(self, value: Value) -> str:
        return f"{self.of(value)}: {value.type}"


class _Printer:
    def __init__(self, marked: Node | None) -> None:
        self._marked, self._names = marked, ValueNames()

    def _uses(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self._names.of, values))

    def _definitions(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self._names.definition, values))

    def region(self, region: Region, title: str, indent: str) -> Iterator[str]:
        yield f"{indent}{title}({self._definitions(region.params)}) {{"
        for node in region.nodes:
            yield from self._node(node, indent + "  ")
        if region.results:
            yield f"{indent}  yield {self._uses(region.results)}"
        yield f"{indent}}}"

    def _node(self, node: Node, indent: str) -> Iterator[str]:
        results = f"{self._definitions(node.results)} = " if node.results else ""
        sizes = sizes_text(node.sizes)
        mark = "    <-- here" if node is self._marked else ""
        yield f"{indent}{results}{operation_text(node)}{sizes}({self._uses(node.inputs)}){mark}"
        for title, region in zip(region_titles(node), node.regions, strict=False):
            yield from self.region(region, title, indent + "  ")
