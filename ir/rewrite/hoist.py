"""What is the same for every element or pass is computed once, as in `map { v -> v / sum(x) }`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from mapal.ir import tuning
from mapal.ir.analysis.bounds import find_unsafe
from mapal.ir.analysis.effects import plan_effects
from mapal.ir.analysis.invariants import Invariant, find_invariants
from mapal.ir.analysis.work import plan_work
from mapal.ir.nodes import Combining, Fold, Loop, Map, Node, Region, Value, walk
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.dead import remove_dead_code
from mapal.ir.rewrite.rebuild import each_function
from mapal.ir.rewrite.spelling import Speller, Values

_Finder = Callable[[Region, set[Invariant]], list[Invariant]]


def hoist_invariants(program: Program) -> Program:
    """It leaves maps where they are, since fusion may yet spare them any storage."""
    return _hoist(program, maps=False)


def hoist_unfused_maps(program: Program) -> Program:
    return _hoist(program, maps=True)


def _hoist(program: Program, maps: bool) -> Program:
    """Each move may allow another, so it goes on for a few passes."""
    if not any(map(program.holds, (Map, Fold, Combining, Loop))):
        return program
    for _ in range(tuning.HOIST_PASSES):
        effects, work = plan_effects(program), plan_work(program)
        find = partial(find_invariants, effects=effects, work=work, maps=maps)
        moved = each_function(program, partial(_hoisted, find))
        if all(function is program.functions[name] for name, function in moved.functions.items()):
            break
        program = remove_dead_code(moved)
    return program


def _hoisted(find: _Finder, function: Function) -> Function:
    """Checks are gone where a guard or an extent proved them, so each move is proved anew."""
    refused: set[Invariant] = set()
    while found := find(function.body, refused):
        hoister = _Hoister(found)
        moved = hoister.function(function)
        unsafe = find_unsafe(moved)
        failed = [each for each in found if unsafe.intersection(walk(hoister.written[each]))]
        if not failed:
            return moved
        refused.update(failed)
    return function


class _Hoister(Speller):
    """Only an invariant's last node goes. The others are copied, and most of them will be dead."""

    def __init__(self, invariants: Sequence[Invariant]) -> None:
        super().__init__()
        self.written: dict[Invariant, Sequence[Node]] = {}
        self._before: dict[Node, list[Invariant]] = defaultdict(list)
        self._ready: dict[Node, tuple[Values, Node | None]] = {}
        for each in invariants:
            self._before[each.repeater].append(each)

    def rebuild(self, node: Node) -> Sequence[Value]:
        if node in self._ready:
            values, over = self._ready[node]
            return self.at(values, *self.new(over.regions[0].params[:1])) if over else values
        for each in self._before.get(node, ()):
            start = len(self.out.nodes)
            last, values = each.nodes[-1], self._compute(each)
            self._ready[last] = values, each.over
            self.bind(last.results, values)  # for later invariants that need it
            self.written[each], self.out.span = self.out.nodes[start:], node.span
        return super().rebuild(node)

    def _compute(self, invariant: Invariant) -> Values:
        last, over = invariant.nodes[-1], invariant.over
        region = Region(over.regions[0].params[:1] if over else (), invariant.nodes, last.results)
        self.out.span = last.span
        if over:
            return self.tabulate(over.extent, lambda index: self.splice(region, [index]))
        compute = partial(self.splice, region, ())
        if not (invariant.needs_a_pass and invariant.repeater.sizes):
            return compute()
        has_a_pass = self.op("greater", self.out.size(invariant.repeater.extent), 0)
        return self.choose(has_a_pass, compute, partial(self._unread, last.results))

    def _unread(self, models: Values) -> Values:
        return [self.out.blank(value.type) for value in models]
