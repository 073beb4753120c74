"""A whole `.cu` file, from a verified program."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import PurePath

from jinja2 import Environment, StrictUndefined

from mapal.emit.code import comment_line, string_literal
from mapal.emit.driver import driver_definitions
from mapal.emit.functions import emit_function
from mapal.emit.interface import interface_definitions
from mapal.emit.module import Module
from mapal.emit.options import Options
from mapal.emit.runtime import select_runtime
from mapal.ir.analysis.placement import Role
from mapal.ir.analysis.plans import plan_program
from mapal.ir.program import Program
from mapal.ir.rewrite import make_explicit


@dataclass(frozen=True, slots=True)
class _Section:
    title: str
    definitions: Sequence[str]
    namespace: str = ""


def emit_cuda(program: Program, options: Options) -> str:
    module = Module(plan_program(make_explicit(program)), options)
    names = {
        instance: module.names.fresh(f"{instance.function.name}_{instance.role.name.lower()}")
        for instance in module.plans.placement.instances
    }
    for instance, name in names.items():
        module.callees[instance.function.name, instance.role] = emit_function(
            module, instance, name
        )
    runners = {e.name: module.callees[e.function, Role.ENTRY].name for e in program.entries}
    interface = interface_definitions(program, options.module, runners)
    driver = driver_definitions(program, options.module) if options.main else ""
    code = "\n".join([*module.twins, *module.kernels, *module.hosts])
    used = set(re.findall(r"\btables::(\w+)", code))
    tables = [text for name, text in module.tables.items() if name in used]
    code = "\n".join([*tables, code])
    # What only the interface and the executable need comes last, to keep the program near the top.
    runtime, needed_first = select_runtime(f"{code}\n{interface}\n{driver}"), select_runtime(code)
    first = [text for names, text in runtime.pieces.items() if names in needed_first.pieces]
    last = [text for names, text in runtime.pieces.items() if names not in needed_first.pieces]
    skeleton = (resources.files("mapal.emit") / "unit.cu.jinja").read_text(encoding="utf-8")
    layout = Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    return layout.from_string(skeleton).render(
        origin=comment_line(f"Compiled by mapalc from {PurePath(program.path).name}."),
        module=options.module,
        includes=runtime.includes,
        source_path="source_path" in runtime.mentioned and string_literal(program.path),
        sections=(
            _Section("Runtime", first),
            _Section("Literals", tables, "tables"),
            _Section("Twins: the functions that kernels call", module.twins),
            _Section("Kernels", module.kernels, "kernels"),
            _Section("Host code", module.hosts),
            _Section("Runtime for the callers below", last),
        ),
        interface=interface,
        driver=driver,
    )
