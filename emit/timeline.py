"""What a program tells its timeline of each step, when it is built for `mapalc bench`."""

from __future__ import annotations

from mapal.emit.body import Body
from mapal.emit.code import call, string_literal
from mapal.ir.analysis.placement import Step
from mapal.ir.analysis.traffic import Flow, plan_traffic


def announce_step(host: Body, step: Step | None) -> None:
    """With no step, what follows delivers the function's results."""
    if step and not (step.is_kernel or host.plans.work.of(*step.nodes).uses_arrays):
        return
    span = step.nodes[0].span if step else host.routine.function.span
    flows = plan_traffic(step, host.routine.uses) if step and step.is_kernel else ()
    fields = (
        str(next(host.module.step_numbers)),
        str(span.line),
        string_literal(host.module.quote(span)),
        " + ".join(_bytes(host, flow) for flow in flows) or "0",
    )
    host.out.do(f"ctx.timeline.step = Timeline::Step{{{', '.join(fields)}}}")


def _bytes(host: Body, flow: Flow) -> str:
    counts = [call("double", host.size(count)) for count in flow.at_most]
    least = call("Timeline::least", *counts) if len(counts) > 1 else counts[0]
    return f"{flow.value.type.scalar.bytes} * {least}"
