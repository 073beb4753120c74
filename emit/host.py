"""Host code: scalars and control flow here, arrays on the device, and launches between them."""

from __future__ import annotations

from collections.abc import Sequence

from mapal.emit import expressions
from mapal.emit.account import Crossing, DeviceCopy
from mapal.emit.body import Body
from mapal.emit.code import Declare, Do, Let, bare, call
from mapal.emit.host_loops import HostLoops, distance
from mapal.emit.kernels import launch_step
from mapal.emit.kernels.bursts import burst_call, launch_burst
from mapal.emit.mirror import run_mirrored
from mapal.emit.routine import Routine
from mapal.emit.schedules.bursts import Burst, find_burst
from mapal.emit.size_guards import guards_of_arms, guards_of_buffers
from mapal.emit.timeline import announce_step
from mapal.ir import nodes
from mapal.ir.analysis.arena import plan_host_arena
from mapal.ir.analysis.placement import Instance, Place, Role, Step
from mapal.ir.analysis.storage import Move
from mapal.ir.nodes import Region, Value
from mapal.ir.poly import Poly


class HostBody(Body):
    role = Role.HOST

    def __init__(self, routine: Routine, instance: Instance) -> None:
        super().__init__(routine)
        self._instance = instance
        self.module.accounts[instance] = self.account
        self._steps = self.plans.placement.steps[instance]
        self._guards = guards_of_arms(routine.function.body, self.size)
        self.frame.guards = guards_of_buffers(self._guards, routine.storage)
        self._literals: dict[Value, tuple[str, tuple[str, ...]]] = {}  # data, and offsets in it
        self._loops = HostLoops(self)

    def load(self, pointer: str, offset: str) -> str:
        name = self.names.fresh("element")
        address = expressions.shifted(pointer, offset)
        self.out.add(Declare("const auto", name, call("read_back", "ctx", address)))
        self.account.crosses(Crossing.READ_BACK)
        return name

    def store(self, pointer: str, offset: str, value: str) -> None:
        self.out.do(call("write_to_device", "ctx", expressions.shifted(pointer, offset), value))
        self.account.crosses(Crossing.UPLOAD)

    def copy(self, target: str, source: str, count: Poly) -> None:
        self.out.do(call("copy_on_device", "ctx", target, source, self.size(count)))
        self.account.events.append(DeviceCopy(count))

    def move(self, move: Move) -> None:
        pointers = self.pointers[move.target], self.pointers[move.source]
        self.out.do(self._loops.swaps.get(move) or call("swap_buffers", *pointers))

    def poison(self, array: Value) -> None:
        self.out.do(call("poison_on_device", "ctx", self.text(array), self.size(array.type.count)))

    def table(self, node: nodes.Table) -> str:
        return call("table_address", self.module.table(node, on_device=True))

    def node(self, node: nodes.Node) -> None:
        """The host reads a literal from a copy of its own."""
        if isinstance(node, nodes.Table):
            self._literals[node.result] = self.module.table(node, on_device=False), ()
        elif isinstance(node, nodes.Index) and node.array in self._literals:
            data, offsets = self._literals[node.array]
            offsets += (self.offset(node.array, [self.atom(index) for index in node.indices]),)
            if not node.result.is_array:
                self.define(node.result, f"{data}[{' + '.join(offsets)}]")
                return
            self._literals[node.result] = data, offsets
        elif isinstance(node, nodes.Time):
            self.account.crosses(Crossing.WAIT)
        if not isinstance(node, nodes.Loop | nodes.Fold):
            if node not in self._loops.spared:
                super().node(node)
        elif burst := self._burst_of(node):
            self._in_bursts(node, burst)
        else:
            with self._loops.around(node):
                super().node(node)

    def _burst_of(self, loop: nodes.Node) -> Burst | None:
        """It must have one kernel, whose scalars the host has or a kernel before the loop gives."""
        is_wide = self.plans.work.of(loop).is_wide
        burst = find_burst(loop, self.routine.function, self.plans) if is_wide else None
        steps = self._steps.get(burst.repetition.region, ()) if burst else ()
        return burst if sum(step.is_kernel for step in steps) == 1 else None

    def _in_bursts(self, loop: nodes.Node, burst: Burst) -> None:
        repetition, (left, each) = burst.repetition, map(self.names.fresh, ("left", "each"))
        (step,) = (step for step in self._steps[repetition.region] if step.is_kernel)
        total = distance(self, repetition.counter) if repetition.counter else self.size(loop.extent)
        self.out.add(Let("int", each, burst_call(self, burst, "passes")))
        only_if = self.account.only_if
        head = f"for (int64_t {left} = {bare(total)}; {left} > 0; {left} -= {each})"
        with self._loops.around(loop, call("ceil_div", total, each)), self.out.block(head):
            self._open_pass(loop.body)
            self.sequence(repetition.sums)
            self._enter(step)
            self.begin(repetition.stencil)
            with self.out.block(f"if ({each} > 1)"), only_if("the grid is not long and thin"):
                launch_burst(self, step, burst, f"int({left} < {each} ? {left} : {each})")
            with self.out.block("else"), only_if("the grid is too thin to fill those windows"):
                launch_step(self, step)
            for region in dict.fromkeys((repetition.region, loop.body)):
                self._moves(region)

    def _open_pass(self, region: Region) -> None:
        if region in self._loops.openings:
            self.out.do(self._loops.openings[region])

    def run(self, outputs: Sequence[str]) -> None:
        """The whole function. Results are built in the caller's buffers wherever they can be."""
        routine, body = self.routine, self.routine.function.body
        is_entry = self._instance.role is Role.ENTRY
        results = [
            (value, output)
            for value, output in zip(body.results, outputs, strict=False)
            if value.is_array or is_entry
        ]
        homes = {routine.storage.buffers.get(value, value): output for value, output in results}
        plan = plan_host_arena(body, self._steps, routine.storage, routine.uses, homes)
        for buffer in plan.supplied:
            self.pointers[buffer] = homes[buffer]
            if any(buffer in group for group in plan.swapped):
                name = self.names.fresh(routine.storage.name(buffer), "buffer")
                self.pointers[buffer] = name
                self.out.add(Let(f"{buffer.type.scalar.cxx}*", name, homes[buffer]))
        for slot in plan.slots:
            self.take(slot)
        self.region(body)
        self._enter(None)
        # A result that was lent its caller's buffer goes last: another may be in there now.
        results.sort(key=lambda pair: routine.storage.buffers.get(pair[0]) in plan.supplied)
        for value, output in results:
            self._deliver(value, output)
        if is_entry:
            self._place_trap_record()

    def _place_trap_record(self) -> None:
        """It is taken last, to come first in the arena, where no entry point puts anything else."""
        traps = self.plans.traps
        if self._instance not in traps.with_record and not (traps.with_record and self.frame.bytes):
            return
        record = f"arena.take<TrapRecord>({self.frame.set_aside('bytes_of<TrapRecord>()')})"
        if self._instance in traps.with_record:
            record = call(
                "clear_traps", "ctx", record, str(self._instance in traps.recording).lower()
            )
        self.prologue.insert(0, Do(record))

    def _deliver(self, value: Value, output: str) -> None:
        pointer = self.text(value) if value.is_array else self.pointers.get(value)
        if pointer is None or (pointer != output and not value.is_array and value in self.texts):
            self.store(output, "0", self.text(value))
        elif pointer != output:
            self.copy(output, pointer, value.type.count)

    def enclose_as_entry(self, scratch: str | None) -> None:
        """An entry point makes the call's one allocation, and leaves no trap unreported."""
        if scratch:
            bytes_ = call(scratch, *self.routine.sizes.values())
            arena = Declare("Arena", "arena", call("reserve_arena", "ctx", bytes_))
            self.out.statements.insert(0, arena)
        if self._instance in self.plans.traps.recording:
            self._settle_traps()
        if not self.routine.function.body.results:
            self.out.do("wait_for_device(ctx)")
            self.account.crosses(Crossing.WAIT)
        if self.module.options.perf:
            self.out.do("report_total_time(ctx)")

    def region(self, region: Region, but_last: bool = False) -> None:
        steps, guard = self._steps[region], self._guards.get(region, self.frame.guard)
        outer, self.frame.guard = self.frame.guard, guard
        self._open_pass(region)
        for step in steps:
            self._enter(step)
            if step in self.plans.traps.settle_before:
                self._settle_traps()
            if but_last and step is steps[-1]:
                break
            if step.place in (Place.HOST, Place.GRID) and len(step.nodes) == 1:
                self.begin(step.nodes[0])
            else:
                self.quote(step.nodes[0])
            if step.is_kernel:
                self._kernel(step)
            elif step.place is Place.SERIAL:
                run_mirrored(self, *step.nodes)
                self.account.crosses(Crossing.MIRROR)
            else:
                self.node(step.nodes[0])
        self.frame.guard = outer

    def runs_last_node(self, region: Region) -> bool:
        return all(step.place is Place.HOST for step in self._steps[region][-1:])

    def _enter(self, step: Step | None) -> None:
        """What is written next is for `step`, or with none for the function's results."""
        self.account.events.append(step)
        if self.module.options.timed_calls:
            announce_step(self, step)

    def _settle_traps(self) -> None:
        self.out.do("settle_traps(ctx)")
        self.account.crosses(Crossing.TRAP_CHECK)

    def _kernel(self, step: Step) -> None:
        launch_step(self, step)
        if step in self.plans.traps.settle_after:
            self._settle_traps()
        for value in step.fetched:
            self.hold(value, call("read_back", "ctx", self.pointers[value]))
            self.account.crosses(Crossing.READ_BACK, value.name)
