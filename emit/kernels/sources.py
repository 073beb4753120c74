"""Sweeps as the runtime's sources, and the lambdas that take an operand from each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mapal.emit import expressions
from mapal.emit.code import Block, call, lambda_head
from mapal.emit.schedules.sweeps import Sweep
from mapal.ir.nodes import Index, Value

if TYPE_CHECKING:
    from mapal.emit.kernels.kernel import Kernel


@dataclass(frozen=True, slots=True)
class Source:
    text: str
    type: str  # of its elements


def swept(kernel: Kernel, sweep: Sweep) -> Source:
    for node in sweep.needs:
        kernel.node(node)
    start = expressions.shifted(kernel.text(sweep.array), kernel.address(sweep.start))
    if sweep.is_contiguous:
        text = call("contiguous", start)
    elif sweep.place is not None:
        text = call(f"interleaved<{sweep.stride}, {sweep.place}>", start)
    else:
        text = call("strided", start, kernel.address(sweep.stride))
    return Source(text, sweep.array.type.scalar.cxx)


@contextmanager
def taking_operands(
    kernel: Kernel,
    opening: str,
    index: Value,
    reads: Mapping[Index, tuple[Source, str]],
    returns: str = "",
    proviso: str = "",
) -> Iterator[None]:
    """Writes `opening [&](index, operands...) {...}, sources...)`.

    Each read is its source's operand, put into the pattern that comes with it. With a `proviso`,
    which is a further parameter, it is the lambda alone.
    """
    operands: dict[Source, str] = {}
    for read, (source, pattern) in reads.items():
        if source not in operands:
            operands[source] = kernel.names.fresh(read.result.name, "x")
        kernel.staged[read] = pattern.format(operands[source])
    kernel.texts[index] = kernel.names.fresh(index.name, "k")
    with kernel.out.aside() as body:
        kernel.proviso, outer = proviso or kernel.proviso, kernel.proviso
        yield
        kernel.proviso = outer
    parameters = {kernel.texts[index]: "int32_t"} | ({proviso: "bool&"} if proviso else {})
    parameters |= {name: source.type for source, name in operands.items()}
    head = opening + lambda_head(parameters, body) + (f" -> {returns}" if returns else "")
    tail = "".join(f", {source.text}" for source in operands)
    kernel.out.add(Block(head, body, ";" if proviso else f"{tail});"))
