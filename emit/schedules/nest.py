"""A kernel as axes and accesses: what a schedule needs to know, whatever the program computes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from mapal.ir import tuning
from mapal.ir.analysis.links import makers_of
from mapal.ir.analysis.nests import closing_map
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.slices import values_read
from mapal.ir.analysis.work import estimate, is_view
from mapal.ir.nodes import (
    Fold,
    Index,
    Node,
    Pack,
    Prim,
    Region,
    Size,
    Value,
    walk,
)
from mapal.ir.poly import Atom, Poly, Symbol
from mapal.ir.program import Function


@dataclass(frozen=True, slots=True)
class Axis:
    index: Value
    extent: Poly
    nodes: tuple[Node, ...]  # what runs once the index is known, apart from the next axis


@dataclass(frozen=True, slots=True)
class Nest:
    """Maps within maps that one launch covers. Threads repeat the work of the outer axes."""

    axes: tuple[Axis, ...]
    levels: tuple[Node, ...]  # the map of each axis. The last may be a reduction.
    arrays: tuple[Value, ...]  # for each result of the innermost, the array that collects it

    @staticmethod
    def of(levels: Sequence[Node], arrays: tuple[Value, ...]) -> Nest:
        """`arrays` are for the results of the outermost."""
        axes = []
        for node, inner in pairwise(levels):
            axes.append(Axis(node.body.params[0], node.extent, node.body.nodes[:-1]))
            collects = dict(zip(node.body.results, arrays, strict=True))
            arrays = tuple(collects[row] for row in inner.results)
        axes.append(Axis(levels[-1].body.params[0], levels[-1].extent, levels[-1].body.nodes))
        return Nest(tuple(axes), tuple(levels), arrays)

    @property
    def innermost(self) -> Node:
        return self.levels[-1]

    @property
    def body(self) -> Region:
        return self.innermost.regions[0]

    @property
    def cells(self) -> Poly:
        return Poly.product(axis.extent for axis in self.axes)

    @property
    def nodes(self) -> tuple[Node, ...]:
        """All that a cell takes, in order."""
        return (*self.outer_nodes, *self.axes[-1].nodes)

    @property
    def outer_nodes(self) -> tuple[Node, ...]:
        """What runs before the last index is known."""
        return tuple(node for axis in self.axes[:-1] for node in axis.nodes)

    def long_fold(self, plans: Plans) -> Fold | None:
        """The one that is the most work for a cell, if it has many steps.

        The cell must make no array, except by packing its results at the end.
        """
        nodes = list(self.body.nodes)
        while nodes and isinstance(nodes[-1], Pack) and nodes[-1].result in self.body.results:
            nodes.pop()
        if plans.work.of(*nodes).makes_arrays:
            return None
        folds = [node for node in nodes if isinstance(node, Fold)]
        fold = max(folds, key=lambda node: plans.work.of(node).steps, default=None)
        is_long = fold and estimate(fold.extent) >= tuning.LONG_FOLD_STEPS
        return fold if is_long and self.arrays else None


@dataclass(frozen=True, slots=True)
class Access:
    """`node` reads the scalar at `offset` in `array`, which exists before the launch."""

    node: Index
    array: Value
    offset: Poly


def find_nest(outer: Node, plans: Plans) -> Nest:
    levels = [outer]
    while inner := _inner_map(levels[-1], plans):
        levels.append(inner)
    return Nest.of(levels, outer.results)


def _inner_map(node: Node, plans: Plans) -> Node | None:
    """The map that gives all of the node's results, if what precedes it is cheap to repeat."""
    inner = closing_map(node.body, in_order=False)
    if not (inner and node.results):
        return None
    repeated = plans.work.of(*node.body.nodes[:-1])
    budget = max(tuning.LIGHT_STEPS, plans.work.of(*inner.body.nodes).steps)
    return None if repeated.makes_arrays or repeated.steps > budget else inner


def has_open_loop(nest: Nest, plans: Plans) -> bool:
    """One whose length is data. Past an edge operands are arbitrary, and it might not end."""
    return plans.work.of(*nest.nodes).has_open_loop


def cannot_fail(node: Node) -> bool:
    """On any inputs, even those that a guard or the order of steps would have kept from it."""
    if isinstance(node, Prim):
        return not node.is_integer_division
    return isinstance(node, Size) or is_view(node)


