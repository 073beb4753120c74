"""The kernels for a map of long folds, among which the sizes choose."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from mapal.emit.body import Body
from mapal.emit.kernels.arms import Condition, compared, each_arm
from mapal.emit.kernels.convoy import launch_convoy
from mapal.emit.kernels.pointwise import launch_pointwise
from mapal.emit.kernels.rotas import launch_rota
from mapal.emit.schedules.addresses import Addresses
from mapal.emit.schedules.convoy import find_convoy
from mapal.emit.schedules.nest import Nest
from mapal.emit.schedules.rotas import find_rota
from mapal.ir import tuning
from mapal.ir.analysis.placement import Step
from mapal.ir.nodes import Fold
from mapal.ir.poly import Poly


def launch_folds(host: Body, step: Step, nest: Nest, fold: Fold, addresses: Addresses) -> None:
    """Other lanes or warps help if the folds are few and long. Otherwise each gets a thread."""
    plans, alone = host.plans, partial(launch_pointwise, host, step, nest)
    arms: list[tuple[Sequence[Condition], Callable[[], None]]] = []
    if convoy := find_convoy(nest, fold, addresses, plans):
        are_few = _at_most(host, convoy.lanes, tuning.CONVOY_MOST_CELLS)
        arms.append((are_few, partial(launch_convoy, host, step, convoy)))
    elif rota := find_rota(nest, fold, addresses, host.routine.uses, plans):
        are_few = _at_most(host, nest.cells, tuning.ROTA_MOST_CELLS)
        arms.append((are_few, partial(launch_rota, host, step, rota)))
    is_light = plans.work.of(*fold.body.nodes).is_light
    if (arms or is_light) and (is_short := _at_most(host, fold.extent, tuning.LONG_FOLD_STEPS - 1)):
        arms.insert(0, (is_short, partial(alone, is_short=is_light)))
    if not arms or arms[-1][0]:
        arms.append(((), alone))
    for arm in each_arm(host, *(conditions for conditions, _ in arms)):
        arms[arm][1]()


def _at_most(host: Body, size: Poly, limit: int) -> list[Condition]:
    """None for a constant, which has been tested already."""
    return [] if size.constant is not None else [compared(host, size, "<=", limit)]
