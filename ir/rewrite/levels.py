"""Spells out, level by level, each `Reduce` whose operands do not fit in registers.

Level `s` combines element `k` with element `k + s`, for every `k` that is a multiple of `2 * s`.
That is the tree of neighbours, as maps that run on the host or in a thread like any others.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mapal.ir.analysis.work import WorkPlan, plan_work
from mapal.ir.builder import like
from mapal.ir.nodes import Constant, Node, Reduce, Value
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.rebuild import Rebuilder, each_function
from mapal.ir.types import I32, Scalar

_ZERO, _ONE = Constant(Scalar.I32, 0), Constant(Scalar.I32, 1)


def spell_out_array_reductions(program: Program) -> Program:
    if not program.holds(Reduce):
        return program
    work = plan_work(program)

    def spelt(function: Function) -> Function:
        if any(_needs_storage(node, work) for node in function.body.walk()):
            return _Speller(work).function(function)
        return function

    return each_function(program, spelt)


def _needs_storage(node: Node, work: WorkPlan) -> bool:
    return isinstance(node, Reduce) and work.of(node).makes_arrays


class _Speller(Rebuilder):
    def __init__(self, work: WorkPlan) -> None:
        super().__init__()
        self._work = work

    def rebuild(self, node: Node) -> Sequence[Value]:
        if not (isinstance(node, Reduce) and _needs_storage(node, self._work)):
            return super().rebuild(node)
        initial = self.new(node.inputs)
        leaves = self.out.map(node.extent, self.region(node.element))
        count = self.out.size(node.extent)

        def joined() -> Sequence[Value]:
            roots = [self.out.index(array, _ZERO) for array in self._levels(node, leaves, count)]
            return self.splice(node.combine, [*initial, *roots])

        return self._choose(self.out.prim("less", _ZERO, count), joined, lambda: initial)

    def _levels(self, node: Reduce, leaves: Sequence[Value], count: Value) -> Sequence[Value]:
        """The arrays once their first elements are the roots."""
        stride, k, arrays = Value(I32, "stride"), Value(I32, "k"), like(leaves)
        with self.nested(stride, *arrays) as body:
            with self.nested(k) as element:
                subtree = self._subtree(node, arrays, count, stride, k)
            level = body.map(node.extent, element.finish(*subtree))
            again = body.prim("less", stride, body.prim("sub", count, stride))
            doubled = body.prim("add", stride, stride)
        return self.out.loop([_ONE, *leaves], body.finish(again, doubled, *level))[1:]

    def _subtree(
        self, node: Reduce, arrays: Sequence[Value], count: Value, stride: Value, k: Value
    ) -> Sequence[Value]:
        prim = self.out.prim

        def at(position: Value) -> list[Value]:
            return [self.out.index(array, position) for array in arrays]

        def paired() -> Sequence[Value]:
            return self.splice(node.combine, at(k) + at(self.out.prim("add", k, stride)))

        def root() -> Sequence[Value]:
            has_right = self.out.prim("less", stride, self.out.prim("sub", count, k))
            return self._choose(has_right, paired, lambda: at(k))

        def unused() -> Sequence[Value]:
            return [self.out.blank(array.type.indexed()) for array in arrays]

        low_bits = prim("or", stride, prim("sub", stride, _ONE))
        return self._choose(prim("equal", prim("and", k, low_bits), _ZERO), root, unused)

    def _choose(self, test: Value, *arms: Callable[[], Sequence[Value]]) -> Sequence[Value]:
        regions = []
        for arm in arms:
            with self.nested() as body:
                results = arm()
            regions.append(body.finish(*results))
        return self.out.switch(test, (1,), regions)
