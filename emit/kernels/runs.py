"""The code for a run of neighbouring elements: wide loads, then one element after another."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from mapal.emit import expressions
from mapal.emit.code import Let, bare, call
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.kernels.line import Runs
from mapal.emit.kernels.nest import Axis
from mapal.ir.nodes import Node


@contextmanager
def each_in_run(
    kernel: Kernel,
    axis: Axis,
    runs: Runs,
    first: str,
    count: str,
    order: str,
    known: Callable[[str], Mapping[Node, str]] = lambda _: {},
) -> Iterator[str]:
    """Computes the axis's nodes for each element, and gives its place in the run.

    `order` is the place of the first element in program order. `known(place)` gives reads whose
    values the caller holds.
    """
    loaded, kernel.lanes = {}, axis.index
    for load in runs.loads:
        array = kernel.text(load.array)
        name = loaded[load.node] = kernel.names.fresh(f"{array}_run")
        start = expressions.shifted(array, bare(kernel.address(load.offset)), first)
        kernel.out.add(Let("auto", name, call(f"load_run<{runs.length}>", start, count)))
    lane = kernel.names.fresh("n")
    head = f"for (int {lane} = 0; {lane} < {runs.length}; ++{lane})"
    with kernel.out.block(head, unroll=True):
        kernel.out.do(f"if ({lane} >= {count}) break")
        kernel.number_element(f"{order} + {lane}")
        kernel.let(axis.index, f"int32_t({first} + {lane})", "i")
        kernel.staged |= {node: f"{name}.at[{lane}]" for node, name in loaded.items()}
        kernel.staged |= known(lane)
        kernel.sequence(axis.nodes)
        yield lane
