"""`mapalc doctor`: takes a small program through each backend, and says what stops it."""

from __future__ import annotations

import json
from dataclasses import dataclass

import numpy as np

from mapal.api.function import Function
from mapal.api.recipe import Recipe
from mapal.backends import readiness, registry
from mapal.backends.cache import NO_CACHE, Cache
from mapal.backends.receipts import Blocked, Ledger, Receipt, Stage
from mapal.cli.console import Status, write
from mapal.errors import BackendError
from mapal.source import Source

_PROBE = Source(
    "doctor.mapal", "pub fn doubled<N>(xs: [i32; N]) -> [i32; N] { xs -> map { x -> 2 * x } }"
)


@dataclass(frozen=True, slots=True)
class _Diagnosis:
    name: str
    usable: bool
    blockers: tuple[BackendError, ...]
    receipts: tuple[Receipt, ...]

    def as_json(self) -> dict[str, object]:
        return {
            "name": self.name,
            "usable": self.usable,
            "blockers": [{"reason": b.reason, "message": str(b)} for b in self.blockers],
            "receipts": [receipt._asdict() for receipt in self.receipts],
        }

    def __str__(self) -> str:
        lines = [f"{self.name}: {'ready' if self.usable else 'cannot run'}"]
        for receipt in self.receipts:
            time = f"{receipt.seconds * 1e3:9.1f} ms" if receipt.seconds else ""
            lines.append(f"  {receipt.stage:10} {receipt.status:12} {receipt.reason:17}{time}")
        lines += [f"  {blocker.reason}: {blocker}" for blocker in self.blockers]
        return "\n".join(map(str.rstrip, lines))


def diagnose(as_json: bool) -> Status:
    """Ends with 0 whatever it finds, since the oracle runs anywhere."""
    diagnoses = [_examine(name) for name in registry.names()]
    auto, _ = registry.choose("auto", lambda note: None)
    facts = readiness.survey() | {"cache": str(Cache.of_user().folder), "auto": auto}
    if as_json:
        found = {"backends": [diagnosis.as_json() for diagnosis in diagnoses], **facts}
        write(json.dumps(found, indent=2) + "\n")
    else:
        ending = "".join(f"{subject:7} {fact or 'none'}\n" for subject, fact in facts.items())
        write("\n\n".join([*map(str, diagnoses), ending]))
    return Status.DONE


def _examine(name: str) -> _Diagnosis:
    ledger, blockers = Ledger(name), list[BackendError]()
    try:
        registry.find(name).check()
    except Exception as error:
        blockers = [_as_blocker(error), *(error.others if isinstance(error, Blocked) else ())]
        ledger.refuse(blockers[0])
    else:
        try:
            _try(name, ledger)
        except Exception as error:
            blockers = [_as_blocker(error)]
    return _Diagnosis(name, not blockers, (*blockers, *registry.impostors(name)), ledger.receipts)


def _try(name: str, ledger: Ledger) -> None:
    """Nothing comes from the cache, so that the compilers are tried too."""
    loaded = Recipe(_PROBE, (), name, optimised=True, debug=False).load(ledger, NO_CACHE)
    result = Function(loaded, *loaded.outline.entries)(np.arange(3, dtype=np.int32)).tolist()
    if result != [0, 2, 4]:
        message = f"doubling [0, 1, 2] gave {result}; please report this"
        ledger.fail(Stage.READ_BACK, "wrong_result", 0.0, message)
        raise BackendError(message, "wrong_result")


def _as_blocker(error: Exception) -> BackendError:
    """Another package's backend may raise anything."""
    return error if isinstance(error, BackendError) else BackendError(repr(error))
