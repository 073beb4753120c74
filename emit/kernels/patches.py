"""A nest of maps with a block for each box of results, which reads windows in shared memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager

from mapal.emit import expressions
from mapal.emit.body import Body
from mapal.emit.code import Assign, Declare, bare, call
from mapal.emit.kernels.arms import Condition, compared, each_arm
from mapal.emit.kernels.elements import packed
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.kernels.pointwise import launch_or_fall_back
from mapal.emit.schedules.neighbours import Coordinate, Neighbour
from mapal.emit.schedules.patches import Patched
from mapal.emit.schedules.stages import Stage, pass_steps
from mapal.emit.schedules.windows import Window
from mapal.ir import tuning
from mapal.ir.analysis.placement import Step
from mapal.ir.nodes import Fold, Node, Region, Value
from mapal.ir.types import MAX_DIMENSION


def launch_patches(host: Body, step: Step, schedule: Patched) -> None:
    results = schedule.nest.cells
    suits = []
    if schedule.stages and results.constant is None:
        suits.append(compared(host, results, ">=", tuning.PATCH_LEAST_STAGED))
    if schedule.joins_channels and schedule.extents[-1].constant is None:
        suits.append(compared(host, schedule.extents[-1], "<=", MAX_DIMENSION))
    if schedule.may_idle:
        suits.append(_fills_patches(host, schedule))
    launch_or_fall_back(host, step, schedule.nest, suits, lambda: _each_box(host, step, schedule))


def _fills_patches(host: Body, schedule: Patched) -> Condition:
    """Whether some shape keeps its threads busy, or the results are too few for it to matter."""
    are_few = compared(host, schedule.nest.cells, "<=", tuning.FEW_CELLS)
    tests = [] if schedule.stages else [are_few.cxx]
    for box in schedule.boxes:
        sides = zip(map(host.size, schedule.extents), box.sides, strict=True)
        axes = ", ".join(f"{{{bare(extent)}, {side}}}" for extent, side in sides)
        tests.append(f"busy_share({{{axes}}}) > {box.least_share}")
    return Condition(f"({' || '.join(tests)})", "the sizes suit patches", "the planes are small")


def _each_box(host: Body, step: Step, schedule: Patched) -> None:
    most = tuning.PATCH_NARROW_EXTENT
    arms = [
        [] if box.narrow is None else [compared(host, schedule.extents[box.narrow], "<=", most)]
        for box in schedule.boxes
    ]
    for arm in each_arm(host, *arms):
        _launch(host, step, schedule, schedule.boxes[arm].sides)


def _launch(host: Body, step: Step, schedule: Patched, box: Sequence[int]) -> None:
    kernel = _PatchKernel(host, step, schedule, box)
    kernel.write()
    patches = [(n + size - 1).quotient(size) for n, size in zip(schedule.extents, box, strict=True)]
    blocks = expressions.product([*map(kernel.size, patches + [a.extent for a in schedule.batch])])
    note = f"A block for each {' x '.join(map(str, box))} results, through shared memory."
    kernel.launch(blocks, tuning.BLOCK_THREADS, schedule.resident, note)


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
        self._sliding: dict[Value, str] = {}  # for a fold's index, the steps of the current stage
        self._taken: dict[Value, str] = {}  # and how many of them are done

    def write(self) -> None:
        schedule, nest, patch = self._schedule, self._schedule.nest, self._patch
        shape = _padded([*map(str, self._box)], "1")
        extents = _padded([*map(self.size, schedule.extents)], "1")
        type_ = f"Patch<{', '.join(shape)}, {self._absent + schedule.along}>"
        outermost = [] if schedule.batch else [str(self._absent)]
        self.out.do(f"const {type_} {call(patch, *extents, *outermost)}")
        self.locate(schedule.batch, f"{patch}.batch", "batch")
        if not schedule.stages:
            self._fill_windows()
        arrays = "".join(f", {self.text(array)}" for array in nest.arrays)
        store = f"{patch}.store<{str(schedule.is_unrolled).lower()}>"
        nodes, fold = nest.nodes, schedule.fold
        at = nodes.index(fold) if fold else len(nodes)
        finals = self._in_passes(fold, nodes[:at]) if fold else {}
        self.unrolled_steps = tuning.PATCH_MOST_SHIFT * schedule.is_unrolled
        with self._for_cell(store, nodes[:at], tail=arrays):
            self.texts |= finals
            self.sequence(nodes[at + 1 :])
            self.out.do(f"return {packed(self, nest.body.results)}")

    def _in_passes(self, fold: Fold, before: Sequence[Node]) -> dict[Value, str]:
        """Gives where each cell's results are."""
        state = []
        for value in fold.body.params[1:]:
            name = self.names.fresh(f"{value.name}_cells")
            self.out.add(Declare(value.type.scalar.cxx, name, suffix=f"[{self._patch}.cells]"))
            state.append(f"{name}[{self._spot}.cell]")
        with self._for_cell(f"{self._patch}.each_cell", before):
            self.out.add(*map(Assign, state, map(self.text, fold.inputs)))
        self.unrolled_steps = tuning.PATCH_MOST_SHIFT
        if self._schedule.stages:
            self._in_stages(before, state)
        else:
            self._steps(fold.body, str(fold.extent), before, state)
        self._sliding.clear()
        return dict(zip(fold.results, state, strict=True))

    def _in_stages(self, before: Sequence[Node], state: Sequence[str]) -> None:
        *outer, last = stages = self._schedule.stages
        with ExitStack() as loops:
            for stage in stages:
                loops.enter_context(self._each_stage(stage))
            self.out.do("__syncthreads()")
            self._fill_windows()
            for index in (stage.level.index for stage in outer if stage.span > 1):
                n, steps_now = self._taken[index], f"{self._sliding[index]}.count"
                loops.enter_context(self.out.block(f"for (int {n} = 0; {n} < {steps_now}; ++{n})"))
            before = [*before, *(node for stage in outer for node in stage.level.nodes)]
            steps = self._sliding.get(last.level.index)
            self._steps(last.fold.body, steps and f"{steps}.count", before, state)

    def _each_stage(self, stage: Stage) -> AbstractContextManager[object]:
        index, last, span = stage.level.index, self._schedule.stages[-1], str(stage.span)
        if stage.span == 1:
            self.texts[index] = k = self.names.fresh(index.name, "k")
            count = self.size(stage.level.extent)
            return self.out.block(f"for (int32_t {k} = 0; {k} < {count}; ++{k})")
        if stage is not last:  # its steps must wait for all of the inner fold's
            span = f"{self.size(last.level.extent)} <= {last.span} ? {span} : 1"
        self._sliding[index] = steps = self.names.fresh(f"{index.name or 'k'}_steps")
        self._taken[index] = self.names.fresh(f"{index.name or 'k'}_taken")
        first = call(steps, self.size(stage.level.extent), span)
        return self.out.block(f"for (Steps {first}; {steps}.count > 0; {steps}.advance())")

    def _steps(
        self, body: Region, steps: str | None, before: Sequence[Node], state: Sequence[str]
    ) -> None:
        """All cells take those `steps` of a fold, or else the one that its index stands at."""
        step, *carried = body.params
        method, index, tail = f"{self._patch}.each_cell", "", ""
        if steps:
            self.texts[step] = self._taken.get(step) or self.names.fresh(step.name, "k")
            by_steps = str(step in self._sliding).lower()
            method = f"{self._patch}.fold<{pass_steps(body, self.plans)}, {by_steps}>"
            index, tail = f", [[maybe_unused]] int32_t {self.texts[step]}", f", {steps}"
        with self._for_cell(method, before, index, tail):
            for value, held in zip(carried, state, strict=True):
                self.let(value, held)
            self.region(body)
            self.out.add(*map(Assign, state, map(self.text, body.results)))

    @contextmanager
    def _for_cell(
        self, method: str, before: Sequence[Node], more: str = "", tail: str = ""
    ) -> Iterator[None]:
        """A lambda for one result, in which the nodes `before` have run."""
        with self.out.block(f"{method}([&]([[maybe_unused]] Spot {self._spot}{more})", f"{tail});"):
            self._bind_indices()
            for index, steps in self._sliding.items():
                self.let(index, f"{steps}.first + {self._taken[index]}", "k")
            self.sequence(before)
            yield

    def _bind_indices(self) -> None:
        schedule = self._schedule
        indices = [f"{self._spot}.index[{axis}]" for axis in range(self._absent, 3)]
        axes = schedule.nest.axes[len(schedule.batch) :]
        if len(axes) < len(indices):
            *indices, row, column = indices
            indices.append(f"int32_t({row} * {self.size(schedule.extents[-1])} + {column})")
        elif schedule.joins_channels:
            indices[-1:] = (f"{indices[-1]} {sign} {axes[-1].extent}" for sign in "/%")
        for axis, index, wish in zip(axes, indices, "ijk", strict=False):
            self.let(axis.index, index, wish)

    def _fill_windows(self) -> None:
        for window in self._schedule.windows:
            self._fill(window)
        self.out.do("await_block_copies()")

    def _fill(self, window: Window) -> None:
        array = self.text(window.array)
        name = self.names.fresh(f"{array}_window")
        shape = _padded([*map(str, window.shape(self._box))], "1")
        self.out.do(f"__shared__ Window<{window.array.type.scalar.cxx}, {', '.join(shape)}> {name}")
        for node in window.needs:
            self.node(node)
        reaches = _padded([self._reach(window, axis) for axis in window.order], "Reach{}")
        where = (array, self.size(window.array.type.count), self.address(window.base))
        fill = f"{name}.fill{'<true>' * self._schedule.may_wait}"
        self.out.do(call(fill, *where, *reaches))
        self._reads |= {read.node: (name, window, read) for read in window.reads}
        self.staged |= dict.fromkeys(self._reads, name)

    def _reach(self, window: Window, axis: int) -> str:
        side = window.sides[axis]
        numbers = []
        for shift, is_least in ((side.low, True), (side.high, False)):
            self.texts |= {index: end for index, _, end in self._slides(side, is_least)}
            numbers.append(self.address(side.drift + shift))
        numbers += [self.size(side.stride), *[str(side.scale)] * (side.scale > 1)]
        if window.is_fixed:
            return f"Reach{{{', '.join(map(bare, numbers))}}}"
        reach, edge = call(f"{self._patch}.reach", str(self._absent + axis), *numbers), side.edge
        if edge.period is not None:
            return call(f"{reach}.wrapped", self.size(edge.period))
        if edge.least is None and edge.most is None:
            return reach
        least = "INT64_MIN" if edge.least is None else self.size(edge.least)
        most = "INT64_MAX" if edge.most is None else self.size(edge.most)
        return call(f"{reach}.clamped", least, most)

    def _slides(self, side: Coordinate, is_least: bool) -> Iterator[tuple[Value, int, str]]:
        """Each index that moves a side, its factor, and the step at one end of the side."""
        for index, steps in self._sliding.items():
            line = side.drift.linear_in(self.addresses.symbol(index))
            if line and (factor := line[0].constant):
                yield index, factor, f"{steps}.{'first' if (factor > 0) == is_least else 'last()'}"

    def node(self, node: Node) -> None:
        if node in self._reads:  # the steps in its shifts have their names only now
            name, window, read = self._reads[node]
            places = [self._place(window, read, axis) for axis in window.order]
            self.staged[node] = f"{name}.at[{']['.join(_padded(places, '0'))}]"
        super().node(node)

    def _place(self, window: Window, read: Neighbour, axis: int) -> str:
        side = window.sides[axis]
        terms = [(side.scale, f"{self._spot}.at[{self._absent + axis}]")] * (not window.is_fixed)
        if (shift := read.coordinates[axis].shift - side.low).terms:
            terms.append((1, self.address(shift, "int")))
        for index, factor, _ in self._slides(side, is_least=True):
            taken, steps = self._taken[index], self._sliding[index]
            terms.append((abs(factor), taken if factor > 0 else f"({steps}.count - 1 - {taken})"))
        return " + ".join(term if n == 1 else f"{n} * {term}" for n, term in terms) or "0"
