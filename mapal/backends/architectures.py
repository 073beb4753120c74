"""Which GPUs a build is for, in nvcc's words."""

from __future__ import annotations

import re

_REAL = re.compile(r"sm_(\d+)([a-z]?)")
# Hopper's tensor-core instructions need the `a`. Machine code runs on the same GPUs with it.
_FULL_FEATURED = {"sm_90": "sm_90a"}


def with_all_features(architecture: str) -> str:
    return _FULL_FEATURED.get(architecture, architecture)


def within_reach(present: str, targets: str) -> str:
    """For a GPU that is newer than all of nvcc's `targets`, the PTX of the newest of them."""
    newest = max((int(number) for number, _ in _REAL.findall(targets)), default=None)
    return f"compute_{newest}" if newest and int(present.removeprefix("sm_")) > newest else present


def code_flags(architecture: str, *, portable: bool) -> tuple[str, ...]:
    """Asks for machine code. `portable` adds PTX, which the driver compiles for any newer GPU."""
    real = _REAL.fullmatch(with_all_features(architecture))
    if real is None:  # `compute_80`, `all` and the like
        return (f"-arch={architecture}",)
    machine_code = f"-gencode=arch=compute_{real[1]}{real[2]},code={real[0]}"
    ptx = f"-gencode=arch=compute_{real[1]},code=compute_{real[1]}"
    return (machine_code, ptx) if portable else (machine_code,)
