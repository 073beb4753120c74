"""A long fold that must stay in order: one thread folds, and a block of others feeds it."""

from __future__ import annotations

from mapal.emit.body import Body
from mapal.emit.code import bare, call
from mapal.emit.kernels.elements import advance_lambda, element_type, load_lambda
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.schedules.line import Line
from mapal.ir import tuning
from mapal.ir.analysis.folds import plan_fold
from mapal.ir.analysis.placement import Step
from mapal.ir.nodes import Fold


def launch_relay(host: Body, step: Step, node: Fold, line: Line) -> None:
    kernel = Kernel(host, step, "fold")
    plan, carried = plan_fold(node, host.routine.uses), node.body.params[1:]
    type_, load = element_type(plan.handed), load_lambda(kernel, line, plan.handed)
    state = [kernel.variable(p, kernel.text(v)) for p, v in zip(carried, node.inputs, strict=True)]
    advance = advance_lambda(kernel, node, plan, state)
    relay = f"relay_fold<{type_}, {tuning.BLOCK_THREADS}, {line.rows}, {line.runs.length}>"
    kernel.out.do(call(relay, bare(kernel.size(node.extent)), load, advance))
    kernel.give_results(state)
    note = "Thread 0 folds in order, while the other warps prepare the next elements."
    kernel.launch("1", 32 + tuning.BLOCK_THREADS, note=note)
