"""What `mapalc explain` knows. These fields are also the keys of its JSON."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeAlias

# A number; a formula of the sizes; or none, where the runtime decides from the sizes and the GPU.
Amount: TypeAlias = int | str | None


@dataclass(frozen=True, slots=True)
class Kernel:
    name: str
    schedule: str
    only_if: tuple[str, ...] = ()  # where the host chooses among a step's kernels
    blocks: Amount = None
    threads: Amount = None
    most_threads: Amount = None
    dynamic_shared_bytes: Amount = None


@dataclass(frozen=True, slots=True)
class Memory:
    name: str
    type: str
    bytes: Amount


@dataclass(frozen=True, slots=True)
class Fused:
    """Another map of the source, whose work a step does on the way."""

    name: str
    line: int


@dataclass(frozen=True, slots=True)
class Crossing:
    kind: str
    description: str


@dataclass(slots=True)
class Step:
    """Something that host code does to the device."""

    line: int | None  # none for what is done as the function returns
    loops: list[int]  # the lines of the host's loops around it
    only_if: tuple[str, ...]
    only_if_huge: bool  # those conditions need a count of over a thousand million
    lines: list[int] = field(default_factory=list)  # all that its kernels were made from
    kernels: list[Kernel] = field(default_factory=list)
    fused: list[Fused] = field(default_factory=list)
    reads: list[Memory] = field(default_factory=list)
    writes: list[Memory] = field(default_factory=list)
    bytes: Amount = 0
    copies: list[Amount] = field(default_factory=list)  # in elements, from device to device
    crossings: list[Crossing] = field(default_factory=list)
    calls: str | None = None


@dataclass(frozen=True, slots=True)
class Slot:
    offset: Amount
    bytes: Amount
    holds: list[str]  # one after another


@dataclass(frozen=True, slots=True)
class Function:
    name: str
    is_entry: bool
    line: int
    steps: list[Step]
    replayed_loops: list[int]  # the lines of those whose launches may run as CUDA graphs
    arena: list[Slot]


@dataclass(frozen=True, slots=True)
class Check:
    line: int
    column: int
    kind: str  # the trap that it raises
    function: str
    only_if: tuple[str, ...]  # tests of the sizes
    only_if_huge: bool
    reason: str


@dataclass(frozen=True, slots=True)
class Slowness:
    line: int
    column: int
    kind: str
    message: str
    hint: str
    only_if: tuple[str, ...] = ()  # tests of the sizes


@dataclass(frozen=True, slots=True)
class Explanation:
    file: str
    functions: list[Function]
    checks: list[Check]
    warnings: list[Slowness]
