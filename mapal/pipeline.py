"""The compiler's stages in order. Each is imported when it is needed, and runs on a deep stack."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from mapal.emit.options import Options
from mapal.ir.program import Program
from mapal.source import Source
from mapal.stack import on_deep_stack

if TYPE_CHECKING:
    from mapal.emit.module import Module
    from mapal.frontend import Translation


def translate(source: Source, defines: Mapping[str, str]) -> Translation:
    """Source text to raw IR."""
    from mapal import frontend

    return on_deep_stack(lambda: frontend.translate(source, defines))


def optimise(program: Program, keep_checks: bool = False) -> Program:
    from mapal.ir import rewrite

    return on_deep_stack(lambda: rewrite.optimise(program, keep_checks))


def emit(program: Program, options: Options, optimised: bool = True) -> Module:
    """Raw IR to definitions in CUDA, with an account of what they do."""
    from mapal.emit.names import module_name
    from mapal.emit.unit import emit_module

    named = replace(options, module=options.module or module_name(Path(program.path).stem))
    final = optimise(program, keep_checks=options.debug) if optimised else program
    return on_deep_stack(lambda: emit_module(final, named))


def cuda_text(module: Module) -> str:
    from mapal.emit.unit import emit_cuda

    return on_deep_stack(lambda: emit_cuda(module))


def header_text(module: Module) -> str:
    from mapal.emit.header import emit_header

    return emit_header(module)


def to_cuda(
    program: Program,
    *,
    optimised: bool = True,
    module: str | None = None,
    main: bool = True,
    perf: bool = False,
    poison: bool = False,
    debug: bool = False,
) -> str:
    """Raw IR to the text of one `.cu` file."""
    options = Options(module or "", main=main, perf=perf, poison=poison, debug=debug)
    return cuda_text(emit(program, options, optimised))
