"""Every `scatter` in terms of the two that kernels do: by atomics, and by a tree for each slot."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mapal.ir.analysis.effects import EffectPlan
from mapal.ir.analysis.slices import array_read_for, sliced
from mapal.ir.analysis.work import WorkPlan
from mapal.ir.nodes import ZERO, CheckIndex, Constant, Scatter, Value
from mapal.ir.poly import Poly
from mapal.ir.rewrite.explicit.levels import LevelSpeller
from mapal.ir.rewrite.spelling import Values
from mapal.ir.types import I32, MAX_DIMENSION, Scalar

_NONE = Constant(Scalar.I32, -1)


class ScatterSpeller(LevelSpeller):
    def scatter_words(self, node: Scatter, operators: Sequence[str]) -> Values:
        """Atomics take 32 bits or more. Wrapping and order both survive widening."""
        arrays = self.new(node.inputs)
        wide = [Scalar.I32 if a.type.scalar.bytes < 4 else a.type.scalar for a in arrays]

        def cast(values: Values, scalars: Sequence[Scalar]) -> Values:
            return [self.out.prim("cast", v, to=s) for v, s in zip(values, scalars, strict=True)]

        def element(i: Value) -> Values:
            slot, *sent = self.splice(node.element, [i])
            return [slot, *cast(sent, wide)]

        slots = arrays[0].type.shape[0]
        words = self.tabulate(slots, lambda j: cast(self.at(arrays, j), wide))
        on_words = ["xor" if op == "not_equal" else op for op in operators]
        words = self._atomically(node.extent, words, on_words, element)
        return self.tabulate(
            slots, lambda j: cast(self.at(words, j), [a.type.scalar for a in arrays])
        )

    def scatter_last(self, node: Scatter) -> Values:
        """Each slot finds the last element sent to it."""
        arrays = self.new(node.inputs)
        slots = arrays[0].type.shape[0]
        targets, *sent = self.out.map(node.extent, self.region(node.element))
        (last,) = self._atomically(
            node.extent,
            self.tabulate(slots, lambda _: [_NONE]),
            ["max"],
            lambda i: [self.out.index(targets, i), i],
        )
        return self._where_sent(arrays, last, lambda j, i: self.at(sent, i))

    def scatter_by_trees(self, node: Scatter, effects: EffectPlan, work: WorkPlan) -> Values:
        """The slots are in an array, and all checks are done, before the values are read."""
        element, (slot, *sent) = node.element, node.element.results
        checks = {n.result: n.inputs[0] for n in element.nodes if isinstance(n, CheckIndex)}
        unchecked = checks.get(slot, slot)
        given = array_read_for(element, unchecked) if unchecked.type == I32 else None
        if given and given.type.shape != (node.extent,):
            given = None
        values = sliced(element, sent)
        is_stored = work.of(*values.nodes).makes_arrays or bool(effects.of(*values.nodes))
        wanted = [slot] * (given is None) + sent * is_stored
        first = sliced(element, wanted, effects.nodes)
        stored = self.out.map(node.extent, self.region(first)) if wanted or first.nodes else ()
        slots, *rest = self.new([given]) + stored if given else stored

        def sending(i: Value) -> Values:
            return [*self.at([slots], i), *(self.at(rest, i) or self.splice(values, [i]))]

        regions = self.body([Value(I32)], sending), self.region(node.combine)
        return self.out.scatter(node.extent, self.new(node.inputs), *regions)

    def scatter_in_order(self, node: Scatter) -> Values:
        """For any operator, anywhere.

        A stable sort makes each slot's values one segment, and their trees all grow at once.
        """
        arrays, extent = self.new(node.inputs), node.extent
        slots = arrays[0].type.shape[0]
        targets, *sent = self.out.map(extent, self.region(node.element))
        order = self.out.sort(targets, gives_positions=True)
        keys, *leaves = self.tabulate(
            extent, lambda k: self.at([targets, *sent], self.out.index(order, k))
        )
        first, last = self._atomically(
            extent,
            self.tabulate(slots, lambda _: [Constant(Scalar.I32, MAX_DIMENSION), _NONE]),
            ["min", "max"],
            lambda k: [self.out.index(keys, k), k, k],
        )

        def place(k: Value) -> tuple[Value, Value]:
            start, end = self.at([first, last], self.out.index(keys, k))
            return self.op("sub", k, start), self.op("add", self.op("sub", end, k), 1)

        rests = self.body([Value(I32)], lambda k: place(k)[1:])
        (longest,) = self.out.reduce(extent, [ZERO], rests, self.fieldwise([ZERO], ["max"]))
        roots = self.trees(node.combine, leaves, longest, place)

        def joined(j: Value, _: Value) -> Values:
            tree = self.at(roots, self.out.index(first, j))
            return self.splice(node.combine, self.at(arrays, j) + tree)

        return self._where_sent(arrays, last, joined)

    def _where_sent(
        self, arrays: Values, last: Value, changed: Callable[[Value, Value], Values]
    ) -> Values:
        """The arrays, with `changed(j, last[j])` in each slot `j` that was sent anything."""

        def slot(j: Value) -> Values:
            i = self.out.index(last, j)
            was_sent = self.op("greater_equal", i, 0)
            return self.choose(was_sent, lambda: changed(j, i), lambda: self.at(arrays, j))

        return self.tabulate(last.type.shape[0], slot)

    def _atomically(
        self, extent: Poly, arrays: Values, ops: Sequence[str], element: Callable[[Value], Values]
    ) -> Values:
        sending = self.body([Value(I32)], element)
        return self.out.scatter(extent, arrays, sending, self.fieldwise(sending.results[1:], ops))
