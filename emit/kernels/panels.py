"""Which operands of a fold or a reduction a whole row or column of results shares."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from mapal.emit.kernels.nest import Access, Addresses, Nest
from mapal.emit.kernels.planes import COLUMN, ROW, Plane
from mapal.ir import tuning
from mapal.ir.analysis.last_use import plan_last_use
from mapal.ir.nodes import Node, Prim, Region, Size, Value
from mapal.ir.poly import Poly, Symbol

_AXES = (ROW, COLUMN)
_STEP = Symbol("step", -3)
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
class Panel:
    """A scalar that moves only with the step and with the row (`axis` 0) or the column (1)."""

    value: Value
    axis: int
    along_steps: bool  # what it reads has its steps side by side in memory
    strided: Strided | None  # if it is no more than such a read


class Dependences:
    """What each value in a nest is computed from, and what it moves with."""

    def __init__(self, nest: Nest, plane: Plane, addresses: Addresses) -> None:
        self.nodes = tuple(node for axis in nest.axes for node in axis.nodes)
        self._plane, self._addresses = plane, addresses
        self._uses = plan_last_use(Region((), self.nodes, ()))
        self._moves: dict[Value, _Moves] = {}
        for axis in nest.axes[len(plane.batch) :]:
            renamed = plane.renaming[addresses.symbol(axis.index)]
            self._moves[axis.index] = frozenset(_AXES).intersection(renamed.symbols)
        # Where one axis is split in two, the quotients and remainders that are a row or a column.
        self.coordinates = {
            node: _AXES.index(plane.renaming[addresses.symbol(node.result)].symbols[0])
            for node in Region((), self.nodes, ()).walk()
            if isinstance(node, Prim)
            and node.op in ("div", "rem")
            and node.inputs[0] is nest.axes[-1].index
            and addresses.symbol(node.result) in plane.renaming
        }
        self._follow(self.nodes, {})

    def needed(
        self, values: Iterable[Value], nodes: Sequence[Node], given: Collection[Value] = ()
    ) -> tuple[Node, ...]:
        """Those of `nodes` that the values take, if some are `given`."""
        wanted, found = set(values), []
        for node in reversed(nodes):
            if any(value in wanted and value not in given for value in node.results):
                found.append(node)
                wanted.update(() if node in self.coordinates else self._uses.reads(node))
        return tuple(reversed(found))

    def panels(self, body: Region) -> tuple[Panel, ...]:
        """The last shared values of a step, if they take more than arithmetic on indices."""
        step, *carried = body.params
        self._moves[step] = frozenset({_STEP})
        self._moves |= dict.fromkeys(carried, frozenset({*_AXES, _STEP}))
        symbol, accesses = self._addresses.symbol(step), self._addresses.of(body.nodes)
        strided = {a.node: found for a in accesses if (found := self._strided(a, symbol))}
        self._follow(body.nodes, {node: axis for node, (axis, _) in strided.items()})
        wanted = set(body.results)
        panels: list[Panel] = []
        for node in reversed(body.nodes):
            values = [value for value in node.results if value in wanted]
            axis = _SHARED.get(self._moves[values[0]]) if values else None
            is_open = axis is not None and len(panels) < tuning.TILE_MOST_PANELS
            work = self.needed(values, body.nodes) if is_open else ()
            if all(isinstance(n, Prim | Size) for n in work) or values[0].is_array:
                wanted.update(self._uses.reads(node) if values else ())
                continue
            assert axis is not None
            lines = [a.offset.linear_in(symbol) for a in accesses if a.node in work]
            along_steps = any(line and line[0].constant in (1, -1) for line in lines)
            read = strided[node][1] if node in strided else None
            panels += (Panel(value, axis, along_steps, read) for value in values)
        return tuple(sorted(panels, key=lambda panel: panel.axis))

    def _follow(self, nodes: Sequence[Node], strided: Mapping[Node, int]) -> None:
        for node in nodes:
            if node in self.coordinates:
                moves = {_AXES[self.coordinates[node]]}
            elif node in strided:
                moves = {_AXES[strided[node]], _STEP}
            else:
                moves = {m for value in self._uses.reads(node) for m in self._moves.get(value, ())}
            self._moves |= dict.fromkeys(node.results, frozenset(moves))

    def _strided(self, access: Access, step: Symbol) -> tuple[int, Strided] | None:
        offset, batch = access.offset.substitute(self._plane.renaming), self._plane.batch
        for axis, moving in enumerate(_AXES):
            by_axis = offset.linear_in(moving)
            by_step = by_axis and by_axis[1].linear_in(step)
            if not (by_axis and by_step) or Poly() in (by_axis[0], by_step[0]):
                continue
            if all(
                self._addresses.depends_only_on(part, (outer.index for outer in batch))
                and set(_AXES).isdisjoint(part.symbols)
                for part in (by_axis[0], *by_step)
            ):
                return axis, Strided(access.array, by_step[1], by_axis[0], by_step[0])
        return None
