"""The shapes of tile that fit a kernel's registers and shared memory, and that suit its sizes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import TypeAlias

from mapal.emit.schedules.planes import Plane
from mapal.ir import tuning
from mapal.ir.poly import Poly

_LEAST_DEPTH, _LEAST_STAGES = 8, 2  # with less, a `Panel` has no place for some threads
_SHARED_BYTES, _REGISTERS, _THREAD_REGISTERS = 48 * 1024, 65536, 255  # on every GPU
_WARP, _LANES = 32, 128  # the second of a multiprocessor
_Sample: TypeAlias = tuple[int, int, int, int]  # matrices, rows, columns and steps


@dataclass(frozen=True, slots=True)
class Demand:
    """What one fold or reduction asks of a tile, for each cell."""

    state: tuple[int, ...]  # the bytes of each value
    operands: tuple[tuple[int, int], ...]  # the axis and the bytes of each
    computed: frozenset[int]  # the axes with an operand that passes through registers
    steps: int  # of work, for each of its own
    is_tree: bool
    multiplies_doubles: bool


@dataclass(frozen=True, slots=True)
class Shape:
    height: int
    width: int
    rows: int  # in each thread
    columns: int
    run: int  # of neighbours, whose operands it reads at once
    depth: int  # steps in a pass
    stages: int  # passes in shared memory
    resident: int  # blocks on a multiprocessor
    cycles: int  # for a step of each tile that a multiprocessor is given
    idle: int  # and for a step of them all, in waiting
    best_at: tuple[int, ...] = ()  # some matrices, rows and columns for which it is the fastest

    @property
    def threads(self) -> int:
        return self.height // self.rows * (self.width // self.columns)

    def time(self, batch: int, rows: int, columns: int) -> int:
        """As the runtime's `fastest_tile` reckons it."""
        tiles = batch * -(-rows // self.height) * -(-columns // self.width)
        return -(-tiles // tuning.MULTIPROCESSORS) * self.cycles + self.idle


def fitting_shapes(
    demands: Sequence[Demand], other_steps: int, posted: int = 0
) -> tuple[Shape, ...]:
    """One of each size, largest first. The smallest has so few cells that any other work fits.

    If rows are reduced, warps post their subtrees in shared memory, each of `posted` bytes.
    """
    shapes: dict[tuple[int, int], Shape] = {}
    for tile in tuning.TILES:
        is_short = tile.rows * tile.columns * other_steps <= tuning.TILE_UNROLLED_OTHER_STEPS
        if (is_short or tile is tuning.TILES[-1]) and (shape := _fitted(tile, demands, posted)):
            shapes.setdefault((tile.height, tile.width), shape)
    return tuple(shapes.values())


def useful_shapes(
    shapes: Sequence[Shape], plane: Plane, split: Poly | None, is_frugal: bool
) -> tuple[Shape, ...]:
    """Those that are the fastest at some size. `split` counts steps that blocks may share out.

    If kernels are slow to compile, it `is_frugal`, and has none for lopsided run-time sizes.
    """

    def time(shape: Shape, at: _Sample) -> int:
        batch, rows, columns, steps = at
        return shape.time(batch * count_parts(batch * rows * columns, steps), rows, columns)

    even, lopsided = _samples(plane, split or Poly.of(1))
    wins: dict[Shape, set[tuple[int, ...]]] = {}
    for at in even if is_frugal else (*even, *lopsided):
        best = min(shapes, key=partial(time, at=at))
        share = time(best, at) / min(time(shape, at) for shape in wins or [best])
        if at in even or share < tuning.TILE_LOPSIDED_SHARE:
            wins.setdefault(best, set()).add(at[:3])
    return tuple(replace(shape, best_at=_typical(wins[shape])) for shape in shapes if shape in wins)


def _samples(plane: Plane, steps: Poly) -> tuple[set[_Sample], list[_Sample]]:
    """Those where all unknown sizes are equal, and those where the rows or the columns are few."""

    def at(size: Poly, unknown: int) -> int:
        return max(size.evaluate(dict.fromkeys(size.symbols, unknown)), 1)

    def sample(matrices: int, *others: int) -> _Sample:
        rows, columns, count = map(at, (*plane.extents, steps), others)
        return matrices, rows, columns, count

    batch, many = Poly.product(axis.extent for axis in plane.batch), tuning.UNKNOWN_EXTENT
    sides = [1 << bits for bits in range(many.bit_length())]
    batches = {at(batch, side) for side in sides}
    even = {sample(matrices, side, side, side) for matrices, side in product(batches, sides)}
    if set(plane.extents[0].symbols) & set(plane.extents[1].symbols):
        return even, []
    pairs = (pair for few in reversed(sides) for pair in ((few, many), (many, few)))
    return even, [sample(min(batches), *pair, 1) for pair in pairs]


def _typical(cases: set[tuple[int, ...]]) -> tuple[int, ...]:
    """Of those with the fewest matrices, the nearest to 512 x 512."""
    return min(sorted(cases), key=lambda at: (at[0], abs((at[1] * at[2]).bit_length() - 19)))


def count_parts(cells: int, steps: int) -> int:
    """How many blocks share a tile's reductions, as the runtime's `Parts` reckons it."""
    most, span = max(tuning.TILE_PARTIAL_CELLS // cells, 1), tuning.TILE_LEAST_SPAN
    while span * most < steps:
        span *= 2
    return -(-steps // span)


def _fitted(tile: tuning.Tile, demands: Sequence[Demand], posted: int) -> Shape | None:
    cells, sides = tile.rows * tile.columns, (tile.height, tile.width)
    threads = tile.height * tile.width // cells
    if any(2 * sides[axis] > threads for demand in demands for axis in demand.computed):
        return None  # a thread's share of a pass would not fit its registers
    has_tree = any(demand.is_tree for demand in demands)
    step_bytes = sum((sides[axis] + 4) * size for d in demands for axis, size in d.operands)
    widest = max([4, *(size for demand in demands for _, size in demand.operands)])
    run = tuning.WIDEST_ACCESS // widest
    lanes = 4 if any(demand.multiplies_doubles for demand in demands) else 8  # of a warp, in a row
    if tile.height // tile.rows * lanes < _WARP:
        return None
    piece = min(run, tile.columns) * lanes  # of a row, which one warp reduces
    room = _SHARED_BYTES - posted * tile.height * tile.width // piece
    unrolled = cells * max(demand.steps for demand in demands)
    for depth, stages in _pipelines(tile, has_tree):
        most = tuning.TILE_UNROLLED_STEPS * (2 if depth == _LEAST_DEPTH else 1)
        fits = depth * stages * step_bytes <= room and depth * unrolled <= most
        if fits and depth * min(sides) >= threads:
            break
    else:
        return None
    registers = _registers(tile, demands, depth)
    is_roomy = registers <= tuning.TILE_REGISTERS
    needs_room = has_tree and tile is not tuning.TILES[-1]  # for warps that hide its stack
    if registers > _THREAD_REGISTERS or (needs_room and not is_roomy):
        return None
    resident = _REGISTERS // (threads * (tuning.TILE_REGISTERS if is_roomy else _THREAD_REGISTERS))
    more_work = sum(demand.steps for demand in demands) - 1
    cycles = tile.cycles + more_work * tile.height * tile.width // _LANES
    return Shape(*sides, tile.rows, tile.columns, run, depth, stages, resident, cycles, tile.idle)


def _pipelines(tile: tuning.Tile, has_tree: bool) -> Iterator[tuple[int, int]]:
    """Depths and numbers of stages, best first."""
    depth = tuning.TILE_TREE_DEPTH if has_tree else tuning.TILE_DEPTH
    while depth >= _LEAST_DEPTH:
        stages = max(tile.ahead // depth, _LEAST_STAGES)
        while stages >= _LEAST_STAGES:
            yield depth, stages
            stages //= 2
        depth //= 2


def _registers(tile: tuning.Tile, demands: Sequence[Demand], depth: int) -> int:
    def words(size: int) -> int:
        return -(-size // 4)

    held = most = 0
    for demand in demands:
        state = tile.rows * tile.columns * sum(map(words, demand.state))
        operands = sum((tile.rows, tile.columns)[a] * words(size) for a, size in demand.operands)
        levels = depth.bit_length() - 1 if demand.is_tree else 1
        most = max(most, held + state * levels + 2 * operands)
        held += state
    return most + tuning.TILE_SPARE_REGISTERS
