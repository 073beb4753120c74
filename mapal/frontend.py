"""From source text to the raw IR: parse, check, lower."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

from mapal.check.program import check_program
from mapal.diagnostics import CompileError, Diagnostic, SourceError
from mapal.ir.nodes import Span
from mapal.ir.program import Program
from mapal.lower.program import lower_program
from mapal.source import Source
from mapal.syntax.parser import parse


@dataclass(frozen=True, slots=True)
class Translation:
    program: Program
    warnings: tuple[str, ...]  # finished reports


def translate(source: Source, defines: Mapping[str, str] = MappingProxyType({})) -> Translation:
    """Raises `CompileError` if the program is wrong, and `BadDefine` if one of `defines` is."""
    try:
        checked, warnings = check_program(parse(source.text), defines)
        program = lower_program(checked, source)
    except SourceError as error:
        raise CompileError(error.diagnostic, source.path, source.lines) from None
    except RecursionError:
        message = "an expression, a type or a chain of definitions is nested too deeply"
        raise CompileError(Diagnostic(Span(1, 1), message), source.path, source.lines) from None
    return Translation(program, tuple(w.render(source.path, program.lines) for w in warnings))
