"""The shapes of patch that suit a nest's windows and sizes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod

from mapal.emit.schedules.powers import power_of_two_within
from mapal.emit.schedules.windows import Window
from mapal.ir import tuning
from mapal.ir.analysis.work import estimate
from mapal.ir.nodes import Value
from mapal.ir.poly import Poly


@dataclass(frozen=True, slots=True)
class Box:
    """The results of one block."""

    sides: tuple[int, ...]
    least_share: float  # of its threads must have results, or a thread for each is faster
    narrow: int | None = None  # it is only for sizes at which this axis is narrow


def usual_boxes(
    halos: Sequence[int], windows: Sequence[Window]
) -> Iterator[tuple[tuple[int, ...], int]]:
    """Shapes of a patch, the best first, each with the axis on which a thread reuses the most."""
    threads = tuning.BLOCK_THREADS
    for cells in tuning.PATCH_CELLS:
        if len(halos) == 1:
            yield (threads * (cells - 1),), 0  # an odd count keeps lanes on different banks
        elif len(halos) == 3 and any(window.sides[0].stride == Poly.of(1) for window in windows):
            yield (32, cells // 4, 32), 0
        elif len(halos) == 3:
            yield (min(cells, tuning.PATCH_LAYERS), threads // 32, 32), 0
        elif halos[1] > tuning.PATCH_LONG_HALO + halos[0]:
            yield (32, threads // 32 * cells), 1
        else:
            is_wide = cells == tuning.PATCH_CELLS[0] and not any(w.is_turned for w in windows)
            for columns in (tuning.PATCH_COLUMNS, 64, 32)[not is_wide :]:
                yield (threads // columns * cells, columns), 0


def narrow_boxes(
    halos: Sequence[int], windows: Sequence[Window], along: int, extents: Sequence[Poly]
) -> Iterator[Box]:
    """For a few long rows that do not read each other, and for transposing many short ones."""
    if len(halos) == 2 and not halos[0]:
        cells, threads = tuning.PATCH_CELLS, tuning.BLOCK_THREADS
        rows, columns = (extent.constant or cells[1] for extent in extents)
        sides = (1, threads * (cells[0] - 1)) if along else (rows, threads)
        yield Box(sides, tuning.PATCH_LEAST_SHARE, narrow=0)
        if not along and any(window.is_turned for window in windows):
            width = min(power_of_two_within(2 * columns - 1), cells[1])
            yield Box((threads * cells[1] // width, width), tuning.PATCH_LEAST_SHARE, narrow=1)


def shared_bytes(
    windows: Sequence[Window], box: Sequence[int], along: int, results: Sequence[Value]
) -> int:
    total = 0
    for window in windows:
        *lines, width = window.shape(box)
        total += prod(lines) * (width * window.array.type.scalar.bytes + 8)
    turned = results if along == len(box) - 1 else ()
    return total + sum(value.type.scalar.bytes for value in turned) * prod(box) * 33 // 32


def possible_boxes(choices: Sequence[Box], extents: Sequence[Poly]) -> tuple[Box, ...]:
    """Those that constant extents leave."""
    possible = []
    for box in choices:
        known = None if box.narrow is None else extents[box.narrow].constant
        if box.narrow is not None and known is None:
            possible.append(box)
        elif known is None or known <= tuning.PATCH_NARROW_EXTENT:
            possible.append(replace(box, narrow=None))
            break
    return tuple(possible)


def busy_share(box: Sequence[int], extents: Sequence[Poly]) -> float:
    """Of the threads of all patches."""
    sizes = (max(estimate(extent), 1) for extent in extents)
    return prod(n / (-(-n // side) * side) for n, side in zip(sizes, box, strict=True))
