"""Where a kernel reads, as polynomials in its indices."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mapal.ir.analysis.links import makers_of
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.slices import values_read
from mapal.ir.analysis.work import is_view
from mapal.ir.nodes import (
    Index,
    Node,
    Prim,
    Size,
    Value,
    walk,
)
from mapal.ir.poly import Atom, Poly, Symbol
from mapal.ir.program import Function


@dataclass(frozen=True, slots=True)
class Access:
    """`node` reads the scalar at `offset` in `array`, which exists before the launch."""

    node: Index
    array: Value
    offset: Poly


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
