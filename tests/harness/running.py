"""Builds a program once, runs it on any arguments, and compares it with the oracle."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mapal import pipeline
from mapal.arguments.binding import bind, find_entry
from mapal.backends.executable import Executable
from mapal.backends.interpreted import Interpreter
from mapal.backends.protocol import Module
from mapal.ir.program import Port, Program
from mapal.ir.verify import verify
from mapal.oracle import Finished, Outcome
from mapal.source import Source, read_source
from tests.harness.compilers import TIME_LIMIT, strict_compiler


@dataclass(frozen=True, eq=False)
class Run:
    output: str
    outcome: Outcome

    @property
    def results(self) -> tuple[NDArray[Any], ...]:
        assert isinstance(self.outcome, Finished), self.outcome
        return self.outcome.results


@dataclass(frozen=True)
class Built:
    """A program on one backend."""

    program: Program  # the raw IR
    module: Module

    def run(self, entry: str = "main", *arguments: Any) -> Run:
        """Takes one argument for each port. Python's numbers and lists get the port's type."""
        found = find_entry(self.program, entry)
        arrays = [_array(*pair) for pair in zip(found.arguments, arguments, strict=True)]
        printed: list[str] = []
        outcome = self.module.call(bind(self.program, found, arrays), printed.append)
        return Run("".join(printed), outcome)

    def check(self, entry: str = "main", *arguments: Any) -> Run:
        """`run`, which must print, trap and give just what the oracle does on the raw IR."""
        actual = self.run(entry, *arguments)
        assert_same(actual, Built(self.program, Interpreter(self.program)).run(entry, *arguments))
        return actual


def raw_ir(source: str | Path | Program, defines: Mapping[str, str] | None = None) -> Program:
    """The verified IR of source text, of a file, or of a program built by hand."""
    if not isinstance(source, Program):
        text = read_source(source) if isinstance(source, Path) else Source("test.mapal", source)
        source = pipeline.translate(text, defines or {}).program
    verify(source)
    return source


def lowered(program: Program, optimised: bool) -> Program:
    """What the emitter would get, verified."""
    if optimised:
        program = pipeline.optimise(program)
        verify(program)
    return program


def build(backend: str, program: Program, optimised: bool, folder: Path) -> Built:
    """Unlike the `oracle` backend of the command, this one runs optimised IR if asked to."""
    final = lowered(program, optimised)
    if backend == "oracle":
        return Built(program, Interpreter(final))
    executable = strict_compiler(backend).build(pipeline.to_cuda(final, optimised=False), folder)
    return Built(program, Executable((str(executable),), TIME_LIMIT))


def assert_same(actual: Run, expected: Run) -> None:
    assert actual.output == expected.output
    if isinstance(expected.outcome, Finished):
        for pair in zip(actual.results, expected.results, strict=True):
            assert_same_bits(*pair)
    else:
        assert actual.outcome == expected.outcome


def assert_same_bits(actual: NDArray[Any], expected: NDArray[Any]) -> None:
    """Every NaN counts as the same value, and -0 differs from 0."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    bits = f"u{actual.itemsize}"
    differs = (actual.view(bits) != expected.view(bits)) & ~(np.isnan(actual) & np.isnan(expected))
    if differs.any():
        at = tuple(np.argwhere(differs)[0].tolist())
        raise AssertionError(
            f"{differs.sum()} of {differs.size} elements differ; "
            f"the first, at {at}, is {actual[at]!r} and should be {expected[at]!r}"
        )


def _array(port: Port, argument: Any) -> NDArray[Any]:
    is_typed = isinstance(argument, np.ndarray | np.generic)
    return np.asarray(argument, None if is_typed else port.type.scalar.dtype)
