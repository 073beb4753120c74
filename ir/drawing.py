"""The IR as a picture, in Mermaid or DOT: values flow along the edges, and each body is a box."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import count
from typing import NamedTuple

from mapal.ir import nodes
from mapal.ir.nodes import Constant, Node, Region, Value
from mapal.ir.printer import ValueNames, operation_text, region_titles, sizes_text
from mapal.ir.program import Function, Program

_LONGEST_LINE = 60


class _Look(Enum):
    """Each has its colour."""

    PORT = "#e2e8f0"
    SCALAR = "#ffffff"
    PARALLEL = "#bfdbfe"
    CONTROL = "#fde68a"
    CHECK = "#fecaca"
    EFFECT = "#bbf7d0"


class _Vertex(NamedTuple):
    id: str
    lines: tuple[str, ...]
    look: _Look


class _Edge(NamedTuple):
    source: str
    target: str
    label: str
    is_back: bool  # it carries a value to the next pass


@dataclass(frozen=True, slots=True)
class _Box:
    id: str
    title: str
    contents: list[_Vertex | _Box] = field(default_factory=list)


class _Graph:
    def __init__(self, program: Program) -> None:
        self.edges: list[_Edge] = []
        self._ids, self._names = count(), ValueNames()
        self._sources: dict[Value, tuple[str, str]] = {}  # a vertex, and the label of its edges
        self.boxes = [self._function(function) for function in program.functions.values()]

    def _function(self, function: Function) -> _Box:
        sizes = sizes_text(function.sizes)
        self._names = ValueNames()
        box = self._region(function.body, f"fn {function.name}{sizes}")
        for value in function.body.results:
            result = self._vertex(box, _Look.PORT, f"result: {value.type}")
            self._connect(box, value, result)
        return box

    def _region(self, region: Region, title: str) -> _Box:
        box = _Box(f"box{next(self._ids)}", title)
        for value in region.params:
            self._sources[value] = self._vertex(box, _Look.PORT, self._names.definition(value)), ""
        for node in region.nodes:
            self._node(box, node)
        return box

    def _node(self, box: _Box, node: Node) -> None:
        sizes = sizes_text(node.sizes)
        heading, is_carrying = operation_text(node), isinstance(node, nodes.Fold | nodes.Loop)
        inputs = () if is_carrying else node.inputs
        applied = f"({', '.join(map(self._names.of, inputs))})" if inputs else ""
        lines = (f"{heading}{sizes}{applied}", *map(self._names.definition, node.results))
        vertex = self._vertex(box, _look(node), *lines)
        for value in dict.fromkeys(inputs):
            if not isinstance(value, Constant):
                self._connect(box, value, vertex)
        for title, region in zip(region_titles(node), node.regions, strict=True):
            role = title or ("combine" if region is not node.regions[0] else heading)
            place = f", line {node.span.line}" if node.span.line else ""
            inner = self._region(region, f"{role.strip()}{place}")
            for value in region.results:
                self._connect(inner, value, vertex)
            if not region.results and region.nodes:  # it is there for its effects
                self.edges.append(_Edge(_last_vertex(inner), vertex, "", is_back=False))
            if inner.contents:
                box.contents.append(inner)
        if is_carrying:
            self._carry(box, node, vertex)
        for value in node.results:
            self._sources[value] = vertex, self._names.of(value) if node.results[1:] else ""

    def _carry(self, box: _Box, node: Node, vertex: str) -> None:
        carried = node.body.params[isinstance(node, nodes.Fold) :]
        for first, param in zip(node.inputs, carried, strict=True):
            target, _ = self._sources[param]
            self._connect(box, first, target)
            self.edges.append(_Edge(vertex, target, "next", is_back=True))

    def _vertex(self, box: _Box, look: _Look, *lines: str) -> str:
        shown = tuple(t if len(t) <= _LONGEST_LINE else f"{t[:_LONGEST_LINE]}..." for t in lines)
        box.contents.append(vertex := _Vertex(f"n{next(self._ids)}", shown, look))
        return vertex.id

    def _connect(self, box: _Box, value: Value, target: str) -> None:
        if isinstance(value, Constant):
            source, label = self._vertex(box, _Look.SCALAR, self._names.of(value)), ""
        else:
            source, label = self._sources[value]
        self.edges.append(_Edge(source, target, label, is_back=False))


def _last_vertex(box: _Box) -> str:
    return next(part.id for part in reversed(box.contents) if isinstance(part, _Vertex))


def _look(node: Node) -> _Look:
    match node:
        case nodes.Map() | nodes.Combining() | nodes.Sort():
            return _Look.PARALLEL
        case nodes.Fold() | nodes.Loop() | nodes.Switch() | nodes.Call():
            return _Look.CONTROL
        case nodes.CheckIndex() | nodes.CheckDivisor():
            return _Look.CHECK
        case nodes.Print() | nodes.Time():
            return _Look.EFFECT
    return _Look.SCALAR


def draw_dot(program: Program) -> str:
    def label(*lines: str) -> str:
        plain = (re.sub(r'["\\]', r"\\\g<0>", line).replace("&", "&amp;") for line in lines)
        return 'label="' + "\\n".join(plain) + '"'

    def parts(contents: Sequence[_Vertex | _Box], indent: str) -> Iterator[str]:
        for part in contents:
            if isinstance(part, _Vertex):
                style = ', style="filled,rounded"' * (part.look is _Look.PORT)
                looks = f'fillcolor="{part.look.value}"{style}'
                yield f"{indent}{part.id} [{label(*part.lines)}, {looks}];"
            else:
                yield f"{indent}subgraph cluster_{part.id} {{"
                yield f"{indent}  {label(part.title)};"
                yield from parts(part.contents, indent + "  ")
                yield f"{indent}}}"

    graph = _Graph(program)
    lines = [
        "digraph program {",
        '  graph [fontname="sans-serif", fontsize=11, labeljust=l, style=rounded, color=gray50];',
        '  node [fontname="sans-serif", fontsize=11, shape=box, style=filled, height=0.3];',
        '  edge [fontname="sans-serif", fontsize=9, arrowsize=0.7];',
        *parts(graph.boxes, "  "),
    ]
    for edge in graph.edges:
        looks = [label(edge.label)] * bool(edge.label)
        looks += ["style=dashed", "constraint=false"] * edge.is_back
        listed = f" [{', '.join(looks)}]" if looks else ""
        lines.append(f"  {edge.source} -> {edge.target}{listed};")
    return "\n".join([*lines, "}", ""])


def draw_mermaid(program: Program) -> str:
    def label(*lines: str) -> str:
        special = r"[^A-Za-z0-9 ()\[\],.:;_+/=-]"  # HTML, Markdown or Mermaid might read the rest
        plain = (re.sub(special, lambda match: f"#{ord(match[0])};", line) for line in lines)
        return f'"{"<br>".join(plain)}"'

    def parts(contents: Sequence[_Vertex | _Box], indent: str) -> Iterator[str]:
        for part in contents:
            if isinstance(part, _Vertex):
                shape = "([{}])" if part.look is _Look.PORT else "[{}]"
                text = shape.format(label(*part.lines))
                yield f"{indent}{part.id}{text}:::{part.look.name.lower()}"
            else:
                yield f"{indent}subgraph {part.id} [{label(part.title)}]"
                yield f"{indent}  direction TB"
                yield from parts(part.contents, indent + "  ")
                yield f"{indent}end"
                yield f"{indent}style {part.id} fill:none,stroke:#888"

    graph = _Graph(program)
    lines = ["flowchart TD", *parts(graph.boxes, "  ")]
    for edge in graph.edges:
        arrow = ("-.->" if edge.is_back else "-->") + (f"|{label(edge.label)}|" * bool(edge.label))
        lines.append(f"  {edge.source} {arrow} {edge.target}")
    lines += (f"  classDef {k.name.lower()} fill:{k.value},stroke:#333,color:#000" for k in _Look)
    return "\n".join([*lines, ""])
