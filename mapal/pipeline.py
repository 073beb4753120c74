"""The compiler's stages in order. Each is imported when it is needed, and runs on a deep stack."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from mapal.ir.program import Program
from mapal.source import Source
from mapal.stack import on_deep_stack

if TYPE_CHECKING:
    from mapal.frontend import Translation


def translate(source: Source, defines: Mapping[str, str]) -> Translation:
    """Source text to raw IR."""
    from mapal import frontend

    return on_deep_stack(lambda: frontend.translate(source, defines))


def optimise(program: Program) -> Program:
    from mapal.ir import rewrite

    return on_deep_stack(lambda: rewrite.optimise(program))


def to_cuda(
    program: Program,
    *,
    optimised: bool = True,
    module: str | None = None,
    main: bool = True,
    perf: bool = False,
    poison: bool = False,
) -> str:
    """Raw IR to the text of one `.cu` file. The module is named after the source by default."""
    from mapal.emit.names import module_name
    from mapal.emit.options import Options
    from mapal.emit.unit import emit_cuda

    name = module or module_name(Path(program.path).stem)
    options = Options(name, main=main, perf=perf, poison=poison)
    final = optimise(program) if optimised else program
    return on_deep_stack(lambda: emit_cuda(final, options))
