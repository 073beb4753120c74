"""Ways for a block to take a fold in stages, where no window could hold all that it reads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mapal.emit.schedules.chains import Chain, find_chain
from mapal.emit.schedules.nest import Axis
from mapal.emit.schedules.powers import power_of_two_within
from mapal.ir import tuning
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.work import estimate
from mapal.ir.nodes import Fold, Node, Region


@dataclass(frozen=True, slots=True)
class Stage:
    """One filling of the windows serves up to `span` steps of a fold, which *slide* if several."""

    fold: Node
    level: Axis
    span: int


def leading_fold(nodes: Sequence[Node]) -> Fold | None:
    """The first node with a body, if it is a fold whose state a thread's cells can all hold."""
    fold = next((node for node in nodes if node.regions), None)
    return fold if isinstance(fold, Fold) and len(fold.results) <= 2 else None


def pass_steps(body: Region, plans: Plans) -> int:
    """How many steps of a fold are written out together. It is a power of two."""
    room = tuning.PATCH_PASS_STEPS * tuning.PATCH_STEP_STEPS
    fitting = room // max(plans.work.of(*body.nodes).steps, tuning.PATCH_STEP_STEPS)
    return power_of_two_within(fitting)


def find_stages(fold: Fold, is_line: bool, plans: Plans) -> Iterator[tuple[Stage, ...]]:
    """The outer folds of its chain, as few as will do. The last two may slide, as taps do."""
    chain = find_chain(fold, plans)
    last = tuning.PATCH_LINE_SPAN if is_line else tuning.PATCH_INNER_SPAN
    for depth, inner in enumerate(chain.folds, 1):
        if inner.is_over_stream or estimate(inner.extent) == 0:
            return
        if plans.work.of(*inner.body.nodes).steps > tuning.PATCH_UNROLLED_STEPS:
            continue
        levels = Chain(chain.folds[:depth]).levels
        for sliding in ((tuning.PATCH_OUTER_SPAN, last), (last,), ()):
            if len(sliding) <= depth:
                spans = (*[1] * (depth - len(sliding)), *sliding)
                yield tuple(
                    Stage(each, level, min(span, estimate(level.extent)))
                    for each, level, span in zip(chain.folds, levels, spans, strict=False)
                )