class Addresses:
    """Works out the reads within one parallel node as polynomials."""

    def __init__(self, node: Node, function: Function, plans: Plans) -> None:
        self._bounds = plans.bounds[function.name]
        self.captured = plans.uses[function.name].read_from_outside([node])
        nodes = list(walk([node]))
        self._definitions = makers_of(nodes)
        divisions = (inner for inner in nodes if isinstance(inner, Prim) and inner.op == "div")
        self._quotients = {inner.inputs: inner.results for inner in divisions}
        self._owners = {p: n for n in nodes for region in n.regions for p in region.params}

    def symbol(self, value: Value) -> Symbol:
        return self._bounds.symbols[value]

    def size_of(self, value: Value) -> Poly | None:
        return self._bounds.size_of(value)

    def depends_only_on(self, poly: Poly, values: Iterable[Value]) -> bool:
        """Apart from sizes and from what the kernel is given."""
        unknowns = {self._bounds.values[s] for s in poly.symbols if s in self._bounds.values}
        return not unknowns.difference(self.captured, values)

    def value_of(self, atom: Atom) -> Value | None:
        return self._bounds.values.get(atom) if isinstance(atom, Symbol) else None

    def is_size(self, poly: Poly) -> bool:
        return all(symbol.rank == 0 for symbol in poly.symbols)

    def definition(self, value: Value) -> Node | None:
        return self._definitions.get(value)

    def counted_by(self, value: Value) -> Node | None:
        """The operator within the kernel whose index `value` is."""
        owner = self._owners.get(value)
        return owner if owner and owner.sizes and value is owner.regions[0].params[0] else None

    def operation(self, atom: Atom) -> tuple[str, tuple[Poly, ...]] | None:
        """The `min`, `max` or natural remainder that `atom` stands for, and its exact operands."""
        node = self._definitions.get(value) if (value := self.value_of(atom)) else None
        operands = self._bounds.operands.get(node) if node else None
        return (node.op, operands) if isinstance(node, Prim) and operands else None

    def unknowns(self, *polys: Poly) -> list[Value]:
        values = self._bounds.values
        return [values[symbol] for poly in polys for symbol in poly.symbols if symbol in values]

    def is_known(self, *polys: Poly) -> bool:
        """Whether the kernel has their unknowns. It may only be given an index made from one."""
        unknowns = set(self.unknowns(*polys))
        return not unknowns.difference(self._definitions, self._owners, self.captured)

    def derivation(
        self, polys: Sequence[Poly], nodes: Sequence[Node], unknown: Iterable[Value]
    ) -> tuple[Node, ...] | None:
        """The arithmetic among `nodes` that the polynomials need, unless they need more."""
        if not self.is_known(*polys):
            return None
        needed, found = set(self.unknowns(*polys)), []
        for node in reversed(nodes):
            if needed.intersection(node.results):
                if not isinstance(node, Prim | Size):
                    return None
                needed.update(node.inputs)
                found.append(node)
        return None if needed.intersection(unknown) else tuple(reversed(found))

    def moves_with(self, poly: Poly, index: Symbol) -> bool:
        pending, seen = self.unknowns(poly), set[Value]()
        while pending:
            seen.add(value := pending.pop())
            if node := self._definitions.get(value):
                pending += values_read([node]) - seen
        return self._bounds.values[index] in seen

    def of(self, nodes: Iterable[Node]) -> list[Access]:
        """The reads of scalars among `nodes`."""
        accesses = []
        for node in nodes:
            if isinstance(node, Index) and not is_view(node):
                array, offset = self.locate(node)
                if array in self.captured:
                    accesses.append(Access(node, array, self._rejoined(offset)))
        return accesses

    def _rejoined(self, offset: Poly) -> Poly:
        """`t / n * n + t % n` is `t`, as in a flattened matrix."""
        for symbol in offset.symbols:
            match self.operation(symbol):
                case "rem", (dividend, divisor):
                    inputs = self._definitions[self._bounds.values[symbol]].inputs
                    for quotient in self._quotients.get(inputs, ()):
                        whole = divisor * Poly.of(self.symbol(quotient))
                        joined = offset.substitute({symbol: dividend - whole})
                        offset = offset if self.symbol(quotient) in joined.symbols else joined
        return offset

    def locate(self, node: Index) -> tuple[Value, Poly]:
        """The whole array that it reads, and where its scalar or its row starts."""
        view = self._definitions.get(node.array)
        array, offset = self.locate(view) if isinstance(view, Index) else (node.array, Poly())
        for depth, index in enumerate(self._bounds.indices[node], 1):
            offset += index * node.array.type.indexed(depth).count
        return array, offset
