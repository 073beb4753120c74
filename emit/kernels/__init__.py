"""Kernels: a schedule is chosen as data, and one writer for each kind of schedule prints it."""

from __future__ import annotations

from mapal.emit.body import Body
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.kernels.pointwise import launch_pointwise
from mapal.emit.kernels.schedule import Pointwise, Tiled, Tree, choose_schedule
from mapal.emit.kernels.tiled import launch_tiled
from mapal.emit.kernels.tree import launch_tree
from mapal.ir.analysis.placement import Place, Step
from mapal.ir.nodes import Region


def launch_step(host: Body, step: Step) -> None:
    """Defines the step's kernels, and writes their launches into `host`."""
    if step.place is Place.THREAD:
        _launch_one_thread(host, step)
        return
    schedule = choose_schedule(step.nodes[0], host.routine.function, host.plans)
    match schedule:
        case Pointwise():
            launch_pointwise(host, step, schedule)
        case Tiled():
            launch_tiled(host, step, schedule)
        case Tree():
            launch_tree(host, step, schedule)


def _launch_one_thread(host: Body, step: Step) -> None:
    kernel = Kernel(host, step, "serial")
    kernel.allocate(Region((), step.nodes, ()))
    kernel.sequence(step.nodes)
    for value, cell in kernel.cells.items():
        kernel.store(cell, "0", kernel.text(value))
    if kernel.frame.bytes:
        host.frame.lend(kernel.frame.bytes)
    kernel.launch(blocks="1", threads=1)
