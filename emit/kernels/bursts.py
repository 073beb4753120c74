"""A launch that makes several passes of a loop of stencils, on windows in shared memory."""

from __future__ import annotations

from mapal.emit.body import Body
from mapal.emit.code import call
from mapal.emit.kernels.elements import element_of, element_type, fields, packed
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.schedules.bursts import Burst
from mapal.ir import tuning
from mapal.ir.analysis.placement import Step
from mapal.ir.nodes import Node


def burst_call(host: Body, burst: Burst, member: str, *first: str) -> str:
    """A call of the runtime's `Burst`, with the grid's extents after the arguments `first`."""
    shape = burst.reach, burst.width, burst.tall, *burst.wraps
    type_ = ", ".join(
        [element_type(list(burst.repetition.state)), *(str(n).lower() for n in shape)]
    )
    extents = (host.size(axis.extent) for axis in burst.nest.axes)
    return call(f"Burst<{type_}>::{member}", *first, *extents)


def launch_burst(host: Body, step: Step, burst: Burst, passes: str) -> None:
    kernel = _BurstKernel(host, step, burst)
    kernel.write(passes)
    note = f"Up to {tuning.BURST_HALO // burst.reach} passes at once, on a window in shared memory."
    kernel.launch(burst_call(host, burst, "blocks"), tuning.BLOCK_THREADS, note=note)


class _BurstKernel(Kernel):
    def __init__(self, host: Body, step: Step, burst: Burst) -> None:
        super().__init__(host, step, "burst", suffix="passes")
        self._burst, self._read = burst, self.names.fresh("read")
        self._state = list(burst.repetition.state)
        self.unrolled_steps = tuning.PATCH_MOST_SHIFT

    def write(self, passes: str) -> None:
        nest, nexts = self._burst.nest, list(self._burst.repetition.state.values())
        load, step, store, i, j, cell = map(
            self.names.fresh, ("load", "next", "store", "i", "j", "cell")
        )
        at = f"{i} * {self.size(nest.axes[1].extent)} + {j}"
        with self.out.block(f"const auto {load} = [&](int64_t {i}, int32_t {j})", ";"):
            self.out.do(f"return {element_of([self.load(self.text(a), at) for a in self._state])}")
        indices = f"[[maybe_unused]] int32_t {i}, [[maybe_unused]] int32_t {j}"
        with self.out.block(f"const auto {step} = [&]({indices}, auto {self._read})", ";"):
            self.texts |= {nest.axes[0].index: i, nest.axes[1].index: j}
            self.sequence(nest.nodes)
            results = dict(zip(nest.arrays, nest.body.results, strict=True))
            self.out.do(f"return {packed(self, [results[array] for array in nexts])}")
        with self.out.block(
            f"const auto {store} = [&](int64_t {i}, int32_t {j}, auto {cell})", ";"
        ):
            for array, field in zip(nexts, fields(cell, len(nexts)), strict=True):
                self.store(self.text(array), at, field)
        count = self.parameter("int", "passes", passes)
        self.out.do(burst_call(self, self._burst, "run", count, load, step, store))

    def node(self, node: Node) -> None:
        if node in self._burst.reads:
            array, sides = self._burst.reads[node]
            cell = call(self._read, *(self.address(side.shift, "int") for side in sides))
            self.staged[node] = fields(cell, len(self._state))[self._state.index(array)]
        super().node(node)
