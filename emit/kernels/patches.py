"""A nest of maps with a block for each box of results, which reads windows in shared memory."""

from __future__ import annotations

from collections.abc import Sequence

from mapal.emit import expressions
from mapal.emit.body import Body
from mapal.emit.code import call
from mapal.emit.kernels.elements import packed
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.kernels.neighbours import Neighbour
from mapal.emit.kernels.patching import Patched, Window
from mapal.ir import tuning
from mapal.ir.analysis.placement import Step
from mapal.ir.nodes import Node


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
        with self.out.block(f"{store}([&]([[maybe_unused]] Spot {self._spot})", f"{arrays});"):
            self._bind_indices()
            self.sequence([node for axis in nest.axes for node in axis.nodes])
            self.out.do(f"return {packed(self, nest.body.results)}")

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
                own = f"{self._spot}.at[{self._absent + axis}]"
                own = f"{self._patch}.zero" if window.is_fixed else own
                places.append(f"{own} + {self.address(shift, 'int')}" if shift.terms else own)
            self.staged[node] = f"{name}.at[{']['.join(_padded(places, '0'))}]"
        super().node(node)
