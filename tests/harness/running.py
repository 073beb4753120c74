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
from mapal.backends.protocol import Module, Run
from mapal.ir.program import Port, Program
from mapal.ir.verify import verify
from mapal.source import Source, read_source
from mapal.verify.differences import array_difference, run_difference
from tests.harness.compilers import TIME_LIMIT, emulator_of_executables, strict_compiler


@dataclass(frozen=True)
class Built:
    """A program on one backend."""

    program: Program  # the raw IR
    module: Module

    def run(self, entry: str = "main", *arguments: Any) -> Run:
        """Takes one argument for each port. Python's numbers and lists get the port's type."""
        found = find_entry(self.program, entry)
        arrays = [_array(*pair) for pair in zip(found.arguments, arguments, strict=True)]
        return Run.of(self.module, bind(self.program, found, arrays))

    def check(self, entry: str = "main", *arguments: Any) -> Run:
        """`run`, which must print, trap and give just what the oracle does on the raw IR."""
        actual = self.run(entry, *arguments)
        expected = Built(self.program, Interpreter(self.program)).run(entry, *arguments)
        assert run_difference(find_entry(self.program, entry), actual, expected) is None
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
    compiler = emulator_of_executables() if backend == "emu" else strict_compiler(backend)
    executable = compiler.build(pipeline.to_cuda(final, optimised=False), folder)
    return Built(program, Executable((str(executable),), TIME_LIMIT))


def assert_same_bits(actual: NDArray[Any], expected: NDArray[Any]) -> None:
    assert array_difference("result", actual, expected) is None


def _array(port: Port, argument: Any) -> NDArray[Any]:
    is_typed = isinstance(argument, np.ndarray | np.generic)
    return np.asarray(argument, None if is_typed else port.type.scalar.dtype)
