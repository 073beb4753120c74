"""The schedules for a nest of maps, in order of preference.

The choice looks only at axes, strides and amounts of work, never at which operations are done.
Every schedule computes the same bits.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile

from mapal.emit.body import Body
from mapal.emit.code import call
from mapal.emit.kernels.arms import Condition, compared, each_arm
from mapal.emit.kernels.bundles import launch_bundles
from mapal.emit.kernels.crews import launch_crews
from mapal.emit.kernels.folds import launch_folds
from mapal.emit.kernels.patches import launch_patches
from mapal.emit.kernels.pointwise import launch_or_fall_back, launch_pointwise
from mapal.emit.kernels.shelves import launch_shelves
from mapal.emit.kernels.strips import launch_strips
from mapal.emit.kernels.teams import launch_teams
from mapal.emit.kernels.tile_rows import launch_tiled_rows
from mapal.emit.kernels.tiles import launch_tiled
from mapal.emit.schedules.addresses import Addresses
from mapal.emit.schedules.bundles import find_bundles
from mapal.emit.schedules.crews import find_crews
from mapal.emit.schedules.nest import Nest, find_nest
from mapal.emit.schedules.patches import find_patches
from mapal.emit.schedules.shelves import find_shelves
from mapal.emit.schedules.strips import find_strips
from mapal.emit.schedules.teams import find_teams, teams_with_sequel
from mapal.emit.schedules.tile_rows import find_tiled_rows
from mapal.emit.schedules.tiles import Tiled, find_tiling
from mapal.ir import tuning
from mapal.ir.analysis.placement import Step
from mapal.ir.poly import Poly


def launch_map(host: Body, step: Step) -> None:
    (node, *sequels), plans = step.nodes, host.plans
    nest, addresses = find_nest(node, plans), Addresses(node, host.routine.function, plans)
    is_pure = not (plans.work.of(*nest.body.nodes).makes_arrays or plans.effects.of(node))
    if sequels:
        launch_teams(host, step, teams_with_sequel(node, sequels[0], addresses, plans))
    elif is_pure and (tiled := find_tiling(nest, addresses, plans)):
        _launch_tiled_if_it_suits(host, step, tiled)
    elif is_pure and (rows := find_tiled_rows(nest, addresses, plans)):
        for is_otherwise in each_arm(host, _fills_tiles(host, rows.elements), ()):
            if is_otherwise:
                _launch_untiled(host, step, nest, addresses)
            else:
                launch_tiled_rows(host, step, rows)
    else:
        _launch_untiled(host, step, nest, addresses)


def _launch_untiled(host: Body, step: Step, nest: Nest, addresses: Addresses) -> None:
    node, plans = step.nodes[0], host.plans
    # An outer axis's effect must happen once, even where an inner axis is empty.
    plain = [*takewhile(lambda axis: not plans.effects.of(*axis.nodes), nest.axes[:-1])]
    regular = Nest.of(nest.levels[: len(plain) + 1], node.results)
    is_regular = regular.innermost is nest.innermost
    is_scalar = is_regular and not plans.work.of(*nest.body.nodes).makes_arrays
    is_pure = not plans.effects.of(node)
    shelves = find_shelves(nest, addresses, plans) if is_regular else None
    if is_pure and (bundles := find_bundles(nest, addresses, plans)):
        launch_bundles(host, step, bundles)
    elif is_pure and is_scalar and (patched := find_patches(nest, addresses, plans)):
        launch_patches(host, step, patched)
    elif shelves and not shelves.are_whole_sectors:
        launch_shelves(host, step, shelves)
    elif teams := find_teams(regular, addresses, plans):
        launch_teams(host, step, teams)
    elif is_scalar and (strips := find_strips(nest, addresses, plans)):
        launch_strips(host, step, strips)
    elif is_regular and (crews := find_crews(nest, addresses, plans)):
        launch_crews(host, step, crews)
    elif is_pure and (fold := nest.long_fold(plans)):
        launch_folds(host, step, nest, fold, addresses)
    elif shelves:
        launch_shelves(host, step, shelves)
    else:
        launch_pointwise(host, step, nest)


def _fills_tiles(host: Body, tiled: Tiled) -> list[Condition]:
    rows, columns = tiled.plane.extents
    row_steps = columns * tiled.accumulations[0].node.extent
    least = [(rows, 2), (columns, 2), (row_steps, tuning.TILE_LEAST_LOOPED_STEPS)]
    fills = [compared(host, size, ">=", n) for size, n in least if size.constant is None]
    return [*(_fits(host, extents) for extents in tiled.products), *fills]


def _launch_tiled_if_it_suits(host: Body, step: Step, tiled: Tiled) -> None:
    suits = [_fits(host, extents) for extents in tiled.products]
    if tiled.plane.batch and (matrix := Poly.product(tiled.plane.extents)).constant is None:
        are_few = compared(host, tiled.nest.cells, "<=", tuning.FEW_CELLS)
        fills = compared(host, matrix, ">=", tuning.TILE_LEAST_CELLS)
        test = f"({are_few.cxx} || {fills.cxx})"
        suits.append(Condition(test, "the sizes suit tiles", f"{are_few.fails} && {fills.fails}"))
    launch_or_fall_back(host, step, tiled.nest, suits, lambda: launch_tiled(host, step, tiled))


def _fits(host: Body, extents: Sequence[Poly]) -> Condition:
    """Their product need not fit even 64 bits."""
    count = " * ".join(call("double", host.size(extent)) for extent in extents)
    words = " * ".join(f"({n})" if len(n.terms) > 1 else str(n) for n in extents)
    return Condition(f"{count} <= INT32_MAX", f"{words} < 2^31", f"{words} >= 2^31")
