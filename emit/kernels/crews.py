"""The kernel for crews, with a barrier between the operators that a block shares."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from mapal.emit import expressions
from mapal.emit.body import Body
from mapal.emit.code import Assign, Declare, bare, call
from mapal.emit.kernels.arms import Condition
from mapal.emit.kernels.elements import combine_lambda, element_type, fields, packed
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.kernels.pointwise import launch_or_fall_back
from mapal.emit.kernels.scatter import atomic_slots
from mapal.emit.schedules.crews import Crews, operator_extent
from mapal.ir import tuning
from mapal.ir.analysis.effects import Effect
from mapal.ir.analysis.placement import Step
from mapal.ir.analysis.storage import Move
from mapal.ir.nodes import Copy, Filter, Map, Node, Reduce, Region, Scatter, Sort, Value
from mapal.ir.poly import Poly


def launch_crews(host: Body, step: Step, schedule: Crews) -> None:
    """Rows that turn out to be short get a thread each after all."""
    kernel = _CrewKernel(host, step, schedule)
    extents = dict.fromkeys(host.size(operator_extent(node)) for node in schedule.operators)
    longest = call("longest", *extents)
    words = f"operator inside has {schedule.least} elements or more"
    is_long = Condition(f"{longest} >= {schedule.least}", f"an {words}", f"no {words}")
    is_known = all(operator_extent(node).constant is not None for node in schedule.operators)
    suits = [] if is_known else [is_long]
    threads = call("crew_threads", longest, str(schedule.share))
    launch_or_fall_back(host, step, schedule.nest, suits, lambda: _launch(kernel, threads))


def _launch(kernel: _CrewKernel, threads: str) -> None:
    blocks = kernel.write(threads)
    shared = call("longest", *dict.fromkeys(kernel.shared)) if kernel.shared else ""
    note = "A block for each element, whose threads share its operators."
    kernel.launch(blocks, tuning.CREW_MOST_THREADS, note=note, shared=shared, fewer_threads=threads)


class _CrewKernel(Kernel):
    rereads_results = True

    def __init__(self, host: Body, step: Step, schedule: Crews) -> None:
        super().__init__(host, step, "crews")
        self._nest, self._cell = schedule.nest, self.names.fresh("cell")
        self._operators = schedule.operators
        self.shared: list[str] = []  # the bytes that each operator claims

    def poison(self, array: Value) -> None:
        """One thread's poison could land on another's result."""

    @contextmanager
    def each_offset(self, count: Poly) -> Iterator[str]:
        at = self.names.fresh("at")
        with self.out.block(f"each_in_crew({bare(self.size(count))}, [&](int64_t {at})", ");"):
            yield at

    def move(self, move: Move) -> None:
        self.out.do("__syncthreads()")
        super().move(move)
        self.out.do("__syncthreads()")

    def write(self, threads: str) -> str:
        """Gives the number of blocks."""
        nest, cell, sizes = self._nest, self._cell, [self.size(a.extent) for a in self._nest.axes]
        total = expressions.product(sizes)
        rows = [self.routine.storage.buffers[v] for v in nest.body.results if v.is_array]
        with self.out.aside() as statements:
            for slot in self.slots(Region((), nest.axes[-1].nodes, ()), rows):
                self.take(slot)
            head = f"int64_t {cell} = blockIdx.x; {cell} < {total}; {cell} += gridDim.x"
            with self.out.block(f"for ({head})"):
                self.number_element(cell)
                self.locate(nest.axes, cell, "row")
                self.sequence([node for axis in nest.axes[:-1] for node in axis.nodes])
                counts = (self.size(value.type.count) for value in nest.body.results)
                offsets = [cell if count == "1" else f"{cell} * {count}" for count in counts]
                self.element(nest.body, nest.axes[-1].nodes, nest.arrays, offsets)
        frame = self.frame.bytes
        blocks = call("crews_for", total, threads, frame or "Bytes{0}")
        if frame:
            self.out.do(f"arena.take({self.parameter('Bytes', 'frame', frame)} * blockIdx.x)")
            self.host.frame.lend(f"({frame}) * {blocks}")
        self.out.add(*statements)
        return blocks

    def node(self, node: Node) -> None:
        if node not in self._operators:
            super().node(node)
            return
        self.out.do("__syncthreads()")
        if may_trap := Effect.TRAP in self.plans.effects.of(node):
            self.out.add(Declare("HeldTrap", held := self.names.fresh("held"), "{}"))
            self.out.do(f"traps.held = &{held}")
        match node:
            case Copy():
                super().node(node)
            case Sort():
                self._sort(node)
            case Map():
                with self._element(node) as (name, at):
                    for array, value in zip(node.results, node.body.results, strict=True):
                        self.store(self.text(array), at, self.text(value))
                self.out.do(call("each_in_crew", self.size(node.extent), name))
            case Reduce():
                self._reduce(node)
            case Scatter():
                self._scatter(node)
            case Filter():
                self._filter(node)
        self.give_up = "return"
        ending = f"if (crew_has_trapped(traps, {self._cell})) return"
        self.out.do(ending if may_trap else "__syncthreads()")

    @contextmanager
    def _element(self, node: Node, more: str = "", gives: str = "") -> Iterator[tuple[str, str]]:
        """A lambda that computes an element. Gives its name and its position."""
        name, at, region = self.names.fresh("element"), self.names.fresh("at"), node.regions[0]
        self.give_up, returns = ("return {}", f" -> {gives}") if gives else ("return", "")
        head = f"const auto {name} = [&]([[maybe_unused]] int64_t {at}{more}){returns}"
        with self.out.block(head, ";"):
            if self.plans.effects.of(node):
                self.number_element(at)
            self.let(region.params[0], f"int32_t({at})", "i")
            self.region(region)
            yield name, at

    def _sort(self, node: Sort) -> None:
        (numbers,), count = node.inputs, self.size(operator_extent(node))
        sorter = f"CrewSort<{numbers.type.scalar.cxx}, {str(node.gives_positions).lower()}>"
        self.frame.lend(call(f"{sorter}::scratch", count))
        self.shared.append(call("crew_shared", call(f"{sorter}::bytes", count)))
        self.out.do(call(f"{sorter}::run", "arena", *map(self.text, (numbers, node.result)), count))

    def _reduce(self, node: Reduce) -> None:
        with self._element(node, gives=element_type(node.results)) as (name, _):
            self.out.do(f"return {packed(self, node.element.results)}")
        first = call(element_type(node.results), packed(self, node.inputs))
        combine, root = combine_lambda(self, node.combine), self.names.fresh("root")
        tree = call("reduce_in_crew", first, self.size(node.extent), name, combine)
        self.out.add(Declare("const auto", root, tree))
        self.texts |= zip(node.results, fields(root, len(node.results)), strict=True)

    def _scatter(self, node: Scatter) -> None:
        join, slots = self.names.fresh("join"), self.size(node.results[0].type.shape[0])
        with self._element(node, f", auto {join}") as (name, _):
            self.out.do(call(join, *map(self.text, node.element.results)))
        size = sum(array.type.scalar.bytes for array in node.results)
        self.shared.append(shared := call("crew_shared", f"({bare(slots)} + 1ll) * {size}"))
        arrays = atomic_slots(self, node)
        self.out.do(call("scatter_in_crew", self.size(node.extent), slots, shared, name, *arrays))

    def _filter(self, node: Filter) -> None:
        (test, *values), (total, *arrays) = node.element.results, node.results
        type_ = element_type(values)
        value, store, at = map(self.names.fresh, ("value", "store", "at"))
        with self._element(node, f", {type_}& {value}", "bool") as (name, _):
            self.out.add(Assign(value, packed(self, values)))
            self.out.do(f"return {bare(self.text(test))}")
        with self.out.block(f"const auto {store} = [&](int64_t {at}, {type_} {value})", ";"):
            for array, field in zip(arrays, fields(value, len(arrays)), strict=True):
                self.store(self.text(array), at, field)
        self.hold(total, call(f"filter_in_crew<{type_}>", self.size(node.extent), name, store))
