"""Turns the accounts that the emitter kept into an explanation."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from mapal.emit.account import Account, Crossing, DeviceCopy, Event, Launch, Transfer
from mapal.emit.module import Module
from mapal.emit.size_guards import guards_of_buffers
from mapal.insight import amounts
from mapal.insight import explanation as told
from mapal.insight.checks import kept_checks
from mapal.insight.conditions import find_conditions
from mapal.insight.fusions import Fusions
from mapal.insight.naming import function_name
from mapal.insight.slowness import slow_in_a_kernel, slow_in_a_loop
from mapal.insight.surroundings import Surroundings, find_surroundings
from mapal.ir.analysis.placement import Instance, Place, Role, Step
from mapal.ir.analysis.storage import Buffer
from mapal.ir.analysis.traffic import plan_traffic
from mapal.ir.nodes import Call, Span, walk
from mapal.ir.printer import operation_text
from mapal.ir.program import Program

_CROSSINGS = {
    Crossing.READ_BACK: "the host waits, and reads {} back",
    Crossing.UPLOAD: "the host sends {} up",
    Crossing.TRAP_CHECK: "the host waits, and looks for a trap",
    Crossing.MIRROR: "the host waits, and works on a copy of each page that it touches",
    Crossing.WAIT: "the host waits for the device",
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
    return told.Explanation(
        raw.path,
        sorted(functions, key=lambda function: (not function.is_entry, function.line)),
        _distinct_checks(kept_checks(list(emitted))),
        _distinct_warnings(warnings),
    )


def _distinct_checks(checks: Iterable[told.Check]) -> list[told.Check]:
    """One that all the usual sizes meet is not told again for the huge ones."""
    listed = sorted(dict.fromkeys(checks), key=lambda check: (check.line, check.column))
    always = {(c.function, c.line, c.column) for c in listed if not c.only_if}
    return [c for c in listed if not (c.only_if_huge and (c.function, c.line, c.column) in always)]


def _distinct_warnings(warnings: Iterable[told.Slowness]) -> list[told.Slowness]:
    """One of a kind for each place: the last, as a read-back follows the look for a trap."""
    found: dict[tuple[int, int, str], told.Slowness] = {}
    for warning in warnings:
        other = found.get(key := (warning.line, warning.column, warning.kind), warning)
        shared = tuple(test for test in warning.only_if if test in other.only_if)
        found[key] = replace(warning, only_if=shared)
    return [found[key] for key in sorted(found)]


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
        groups: list[tuple[Step | None, list[Event]]] = []
        for event in account.events:
            if event is None or isinstance(event, Step):
                groups.append((event, []))
            else:
                groups[-1][1].append(event)
        steps = [self._step(*group) for group in groups]
        name, is_entry = self._function.name, self._instance.role is Role.ENTRY
        entries = (e.name for e in self._plans.program.entries if is_entry and e.function == name)
        return told.Function(
            next(entries, function_name(self._function)),
            is_entry,
            self._function.span.line,
            [step for step in steps if step.kernels or step.copies or step.crossings or step.calls],
            sorted({loop.span.line for loop in account.replayed}),
            self._arena(account),
        )

    def _step(self, step: Step | None, events: list[Event]) -> told.Step:
        around = self._surroundings[step.nodes[0]] if step else Surroundings()
        line, loops = step.nodes[0].span.line if step else None, around.loops
        shown = told.Step(line, [loop.line for loop in loops], around.only_if, around.is_huge)
        loop = loops[-1] if loops else self._callers_loop
        if step and step.is_kernel:
            self._describe_work(step, [e for e in events if isinstance(e, Launch)], shown)
        elif step and step.place is Place.HOST and isinstance(call := step.nodes[0], Call):
            if self._plans.work.of(call).uses_arrays:
                shown.calls = function_name(self._plans.program.functions[call.callee])
            if loop:
                self._callers_loops.setdefault(call.callee, loop)
        ending = step.nodes[-1].span if step else self._function.span
        for event in (event for event in events if isinstance(event, DeviceCopy | Transfer)):
            if isinstance(event, DeviceCopy):
                shown.copies.append(amounts.of_poly(event.elements))
            else:
                subject = f"`{event.subject}`" if event.subject else "a number"
                description = _CROSSINGS[event.kind].format(subject)
                shown.crossings.append(told.Crossing(event.kind, description))
            # A map that the host takes an element at a time has to put each in its place.
            if loop and not (isinstance(event, DeviceCopy) and self._fusions.is_map(loop)):
                self._warn(slow_in_a_loop(event, ending, loop), around)
        return shown

    def _warn(self, warnings: Iterable[told.Slowness], around: Surroundings, *tests: str) -> None:
        if not around.is_huge:
            only_if = (*around.notable_sizes, *tests)
            self.warnings += (replace(warning, only_if=only_if) for warning in warnings)

    def _describe_work(self, step: Step, launches: list[Launch], shown: told.Step) -> None:
        name, schedule = operation_text(step.nodes[0]), "The runtime chooses its launches."
        shown.kernels = [*map(_kernel, launches)] or [told.Kernel(name, schedule)]
        for launch in launches:
            warnings = slow_in_a_kernel(launch, step, self._function, self._plans)
            self._warn(warnings, self._surroundings[step.nodes[0]], *launch.only_if)
        shown.lines = sorted({node.span.line for node in walk(step.nodes)} - {0})
        shown.fused = self._fusions.within(step.nodes)
        flows = plan_traffic(step, self._plans.uses[self._function.name])
        shown.bytes = amounts.of_flows(flows)
        for flow in flows:
            memory = told.Memory(flow.value.name, str(flow.value.type), amounts.of_flows([flow]))
            (shown.writes if flow.is_written else shown.reads).append(memory)

    def _arena(self, account: Account) -> list[told.Slot]:
        storage = self._plans.storage[self._function.name]
        arms = {arm: test.text for arm, test in find_conditions(self._function.body).items()}
        tests = guards_of_buffers(arms, storage)

        def described(buffer: Buffer) -> str:
            name = storage.name(buffer)
            when = f" if {tests[buffer]}" if buffer in tests else ""
            return f"{f'{name}:' if name else 'a temporary'} {buffer.type}{when}"

        parts: list[tuple[told.Amount, list[str]]] = []
        for slot in account.slots:
            if slot.buffers:
                bytes_ = amounts.of_slot(buffer.type for buffer in slot.buffers)
                parts.append((bytes_, [*map(described, slot.buffers)]))
            else:
                is_record = "TrapRecord" in slot.bytes
                purpose = "the record of traps" if is_record else "the runtime's own data"
                parts.append((amounts.of_cxx(slot.bytes), [purpose]))
        if account.lent:
            largest = amounts.of_cxx(f"larger_of({', '.join(account.lent)})")
            parts.append((largest, ["the scratch of each kernel or callee"]))
        slots: list[told.Slot] = []
        for bytes_, holds in parts:
            slots.append(told.Slot(amounts.total(slot.bytes for slot in slots), bytes_, holds))
        return slots


def _kernel(launch: Launch) -> told.Kernel:
    named = launch.kernel, launch.schedule, launch.only_if
    if not launch.threads:  # the runtime chooses
        return told.Kernel(*named)
    blocks, shared = amounts.of_cxx(launch.blocks), amounts.of_cxx(launch.shared_bytes)
    threads = None if launch.may_have_fewer_threads else launch.threads
    return told.Kernel(*named, blocks, threads, launch.threads, shared)
