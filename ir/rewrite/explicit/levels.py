"""The orders of `reduce` and `scan`, spelt out as maps, for operands too large for registers.

Level `s` combines subtrees of `s` elements each. The maps run on the host or in a thread like any
others, so every nesting works.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from mapal.ir.builder import like
from mapal.ir.nodes import ONE, ZERO, Constant, Reduce, Region, Scan, Value
from mapal.ir.poly import Poly
from mapal.ir.rewrite.spelling import Speller, Values
from mapal.ir.types import MAX_DIMENSION, Scalar

_STREAM_LEVELS = Poly.of(32)


class LevelSpeller(Speller):
    def reduce(self, node: Reduce) -> Values:
        initial, count = self.new(node.inputs), self.out.size(node.extent)
        leaves = self.out.map(node.extent, self.region(node.element))

        def joined() -> Values:
            roots = self.trees(node.combine, leaves, count, lambda k: (k, self.op("sub", count, k)))
            return self.splice(node.combine, [*initial, *self.at(roots, ZERO)])

        return self.choose(self.op("greater", count, 0), joined, lambda: initial)

    def trees(
        self,
        combine: Region,
        leaves: Values,
        longest: Value,
        place: Callable[[Value], tuple[Value, Value]],
    ) -> Values:
        """Leaves the tree of each segment in the segment's first element.

        `place(k)` is how many elements of its segment come before `k`, and how many do not.
        """

        def subtree(stride: Value, arrays: Values, k: Value) -> Values:
            before, rest = place(k)

            def paired() -> Values:
                right = self.at(arrays, self.op("add", k, stride))
                return self.splice(combine, self.at(arrays, k) + right)

            def root() -> Values:
                return self.choose(
                    self.op("less", stride, rest), paired, lambda: self.at(arrays, k)
                )

            def unused() -> Values:
                return [self.out.blank(array.type.indexed()) for array in arrays]

            return self.choose(self.op("equal", self._low_bits(before, stride), 0), root, unused)

        return self._levels(leaves, longest, subtree)

    def scan(self, node: Scan) -> Values:
        """Going up leaves each element the tree that ends there; going down completes it."""
        count = self.out.size(node.extent)

        def joined(is_rising: bool, stride: Value, arrays: Values, k: Value) -> Values:
            low = self._low_bits(self.op("add", k, 1), stride)
            test = self.op("equal", low, 0 if is_rising else stride)

            def extended() -> Values:
                left = self.at(arrays, self.op("sub", k, stride))
                return self.splice(node.combine, left + self.at(arrays, k))

            test = self.op("and", test, self.op("greater_equal", k, stride))
            return self.choose(test, extended, lambda: self.at(arrays, k))

        leaves = self.out.map(node.extent, self.region(node.element))
        trees = self._levels(leaves, count, partial(joined, True))
        return self._levels(trees, count, partial(joined, False), is_rising=False)

    def _low_bits(self, number: Value, stride: Value) -> Value:
        """`number % (2 * stride)`, which cannot overflow."""
        return self.op("and", number, self.op("or", stride, self.op("sub", stride, 1)))

    def _levels(
        self,
        arrays: Values,
        longest: Value,
        element: Callable[[Value, Values, Value], Values],
        is_rising: bool = True,
    ) -> Values:
        """A map of `element(stride, arrays, k)` for each power of two below `longest`."""
        extent = arrays[0].type.shape[0]
        height = (MAX_DIMENSION if extent.constant is None else extent.constant).bit_length()

        def level(number: Value, arrays: Values) -> Values:
            if not is_rising:
                number = self.op("sub", Constant(Scalar.I32, height - 1), number)
            stride = self.op("shift_left", ONE, number)
            stride.name = "stride"
            return self.choose(
                self.op("less", stride, longest),
                lambda: self.tabulate(extent, partial(element, stride, arrays)),
                lambda: arrays,
            )

        return self.repeat(Poly.of(height), arrays, level)

    def reduce_stream(self, node: Reduce) -> Values:
        """A stream cannot be stored, so it goes through a binary counter of subtrees.

        Slot `s` holds a tree of `2 ** s` elements whenever bit `s` of the count so far is set.
        """
        initial = self.new(node.inputs)

        def lowest_bit(bits: Value) -> tuple[Value, Value]:
            """The bits below the lowest that is set, and how many they are."""
            below = self.op("and", self.op("sub", bits, 1), self.op("not", bits))
            return below, self.op("popcount", below)

        def without_lowest(bits: Value) -> Value:
            return self.op("and", bits, self.op("sub", bits, 1))

        def merged(slots: Values, chosen: Value, tree: Values) -> Values:
            """Puts the slot of each bit of `chosen`, from the lowest up, on the left of `tree`."""

            def step(bits: Value, *right: Value) -> Values:
                left, rest = self.at(slots, lowest_bit(bits)[1]), without_lowest(bits)
                again = self.op("not_equal", rest, 0)
                return [again, rest, *self.splice(node.combine, [*left, *right])]

            def steps() -> Values:
                state = [chosen, *tree]
                return self.out.loop(state, self.body(like(state), step))[1:]

            return self.choose(self.op("not_equal", chosen, 0), steps, lambda: tree)

        def push(index: Value, state: Values) -> Values:
            count, *slots = state
            count = self.op("add", count, 1)
            completed, level = lowest_bit(count)
            tree = merged(slots, completed, self.splice(node.element, [index]))
            pairs = zip(slots, tree, strict=True)
            return [count, *(self.out.update(slot, [level], value) for slot, value in pairs)]

        empty = [self.out.blank(value.type.repeated(_STREAM_LEVELS)) for value in initial]
        count, *slots = self.repeat(node.extent, [Constant(Scalar.U32, 0), *empty], push)

        def joined() -> Values:
            last = self.at(slots, lowest_bit(count)[1])
            tree = merged(slots, without_lowest(count), last)
            return self.splice(node.combine, [*initial, *tree])

        return self.choose(self.op("not_equal", count, 0), joined, lambda: initial)
