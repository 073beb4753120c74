"""An entry point's Python signature: from a call's arguments to its ports, and back for results."""

from __future__ import annotations

import keyword
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from inspect import Parameter, Signature
from itertools import takewhile
from typing import Any, TypeAlias

from mapal.diagnostics import counted, did_you_mean
from mapal.ir.nodes import Span
from mapal.ir.program import Entry, Port
from mapal.source import Source

Fields: TypeAlias = "dict[str, Port | Fields]"


class Parameters:
    def __init__(self, entry: Entry) -> None:
        self._name = entry.name
        self._fields = _nested(entry.arguments)
        self._is_flat = all(isinstance(field, Port) for field in self._fields.values())
        self._result = _nested(entry.results).get("result")
        self._spellings = {self._spelling(name): name for name in self._fields}
        self._out = self._unused("out") if entry.results else None

    def signature(self) -> Signature:
        parameters = [
            Parameter(spelling, Parameter.POSITIONAL_OR_KEYWORD, annotation=_type(field))
            for spelling, field in zip(self._spellings, self._fields.values(), strict=True)
        ]
        if self._out:
            parameters.append(Parameter(self._out, Parameter.KEYWORD_ONLY, default=None))
        return Signature(parameters, return_annotation=self._result and _type(self._result))

    def split(self, given: Sequence[Any], named: dict[str, Any]) -> tuple[Sequence[Any], list[Any]]:
        """A value for each argument's port, and a buffer for each result's if `out=` is given."""
        out = named.pop(self._out, None) if named and self._out else None
        if named or len(given) != len(self._fields):
            given = self._in_order(given, named)
        if not self._is_flat:
            given = list(_leaves(self._fields, given, ""))
        if out is None or self._result is None:
            return given, []
        return given, list(_leaves(self._result, out, "out"))

    def joined(self, results: Sequence[Any]) -> Any:
        """What a call returns, from a value for each result's port."""
        if isinstance(self._result, dict):
            return _tuples(self._result, iter(results))
        return results[0] if results else None

    def _in_order(self, given: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        if len(given) > len(self._fields):
            expected = counted(len(self._fields), "argument")
            raise TypeError(f"{self._heading} takes {expected}, not {len(given)}")
        values = dict(zip(self._fields, given, strict=False))
        for spelling, value in named.items():
            name = self._spellings.get(spelling, spelling)
            if name not in self._fields:
                hint = did_you_mean(name, self._spellings)
                raise TypeError(f"{self._heading} has no argument `{name}`{hint and '; '}{hint}")
            if name in values:
                raise TypeError(f"argument `{name}` of {self._heading} is given twice")
            values[name] = value
        if missing := [name for name in self._fields if name not in values]:
            raise TypeError(f"{self._heading} is missing `{'`, `'.join(missing)}`")
        return [values[name] for name in self._fields]

    @property
    def _heading(self) -> str:
        return f"`{self._name}({', '.join(self._fields)})`"

    def _spelling(self, name: str) -> str:
        return self._unused(name) if keyword.iskeyword(name) else name

    def _unused(self, name: str) -> str:
        return self._unused(f"{name}_") if name in self._fields else name


def documentation(source: Source, name: Span) -> str:
    """The declaration of the function whose name is at `name`, then the comment above it."""
    *above, line = source.lines[: name.line]
    onward = "\n".join([line[name.column - 1 :], *source.lines[name.line : name.line + 100]])
    declaration = " ".join(re.sub(r"//.*", "", onward).partition("{")[0].split())
    text = "\n".join([*above[-200:], line[: name.column - 1]])
    before = re.sub(r"(@\w+\s+)?(pub\s+)?fn\s+\Z", "", text)
    return f"fn {declaration}\n\n{_last_comment(before)}".rstrip()


def _last_comment(text: str) -> str:
    """The comment that ends `text`, unless a blank line follows it."""
    text = text.rstrip(" \t").removesuffix("\n")
    if text.endswith("*/"):
        body = text[text.rfind("/*") + 2 : -2]
        return "\n".join(
            line.strip().removeprefix("*").strip() for line in body.split("\n")
        ).strip()
    stripped = (line.strip() for line in reversed(text.split("\n")))
    comment = list(takewhile(lambda line: line.startswith("//"), stripped))
    return textwrap.dedent("\n".join(line.lstrip("/") for line in reversed(comment)))


def _nested(ports: Sequence[Port]) -> Fields:
    """Ports under the parts of their names, such as `bodies.position.x`."""
    root: Fields = {}
    for port in ports:
        *path, last = port.name.split(".")
        fields = root
        for label in path:
            inner = fields.setdefault(label, {})
            assert isinstance(inner, dict)
            fields = inner
        fields[last] = port
    return root


def _leaves(field: Port | Fields, value: Any, name: str) -> Iterator[Any]:
    if isinstance(field, Port):
        yield value
        return
    if isinstance(value, Mapping) and value.keys() == field.keys():
        value = [value[label] for label in field]
    if not isinstance(value, tuple | list) or len(value) != len(field):
        found = type(value).__name__
        if isinstance(value, tuple | list | Mapping):
            found += (
                f" of {', '.join(map(str, value)) if isinstance(value, Mapping) else len(value)}"
            )
        raise TypeError(
            f"argument `{name}` needs a tuple with a value for each of its fields "
            f"({', '.join(field)}), not {found}"
        )
    for (label, inner), item in zip(field.items(), value, strict=True):
        yield from _leaves(inner, item, f"{name}.{label}".lstrip("."))


def _tuples(field: Port | Fields, values: Iterator[Any]) -> Any:
    if isinstance(field, Port):
        return next(values)
    return tuple([_tuples(inner, values) for inner in field.values()])


def _type(field: Port | Fields) -> str:
    if isinstance(field, Port):
        return field.type_text
    parts = (f"{label}: " * (not label.isdigit()) + _type(f) for label, f in field.items())
    return f"({', '.join(parts)})"
