"""A nest of maps with a thread for each element, or for each run of elements."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack

from mapal.emit import expressions
from mapal.emit.body import Body
from mapal.emit.code import Assign, Declare, Let, Statement, bare, call
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.kernels.runs import each_in_run
from mapal.emit.kernels.schedule import Pointwise
from mapal.ir import tuning
from mapal.ir.analysis.placement import Step
from mapal.ir.nodes import Region


def launch_pointwise(host: Body, step: Step, schedule: Pointwise) -> None:
    kernel, length = Kernel(host, step, "map"), schedule.runs.length
    threads = _PointwiseWriter(kernel, schedule).write()
    note = f"A thread for every {length} elements." if length > 1 else "A thread for each element."
    blocks = call("ceil_div", threads, str(tuning.BLOCK_THREADS))
    kernel.launch(blocks, tuning.BLOCK_THREADS, note=note)


class _PointwiseWriter:
    def __init__(self, kernel: Kernel, schedule: Pointwise) -> None:
        self._kernel, self._nest, self._runs = kernel, schedule.nest, schedule.runs
        *outer, inner = self._nest.axes
        length = self._runs.length
        runs = (inner.extent + length - 1).quotient(length) if length > 1 else inner.extent
        extents = [*(axis.extent for axis in outer), runs]
        # An outer axis that has an effect must run even if an inner one is empty.
        has_effect = bool(kernel.plans.effects.of(*(n for axis in outer for n in axis.nodes)))
        self._padded = [has_effect and k > 0 and not n.constant for k, n in enumerate(extents)]
        self._sizes = [
            call("at_least_one", kernel.size(extent)) if padded else kernel.size(extent)
            for extent, padded in zip(extents, self._padded, strict=True)
        ]
        self._cell = kernel.names.fresh("run" if length > 1 else "cell")

    def write(self) -> str:
        """Gives the number of threads to launch."""
        kernel, nest, total = self._kernel, self._nest, expressions.product(self._sizes)
        # How threads find their elements depends on whether those need scratch, so they come first.
        with kernel.out.aside() as declarations:
            rows = [kernel.routine.storage.buffers[v] for v in nest.body.results if v.is_array]
            kernel.allocate(Region((), nest.axes[-1].nodes, ()), rows)
        with kernel.out.aside() as element:
            self._element()
        if kernel.frame.bytes:
            return self._with_frames(total, kernel.frame.bytes, declarations, element)
        kernel.out.add(Let("int64_t", self._cell, "thread_rank()"))
        kernel.out.do(f"if ({self._cell} >= {total}) return")
        kernel.out.add(*declarations, *element)
        return total

    def _with_frames(
        self, total: str, frame: str, declarations: list[Statement], element: list[Statement]
    ) -> str:
        """Fewer threads, which each reuse one frame.

        They take consecutive elements, so that no element waits behind a later one's endless loop.
        """
        kernel, cell = self._kernel, self._cell
        each = call("cells_per_thread", total, frame)
        threads = call("ceil_div", total, each)
        kernel.host.frame.lend(f"{f'({frame})' if ' + ' in frame else frame} * {threads}")
        share, first = kernel.parameter("int64_t", "share", each), kernel.names.fresh("first")
        kernel.out.add(Let("int64_t", first, f"thread_rank() * {share}"))
        kernel.out.do(f"if ({first} >= {total}) return")
        kernel.out.do(f"arena.take({kernel.parameter('Bytes', 'frame', frame)} * thread_rank())")
        kernel.out.add(*declarations)
        test = f"{cell} < {first} + {share} && {cell} < {total}"
        with kernel.out.block(f"for (int64_t {cell} = {first}; {test}; ++{cell})"):
            kernel.out.add(*element)
        return threads

    def _element(self) -> None:
        kernel, nest, cell = self._kernel, self._nest, self._cell
        indices = expressions.coordinates(cell, self._sizes)
        if self._runs.length == 1:
            kernel.number_element(cell)
            kernel.lanes = nest.axes[-1].index
        with ExitStack() as blocks:
            for depth, (axis, index) in enumerate(zip(nest.axes, indices, strict=True)):
                if self._padded[depth]:
                    blocks.enter_context(
                        kernel.out.block(f"if ({bare(kernel.size(axis.extent))} > 0)")
                    )
                if axis is not nest.axes[-1] or self._runs.length == 1:
                    kernel.let(axis.index, f"int32_t({index})", "ijk"[depth % 3])
                if axis is not nest.axes[-1]:
                    kernel.sequence(axis.nodes)
            if self._runs.length > 1:
                self._run(indices)
                return
            offsets = [
                f"{cell} * {kernel.size(value.type.count)}" if value.is_array else cell
                for value in nest.body.results
            ]
            kernel.element(nest.body, nest.axes[-1].nodes, nest.arrays, offsets)

    def _run(self, indices: Sequence[str]) -> None:
        kernel, nest, length = self._kernel, self._nest, self._runs.length
        first, count = kernel.names.fresh("first"), kernel.names.fresh("count")
        extent = kernel.size(nest.axes[-1].extent)
        kernel.out.add(
            Let("int64_t", first, f"{indices[-1]} * {length}"),
            Let("int", count, f"at_most({bare(extent)} - {first}, {length})"),
        )
        held = {array: kernel.names.fresh(f"{kernel.text(array)}_run") for array in nest.arrays}
        for array, name in held.items():
            kernel.out.add(Declare(f"Run<{array.type.scalar.cxx}, {length}>", name, "{}"))
        order = f"{self._cell} * {length}"
        with each_in_run(kernel, nest.axes[-1], self._runs, first, count, order) as lane:
            for array, value in zip(nest.arrays, nest.body.results, strict=True):
                kernel.out.add(Assign(f"{held[array]}.at[{lane}]", kernel.text(value)))
        row = f"{self._cell} / {self._sizes[-1]} * {extent} + " if len(indices) > 1 else ""
        for array, name in held.items():
            kernel.out.do(call("store_run", f"{kernel.text(array)} + {row}{first}", name, count))
