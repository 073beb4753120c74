"""Finds the maps whose cells hold operators that a team of threads can share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from mapal.emit.schedules.addresses import Access, Addresses
from mapal.emit.schedules.nest import Nest
from mapal.emit.schedules.powers import power_of_two_within
from mapal.emit.schedules.sweeps import Sweep, bytes_per_step, find_sweeps
from mapal.ir import tuning
from mapal.ir.analysis.effects import Effect
from mapal.ir.analysis.nests import levels_of
from mapal.ir.analysis.operators import padded_bytes
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.rows import is_spread, own_reads, suits_a_team
from mapal.ir.analysis.work import estimate
from mapal.ir.nodes import Fold, Index, Map, Node, Region, Scan, StreamCall, Value
from mapal.ir.poly import Poly, Symbol

# What an element reads at its own index: memory, or an array that the cell has made.
Operand: TypeAlias = Sweep | Value


@dataclass(frozen=True, slots=True)
class Teams:
    """A team of threads for each cell. Each thread takes `slots` runs of `length` at a time."""

    nest: Nest
    operands: Mapping[Node, Mapping[Index, Operand]]  # for each operator that the team shares
    reread: frozenset[Sweep]  # by several operators
    slots: int
    length: int
    least: int  # threads that a team should have, if they all have work
    most: int
    traits: tuple[str, ...]  # as the runtime's `Teams` has them
    turns: bool = False  # whether a cell's arrays are columns of the results, and not rows


def find_teams(nest: Nest, addresses: Addresses, plans: Plans) -> Teams | None:
    if not suits_a_team(nest.body, plans.program, plans.effects, plans.work):
        return None
    return _teams(nest, addresses, plans)


def teams_with_sequel(maker: Node, sequel: Node, addresses: Addresses, plans: Plans) -> Teams:
    """They store straight into the arrays of a map that transposes or flattens their results."""
    levels = levels_of(maker)[: len(maker.results[0].type.shape) - 1]
    teams = _teams(Nest.of(levels, sequel.results), addresses, plans)
    assert teams is not None, "cells that store arrays always have a team"
    return replace(teams, turns=len(sequel.results[0].type.shape) > 1)


def _teams(nest: Nest, addresses: Addresses, plans: Plans) -> Teams | None:
    body = nest.body
    operators = [node for node in body.nodes if is_spread(node, plans.program)]
    sweeps = {
        node: {} if isinstance(node, StreamCall) else find_sweeps(node, addresses, plans)
        for node in operators
    }
    operands: dict[Node, Mapping[Index, Operand]] = {
        node: {**sweeps[node], **own_reads(node, body)} for node in operators
    }
    # A scan goes over its elements once to find each member's prefix, and again to store.
    passes = Counter(
        sweep
        for node, found in sweeps.items()
        for sweep in [*set(found.values())] * (1 + isinstance(node, Scan))
    )
    reread = frozenset(sweep for sweep, count in passes.items() if count > 1)
    made = {v for found in operands.values() for v in found.values() if isinstance(v, Value)}
    stored = [value for value in body.results if value.is_array]

    cell = addresses.symbol(nest.axes[-1].index)
    private = [sweep for sweep in passes if addresses.moves_with(sweep.start, cell)]
    gathers = [read for node in operators for read in _gathers(node, sweeps[node], addresses)]
    is_short = all(estimate(node.sizes[0]) <= tuning.UNROLLED_STEPS for node in operators)
    if is_short and not (stored or made or any(sweep.is_contiguous for sweep in private)):
        return None  # one thread does it as well, and with less code
    posted = sum(padded_bytes(node.results) for node in operators if not isinstance(node, Map))
    has_room = posted <= 2 * tuning.TEAM_JOINED_BYTES  # in shared memory, for every thread
    elements = [_element(node, plans) for node in operators]
    searches = not (private or stored or made) and any(
        _suits_broadcasts(element, sweeps[node].values(), plans)
        for node, element in zip(operators, elements, strict=True)
    )
    is_across = has_room and (searches or _are_columns(private, gathers, cell))
    rereads = bool(reread or made) and not is_across
    traits = {
        "rereads": rereads,
        "stores": bool(stored),
        "scans": any(isinstance(node, Scan) for node in operators),
        "may_trap": not set(operators).isdisjoint(_among_traps(body, plans)),
        "streams": any(isinstance(node, StreamCall) for node in operators),
        "mixed": len({node.sizes[0] for node in operators}) > 1,
        "columns": is_across,
    }

    is_heavy = any(plans.work.of(*region.nodes).steps > tuning.LIGHT_STEPS for region in elements)
    moved = [*stored, *(sweep.array for sweep in passes)]
    kept = bytes_per_step(reread) + sum(value.type.scalar.bytes for value in made)
    slots, length = (1, 1) if is_heavy else _share(moved, kept, operators, elements)
    if rereads and stored and _fills_a_block(operators, tuning.TEAM_BLOCK_SLOTS * length):
        slots = min(slots, tuning.TEAM_BLOCK_SLOTS)

    if is_across:
        least = 1
    elif rereads:
        least = tuning.TEAM_MOST_THREADS
    elif stored or private or traits["streams"]:
        least = 32 if traits["streams"] else tuning.TEAM_ROW_THREADS
    else:
        least = 1  # all cells read the same, which a warp can broadcast
    is_mostly_serial = plans.work.of(*(n for n in body.nodes if n not in operands)).steps > (
        tuning.LAUNCH_STEPS
    )
    most = tuning.TEAM_FEW_LANES if is_mostly_serial else tuning.TEAM_FILL_THREADS
    chosen = tuple(trait for trait, holds in traits.items() if holds)
    return Teams(nest, operands, reread, slots, length, min(least, most), most, chosen)


def _among_traps(cell: Region, plans: Plans) -> Sequence[Node]:
    """From the first node that can trap to the last. A launch for each phase would reorder them."""
    places = [at for at, node in enumerate(cell.nodes) if Effect.TRAP in plans.effects.of(node)]
    return cell.nodes[places[0] : places[-1] + 1] if places else ()


def _element(operator: Node, plans: Plans) -> Region:
    if isinstance(operator, StreamCall):
        operator = plans.program.functions[operator.callee].body.nodes[-1]
    return operator.regions[0]


def _suits_broadcasts(element: Region, sweeps: Collection[Sweep], plans: Plans) -> bool:
    """Whether what all cells read, such as a table's rows, is best read by all lanes at once."""
    is_heavy = plans.work.of(*element.nodes).steps >= tuning.TEAM_BROADCAST_STEPS
    return element.holds(Fold) or any(is_heavy or not sweep.is_contiguous for sweep in sweeps)


