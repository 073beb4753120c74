"""Turns the accounts that the emitter kept into an explanation."""

from __future__ import annotations

from mapal.emit import account
from mapal.emit.account import Account, DeviceCopy, Launch, Transfer
from mapal.emit.module import Module
from mapal.insight import amounts
from mapal.insight import explanation as told
from mapal.insight.checks import kept_checks
from mapal.insight.fusions import Fusions
from mapal.insight.slowness import slow_in_a_kernel, slow_in_a_loop
from mapal.insight.surroundings import Surroundings, find_surroundings
from mapal.ir.analysis.placement import Instance, Place, Role, Step
from mapal.ir.analysis.traffic import plan_traffic
from mapal.ir.nodes import Call, Region, Span
from mapal.ir.printer import operation_text
from mapal.ir.program import Program
from mapal.ir.types import Type

_CROSSINGS = {
    account.Crossing.READ_BACK: "the host waits, and reads {} back",
    account.Crossing.UPLOAD: "the host sends {} up",
    account.Crossing.TRAP_CHECK: "the host waits, and looks for a trap",
    account.Crossing.MIRROR: "the host waits, and works on a copy of each page that it touches",
    account.Crossing.WAIT: "the host waits for the device",
}


def explain(raw: Program, module: Module) -> told.Explanation:
    """`module` is what was emitted for `raw`."""
    fusions, callers_loops = Fusions(raw), dict[str, Span]()
    functions, warnings = [], []
    for instance in reversed(module.accounts):  # callers first
        reader = _AccountReader(module, instance, fusions, callers_loops)
        function = reader.read(module.accounts[instance])
        if function.is_entry or function.steps:
            functions.append(function)
        warnings += reader.warnings
    emitted = dict.fromkeys(instance.function for instance in module.plans.placement.instances)
    checks = dict.fromkeys(kept_checks(list(emitted)))
    distinct = {(w.line, w.column, w.kind): w for w in warnings}  # of two waits, the read-back
    return told.Explanation(
        raw.path,
        sorted(functions, key=lambda function: (not function.is_entry, function.line)),
        sorted(checks, key=lambda check: (check.line, check.column)),
        [distinct[key] for key in sorted(distinct)],
    )


class _AccountReader:
    """`callers_loops` has a loop around a call of each function that is called in one."""

    def __init__(
        self, module: Module, instance: Instance, fusions: Fusions, callers_loops: dict[str, Span]
    ) -> None:
        self._plans, self._instance, self._function = module.plans, instance, instance.function
        self._fusions, self._callers_loops = fusions, callers_loops
        is_callee = instance.role is Role.HOST
        self._callers_loop = callers_loops.get(self._function.name) if is_callee else None
        self._surroundings = find_surroundings(self._function.body)
        self.warnings: list[told.Slowness] = []

    def read(self, account: Account) -> told.Function:
        groups: list[tuple[Step | None, list[Launch | Transfer | DeviceCopy]]] = []
        for event in account.events:
            if event is None or isinstance(event, Step):
                groups.append((event, []))
            else:
                groups[-1][1].append(event)
        steps = [self._step(*group) for group in groups]
        name, is_entry = self._function.name, self._instance.role is Role.ENTRY
        entries = (e.name for e in self._plans.program.entries if is_entry and e.function == name)
        return told.Function(
            next(entries, name),
            is_entry,
            self._function.span.line,
            [step for step in steps if step != told.Step(step.line, step.loops, step.only_if)],
            self._arena(account),
        )

    def _step(self, step: Step | None, events: list[Launch | Transfer | DeviceCopy]) -> told.Step:
        around = self._surroundings[step.nodes[0]] if step else Surroundings()
        span = step.nodes[0].span if step else self._function.span
        arms = (f"the guard on line {guard.line} takes this arm" for guard in around.guards)
        loops = [loop.line for loop in around.loops]
        shown = told.Step(span.line if step else None, loops, [*around.sizes, *arms])
        loop = around.loops[-1] if around.loops else self._callers_loop
        if step and step.is_kernel:
            self._describe_work(step, [e for e in events if isinstance(e, Launch)], shown)
        elif step and step.place is Place.HOST and isinstance(call := step.nodes[0], Call):
            shown.calls = call.callee if self._plans.work.of(call).uses_arrays else None
            if loop:
                self._callers_loops.setdefault(call.callee, loop)
        for event in (event for event in events if not isinstance(event, Launch)):
            if isinstance(event, DeviceCopy):
                shown.copies.append(amounts.of_poly(event.elements))
            else:
                subject = f"`{event.subject}`" if event.subject else "a number"
                description = _CROSSINGS[event.kind].format(subject)
                shown.crossings.append(told.Crossing(event.kind, description))
            ending = step.nodes[-1].span if step else span
            self.warnings += slow_in_a_loop(event, ending, loop) if loop else ()
        return shown

    def _describe_work(self, step: Step, launches: list[Launch], shown: told.Step) -> None:
        name, schedule = operation_text(step.nodes[0]), "The runtime chooses its launches."
        shown.kernels = [*map(_kernel, launches)] or [told.Kernel(name, schedule)]
        for launch in launches:
            self.warnings += slow_in_a_kernel(launch, step, self._function, self._plans)
        shown.lines = sorted({node.span.line for node in Region((), step.nodes, ()).walk()} - {0})
        shown.fused = self._fusions.within(step.nodes)
        flows = plan_traffic(step, self._plans.uses[self._function.name])
        shown.bytes = amounts.of_flows(flows)
        for flow in flows:
            memory = told.Memory(flow.value.name, str(flow.value.type), amounts.of_flows([flow]))
            (shown.writes if flow.is_written else shown.reads).append(memory)

    def _arena(self, account: Account) -> list[told.Slot]:
        storage = self._plans.storage[self._function.name]
        parts = [
            (slot.bytes, [_buffer(storage.name(b), b.type) for b in slot.buffers])
            for slot in account.slots
        ]
        if lent := list(dict.fromkeys(account.lent)):
            largest = lent[0] if len(lent) == 1 else f"larger_of({', '.join(lent)})"
            parts.append((largest, ["the scratch of each kernel or callee"]))
        slots: list[told.Slot] = []
        for bytes_, holds in parts:
            offset = amounts.total(slot.bytes for slot in slots)
            purpose = "the record of traps" if "TrapRecord" in bytes_ else "the runtime's own data"
            slots.append(told.Slot(offset, amounts.of_cxx(bytes_), holds or [purpose]))
        return slots


def _buffer(name: str, type_: Type) -> str:
    return f"{name}: {type_}" if name else f"a temporary {type_}"


def _kernel(launch: Launch) -> told.Kernel:
    if not launch.threads:  # the runtime chooses
        return told.Kernel(launch.kernel, launch.schedule)
    blocks, shared = amounts.of_cxx(launch.blocks), amounts.of_cxx(launch.shared_bytes)
    threads = None if launch.may_have_fewer_threads else launch.threads
    return told.Kernel(launch.kernel, launch.schedule, blocks, threads, launch.threads, shared)
