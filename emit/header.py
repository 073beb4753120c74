"""The header that declares a unit's C interface, to C and to C++."""

from __future__ import annotations

from mapal.emit.account import Crossing, Event, Transfer
from mapal.emit.code import comment_line, print_declaration
from mapal.emit.interface import declaration_of, synopsis
from mapal.emit.module import Module
from mapal.emit.skeletons import render_skeleton
from mapal.ir.analysis.placement import Place, Role, Step
from mapal.ir.nodes import Call


def emit_header(module: Module) -> str:
    program, name = module.plans.program, module.options.module
    waiting = _waiting(module)
    functions = []
    for entry in program.entries:
        waits = (entry.function, Role.ENTRY) in waiting
        comments = [
            synopsis(entry),
            *(f"`{size}` must be {value}." for size, value in entry.pinned.items()),
            "It may wait for the stream." if waits else "Once warm, it never waits for the stream.",
        ]
        lines = [*map(comment_line, comments), print_declaration(declaration_of(entry, name))]
        functions.append("\n".join(lines))
    return render_skeleton(
        "unit.h.jinja",
        origin=module.origin,
        module=name,
        functions=functions,
    )


def _waiting(module: Module) -> set[tuple[str, Role]]:
    """The host functions that wait for the device, themselves or in a callee."""
    found: set[tuple[str, Role]] = set()

    def waits(event: Step | Event | None) -> bool:
        match event:
            case Transfer(kind):
                return kind is not Crossing.UPLOAD
            case Step(Place.HOST, (Call(callee=callee),)):
                return (callee, Role.HOST) in found
        return False

    waits_for_each_launch = module.options.perf or module.options.debug
    for instance, account in module.accounts.items():  # callees first
        if waits_for_each_launch or any(map(waits, account.events)):
            found.add((instance.function.name, instance.role))
    return found
