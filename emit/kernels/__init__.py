"""Kernels: a schedule is chosen as data, and one writer for each kind of schedule prints it."""

from __future__ import annotations

from mapal.emit.body import Body
from mapal.emit.code import call
from mapal.emit.kernels.filter import launch_filter
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.kernels.maps import launch_map
from mapal.emit.kernels.pointwise import launch_pointwise
from mapal.emit.kernels.product import launch_product
from mapal.emit.kernels.relay import launch_relay
from mapal.emit.kernels.scan import launch_scan
from mapal.emit.kernels.scatter import launch_scatter
from mapal.emit.kernels.tree import launch_tree
from mapal.emit.schedules.line import schedule_line
from mapal.emit.schedules.nest import find_nest
from mapal.emit.schedules.product import find_product
from mapal.ir.analysis.operators import has_many_fields
from mapal.ir.analysis.placement import Place, Step
from mapal.ir.nodes import Filter, Fold, Reduce, Region, Scan, Scatter, Sort, walk


def launch_step(host: Body, step: Step) -> None:
    """Defines the step's kernels, and writes their launches into `host`."""
    if step.place is Place.THREAD:
        _launch_one_thread(host, step)
        return
    node, function, plans = step.nodes[0], host.routine.function, host.plans
    if step.nodes[1:] and isinstance(step.nodes[1], Reduce):
        node = step.nodes[1]  # it computes the map before it as it goes
    match node:
        case Reduce():
            launch_tree(host, step, node, schedule_line(node, step, function, plans))
        case Scan():
            launch_scan(host, step, node, schedule_line(node, step, function, plans))
        case Filter():
            launch_filter(host, step, node, schedule_line(node, step, function, plans))
        case Scatter():
            launch_scatter(host, step, node, schedule_line(node, step, function, plans))
        case Fold():
            launch_relay(host, step, node, schedule_line(node, step, function, plans))
        case Sort():
            _launch_sort(host, node)
        case _ if has_many_fields(*walk([node])):
            launch_pointwise(host, step, find_nest(node, plans))
        case _ if product := find_product(node, function, plans):
            launch_product(host, step, product)
        case _:
            launch_map(host, step)


def _launch_one_thread(host: Body, step: Step) -> None:
    kernel = Kernel(host, step, "serial")
    kernel.allocate(Region((), step.nodes, ()))
    kernel.sequence(step.nodes)
    for value, cell in kernel.cells.items():
        kernel.store(cell, "0", kernel.text(value))
    if kernel.frame.bytes:
        host.frame.lend(kernel.frame.bytes)
    kernel.launch(blocks="1", threads=1, note="One thread does it all, in order.")


def _launch_sort(host: Body, node: Sort) -> None:
    (array,) = node.inputs
    sorter = f"Radix{'Argsort' if node.gives_positions else 'Sort'}<{array.type.scalar.cxx}>"
    count = host.size(array.type.count)
    host.frame.lend(call(f"{sorter}::scratch", count))
    host.out.do(
        call(f"{sorter}::run", "ctx", "arena", *map(host.text, (array, node.result)), count)
    )
