"""What a module is made from, which is all that it takes to another process."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass

from mapal.backends import protocol, registry
from mapal.backends.cache import Cache
from mapal.backends.job import Job, Outline
from mapal.backends.receipts import Ledger, Stage, logger
from mapal.errors import Trap
from mapal.oracle import Trapped
from mapal.source import Source


@dataclass(frozen=True, slots=True)
class Recipe:
    source: Source
    defines: tuple[tuple[str, str], ...]
    backend: str  # as it was asked for, so `auto` chooses again on each machine
    optimised: bool
    debug: bool

    def load(self, ledger: Ledger | None = None, cache: Cache | None = None) -> Loaded:
        ledger, cache = ledger or Ledger(self.backend), cache or Cache.of_user()
        job = Job(self.source, dict(self.defines), self.optimised, self.debug, cache, ledger)
        outline = job.outline  # a wrong program is reported before a missing GPU
        ledger.backend, backend = registry.choose(self.backend, _warn_once)
        if ledger.backend in registry.BUILT_IN:
            return Loaded(self, outline, backend.load(job), ledger)
        ledger.skip("not_needed", Stage.COMPILE)  # to us, all that a plugin does is load
        with ledger.stage(Stage.LOAD):
            return Loaded(self, outline, backend.load(job), ledger)


@dataclass(frozen=True, slots=True, eq=False)
class Loaded:
    recipe: Recipe
    outline: Outline
    module: protocol.Module
    ledger: Ledger

    def trapped(self, trap: Trapped, seconds: float) -> Trap:
        """The exception for a call that ended so, once its receipt is written."""
        report = trap.report(self.outline.path)
        self.ledger.fail(Stage.LAUNCH, "trap", seconds, report)
        return Trap(report, trap.kind, trap.span.line, trap.span.column)

    def __reduce__(self) -> tuple[object, ...]:
        return _restore, (self.recipe,)


@functools.lru_cache(maxsize=16)
def _restore(recipe: Recipe) -> Loaded:
    """A worker may be sent the same module with each of its tasks."""
    return recipe.load()


os.register_at_fork(after_in_child=_restore.cache_clear)


@functools.cache
def _warn_once(note: str) -> None:
    logger.warning("mapal: %s", note)
