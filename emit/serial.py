"""Code in which one thread does everything, maps included. It is the path that always works."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from mapal.emit import expressions, orders
from mapal.emit.body import Body
from mapal.emit.code import Assign, Declare, Let, bare, call
from mapal.ir import nodes, tuning
from mapal.ir.analysis.arena import plan_thread_arena
from mapal.ir.analysis.placement import Role
from mapal.ir.analysis.storage import Buffer, Move
from mapal.ir.analysis.work import estimated_bytes
from mapal.ir.nodes import Node, Region, Value
from mapal.ir.poly import Poly

_POISON = 113  # every type holds it, and a program is unlikely to compute it


class SerialBody(Body):
    def node(self, node: Node) -> None:
        match node:
            case nodes.Map():
                with self.counting(node.body.params[0], node.extent, "i") as index:
                    offsets = [self.offset(result, [index]) for result in node.results]
                    self.element(node.body, node.body.nodes, node.results, offsets)
            case nodes.Reduce():
                orders.reduce_serially(self, node)
            case nodes.Scan():
                orders.scan_serially(self, node)
            case nodes.Filter():
                orders.filter_serially(self, node)
            case nodes.Scatter():
                orders.scatter_serially(self, node)
            case nodes.MmaSum():
                orders.sum_products(self, node)
            case nodes.Sort(inputs=(numbers,)):
                self.sort(f"{'arg' * node.gives_positions}sort_serially", numbers, node.result)
            case _:
                super().node(node)

    def element(
        self, body: Region, work: Sequence[Node], arrays: Sequence[Value], offsets: Sequence[str]
    ) -> None:
        """Computes the results of a map's body, each into its array at its offset."""
        places = list(zip(body.results, map(self.text, arrays), offsets, strict=True))
        for value, array, offset in places:
            if value.is_array:
                row = self.names.fresh(value.name, "row")
                type_ = self.pointer_type(value.type.scalar, is_written=True)
                self.out.add(Let(type_, row, expressions.shifted(array, offset)))
                self.pointers[self.routine.storage.buffers[value]] = row
        self.sequence(work)
        for value, array, offset in places:
            if not value.is_array:
                self.store(array, offset, self.text(value))

    def sort(self, function: str, numbers: Value, result: Value) -> None:
        count = self.size(numbers.type.count)
        self.out.do(call(function, self.text(numbers), self.text(result), count))

    @contextmanager
    def each_offset(self, count: Poly) -> Iterator[str]:
        at = self.names.fresh("at")
        with self.out.block(f"for (int64_t {at} = 0; {at} < {bare(self.size(count))}; ++{at})"):
            yield at

    def copy(self, target: str, source: str, count: Poly) -> None:
        with self.each_offset(count) as at:
            self.store(target, at, self.load(source, at))

    def move(self, move: Move) -> None:
        target, source = self.pointers[move.target], self.pointers[move.source]
        if not move.is_exchange:
            self.copy(target, source, move.target.type.count)
            return
        with self.each_offset(move.target.type.count) as at:
            held = self.names.fresh("held")
            self.out.add(Let(move.target.type.scalar.cxx, held, self.load(target, at)))
            self.store(target, at, self.load(source, at))
            self.store(source, at, held)

    def poison(self, array: Value) -> None:
        with self.each_offset(array.type.count) as at:
            scalar = array.type.scalar
            poison = expressions.literal(scalar, scalar.dtype.type(_POISON))
            self.store(self.text(array), at, poison)

    def slots(
        self, region: Region, supplied: Collection[Buffer] = ()
    ) -> Sequence[Sequence[Buffer]]:
        """The buffers that `region` needs beyond those that have a pointer already."""
        routine = self.routine
        own = set(routine.storage.written_in(region)).difference(self.pointers, supplied)
        return plan_thread_arena(region, routine.storage, routine.uses, own).slots


class DeviceBody(SerialBody):
    """In a kernel or a twin. A thread that traps records it and gives up its element."""

    role = Role.DEVICE
    give_up = "return"
    has_traps = False

    def load(self, pointer: str, offset: str) -> str:
        return f"{pointer}[{bare(offset)}]"

    def store(self, pointer: str, offset: str, value: str) -> None:
        self.out.add(Assign(self.load(pointer, offset), value))

    def table(self, node: nodes.Table) -> str:
        return self.module.table(node, on_device=True)

    def trap(self, condition: str, trap: str) -> None:
        with self.out.block(f"if ({bare(condition)})"):
            self.out.do(f"traps.record({trap})")
            self.out.do(self.give_up)

    def invoke(self, text: str, services: Sequence[str]) -> None:
        self.out.do(f"if (!{text}) {self.give_up}" if "traps" in services else text)

    def start_unbounded_pass(self) -> None:
        if self.has_traps and self.plans.traps.polled:
            self.out.do(f"if (traps.should_give_up()) {self.give_up}")
        else:
            super().start_unbounded_pass()

    def allocate(self, region: Region, supplied: Collection[Buffer] = ()) -> None:
        """Small arrays are local variables, and the rest are slots of the thread's arena."""
        room = tuning.LOCAL_ARRAY_BYTES
        for slot in self.slots(region, supplied):
            large = []
            for buffer in slot:
                count = buffer.type.count.constant
                if count is None or estimated_bytes(buffer) > room:
                    large.append(buffer)
                    continue
                room -= estimated_bytes(buffer)
                name = self.names.fresh(self.routine.storage.name(buffer), "local")
                self.pointers[buffer] = name
                self.out.add(Declare(buffer.type.scalar.cxx, name, "{}", f"[{max(count, 1)}]"))
            if large:
                self.take(large)
