"""A program on its way to a backend. Each form of it is made when needed, or found on disk."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, cast

from mapal import pipeline
from mapal.backends.cache import Cache
from mapal.backends.receipts import Ledger, Stage
from mapal.ir.nodes import Span
from mapal.ir.program import Entry, Program
from mapal.source import Source

if TYPE_CHECKING:
    from mapal.frontend import Translation


@dataclass(frozen=True, slots=True)
class Outline:
    """All that a caller needs to know about a program."""

    path: str
    entries: tuple[Entry, ...]
    declared_at: Mapping[str, Span]  # where each entry point's name stands
    warnings: tuple[str, ...]


@dataclass(eq=False)
class Job:
    """One source with one choice of options."""

    source: Source
    defines: Mapping[str, str] = field(default_factory=dict)
    optimised: bool = True  # allows rewrites, which change no result
    debug: bool = False
    cache: Cache = field(default_factory=Cache.of_user)
    ledger: Ledger = field(default_factory=lambda: Ledger("auto"))
    isolated: bool = False  # native code runs in a process of its own, which Ctrl-C can stop

    @cached_property
    def outline(self) -> Outline:
        """Raises `CompileError` if the program is wrong."""
        data = self.lowered("outline", lambda: pickle.dumps(self._outline()))
        return cast(Outline, pickle.loads(data))

    @property
    def program(self) -> Program:
        """The raw IR."""
        return self._translation.program

    def to_cuda(self, *, main: bool = False) -> str:
        """The text that `mapalc compile` writes."""

        def emit() -> bytes:
            text = pipeline.to_cuda(
                self.program, optimised=self.optimised, main=main, debug=self.debug
            )
            return text.encode()

        return self.lowered(("cuda", self.optimised, self.debug, main), emit).decode()

    def lowered(self, form: object, make: Callable[[], bytes]) -> bytes:
        """What `make` derives from the source. The time of all forms goes on one receipt."""
        with self.ledger.stage(Stage.LOWER, resumed=True) as progress:
            data, _ = self.cache.fetch((form, self.source, sorted(self.defines.items())), make)
            if "_translation" not in vars(self):
                progress.skip("cached")
        return data

    @cached_property
    def _translation(self) -> Translation:
        return pipeline.translate(self.source, self.defines)

    def _outline(self) -> Outline:
        entries, functions = self.program.entries, self.program.functions
        spans = {entry.name: functions[entry.function].span for entry in entries}
        return Outline(self.source.path, entries, spans, self._translation.warnings)
