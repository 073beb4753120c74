"""The places where a program can run, behind one protocol."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from mapal.backends.interpreted import OracleBackend
from mapal.backends.native import NativeBackend
from mapal.backends.protocol import Backend
from mapal.backends.toolchain import find_emulator, find_gpu_compiler
from mapal.errors import BackendError


def backends(fuel: int | None = None) -> Mapping[str, Backend]:
    """Each backend by name, the most preferred first. Only the oracle heeds `fuel`."""
    return {
        "cuda": NativeBackend(find_gpu_compiler),
        "emu": NativeBackend(find_emulator),
        "oracle": OracleBackend(fuel),
    }


def first_usable(candidates: Mapping[str, Backend], notify: Callable[[str], object]) -> str:
    """The name of the first that can run here. Unless it is the very first, `notify` hears why."""
    reasons: list[str] = []
    for name, backend in candidates.items():
        try:
            backend.check()
        except BackendError as error:
            reasons.append(f"`{name}` cannot run: {error}")
            continue
        if reasons:
            notify(f"using the `{name}` backend, as {'; and '.join(reasons)}")
        return name
    raise BackendError("; and ".join(reasons))
