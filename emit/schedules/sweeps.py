"""Reads that move through an array by even steps, which a kernel can make ahead of their use."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile

from mapal.emit.schedules.addresses import Addresses
from mapal.ir import tuning
from mapal.ir.analysis.plans import Plans
from mapal.ir.nodes import Index, Node, Value
from mapal.ir.poly import Poly


@dataclass(frozen=True, slots=True)
class Sweep:
    """At each step `k` below `extent`, a read of `array[start + k * stride]`."""

    array: Value
    start: Poly
    stride: Poly
    extent: Poly
    # What `start` and `stride` need of the loop's own body. It is the same at every step.
    needs: tuple[Node, ...] = field(compare=False)
    # Its place in groups of `stride` neighbours, if it loads whole groups along with other sweeps.
    place: int | None = None

    @property
    def is_contiguous(self) -> bool:
        return self.stride == Poly.of(1)


def find_sweeps(loop: Node, addresses: Addresses, plans: Plans) -> dict[Index, Sweep]:
    """Those of a map, a fold or the elements of another operator."""
    body, sweeps = loop.regions[0], {}
    # A read that follows a check may be in range only thanks to it, so it cannot move ahead.
    certain = list(takewhile(lambda node: not plans.effects.of(node), body.nodes))
    for access in addresses.of(certain):
        line = access.offset.linear_in(addresses.symbol(body.params[0]))
        if line is not None and line[0] != Poly():
            stride, start = line
            needs = addresses.derivation([start, stride], certain, unknown=body.params)
            if needs is not None:
                sweeps[access.node] = Sweep(access.array, start, stride, loop.extent, needs)
    return sweeps


def find_interleaved(sweeps: Mapping[Index, Sweep]) -> dict[Index, Sweep]:
    """Those that together read all of each few neighbours, such as a pixel's colours."""
    found, known = {}, set(sweeps.values())
    for read, sweep in sweeps.items():
        width = sweep.stride.constant or 0
        if 1 < width <= tuning.MOST_INTERLEAVED:
            for place in range(width):
                if all(
                    replace(sweep, start=sweep.start + n - place) in known for n in range(width)
                ):
                    found[read] = replace(sweep, place=place)
    return found


def bytes_per_step(sweeps: Iterable[Sweep]) -> int:
    return sum(sweep.array.type.scalar.bytes for sweep in set(sweeps))
