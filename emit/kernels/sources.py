"""Sweeps as the runtime's sources, and the lambdas that take an operand from each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mapal.emit import expressions
from mapal.emit.code import Block, call, names_used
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
    strided = call("strided", start, kernel.address(sweep.stride))
    text = call("contiguous", start) if sweep.is_contiguous else strided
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
    used = names_used(body)
    typed = [("int32_t", kernel.texts[index]), *((s.type, name) for s, name in operands.items())]
    typed[1:1] = [("bool&", proviso)] * bool(proviso)
    parameters = ", ".join(f"{type_} {name}" if name in used else type_ for type_, name in typed)
    head = f"{opening}[&]({parameters}){f' -> {returns}' * bool(returns)}"
    tail = "".join(f", {source.text}" for source in operands)
    kernel.out.add(Block(head, body, ";" if proviso else f"{tail});"))
