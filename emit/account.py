"""What host code does to the device, noted as that code is written. `mapalc explain` reads it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TypeAlias

from mapal.ir.analysis.placement import Step
from mapal.ir.analysis.storage import Buffer
from mapal.ir.nodes import Node, Value
from mapal.ir.poly import Poly


@dataclass(frozen=True, slots=True)
class Launch:
    """A kernel as its schedule describes it. Sizes are C++ expressions."""

    kernel: str
    schedule: str
    blocks: str
    threads: int  # or 0, if the runtime chooses the whole shape
    may_have_fewer_threads: bool
    shared_bytes: str  # beyond what the kernel declares
    lanes: Value | None  # the index in which neighbouring threads differ, if it is that simple
    staged: frozenset[Node]  # the reads that the schedule makes in its own way
    only_if: tuple[str, ...] = ()  # in words, where the host chooses among a step's kernels


class Crossing(StrEnum):
    READ_BACK = "read_back"
    UPLOAD = "upload"
    TRAP_CHECK = "trap_check"
    MIRROR = "mirror"
    WAIT = "wait"


@dataclass(frozen=True, slots=True)
class Transfer:
    kind: Crossing
    subject: str = ""  # the source's name for what crosses


@dataclass(frozen=True, slots=True)
class DeviceCopy:
    elements: Poly


Event: TypeAlias = Launch | Transfer | DeviceCopy


@dataclass(frozen=True, slots=True)
class Slot:
    """A part of the arena."""

    bytes: str
    buffers: tuple[Buffer, ...] = ()  # those that take turns in it


@dataclass(slots=True)
class Account:
    """Of one host function. A step precedes its events, and `None` those that deliver results."""

    events: list[Step | Event | None] = field(default_factory=list)
    slots: list[Slot] = field(default_factory=list)
    lent: list[str] = field(default_factory=list)  # each kernel's or callee's scratch
    replayed: set[Node] = field(default_factory=set)  # loops whose launches may become graphs

    @contextmanager
    def only_if(self, condition: str) -> Iterator[None]:
        """Puts the condition on each launch of the block."""
        first = len(self.events)
        yield
        for at, event in enumerate(self.events[first:], first):
            if isinstance(event, Launch):
                self.events[at] = replace(event, only_if=(condition, *event.only_if))

    def crosses(self, kind: Crossing, subject: str = "") -> None:
        self.events.append(Transfer(kind, subject))
