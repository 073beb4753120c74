"""Leaves only the parallel operators that kernels do directly, and spells out the rest.

Kernels reduce, scan and filter scalars. They scatter by atomics, or at the top level by any
operator that works cell by cell. An element of those has few fields, and its code makes no arrays.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from mapal.ir import tuning
from mapal.ir.analysis.cellwise import cell_operator
from mapal.ir.analysis.effects import Effect, EffectPlan, plan_effects
from mapal.ir.analysis.operators import exact_operators, has_many_fields, padded_bytes
from mapal.ir.analysis.work import WorkPlan, estimate, plan_work
from mapal.ir.nodes import (
    Call,
    Combining,
    Filter,
    Node,
    Reduce,
    Region,
    Scan,
    Scatter,
    Value,
)
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.explicit.fields import split_scatters
from mapal.ir.rewrite.explicit.filters import FilterSpeller
from mapal.ir.rewrite.explicit.scatters import ScatterSpeller
from mapal.ir.rewrite.rebuild import each_function
from mapal.ir.rewrite.spelling import Values
from mapal.ir.types import I32


def spell_out_operators(program: Program) -> Program:
    if not program.holds(Combining):
        return program
    program = split_scatters(program)
    effects, work, launched = plan_effects(program), plan_work(program), _launched(program)

    def spelt(function: Function) -> Function:
        too_wide = set(filter(has_many_fields, function.body.outside_maps()))
        speller = _OperatorSpeller(effects, work, launched, too_wide)
        has_work = any(map(speller.way, function.body.walk()))
        return speller.function(function) if has_work else function

    return each_function(program, spelt)


def _launched(program: Program) -> set[Node]:
    """The scatters that are certain to be started by the host, and never to run in one thread."""
    launched: set[Node] = set()
    called_by_threads: set[str] = set()
    for function in reversed(program.callees_first()) if program.holds(Scatter) else ():
        outer = set() if function.name in called_by_threads else set(function.body.outside_maps())
        for node in function.body.walk():
            if isinstance(node, Call) and node not in outer:
                called_by_threads.add(node.callee)
        launched.update(
            n for n in outer if isinstance(n, Scatter) and estimate(n.extent) > tuning.LAUNCH_STEPS
        )
    return launched


class _OperatorSpeller(ScatterSpeller, FilterSpeller):
    def __init__(
        self, effects: EffectPlan, work: WorkPlan, launched: set[Node], too_wide: set[Node]
    ) -> None:
        super().__init__()
        self._effects, self._work = effects, work
        self._launched, self._too_wide = launched, too_wide

    def rebuild(self, node: Node) -> Sequence[Value]:
        way = self.way(node)
        return way() if way else super().rebuild(node)

    def way(self, node: Node) -> Callable[[], Values] | None:
        """How to spell out `node`, unless it can stay."""
        match node:
            case Scatter():
                return self._way_to_scatter(node)
            case Reduce() if any(map(self._needs_storage, node.regions)) or node in self._too_wide:
                is_stream = node.is_over_stream
                return partial(self.reduce_stream if is_stream else self.reduce, node)
            case Scan() if any(map(self._needs_storage, node.regions)) or _is_bulky(node):
                return partial(self.scan, node)
            case Filter() if self._needs_storage(node.element) or _is_bulky(node):
                return partial(self.filter_by_position, node, self._effects)
            case Filter(results=(_,)):
                return partial(self.count_only, node)
            case Filter() if self._work.of(*node.element.nodes).steps > tuning.LIGHT_STEPS:
                return partial(self.filter_by_flags, node, self._effects)
        return None

    def _way_to_scatter(self, node: Scatter) -> Callable[[], Values] | None:
        if not node.regions[1:]:
            return partial(self.scatter_last, node)
        if node in self._too_wide:
            return partial(self.scatter_in_order, node)
        if (operators := exact_operators(node.combine)) is None:
            if node in self._launched and cell_operator(node.combine):
                return partial(self.scatter_by_trees, node, self._effects, self._work)
            return partial(self.scatter_in_order, node)
        # Blocks take turns along the array, so an endless loop could keep an earlier trap waiting.
        may_hide_trap = Effect.TRAP | Effect.DIVERGE in self._effects.of(node)
        if any(array.type.scalar.bytes < 4 for array in node.inputs):
            if not (may_hide_trap or self._needs_storage(node.element)):
                return partial(self.scatter_words, node, operators)
            return partial(self.scatter_in_order, node)
        is_stored = may_hide_trap or self._work.of(*node.element.nodes).makes_arrays
        return partial(self._with_stored_elements, node) if is_stored else None

    def _needs_storage(self, region: Region) -> bool:
        gives_array = any(value.is_array for value in region.results)
        return gives_array or self._work.of(*region.nodes).makes_arrays

    def _with_stored_elements(self, node: Scatter) -> Values:
        stored = self.out.map(node.extent, self.region(node.element))
        element = self.body([Value(I32)], partial(self.at, stored))
        combine = self.region(node.combine)
        return self.out.scatter(node.extent, self.new(node.inputs), element, combine)


def _is_bulky(node: Scan | Filter) -> bool:
    """Whether even one element for each thread would overflow a block's shared memory."""
    elements = node.element.results[isinstance(node, Filter) :]
    return padded_bytes(elements) > tuning.SCAN_BYTES_PER_THREAD or has_many_fields(node)
