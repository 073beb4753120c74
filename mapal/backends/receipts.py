"""What became of each stage of a program's way through a backend."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from time import perf_counter
from typing import NamedTuple

from mapal.diagnostics import BadDefine, CompileError
from mapal.errors import BackendError

logger = logging.getLogger("mapal")


class Stage(StrEnum):
    LOWER = "lower"
    COMPILE = "compile"
    LOAD = "load"
    LAUNCH = "launch"
    READ_BACK = "read_back"


class Status(StrEnum):
    SUCCEEDED = "succeeded"
    UNSUPPORTED = "unsupported"
    SKIPPED = "skipped"
    FAILED = "failed"


# An enum's members are slow to look up.
_LAUNCH, _READ_BACK = Stage.LAUNCH, Stage.READ_BACK
_SUCCEEDED, _SKIPPED = Status.SUCCEEDED, Status.SKIPPED


class Receipt(NamedTuple):
    """How one stage went. `reason` is a code that stays the same between releases."""

    backend: str
    stage: Stage
    status: Status
    reason: str
    seconds: float = 0.0
    detail: str = ""

    def __str__(self) -> str:
        summary = f"{self.stage} {self.status} ({self.reason}) in {self.seconds * 1e3:.3f} ms"
        return f"{self.backend}: {summary}{': ' * bool(self.detail)}{self.detail}"


class Blocked(BackendError):
    """Something on this machine keeps a backend from a stage. There may be `others` as well."""

    stage = Stage.LOAD
    others: tuple[Blocked, ...] = ()

    @staticmethod
    def at(stage: Stage, reason: str, message: str) -> Blocked:
        blocked = Blocked(message, reason)
        blocked.stage = stage
        return blocked


@dataclass(slots=True)
class Progress:
    """What a stage's receipt will say, unless the stage raises an exception."""

    status: Status = Status.SUCCEEDED
    reason: str = "ok"

    def skip(self, reason: str) -> None:
        self.status, self.reason = Status.SKIPPED, reason


class Ledger:
    """The latest receipt for each stage of one program. Each is logged as it is written."""

    def __init__(self, backend: str) -> None:
        self.backend = backend
        # Plain tuples, since a warm call writes two.
        self._latest: dict[Stage, tuple[Status, str, float, str]] = {}

    @property
    def receipts(self) -> tuple[Receipt, ...]:
        return tuple(self._receipt(stage) for stage in Stage if stage in self._latest)

    def write(
        self, stage: Stage, status: Status, reason: str, seconds: float = 0.0, detail: str = ""
    ) -> None:
        self._latest[stage] = status, reason, seconds, detail
        if logger.isEnabledFor(logging.DEBUG):
            receipt = Receipt(self.backend, stage, status, reason, seconds, detail)
            logger.debug("%s", receipt, extra={"receipt": receipt})

    def queued(self, seconds: float) -> None:
        """The receipts of a call whose results stay on the GPU."""
        self.write(_LAUNCH, _SUCCEEDED, "ok", seconds)
        self.write(_READ_BACK, _SKIPPED, "on_device")

    def skip(self, reason: str, *stages: Stage) -> None:
        for stage in stages:
            self.write(stage, Status.SKIPPED, reason)

    def fail(self, stage: Stage, reason: str, seconds: float, detail: str) -> None:
        self.write(stage, Status.FAILED, reason, seconds, detail)
        self.skip("earlier_stage", *list(Stage)[list(Stage).index(stage) + 1 :])

    def refuse(self, blocked: BackendError) -> None:
        """The receipts of a backend that cannot run here, and so tried nothing."""
        at = blocked.stage if isinstance(blocked, Blocked) else Stage.LOAD
        self.skip("blocked", *(stage for stage in Stage if stage is not at))
        self.write(at, Status.UNSUPPORTED, blocked.reason, detail=str(blocked))

    @contextmanager
    def stage(self, stage: Stage, *, resumed: bool = False) -> Iterator[Progress]:
        """Times the block, and writes its receipt however it ends."""
        progress, started = Progress(), perf_counter()
        if resumed and stage in self._latest:
            started -= self._receipt(stage).seconds
        try:
            yield progress
        except Exception as error:
            self.fail(stage, _reason_of(error), perf_counter() - started, str(error))
            raise
        self.write(stage, progress.status, progress.reason, perf_counter() - started)

    def _receipt(self, stage: Stage) -> Receipt:
        return Receipt(self.backend, stage, *self._latest[stage])


def _reason_of(error: Exception) -> str:
    match error:
        case BackendError():
            return error.reason
        case CompileError() | BadDefine():
            return "wrong_program"
        case MemoryError():
            return "out_of_memory"
    return "error"
