"""The code for a run of neighbouring elements: wide loads, then one element after another."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from mapal.emit import expressions
from mapal.emit.code import Assign, Declare, Let, bare, call
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.schedules.line import Line, schedule_along
from mapal.ir.nodes import Index, Node, Value, walk


@contextmanager
def each_in_run(
    kernel: Kernel, line: Line, first: str, count: str, held: Mapping[Value, str]
) -> Iterator[str]:
    """Computes the axis's nodes for each element, and gives its place in the run.

    `held` has the runs of arrays that are in registers, and are read at each element's own index.
    """
    axis, runs, kernel.lanes = line.axis, line.runs, line.axis.index
    reads = (node for node in walk(axis.nodes) if isinstance(node, Index))
    loaded: dict[Node, str] = {read: held[read.array] for read in reads if read.array in held}
    for load in (load for load in runs.loads if load.node not in loaded):
        array = kernel.text(load.array)
        name = loaded[load.node] = kernel.names.fresh(f"{array}_run")
        start = expressions.shifted(array, bare(kernel.address(load.offset)), first)
        kernel.out.add(Let("auto", name, call(f"load_run<{runs.length}>", start, count)))
    lane = kernel.names.fresh("n")
    head = f"for (int {lane} = 0; {lane} < {runs.length}; ++{lane})"
    with kernel.out.block(head, unroll=True):
        kernel.out.do(f"if ({lane} >= {count}) break")
        kernel.number_element(f"{first} + {lane}")
        kernel.let(axis.index, f"int32_t({first} + {lane})", "i")
        kernel.staged |= {node: f"{name}.at[{lane}]" for node, name in loaded.items()}
        kernel.sequence(axis.nodes)
        yield lane


def map_on_run(
    kernel: Kernel, line: Line, node: Node, first: str, count: str, held: Mapping[Value, str]
) -> dict[Value, str]:
    """Computes a map that shares the line's kernel, and gives a run of each of its arrays."""
    made = {array: kernel.names.fresh(f"{kernel.text(array)}_run") for array in node.results}
    for array, name in made.items():
        kernel.out.add(Declare(f"Run<{array.type.scalar.cxx}, {line.runs.length}>", name, "{}"))
    along = schedule_along(node, line, kernel.routine.function, kernel.plans)
    kernel.give_up = "return"
    with each_in_run(kernel, along, first, count, held) as lane:
        for name, value in zip(made.values(), node.body.results, strict=True):
            kernel.out.add(Assign(f"{name}.at[{lane}]", kernel.text(value)))
    return made


def store_runs(kernel: Kernel, runs: Mapping[Value, str], first: str, count: str) -> None:
    for array, run in runs.items():
        kernel.out.do(call("store_run", f"{kernel.text(array)} + {first}", run, count))
