"""A reduction of folds takes its elements several at a time, and runs their folds as one.

An aligned power of two of elements is a subtree, so the tree of those subtrees is the whole tree.
What the folds have in common is then read once for all of them, as a point is for the distances
to its nearest centre.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from mapal.ir import tuning
from mapal.ir.analysis.effects import EffectPlan, plan_effects
from mapal.ir.analysis.nests import outermost_maps
from mapal.ir.analysis.work import WorkPlan, estimate, is_view, plan_work
from mapal.ir.nodes import Fold, Index, Node, Reduce, Region, Value
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.rebuild import each_function
from mapal.ir.rewrite.spelling import Speller, Values


def jam_folds(program: Program) -> Program:
    if not (program.holds(Reduce) and program.holds(Fold)):
        return program
    effects, work = plan_effects(program), plan_work(program)

    def jammed(function: Function) -> Function:
        inside = (node for outer in outermost_maps(function.body) for node in outer.body.walk())
        folds = {node: fold for node in inside if (fold := _shared_fold(node, effects, work))}
        return _Jammer(folds).function(function) if folds else function

    return each_function(program, jammed)


def _shared_fold(node: Node, effects: EffectPlan, work: WorkPlan) -> Node | None:
    """The long fold that is most of each element's work, if all elements make one of its reads."""
    if not isinstance(node, Reduce) or node.is_over_stream:
        return None
    element = node.element
    folds = [inner for inner in element.nodes if isinstance(inner, Fold)]
    if len(folds) != 1 or effects.of(node) or work.of(node).makes_arrays:
        return None
    (fold,) = folds
    rest = [*fold.body.nodes, *(n for n in element.nodes if n is not fold), *node.combine.nodes]
    is_fit = (
        estimate(node.extent) >= tuning.JAMMED_FOLDS
        and estimate(fold.extent) > tuning.UNROLLED_STEPS
        and work.of(*rest).steps <= tuning.LIGHT_STEPS
        and len(fold.results) <= 2
    )
    varying = {*element.params, *fold.body.params[1:]}
    for inner in element.walk():
        if inner.regions or varying.intersection(inner.inputs):
            varying.update(inner.results)
    reads = (inner for inner in fold.body.nodes if isinstance(inner, Index) and not is_view(inner))
    return fold if is_fit and any(read.result not in varying for read in reads) else None


class _Jammer(Speller):
    def __init__(self, folds: dict[Node, Node]) -> None:
        super().__init__()
        self._folds = folds

    def rebuild(self, node: Node) -> Sequence[Value]:
        if not (isinstance(node, Reduce) and node in self._folds):
            return super().rebuild(node)
        subtrees = (node.extent + tuning.JAMMED_FOLDS - 1).quotient(tuning.JAMMED_FOLDS)
        element = self.body(self.fresh(node.element.params), partial(self._subtree, node))
        self.out.span = node.span
        return self.out.reduce(subtrees, self.new(node.inputs), element, self.region(node.combine))

    def _subtree(self, node: Reduce, number: Value) -> Values:
        """Past the end it repeats the last element, and leaves that out of the tree."""
        first = self.op("mul", number, tuning.JAMMED_FOLDS)
        last = self.op("sub", self.op("sub", self.out.size(node.extent), 1), first)
        places = range(tuning.JAMMED_FOLDS)
        indices = [self.op("add", first, self.op("min", last, k)) if k else first for k in places]
        trees, span = self._elements(node, indices), 1
        while len(trees) > 1:
            pairs = enumerate(zip(trees[::2], trees[1::2], strict=True))
            trees = [
                self._joined(node, left, right, self.op("greater_equal", last, (2 * k + 1) * span))
                for k, (left, right) in pairs
            ]
            span *= 2
        return trees[0]

    def _joined(self, node: Reduce, left: Values, right: Values, has_right: Value) -> Values:
        both = self.splice(node.combine, [*left, *right])
        return [self.out.prim("select", has_right, *pair) for pair in zip(both, left, strict=True)]

    def _elements(self, node: Reduce, indices: Values) -> list[Values]:
        element, fold = node.element, self._folds[node]
        at, width = element.nodes.index(fold), len(fold.results)
        known = (*element.params, *(v for inner in element.nodes[:at] for v in inner.results))
        before = Region(element.params, element.nodes[:at], (*known, *fold.inputs))
        starts = [self.splice(before, [index]) for index in indices]

        def each(region: Region, state: Values, *step: Value) -> list[Values]:
            """`region` for each element, after its own values and with its own state."""
            results: list[Values] = []
            for k, start in enumerate(starts):
                self.bind(known, start[: len(known)])
                results.append(self.splice(region, [*step, *state[k * width : (k + 1) * width]]))
            return results

        initial = [value for start in starts for value in start[len(known) :]]
        self.out.span = fold.span
        finals = self.repeat(
            fold.extent, initial, lambda k, state: [v for r in each(fold.body, state, k) for v in r]
        )
        return each(Region(fold.results, element.nodes[at + 1 :], element.results), finals)
