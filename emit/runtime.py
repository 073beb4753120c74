"""Picks from `runtime_c` the pieces that a program uses.

A piece runs from a line `// piece: NAME...` to the next such line. It is pasted in when the
program or another pasted piece mentions one of its names, and its `#include` lines move to the top
of the file. Lines between `#ifdef USES_NAME` and `#endif  // USES_NAME` stay only if the piece
`NAME` is pasted in for another reason. Each constant of `ir/tuning.py` is a piece too.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import resources

from mapal.emit.code import identifiers
from mapal.ir import tuning

# A piece may use only those before it.
FILES = (
    "host/errors.cuh",
    "scalars/conversions.cuh",
    "scalars/halves.cuh",
    "scalars/comparisons.cuh",
    "scalars/floats.cuh",
    "scalars/integers.cuh",
    "scalars/exact.cuh",
    "host/arena.cuh",
    "host/traps.cuh",
    "host/timeline.cuh",
    "host/replays.cuh",
    "host/context.cuh",
    "host/launch.cuh",
    "host/transfers.cuh",
    "host/settling.cuh",
    "host/loops.cuh",
    "host/mirror.cuh",
    "host/print.cuh",
    "kernels/threads.cuh",
    "kernels/tree.cuh",
    "kernels/scan.cuh",
    "kernels/counts.cuh",
    "kernels/filter.cuh",
    "kernels/atomics.cuh",
    "kernels/scatter.cuh",
    "kernels/partition.cuh",
    "kernels/slot_trees.cuh",
    "kernels/relay.cuh",
    "kernels/sort.cuh",
    "kernels/copies.cuh",
    "kernels/panels.cuh",
    "kernels/tiles.cuh",
    "kernels/sources.cuh",
    "kernels/stores.cuh",
    "kernels/bundles.cuh",
    "kernels/shelves.cuh",
    "kernels/lookahead.cuh",
    "kernels/lanes.cuh",
    "kernels/tile_rows.cuh",
    "kernels/teams.cuh",
    "kernels/team_scan.cuh",
    "kernels/crews.cuh",
    "kernels/patches.cuh",
    "kernels/windows.cuh",
    "kernels/convoy.cuh",
    "kernels/rotas.cuh",
    "kernels/bursts.cuh",
    "tensor/doubles.cuh",
    "tensor/mma.cuh",
    "tensor/product.cuh",
    "tensor/product_tiles.cuh",
    "tensor/product_warps.cuh",
    "tensor/product_pipeline.cuh",
    "tensor/product_launch.cuh",
    "callers/interface.cuh",
    "callers/literals.cuh",
    "callers/npy.cuh",
    "callers/timing.cuh",
    "callers/executable.cuh",
    "callers/invocation.cuh",
)

_MARKER = re.compile(r"^// piece: (.*)\n", re.MULTILINE)
_INCLUDE = re.compile(r"^#include <.*>\n", re.MULTILINE)
_OPTIONAL = re.compile(r"^#ifdef USES_(\w+)\n(.*?)^#endif  // USES_\1\n", re.MULTILINE | re.DOTALL)
_STRING_OR_COMMENT = re.compile(r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)'|//.*""")


@dataclass(frozen=True, slots=True)
class Runtime:
    includes: tuple[str, ...]
    pieces: Mapping[tuple[str, ...], str]  # by the names that they define
    mentioned: frozenset[str]  # every name in the program and in those pieces


@cache
def _pieces() -> dict[tuple[str, ...], str]:
    """The text of each piece, by the names that it defines."""
    pieces: dict[tuple[str, ...], str] = {
        (name,): f"[[maybe_unused]] constexpr int {name} = {value};"
        for name, value in vars(tuning).items()
        if isinstance(value, int)
    }
    for name in FILES:
        path = resources.files("mapal.runtime_c") / name
        _, *parts = _MARKER.split(path.read_text(encoding="utf-8"))
        pieces |= dict(zip((tuple(n.split()) for n in parts[::2]), parts[1::2], strict=True))
    return pieces


@cache
def runtime_names() -> frozenset[str]:
    return frozenset(name for names in _pieces() for name in names)


def select_runtime(code: str) -> Runtime:
    """The pieces that `code` needs, directly or through each other, in their files' order."""
    mentioned = _mentions(code)
    chosen: dict[tuple[str, ...], str] = {}
    while True:
        now = {
            names: _OPTIONAL.sub(lambda part: part[2] if part[1] in mentioned else "", text)
            for names, text in _pieces().items()
            if mentioned.intersection(names)
        }
        if now == chosen:
            break
        chosen = now
        mentioned.update(*chosen, *map(_mentions, chosen.values()))
    includes = {line.strip() for text in chosen.values() for line in _INCLUDE.findall(text)}
    includes |= {"#include <cstdint>"}
    includes |= {"#include <cmath>"} if mentioned & {"NAN", "INFINITY"} else set()
    pieces = {names: _INCLUDE.sub("", text).strip() for names, text in chosen.items()}
    return Runtime(tuple(sorted(includes)), pieces, frozenset(mentioned))


def _mentions(code: str) -> set[str]:
    return set(identifiers(_STRING_OR_COMMENT.sub("", code)))
