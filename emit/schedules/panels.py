"""Which operands of a fold or a reduction a whole row or column of results shares."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TypeAlias

from mapal.emit.schedules.addresses import Access, Addresses
from mapal.emit.schedules.chains import Chain
from mapal.emit.schedules.nest import Axis, Nest, cannot_fail
from mapal.emit.schedules.planes import COLUMN, ROW, Plane, last_digit
from mapal.ir import tuning
from mapal.ir.analysis.last_use import plan_last_use
from mapal.ir.analysis.slices import values_read
from mapal.ir.analysis.work import estimate
from mapal.ir.nodes import Index, Node, Prim, Region, Size, Value, walk
from mapal.ir.poly import Poly, Symbol

_AXES = (ROW, COLUMN)
_STEP = Symbol("step", -4)
_Moves: TypeAlias = frozenset[Symbol]  # which of the row, the column and the step change a value
_SHARED = {frozenset({moving, _STEP}): axis for axis, moving in enumerate(_AXES)}


@dataclass(frozen=True, slots=True)
class Strided:
    """`array[start + x * x_stride + k * k_stride]`, for the row or column `x` and the step `k`."""

    array: Value
    start: Poly
    x_stride: Poly
    k_stride: Poly


@dataclass(frozen=True, slots=True)
class Separable:
    """`array[by_x + by_step]`, where each part moves with nothing else, in whatever way."""

    array: Value
    by_x: Poly
    by_step: Poly


@dataclass(frozen=True, slots=True)
class Panel:
    """A scalar that moves only with the step and with the row (`axis` 0) or the column (1)."""

    value: Value
    axis: int
    along_steps: bool  # what it reads has its steps side by side in memory
    strided: Strided | None  # if it is no more than such a read
    separable: Separable | None = None  # or else such a one

    @property
    def is_copied(self) -> bool:
        """Whether it goes straight from memory to shared memory, as only whole words can."""
        return bool(self.strided or self.separable) and self.value.type.scalar.bytes >= 4


class Dependences:
    """What each value in a nest is computed from, and what it moves with."""

    def __init__(self, nest: Nest, plane: Plane, addresses: Addresses) -> None:
        self.nodes = nest.nodes
        self._plane, self._addresses = plane, addresses
        self._uses = plan_last_use(Region((), self.nodes, ()))
        self._moves: dict[Value, _Moves] = {}
        # The indices, and their quotients and remainders, in terms of the row and the column.
        named = ((addresses.value_of(name), poly) for name, poly in plane.renaming.items())
        self.coordinates = {value: poly for value, poly in named if value is not None}
        for value, poly in self.coordinates.items():
            self._moves[value] = frozenset(_AXES).intersection(poly.symbols)
        for moving, axes in zip(_AXES, plane.merged, strict=True):
            self._moves |= {axis.index: frozenset({moving}) for axis in axes}
        self._follow(self.nodes, {})
        self._levels: dict[Region, tuple[Axis, ...]] = {}

    def flatten(self, chain: Chain) -> Node:
        fold = chain.flattened()
        self._levels[fold.body] = chain.levels
        return fold

    def levels(self, body: Region) -> tuple[Axis, ...]:
        """The indices that a step of the loop stands for. The first one's extent is of no use."""
        return self._levels.get(body) or (Axis(body.params[0], Poly(), ()),)

    def needed(
        self, values: Iterable[Value], nodes: Sequence[Node], given: Collection[Value] = ()
    ) -> tuple[Node, ...]:
        """Those of `nodes` that the values take, if the coordinates and some more are `given`."""
        wanted, found = set(values), []
        for node in reversed(nodes):
            if any(
                v in wanted and v not in given and v not in self.coordinates for v in node.results
            ):
                found.append(node)
                wanted.update(self._uses.reads(node))
        return tuple(reversed(found))

    def needs_a_loop(self, values: Iterable[Value]) -> bool:
        """Then only a cell can have them, as a loop's results are in the registers of the cells."""
        return any(node.sizes and node.regions for node in walk(self.needed(values, self.nodes)))

    def panels(self, loop: Node) -> tuple[Panel, ...]:
        """The last shared values of a step, if they take more than arithmetic on indices."""
        body = loop.regions[0]
        self._moves |= {level.index: frozenset({_STEP}) for level in self.levels(body)}
        self._moves |= dict.fromkeys(body.params[1:], frozenset({*_AXES, _STEP}))
        reads = self._strided_reads(loop)
        self._follow(body.nodes, reads)
        wanted, panels = set(body.results), list[Panel]()
        for node in reversed(body.nodes):
            if not (values := [value for value in node.results if value in wanted]):
                continue
            if len(panels) < tuning.TILE_MOST_PANELS and self._is_worth_sharing(values, body):
                panels += (reads.get(node) or self._computed(value, body) for value in values)
                continue
            wanted.update(self._uses.reads(node))
            # What a guard reads can be copied for all cells, if it exists for all.
            guarded = (reads[n] for region in node.regions for n in region.walk() if n in reads)
            panels += (panel for panel in guarded if self._always_exists(panel, loop))
        return tuple(sorted(self._without_trifles(panels, body), key=lambda panel: panel.axis))

    def is_total(self, loop: Node, panels: Sequence[Panel]) -> bool:
        """Whether all cells may run it, though a guard lets only some."""
        safe = {panel.value for panel in panels if self._always_exists(panel, loop)}
        nodes = (node for region in loop.regions for node in region.nodes)
        return all(cannot_fail(n) or (isinstance(n, Index) and n.result in safe) for n in nodes)

    def _is_worth_sharing(self, values: Sequence[Value], body: Region) -> bool:
        if self._moves[values[0]] not in _SHARED or any(value.is_array for value in values):
            return False
        nodes = self.needed(values, body.nodes)
        is_arithmetic = all(isinstance(node, Prim | Size) for node in nodes)
        return not (is_arithmetic or self.needs_a_loop(values_read(nodes)))

    def _without_trifles(self, panels: Sequence[Panel], body: Region) -> Iterator[Panel]:
        """One operation on other panels' values, such as a negation, costs less than a panel."""
        for panel in panels:
            others = {other.value for other in panels if other is not panel}
            match self.needed([panel.value], body.nodes, others):
                case (Prim(),):
                    continue
            yield panel

    def _computed(self, value: Value, body: Region) -> Panel:
        step = self._addresses.symbol(body.params[0])
        accesses = self._addresses.of(self.needed([value], body.nodes))
        lines = filter(None, (access.offset.linear_in(step) for access in accesses))
        *outer, last = self.levels(body)
        is_short = bool(outer) and estimate(last.extent) < tuning.TILE_LEAST_EXTENT
        along_steps = not is_short and any(stride.constant in (1, -1) for stride, _ in lines)
        read = next((self._separated(a, body) for a in accesses if a.node.result is value), None)
        return Panel(value, _SHARED[self._moves[value]], along_steps, None, read)

    def _separated(self, access: Access, body: Region) -> Separable | None:
        if not self._addresses.is_known(access.offset) or access.array.type.scalar.bytes < 4:
            return None  # only whole words can be copied ahead
        by_step = Poly()
        for term in (Poly((term,)) for term in access.offset.terms):
            moves = {m for v in self._addresses.unknowns(term) for m in self._moves.get(v, ())}
            if moves == {_STEP}:
                by_step += term
            elif _STEP in moves:
                return None
        by_x = access.offset - by_step
        if self.needed(self._addresses.unknowns(by_x), body.nodes):
            return None  # it is worked out even where there are no steps
        return Separable(access.array, by_x, by_step)

    def _follow(self, nodes: Sequence[Node], reads: Mapping[Node, Panel]) -> None:
        for node in nodes:
            moves = {m for value in self._uses.reads(node) for m in self._moves.get(value, ())}
            moves = {_AXES[reads[node].axis], _STEP} if node in reads else moves
            self._moves |= {v: frozenset(moves) for v in node.results if v not in self.coordinates}

    def _strided_reads(self, loop: Node) -> dict[Node, Panel]:
        body, addresses, found = loop.regions[0], self._addresses, dict[Node, Panel]()
        batch = [axis.index for axis in self._plane.batch]
        renaming = {**self._plane.renaming, **last_digit(_STEP, self.levels(body), addresses)}
        for access, (axis, moving) in product(addresses.of(body.walk()), enumerate(_AXES)):
            by_axis = access.offset.substitute(renaming).linear_in(moving)
            by_step = by_axis and by_axis[1].linear_in(_STEP)
            if not (by_axis and by_step) or Poly() in (by_axis[0], by_step[0]):
                continue
            x_stride, k_stride, start = parts = (by_axis[0], *by_step)
            if all(
                addresses.depends_only_on(part, batch) and {*_AXES, _STEP}.isdisjoint(part.symbols)
                for part in parts
            ):
                read = Strided(access.array, start, x_stride, k_stride)
                along_steps = k_stride.constant in (1, -1)
                found[access.node] = Panel(access.node.result, axis, along_steps, read)
        return found

    def _always_exists(self, panel: Panel, loop: Node) -> bool:
        """Whether a read rises with every index, and is in its array even at their last values."""
        read, plane = panel.strided, self._plane
        if read is None:
            return False
        lasts = {self._addresses.symbol(axis.index): axis.extent - 1 for axis in plane.batch}
        parts = (read.start, read.x_stride, read.k_stride)
        rises = all(coefficient > 0 for part in parts for _, coefficient in part.terms)
        if not (rises and all(self._addresses.is_size(p.substitute(lasts)) for p in parts)):
            return False
        last = read.start + read.x_stride * (plane.extents[panel.axis] - 1)
        last += read.k_stride * (loop.extent - 1)
        spare = (read.array.type.count - 1 - last.substitute(lasts)).constant
        return spare is not None and spare >= 0
