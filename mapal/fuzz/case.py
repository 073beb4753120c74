"""A generated program with its calls, kept in parts so that it can be shrunk."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mapal import pipeline
from mapal.arguments.binding import Invocation, bind
from mapal.fuzz.inputs import contents, value_text
from mapal.fuzz.types import Variable, leaves
from mapal.ir.poly import Poly, Symbol
from mapal.ir.program import Program
from mapal.source import Source
from mapal.verify.judge import Trial

SIZES = L, M, N, K = Symbol("L"), Symbol("M"), Symbol("N"), Symbol("K")


@dataclass(frozen=True, slots=True)
class Step:
    """Statements at the top of the program's function, and what they declare."""

    lines: tuple[str, ...]
    declared: tuple[Variable, ...]


@dataclass(frozen=True, slots=True)
class Setting:
    """What one call's arguments are made from."""

    sizes: Mapping[Symbol, int]
    seed: int


@dataclass(frozen=True, slots=True)
class Case:
    """The function `run`. It is an entry point, or else `main` calls it and prints its result."""

    definitions: Mapping[str, str]  # structs and other functions, by name
    inputs: tuple[Variable, ...]
    steps: tuple[Step, ...]
    results: tuple[Variable, ...]
    settings: tuple[Setting, ...]
    pinned: tuple[Symbol, ...]  # the same in every setting
    has_main: bool

    def text(self) -> str:
        parameters, function = self._parameters(), self._function()
        if not self.has_main:
            return "\n".join([*self._needed(function), f"pub {function}"])
        (setting,) = self.settings
        arguments = [str(setting.sizes[size]) for size in self._sizes(inferred=False)]
        arguments += [
            value_text(each.type, iter(contents(each, setting.sizes, setting.seed)))
            for each in parameters
        ]
        main = f"fn main() {{\n    run({', '.join(arguments)}) -> println;\n}}\n"
        return "\n".join([*self._needed(function), function, main])

    def defines(self) -> dict[str, str]:
        """What `-D` must say."""
        used = self._sizes(inferred=True) + self._sizes(inferred=False)
        pinned = [size for size in self.pinned if size in used and not self.has_main]
        return {size.name: str(self.settings[0].sizes[size]) for size in pinned}

    def trial(self) -> Trial:
        program = pipeline.translate(Source("case.mapal", self.text()), self.defines()).program
        return Trial(program, tuple(self._call(program, setting) for setting in self.settings))

    def _call(self, program: Program, setting: Setting) -> Invocation:
        (entry,) = program.entries
        if self.has_main:
            return bind(program, entry, [])
        arguments = [np.array(setting.sizes[size]) for size in self._sizes(inferred=False)]
        for parameter in self._parameters():
            arguments += contents(parameter, setting.sizes, setting.seed)
        return bind(program, entry, arguments)

    def _body(self) -> list[str]:
        lines = [line for step in self.steps for line in step.lines]
        return [*lines, _tupled(result.name for result in self.results)]

    def _result_type(self) -> str:
        return _tupled(str(result.type) for result in self.results)

    def _parameters(self) -> list[Variable]:
        names = words(*self._body())
        return [each for each in self.inputs if each.name in names]

    def _sizes(self, *, inferred: bool) -> list[Symbol]:
        return function_sizes(self._parameters(), self._result_type(), self._body())[not inferred]

    def _function(self) -> str:
        return function_text("run", self._parameters(), self._result_type(), self._body())

    def _needed(self, function: str) -> list[str]:
        """The definitions that `function` reaches. Each mentions only earlier ones."""
        needed, names = list[str](), words(function)
        for name, text in reversed(list(self.definitions.items())):
            if name in names:
                needed.insert(0, text)
                names |= words(text)
        return needed


def words(*texts: str) -> set[str]:
    return set(re.findall(r"\w+", " ".join(texts)))


def function_sizes(
    parameters: Sequence[Variable], result: str, body: Sequence[str]
) -> tuple[list[Symbol], list[Symbol]]:
    """The sizes that a call infers, and those that need a `size` parameter."""
    extents = {e for each in parameters for _, shape in leaves(each.type) for e in shape}
    names = words(result, *body, *(str(each.type) for each in parameters))
    inferred = [s for s in SIZES if any((e - Poly.of(s)).constant is not None for e in extents)]
    return inferred, [size for size in SIZES if size.name in names and size not in inferred]


def function_text(
    name: str, parameters: Sequence[Variable], result: str, body: Sequence[str]
) -> str:
    inferred, explicit = function_sizes(parameters, result, body)
    generics = f"<{', '.join(map(str, inferred))}>" if inferred else ""
    listed = [f"{size}: size" for size in explicit]
    listed += [f"{'mut ' * each.is_mutable}{each.name}: {each.type}" for each in parameters]
    head = f"fn {name}{generics}({', '.join(listed)}) -> {result} {{"
    return "\n".join([head, *(f"    {line}" for line in body), "}\n"])


def _tupled(texts: Iterable[str]) -> str:
    first, *others = texts
    return f"({', '.join([first, *others])})" if others else first
