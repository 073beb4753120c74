"""Groups a flat run of binary operators by how tightly they bind."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable

from mapal.diagnostics import SourceError
from mapal.syntax.tree import Expression, Infix, Step

_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_LOOSEST_FIRST = (
    ("||",),
    ("&&",),
    _COMPARISONS,
    ("|",),
    ("^",),
    ("&",),
    ("<<", ">>"),
    ("+", "-"),
    ("*", "/", "%"),
)
_LEVELS = {operator: level for level, row in enumerate(_LOOSEST_FIRST) for operator in row}


def grouped(steps: Iterable[Step]) -> tuple[Step, ...]:
    """The steps to apply in turn to the first operand, each with its whole right operand."""
    return _take(deque(steps), 0)


def infix(first: Expression, steps: tuple[Step, ...]) -> Expression:
    """Parentheses on the left change nothing, so `(a * b) + c` gets the tree of `a * b + c`."""
    if not steps:
        return first
    if isinstance(first, Infix):
        return Infix(first.span, first.first, first.steps + steps)
    return Infix(first.span, first, steps)


def _take(pending: deque[Step], loosest: int) -> tuple[Step, ...]:
    taken: list[Step] = []
    while pending and _LEVELS[pending[0].operator] >= loosest:
        step = pending.popleft()
        if taken and taken[-1].operator in _COMPARISONS and step.operator in _COMPARISONS:
            raise SourceError(step.span, "comparisons do not chain", "write `a < b && b < c`")
        tighter = _take(pending, _LEVELS[step.operator] + 1)
        taken.append(Step(step.span, step.operator, infix(step.operand, tighter)))
    return tuple(taken)
