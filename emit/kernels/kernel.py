"""What all kernels share: their parameters, their guard against earlier traps, their launch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from mapal.emit import expressions
from mapal.emit.account import Launch
from mapal.emit.body import Body
from mapal.emit.code import (
    Declare,
    Definition,
    Let,
    Parameter,
    bare,
    call,
    names_used,
    string_literal,
)
from mapal.emit.kernels.lookahead import fold_with_lookahead
from mapal.emit.schedules.addresses import Addresses
from mapal.emit.schedules.nest import Axis, Nest
from mapal.emit.serial import DeviceBody
from mapal.ir import tuning
from mapal.ir.analysis.placement import Place, Step
from mapal.ir.nodes import Fold, Node, Region, Value
from mapal.ir.poly import Poly, Symbol

MOST_PARAMETERS = 500  # every version of CUDA can pass 4 KiB to a kernel


@dataclass(frozen=True, slots=True)
class Variants:
    """A kernel that is a template. The first test that holds on the host gives its argument."""

    parameter: str
    arguments: Mapping[str, str]
    otherwise: str

    def choice(self, kernel: str) -> str:
        tests = (f"{test} ? &{kernel}<{argument}> : " for test, argument in self.arguments.items())
        return f"{''.join(tests)}&{kernel}<{self.otherwise}>"


class Kernel(DeviceBody):
    """Everything that the step could need is offered as a parameter, and the unused are dropped."""

    rereads_results = False  # whether one thread of a parallel kernel reads what another wrote

    def __init__(
        self, host: Body, step: Step, kind: str, suffix: str = "", follows_trap: bool = False
    ) -> None:
        super().__init__(host.routine)
        self.host, self.step = host, step
        self.has_traps = self.routine.takes_traps(self.plans.effects.of(*step.nodes))
        self.cells: dict[Value, str] = {}  # where the scalar outputs go
        self.staged: dict[Node, str] = {}  # reads that the schedule has made already
        self.row_divisions: set[Node] = set()  # of many elements by one divisor
        self.lanes: Value | None = None  # the index in which neighbouring threads differ
        self.lookahead_bytes = tuning.LOOKAHEAD_BYTES
        self.proviso = ""  # a variable that a failed check clears, so that nothing is read
        self.quoted_line = step.nodes[0].span.line  # it stands above the kernel
        self._offered: list[tuple[Parameter, str]] = []
        label = next((value.name for value in step.outputs if value.name), kind)
        self._name = f"{self.routine.function.name}_{label}_{suffix}"
        if follows_trap or step in self.plans.traps.guarded:
            self.out.do("if (traps.earlier_launch_failed()) return")
        self._bind_outputs()
        self._bind_inputs()
        self._offered += [(Parameter("int64_t", n), n) for n in self.routine.sizes.values()]
        self._offered += [(Parameter("Arena", "arena"), "arena")]
        self._offered += [(Parameter("Traps", "traps"), "next_traps(ctx)")]

    def parameter(self, type_: str, wish: str, argument: str) -> str:
        if type_.endswith("*") and self.step.place is Place.GRID and not self.rereads_results:
            type_ += " __restrict__"
        name = self.names.fresh(wish)
        self._offered.append((Parameter(type_, name), argument))
        return name

    def _bind_outputs(self) -> None:
        """The host's buffers that the step writes: its outputs, and arrays that it uses up."""
        for buffer in self.routine.storage.written_in(Region((), self.step.nodes, ())):
            if buffer in self.host.pointers:
                wish = self.routine.storage.name(buffer) or "out"
                self.pointers[buffer] = self._pointer(buffer, wish, is_written=True)
        for value in self.step.outputs:
            if not value.is_array:
                self.cells[value] = self._pointer(value, f"{value.name}_out", is_written=True)

    def _bind_inputs(self) -> None:
        for value in self.routine.uses.read_from_outside(self.step.nodes):
            if self.routine.storage.buffers.get(value) in self.pointers:
                continue
            if value.is_array or value in self.host.texts:
                scalar, wish = value.type.scalar, value.name or "input"
                type_ = self.pointer_type(scalar) if value.is_array else scalar.cxx
                self.texts[value] = self.parameter(type_, wish, self.host.text(value))
            else:
                self.let(value, f"*{self._pointer(value, f'{value.name}_cell', is_written=False)}")

    def _pointer(self, buffer: Value, wish: str, is_written: bool) -> str:
        type_ = self.pointer_type(buffer.type.scalar, is_written)
        return self.parameter(type_, wish, self.host.pointers[buffer])

    def node(self, node: Node) -> None:
        if node in self.row_divisions:
            self.define(node.result, call("divide_row", *map(self.text, node.inputs)))
        elif node not in self.staged:
            if not (isinstance(node, Fold) and fold_with_lookahead(self, node)):
                super().node(node)
        elif self.staged[node].isidentifier():
            self.texts[node.result] = self.staged[node]
        else:
            self.define(node.result, self.staged[node])

    def load(self, pointer: str, offset: str) -> str:
        if self.proviso:
            return call("read_if", self.proviso, pointer, offset)
        return super().load(pointer, offset)

    def trap(self, condition: str, trap: str) -> None:
        if self.proviso:
            self.out.do(f"{self.proviso} &= !({bare(condition)})")
        else:
            super().trap(condition, trap)

    @cached_property
    def addresses(self) -> Addresses:
        return Addresses(self.step.nodes[0], self.host.routine.function, self.plans)

    def address(self, offset: Poly, type_: str = "int64_t") -> str:
        """An offset or stride from a schedule."""
        values = self.plans.bounds[self.routine.function.name].values

        def name(symbol: Symbol) -> str:
            return self.routine.sizes.get(symbol) or call(type_, self.text(values[symbol]))

        return expressions.size(offset, name, self.routine.divisions)

    def locate(self, axes: Sequence[Axis], number: str, wish: str) -> None:
        """Gives the axes the indices of their element of that `number`."""
        indices = expressions.coordinates(number, [self.size(axis.extent) for axis in axes])
        for axis, index in zip(axes, indices, strict=True):
            self.let(axis.index, f"int32_t({index})", wish)

    def allocate_cell(self, nest: Nest) -> None:
        """For the arrays that a cell makes, but for its results, which have their places."""
        rows = [self.routine.storage.buffers[v] for v in nest.body.results if v.is_array]
        self.allocate(Region((), nest.body.nodes, ()), rows)

    def finish_cell(self, nest: Nest, nodes: Sequence[Node], number: str) -> None:
        """Computes the last `nodes` of the cell of that `number`, and stores its results."""
        offsets = [
            f"{number} * {self.size(value.type.count)}" if value.is_array else number
            for value in nest.body.results
        ]
        self.element(nest.body, nodes, nest.arrays, offsets)

    def give_results(self, values: Sequence[str]) -> None:
        """Thread 0 has the scalars that the step's one node gives."""
        with self.out.block("if (threadIdx.x == 0)"):
            for cell, value in zip(self.cells.values(), values, strict=True):
                self.store(cell, "0", value)

    def number_element(self, number: str) -> None:
        """Tells the trap record where in program order the thread is."""
        if self.has_traps:
            self.out.do(f"traps.element = {number}")

    def _spill(self, offered: list[tuple[Parameter, str]]) -> list[tuple[Parameter, str]]:
        """Passes the scalars and pointers through device memory, and gives what is left to pass."""
        host, kept = self.host, [pair for pair in offered if pair[0].type[0].isupper()]
        spilt = [pair for pair in offered if pair not in kept]
        words, on_host = self.names.fresh("spilt"), host.names.fresh("spilt")
        bytes_ = host.frame.set_aside(f"bytes_of<uint64_t>({len(spilt)})")
        host.prologue.insert(0, Declare("uint64_t*", on_host, f"arena.take<uint64_t>({bytes_})"))
        types = [parameter.type.removesuffix(" __restrict__") for parameter, _ in spilt]
        values = (call(f"to_word<{t}>", text) for t, (_, text) in zip(types, spilt, strict=True))
        host.out.do(call("spill_arguments", "ctx", on_host, f"{{{', '.join(values)}}}"))
        self.out.statements[:0] = [
            Let(type_, parameter.name, f"from_word<{type_}>({words}[{k}])")
            for k, (type_, (parameter, _)) in enumerate(zip(types, spilt, strict=True))
        ]
        return [(Parameter("const uint64_t*", words), on_host), *kept]

    def launch(
        self,
        blocks: str,
        threads: int,
        resident: int = 0,
        note: str = "",
        shared: str = "",
        fewer_threads: str = "",
        variants: Variants | None = None,
    ) -> None:
        """`resident` blocks must fit on a multiprocessor together, which caps their registers.

        `note` describes the schedule, and `shared` is the bytes of dynamic shared memory. The host
        may choose `fewer_threads`, and one of the `variants`.
        """
        bounds = f"{threads}, {resident}" if resident else threads
        template = f"template <{variants.parameter}>\n" if variants else ""
        head = f"{template}__global__ void __launch_bounds__({bounds})"
        name, arguments = self.finish(head, note)
        shape = blocks, threads, bool(fewer_threads), shared
        self.host.account.events.append(
            Launch(name, note, *shape, self.lanes, frozenset(self.staged))
        )
        block, function = fewer_threads or str(threads), f"kernels::{name}"
        function = variants.choice(function) if variants else function
        block = call("BlockShape", block, shared) if shared else block
        launch = (string_literal(name), function, blocks, block)
        self.host.out.do(call("launch_kernel", "ctx", *launch, *arguments))

    def finish(self, head: str, note: str, *first: Parameter) -> tuple[str, list[str]]:
        """Defines the kernel. Gives its name, and arguments for the parameters after `first`."""
        used = names_used(self.out.statements)
        offered = [pair for pair in self._offered if pair[0].name in used]
        if len(offered) > MOST_PARAMETERS:
            offered = self._spill(offered)
        span = self.step.nodes[0].span
        definition = Definition(
            head,
            self._name,
            (*first, *(parameter for parameter, _ in offered)),
            self.out.statements,
            tuple(filter(None, (self.module.quote(span) if span.line else "", note))),
        )
        name = self.module.kernel(definition, self.names.given.union(self.routine.sizes.values()))
        return name, [text for _, text in offered]
