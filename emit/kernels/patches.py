"""A nest of maps with a block for each box of results, which reads windows in shared memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mapal.emit import expressions
from mapal.emit.body import Body
from mapal.emit.code import Assign, Declare, call
from mapal.emit.kernels.elements import packed
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.schedules.neighbours import Neighbour
from mapal.emit.schedules.patches import Patched, Window
from mapal.ir import tuning
from mapal.ir.analysis.placement import Step
from mapal.ir.nodes import Fold, Node, Value


def launch_patches(host: Body, step: Step, schedule: Patched) -> None:
    if len(schedule.boxes) == 1:
        _launch(host, step, schedule, schedule.boxes[0][1])
        return
    failed: list[str] = []
    for narrow, box in schedule.boxes:
        head, tests = "else " * bool(failed), [*failed]
        if narrow is not None:
            extent, most = schedule.extents[narrow], tuning.PATCH_NARROW_EXTENT
            head += f"if ({host.size(extent)} <= {most})"
            tests.append(f"{extent} <= {most}")
            failed.append(f"{extent} > {most}")
        with host.out.block(head.strip()), host.account.only_if(" && ".join(tests)):
            _launch(host, step, schedule, box)


def _launch(host: Body, step: Step, schedule: Patched, box: Sequence[int]) -> None:
    kernel = _PatchKernel(host, step, schedule, box)
    kernel.write()
    patches = [(n + size - 1).quotient(size) for n, size in zip(schedule.extents, box, strict=True)]
    blocks = expressions.product([*map(kernel.size, patches + [a.extent for a in schedule.batch])])
    note = f"A block for each {' x '.join(map(str, box))} results, through shared memory."
    kernel.launch(blocks, tuning.BLOCK_THREADS, note=note)


def _padded(texts: Sequence[str], filler: str) -> list[str]:
    """The runtime always has three axes."""
    return [*[filler] * (3 - len(texts)), *texts]


class _PatchKernel(Kernel):
    def __init__(self, host: Body, step: Step, schedule: Patched, box: Sequence[int]) -> None:
        super().__init__(host, step, "patches")
        self._schedule, self._box = schedule, box
        self._absent = 3 - len(box)
        self._patch, self._spot = self.names.fresh("patch"), self.names.fresh("spot")
        self._reads: dict[Node, tuple[str, Window, Neighbour]] = {}

    def write(self) -> None:
        schedule, nest, patch = self._schedule, self._schedule.nest, self._patch
        shape = _padded([*map(str, self._box)], "1")
        extents = _padded([*map(self.size, schedule.extents)], "1")
        type_ = f"Patch<{', '.join(shape)}, {self._absent + schedule.along}>"
        self.out.do(f"const {type_} {call(patch, *extents)}")
        sizes = [self.size(axis.extent) for axis in schedule.batch]
        indices = expressions.coordinates(f"{patch}.batch", sizes)
        for axis, index in zip(schedule.batch, indices, strict=True):
            self.let(axis.index, f"int32_t({index})", "batch")
        for window in schedule.windows:
            self._fill(window)
        self.out.do("windows_filled()")
        if schedule.is_unrolled:
            self.unrolled_steps = tuning.PATCH_MOST_SHIFT
        arrays = "".join(f", {self.text(array)}" for array in nest.arrays)
        store = f"{patch}.store<{str(schedule.is_unrolled).lower()}>"
        nodes, fold = [node for axis in nest.axes for node in axis.nodes], schedule.fold
        at = nodes.index(fold) if fold else len(nodes)
        finals = self._in_passes(fold, nodes[:at]) if fold else {}
        with self._for_cell(store, nodes[:at], tail=arrays):
            self.texts |= finals
            self.sequence(nodes[at + 1 :])
            self.out.do(f"return {packed(self, nest.body.results)}")

    def _in_passes(self, fold: Fold, before: Sequence[Node]) -> dict[Value, str]:
        """Gives where each cell's results are."""
        step, *carried = fold.body.params
        state = []
        for value in carried:
            name = self.names.fresh(f"{value.name}_cells")
            self.out.add(Declare(value.type.scalar.cxx, name, suffix=f"[{self._patch}.cells]"))
            state.append(f"{name}[{self._spot}.cell]")
        with self._for_cell(f"{self._patch}.each_cell", before):
            self.out.add(*map(Assign, state, map(self.text, fold.inputs)))
        self.texts[step] = self.names.fresh(step.name, "k")
        index = f", [[maybe_unused]] int32_t {self.texts[step]}"
        with self._for_cell(f"{self._patch}.fold<{fold.extent}>", before, index):
            for value, held in zip(carried, state, strict=True):
                self.let(value, held)
            self.region(fold.body)
            self.out.add(*map(Assign, state, map(self.text, fold.body.results)))
        return dict(zip(fold.results, state, strict=True))

    @contextmanager
    def _for_cell(
        self, method: str, before: Sequence[Node], more: str = "", tail: str = ""
    ) -> Iterator[None]:
        """A lambda for one result, in which the nodes `before` have run."""
        with self.out.block(f"{method}([&]([[maybe_unused]] Spot {self._spot}{more})", f"{tail});"):
            self._bind_indices()
            self.sequence(before)
            yield

    def _bind_indices(self) -> None:
        schedule = self._schedule
        indices = [f"{self._spot}.index[{axis}]" for axis in range(self._absent, 3)]
        axes = schedule.nest.axes[len(schedule.batch) :]
        if len(axes) < len(indices):
            *indices, row, column = indices
            indices.append(f"int32_t({row} * {self.size(schedule.extents[-1])} + {column})")
        for axis, index, wish in zip(axes, indices, "ijk", strict=False):
            self.let(axis.index, index, wish)

    def _fill(self, window: Window) -> None:
        array = self.text(window.array)
        name = self.names.fresh(f"{array}_window")
        shape = _padded([*map(str, window.shape(self._box))], "1")
        self.out.do(f"__shared__ Window<{window.array.type.scalar.cxx}, {', '.join(shape)}> {name}")
        for node in window.needs:
            self.node(node)
        reaches = _padded([self._reach(window, axis) for axis in window.order], "Reach{}")
        where = (array, self.size(window.array.type.count), self.address(window.base))
        self.out.do(call(f"{name}.fill", *where, *reaches))
        self._reads |= {read.node: (name, window, read) for read in window.reads}
        self.staged |= dict.fromkeys(self._reads, name)

    def _reach(self, window: Window, axis: int) -> str:
        side = window.sides[axis]
        if window.is_fixed:
            return f"Reach{{{side.low}, {side.high}, 1}}"
        numbers = map(str, (self._absent + axis, side.low, side.high))
        reach, edge = call(f"{self._patch}.reach", *numbers, self.size(side.stride)), side.edge
        if edge.period is not None:
            return call(f"{reach}.wrapped", self.size(edge.period))
        if edge.least is None and edge.most is None:
            return reach
        least = "INT64_MIN" if edge.least is None else self.size(edge.least)
        most = "INT64_MAX" if edge.most is None else self.size(edge.most)
        return call(f"{reach}.clamped", least, most)

    def node(self, node: Node) -> None:
        if node in self._reads:  # the steps in its shifts have their names only now
            name, window, read = self._reads[node]
            places = []
            for axis in window.order:
                shift = read.coordinates[axis].shift - window.sides[axis].low
                terms = [f"{self._spot}.at[{self._absent + axis}]"] * (not window.is_fixed)
                terms += [self.address(shift, "int")] * bool(shift.terms)
                places.append(" + ".join(terms) or "0")
            self.staged[node] = f"{name}.at[{']['.join(_padded(places, '0'))}]"
        super().node(node)