def _gathers(operator: Node, sweeps: Container[Index], addresses: Addresses) -> Iterator[Access]:
    """Its reads that move from element to element, but not by even steps."""
    for element in operator.regions[:1]:
        step = addresses.symbol(element.params[0])
        for read in addresses.of(element.walk()):
            if read.node not in sweeps and addresses.moves_with(read.offset, step):
                yield read


def _is_abreast(offset: Poly, cell: Symbol) -> bool:
    """Whether neighbouring cells read neighbours."""
    return (offset.linear_in(cell) or [Poly()])[0] == Poly.of(1)


def _are_columns(private: Sequence[Sweep], gathers: Sequence[Access], cell: Symbol) -> bool:
    """Whether more of what a cell reads lies beside its neighbours' than is contiguous."""
    abreast = [s for s in private if _is_abreast(s.start, cell) and not s.is_contiguous]
    along = [s for s in private if s.is_contiguous]
    gathered = sum(g.array.type.scalar.bytes for g in gathers if _is_abreast(g.offset, cell))
    return bytes_per_step(abreast) + gathered > bytes_per_step(along)


def _fills_a_block(operators: Sequence[Node], share: int) -> bool:
    """Whether the one extent is known to be a fitting number of whole warps of such shares."""
    extent, *others = {node.sizes[0] for node in operators}
    warps, rest = divmod(extent.constant or 0, 32 * share)
    return not (others or rest) and warps in tuning.TEAM_BLOCK_WARPS


def _share(
    moved: Sequence[Value], kept: int, operators: Sequence[Node], elements: Sequence[Region]
) -> tuple[int, int]:
    """Runs as long as one access allows, and as many of them as registers do."""
    if any(isinstance(node, StreamCall) for node in operators):
        return 1, tuning.TEAM_STREAM_SHARE
    length = tuning.WIDEST_ACCESS // max((v.type.scalar.bytes for v in moved), default=4)
    widest = max(sum(v.type.scalar.bytes for v in region.results) for region in elements)
    room = tuning.TEAM_THREAD_BYTES // (max(kept, widest, 1) * length)
    return min(power_of_two_within(room), tuning.TEAM_MOST_SLOTS), length
