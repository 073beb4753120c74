"""The ways through one pass of a loop."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from mapal.ir.analysis.loops import deciding_switch, through
from mapal.ir.nodes import FALSE, TRUE, Constant, Node, Prim, Region, Size, Value
from mapal.ir.types import BOOL


@dataclass(frozen=True, slots=True)
class Fork:
    """A pass that runs `before`, and then starts another just if `test` equals `truth`."""

    before: tuple[Node, ...]
    test: Value
    truth: bool
    staying: Region  # the rest of the pass, which gives the next state
    leaving: Region


def find_fork(body: Region) -> Fork | None:
    again, *state = body.results
    guard = deciding_switch(body.nodes, again)
    if guard is None:
        rest = Region((), (), tuple(state))
        return None if isinstance(again, Constant) else Fork(body.nodes, again, True, rest, rest)
    if guard.selector.type != BOOL:
        return None
    arms = {arm.results[0]: arm for arm in (through(guard, a, body.results) for a in guard.regions)}
    if set(arms) != {FALSE, TRUE}:
        return None
    staying, leaving = (Region((), arms[k].nodes, arms[k].results[1:]) for k in (TRUE, FALSE))
    return Fork(body.nodes[:-1], guard.selector, next(iter(arms)) == TRUE, staying, leaving)


def is_arithmetic(nodes: Iterable[Node]) -> bool:
    """Such nodes can be repeated, moved or dropped at will."""
    return all(isinstance(node, Prim | Size) for node in nodes)
