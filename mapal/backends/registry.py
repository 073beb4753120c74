"""Finds backends by name: the three that are built in, and those that other packages add."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from mapal.backends.interpreted import OracleBackend
from mapal.backends.native import CudaBackend, EmulatorBackend
from mapal.backends.protocol import Backend
from mapal.backends.receipts import Blocked, Ledger, Stage, logger
from mapal.errors import BackendError, UsageError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "mapal.backends"
BUILT_IN: Mapping[str, Callable[[], Backend]] = {  # the most preferred first
    "cuda": CudaBackend,
    "emu": EmulatorBackend,
    "oracle": OracleBackend,
}


class _UnknownName(UsageError, ValueError):
    """Wrong usage to the command line, and a wrong value to a caller in Python."""


def names() -> list[str]:
    """Those of all backends, whether or not they can run. Nothing is loaded."""
    return list(dict.fromkeys([*BUILT_IN, *_offers()]))


def find(name: str) -> Backend:
    """Raises `ValueError` if there is none, and `BackendError` if it is broken or not alone."""
    if name in BUILT_IN:
        return BUILT_IN[name]()
    offers = _offers().get(name)
    if offers is None:
        raise _UnknownName(f"there is no backend `{name}`; choose from auto, {', '.join(names())}")
    if len(offers) > 1:
        raise _duplicate(name, offers)
    try:
        backend: Backend = offers[0].load()()
        backend.check, backend.load  # noqa: B018
    except Exception as error:
        message = (
            f"the backend `{name}` cannot be loaded ({error!r}); reinstall {_owner(offers[0])}"
        )
        raise Blocked.at(Stage.LOAD, "broken_plugin", message) from error
    return backend


def impostors(name: str) -> list[Blocked]:
    """The refusal of packages that offer a backend under the name of a built-in one, if any do."""
    offers = _offers().get(name) if name in BUILT_IN else None
    return [_duplicate(name, offers)] if offers else []


def choose(name: str, notify: Callable[[str], object]) -> tuple[str, Backend]:
    """A backend that can run, and its name. `notify` hears why `auto` is not `cuda`."""
    reasons: list[str] = []
    for candidate in BUILT_IN if name == "auto" else [name]:
        try:
            backend = find(candidate)
            backend.check()
        except BackendError as error:
            Ledger(candidate).refuse(error)
            reasons.append(f"`{candidate}` cannot run: {error}")
            if name != "auto":
                raise BackendError(reasons[0], error.reason) from error.__cause__
            continue
        if reasons:
            notify(f"using the `{candidate}` backend, as {'; and '.join(reasons)}")
        return candidate, backend
    raise AssertionError("the oracle runs anywhere")


def _offers() -> dict[str, list[EntryPoint]]:
    from importlib.metadata import entry_points

    offers = defaultdict(list)
    try:
        for point in entry_points(group=GROUP):
            offers[point.name].append(point)
    except Exception as error:  # any installed package's metadata may be malformed
        logger.warning("cannot look for other packages' backends: %r", error)
    return dict(sorted(offers.items()))


def _duplicate(name: str, offers: list[EntryPoint]) -> Blocked:
    owners = " and ".join(sorted(map(_owner, offers)))
    if name in BUILT_IN:
        message = f"the backend `{name}` of {owners} is refused, as the name is taken; rename it"
    else:
        message = f"{owners} each offer a backend `{name}`; uninstall all but one"
    return Blocked.at(Stage.LOAD, "duplicate_name", message)


def _owner(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.value
