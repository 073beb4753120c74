"""A whole `.cu` file, from a verified program."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from mapal.emit.code import IDENTIFIER, string_literal
from mapal.emit.executable import main_definition
from mapal.emit.functions import emit_function
from mapal.emit.interface import interface_definitions
from mapal.emit.line_map import in_source_lines, resume_own_lines
from mapal.emit.module import Module
from mapal.emit.options import Options
from mapal.emit.runtime import select_runtime
from mapal.emit.skeletons import render_skeleton
from mapal.ir.analysis.placement import Role
from mapal.ir.analysis.plans import plan_program
from mapal.ir.program import Program
from mapal.ir.rewrite import make_explicit


@dataclass(frozen=True, slots=True)
class _Section:
    title: str
    definitions: Sequence[str]
    namespace: str = ""


def emit_module(program: Program, options: Options) -> Module:
    """The program's own definitions, with an account of what they do."""
    module = Module(plan_program(make_explicit(program)), options)
    names = {
        instance: module.names.fresh(f"{instance.function.name}_{instance.role.name.lower()}")
        for instance in module.plans.placement.instances
    }
    for instance, name in names.items():
        callee = emit_function(module, instance, name)
        module.callees[instance.function.name, instance.role] = callee
    return module


def emit_cuda(module: Module) -> str:
    program, options = module.plans.program, module.options
    runners = {e.name: module.callees[e.function, Role.ENTRY].name for e in program.entries}
    interface = interface_definitions(program, options.module, runners)
    main = main_definition(program, options) if options.main else ""
    called = _called_twins(module)
    code = "\n".join([*called, *module.kernels, *module.hosts])
    used = set(re.findall(r"\btables::(\w+)", code))
    tables = [text for name, text in module.tables.items() if name in used]
    code = "\n".join([*tables, code, *_instruments(options)])
    twins, kernels = (
        [in_source_lines(text, program.path) if options.debug else text for text in definitions]
        for definitions in (called, module.kernels)
    )
    # What only the interface and the executable need comes last, to keep the program near the top.
    runtime, needed_first = select_runtime(f"{code}\n{interface}\n{main}"), select_runtime(code)
    first = [text for names, text in runtime.pieces.items() if names in needed_first.pieces]
    last = [text for names, text in runtime.pieces.items() if names not in needed_first.pieces]
    text = render_skeleton(
        "unit.cu.jinja",
        origin=module.origin,
        module=options.module,
        debug=options.debug,
        includes=runtime.includes,
        source_path="source_path" in runtime.mentioned and string_literal(program.path),
        sections=(
            _Section("Runtime", first),
            _Section("Literals", tables, "tables"),
            _Section("Twins: the functions that kernels call", twins),
            _Section("Kernels", kernels, "kernels"),
            _Section("Host code", module.hosts),
            _Section("Runtime for the callers below", last),
        ),
        interface=interface,
        main=main,
    )
    return resume_own_lines(text, f"{options.module}.cu") if options.debug else text


def _called_twins(module: Module) -> list[str]:
    """A kernel may have written out a function instead of calling it."""
    mentioned, called = set(IDENTIFIER.findall("\n".join(module.kernels))), []
    for name, text in reversed(module.twins.items()):
        if name in mentioned:
            mentioned.update(IDENTIFIER.findall(text))
            called.append(text)
    return called[::-1]


def _instruments(options: Options) -> list[str]:
    """Names whose mere mention makes the runtime watch every launch."""
    wanted = {
        "finish_launch": options.debug,
        "Timeline": options.timed_calls > 0,
        "nvtxRangePushA": options.nvtx,
    }
    return [name for name, is_wanted in wanted.items() if is_wanted]
