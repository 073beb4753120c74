"""What a benchmark case says, and what follows from it at given sizes."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from benchmarks.speed.inputs import Array, Library, Recipe, Sizes, Slot, uniform
from benchmarks.speed.results import Machine
from mapal import pipeline
from mapal.arguments.binding import Invocation, bind
from mapal.ir.program import Entry, Port, Program
from mapal.ir.types import MAX_DIMENSION, Scalar
from mapal.source import Source

if TYPE_CHECKING:
    from benchmarks.speed.peers import Peer

PROGRAMS = Path(__file__).parents[1]
RELATED_TARGET = 1.3
_ALIGNMENT = 64  # a scaled size keeps its remainder by this, and so stays as round or as odd


@dataclass(frozen=True, eq=False)
class Case:
    """A program with one entry point, at one shape."""

    program: str  # its path below `benchmarks/`, without the suffix
    sizes: Sizes
    peers: Sequence[Peer]
    target: float = RELATED_TARGET  # our time over the fastest peer's
    variant: str = ""  # tells the cases of one program apart
    # A recipe or a scalar for each argument that is not uniform in 0 to 1.
    inputs: Mapping[str, Recipe | float] = field(default_factory=dict)
    # The sizes that must be smaller for the oracle to finish in seconds.
    checked: Sizes = field(default_factory=dict)
    # With `f` times the work, a size grows by `f` to this power. By default the first grows by `f`.
    growth: Mapping[str, float] = field(default_factory=dict)
    # Both take the sizes by name. A fused multiply-add is one operation.
    operations: Callable[..., float] = lambda **_: 0
    stored_bytes: Callable[..., int] = lambda **_: 0  # what is needed beside arguments and results
    tolerance: float = 1e-4  # of a peer's values, as the norm of the difference over ours

    @property
    def name(self) -> str:
        return "_".join(filter(None, [Path(self.program).name, self.variant]))

    @property
    def group(self) -> str:
        return "related" if self.variant else Path(self.program).parent.name

    def scaled(self, factor: float) -> Sizes:
        sizes = dict(self.sizes)
        for name, power in (self.growth or {next(iter(sizes)): 1}).items():
            change = round(sizes[name] * (factor**power - 1) / _ALIGNMENT) * _ALIGNMENT
            sizes[name] += max(change, _ALIGNMENT - sizes[name]) if change else 0
        return sizes

    def checked_sizes(self, factor: float) -> Sizes:
        sizes = self.scaled(min(factor, 1))
        return {name: min(size, self.checked.get(name, size)) for name, size in sizes.items()}

    def source(self, sizes: Sizes) -> Source:
        path = PROGRAMS / f"{self.program}.mapal"
        return Source(path.name, path.read_text(encoding="utf-8"))

    def translated(self, sizes: Sizes, pinned: bool = False) -> Program:
        defines = {name: str(size) for name, size in sizes.items() if pinned}
        return _translate(self.source(sizes), **defines)

    def entry(self, sizes: Sizes) -> Entry:
        entry, *_ = self.translated(sizes).entries
        return entry

    def fits_the_language(self, sizes: Sizes) -> bool:
        return max(sizes.values()) <= MAX_DIMENSION

    def argument_slots(self, sizes: Sizes) -> list[Slot]:
        return self._slots(self.entry(sizes).arguments, sizes)

    def result_slots(self, sizes: Sizes) -> list[Slot]:
        return self._slots(self.entry(sizes).results, sizes)

    def arguments(self, xp: Library, sizes: Sizes) -> list[Any]:
        """An array of `xp` or a Python number for each argument."""

        def make(seed: int, slot: Slot) -> Any:
            given = sizes.get(slot.name, self.inputs.get(slot.name, uniform()))
            return given(xp, slot, sizes, seed) if callable(given) else given

        return [make(*each) for each in enumerate(self.argument_slots(sizes), start=1)]

    def invocation(self, sizes: Sizes) -> Invocation:
        """The same arguments, for the oracle."""
        given = zip(self.argument_slots(sizes), self.arguments(np, sizes), strict=True)
        arrays = [np.asarray(x, slot.dtype).view(slot.scalar.dtype) for slot, x in given]
        return bind(self.translated(sizes), self.entry(sizes), arrays)

    def comparable(self, results: Sequence[Array]) -> Sequence[Array]:
        """What a peer's results say ours should be."""
        return results

    def least_traffic(self, sizes: Sizes) -> int:
        return sum(slot.bytes for slot in self.argument_slots(sizes) + self.result_slots(sizes))

    def floor_ms(self, sizes: Sizes, machine: Machine) -> float:
        moving = self.least_traffic(sizes) / machine.bytes_per_ms
        return max(moving, self.operations(**sizes) / machine.operations_per_ms)

    def _slots(self, ports: Sequence[Port], sizes: Sizes) -> list[Slot]:
        given = {symbol: sizes[symbol.name] for symbol in self.entry(sizes).sizes}
        return [
            Slot(port.name, port.type.scalar, tuple(n.evaluate(given) for n in port.type.shape))
            for port in ports
        ]


class CoreProduct(Case):
    """A `main` that multiplies two `n` by `n` matrices, and prints the trace and the time.

    Core has no sizes, so another `n` is written into the text. The arguments are for the peers.
    """

    def source(self, sizes: Sizes) -> Source:
        source, old, new = super().source(sizes), self.sizes["n"], sizes["n"]
        numbers = {old: new, old + 1: new + 1, old * old: new * new}
        text = re.sub(r"\b\d+\b", lambda n: str(numbers.get(int(n[0]), n[0])), source.text)
        return Source(source.path, text)

    def translated(self, sizes: Sizes, pinned: bool = False) -> Program:
        return super().translated(sizes)

    def argument_slots(self, sizes: Sizes) -> list[Slot]:
        return [Slot(name, Scalar.F32, (sizes["n"],) * 2) for name in ("left", "right")]

    def result_slots(self, sizes: Sizes) -> list[Slot]:
        return [Slot("trace", Scalar.F32, ())]

    def arguments(self, xp: Library, sizes: Sizes) -> list[Any]:
        cells = xp.arange(sizes["n"] ** 2, dtype="i4").reshape(sizes["n"], -1)
        return [(cells % period - period // 2).astype("f4") for period in (251, 241)]

    def invocation(self, sizes: Sizes) -> Invocation:
        return bind(self.translated(sizes), self.entry(sizes), [])

    def comparable(self, results: Sequence[Array]) -> Sequence[Array]:
        return [results[0].trace()]


def evenly(*names: str) -> Mapping[str, float]:
    """The growth of sizes whose product is the work."""
    return dict.fromkeys(names, 1 / len(names))


@functools.cache
def _translate(source: Source, **defines: str) -> Program:
    return pipeline.translate(source, defines).program
