"""Which copies a host loop does not need, as its first pass can read the original."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from mapal.ir.analysis.last_use import LastUsePlan
from mapal.ir.analysis.storage import Move, StoragePlan
from mapal.ir.nodes import Copy, Fold, Loop, Node, Region, Switch, Value


@dataclass(frozen=True, slots=True)
class Loan:
    """The loop never changes the copy, and only replaces it, by `move`, with a new array."""

    copy: Node
    loop: Node
    move: Move


def plan_loans(body: Region, storage: StoragePlan, uses: LastUsePlan) -> Iterator[Loan]:
    """Only a function's arguments are lent, since nothing changes or frees them."""
    copies = {
        node.result: node
        for node in body.outside_maps()
        if isinstance(node, Copy) and uses.base(node.inputs[0]) in body.params
    }
    if not copies:
        return
    readers = Counter(value for node in body.walk() for value in node.inputs)
    readers.update(value for node in body.walk() for arm in node.regions for value in arm.results)
    for loop in body.outside_maps():
        if not isinstance(loop, Loop | Fold):
            continue
        for first in (value for value in loop.inputs if value in copies):
            move = _only_replacement(loop, first, storage)
            if move and readers[first] == 1:
                yield Loan(copies[first], loop, move)


def _only_replacement(loop: Node, first: Value, storage: StoragePlan) -> Move | None:
    state, inside = storage.buffers[first], list(loop.body.walk())
    regions = [loop.body, *(region for node in inside for region in node.regions)]
    moves = {move for region in regions for move in storage.moves.get(region, ())}
    move = next((move for move in moves if move.target is state), None)
    if move is None or move.is_exchange:
        return None
    pair = {state, move.source}
    written = (v for node in inside if not isinstance(node, Switch) for v in node.results)
    if any(storage.buffers.get(value) is state for value in written):
        return None
    # The other buffer must hold nothing when the loop begins, and nothing that outlasts it.
    outlasts = any(storage.buffers.get(v) is move.source for v in (*loop.inputs, *loop.results))
    is_alone = all(pair.isdisjoint((m.target, m.source)) for m in moves - {move})
    return move if is_alone and not outlasts else None
