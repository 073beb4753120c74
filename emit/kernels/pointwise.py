"""A nest of maps with a thread for each element. It is the schedule that always works."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack

from mapal.emit import expressions
from mapal.emit.body import Body
from mapal.emit.code import Let, Statement, bare, call
from mapal.emit.kernels.arms import Condition, each_arm
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.schedules.nest import Nest
from mapal.ir import tuning
from mapal.ir.analysis.placement import Step


def launch_pointwise(
    host: Body, step: Step, nest: Nest, is_short: bool = False, stands_in: bool = False
) -> None:
    kernel = Kernel(host, step, "map")
    is_heavy = not is_short and kernel.plans.work.of(*nest.body.nodes).steps > tuning.LAUNCH_STEPS
    if is_heavy:
        kernel.lookahead_bytes = tuning.HEAVY_LOOKAHEAD_BYTES
    threads = _PointwiseWriter(kernel, nest).write()
    if stands_in:  # for a schedule that suits the program's strides, so they deserve no warning
        kernel.lanes = None
    block = tuning.HEAVY_BLOCK_THREADS if is_heavy else tuning.BLOCK_THREADS
    resident = tuning.HEAVY_RESIDENT_BLOCKS if is_heavy else 0
    blocks = call("ceil_div", threads, str(block))
    kernel.launch(blocks, block, resident, note="A thread for each element.")


def launch_or_fall_back(
    host: Body, step: Step, nest: Nest, conditions: Sequence[Condition], launch: Callable[[], None]
) -> None:
    """What `launch` writes runs if all the conditions hold, and otherwise a thread per element."""
    for is_otherwise in each_arm(host, conditions, ()):
        if is_otherwise:
            launch_pointwise(host, step, nest, stands_in=True)
        else:
            launch()


class _PointwiseWriter:
    def __init__(self, kernel: Kernel, nest: Nest) -> None:
        self._kernel, self._nest = kernel, nest
        outer, extents = nest.axes[:-1], [axis.extent for axis in nest.axes]
        # An outer axis that has an effect must run even if an inner one is empty.
        has_effect = bool(kernel.plans.effects.of(*(n for axis in outer for n in axis.nodes)))
        self._padded = [has_effect and k > 0 and not n.constant for k, n in enumerate(extents)]
        self._sizes = [
            call("at_least_one", kernel.size(extent)) if padded else kernel.size(extent)
            for extent, padded in zip(extents, self._padded, strict=True)
        ]
        self._cell = kernel.names.fresh("cell")

    def write(self) -> str:
        """Gives the number of threads to launch."""
        kernel, nest, total = self._kernel, self._nest, expressions.product(self._sizes)
        # How threads find their elements depends on whether those need scratch, so they come first.
        with kernel.out.aside() as declarations:
            kernel.allocate_cell(nest)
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
        kernel.number_element(cell)
        kernel.lanes = nest.axes[-1].index
        with ExitStack() as blocks:
            for depth, (axis, index) in enumerate(zip(nest.axes, indices, strict=True)):
                if self._padded[depth]:
                    blocks.enter_context(
                        kernel.out.block(f"if ({bare(kernel.size(axis.extent))} > 0)")
                    )
                kernel.let(axis.index, f"int32_t({index})", "ijk"[depth % 3])
                if axis is not nest.axes[-1]:
                    kernel.sequence(axis.nodes)
            kernel.finish_cell(nest, nest.axes[-1].nodes, cell)
