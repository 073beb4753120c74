"""What a matrix product can take over from the maps around it.

A factor that only rearranges another array is read from that array, and a map over the results is
done before they are stored. Neither moves work across `time`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from mapal.ir import tuning
from mapal.ir.analysis.bounds import BoundsPlan, plan_bounds
from mapal.ir.analysis.effects import Effect, EffectPlan
from mapal.ir.analysis.links import makers_of, plan_links
from mapal.ir.analysis.nests import levels_of
from mapal.ir.analysis.work import WorkPlan, estimate, is_view
from mapal.ir.nodes import Index, Map, Mma, MmaSum, Node, Prim, Size, Value
from mapal.ir.poly import Poly, Symbol
from mapal.ir.program import Function


@dataclass(frozen=True, slots=True)
class Rearrangement:
    """The matrix at `indices` in `array`, which the nest of maps `levels` gives."""

    levels: tuple[Node, ...]
    array: Value
    indices: tuple[Value, ...]
    is_turned: bool = False  # the factor is its transpose


@dataclass(frozen=True, slots=True)
class Epilogue:
    """Two nests of maps of one shape. The second reads the first only at its own position."""

    product: tuple[Node, ...]
    consumer: tuple[Node, ...]
    reads: frozenset[Node]


def is_addressing(node: Node) -> bool:
    """Whether the node is of the kind that finds a matrix or an element, and is cheap to repeat."""
    is_integer = isinstance(node, Prim) and node.result.type.scalar.is_integer
    return is_integer or isinstance(node, Index | Size)


def is_worth_tiles(*extents: Poly) -> bool:
    """Of a product's three extents."""
    return estimate(Poly.product(extents)) >= tuning.MMA_LEAST_PRODUCTS


def product_levels(outer: Node) -> tuple[Node, ...]:
    """As much of a nest as a product's kernel could cover."""
    return levels_of(outer, Prim | Index | Size, in_order=False)


def is_large_product(node: Node) -> bool:
    """Whether the node is a nest of maps that gives a product for the tensor cores, or a batch."""
    if not isinstance(node, Map):
        return False
    levels = product_levels(node)
    sums = [inner for inner in levels[-1].body.nodes if isinstance(inner, MmaSum)]
    if len(levels) < 2 or len(sums) != 1:
        return False
    return is_worth_tiles(*(axis.extent for axis in (*levels[-2:], *sums)))


def plan_factors(
    function: Function, effects: EffectPlan
) -> Mapping[tuple[Node, Value], Rearrangement]:
    """For each `Mma`, those of its inputs that it can read from where they came from."""
    survey = _Survey(function, effects)
    return {
        (node, matrix): found
        for node in function.body.walk()
        if isinstance(node, Mma)
        for matrix in node.inputs
        if (found := survey.rearrangement(node, matrix))
    }


def plan_epilogues(function: Function, effects: EffectPlan, work: WorkPlan) -> Sequence[Epilogue]:
    """A map that reads several products joins the last."""
    survey = _Survey(function, effects)
    found = (survey.epilogue(node, work) for node in function.body.walk() if is_large_product(node))
    return list({epilogue.consumer: epilogue for epilogue in found if epilogue}.values())


class _Survey:
    def __init__(self, function: Function, effects: EffectPlan) -> None:
        self._function, self._effects = function, effects
        self._makers, self._links = makers_of(function.body.walk()), plan_links(function.body)
        self._clocks: dict[Node, int] = {}  # how many nodes up to this one read the clock
        clocks = 0
        for node in function.body.walk():
            self._clocks[node] = clocks = clocks + (Effect.CLOCK in effects.of(node))

    @cached_property
    def _bounds(self) -> BoundsPlan:
        return plan_bounds(self._function)

    def _may_move(self, producer: Node, consumer: Node) -> bool:
        return not self._effects.of(producer) and self._clocks[producer] == self._clocks[consumer]

    def rearrangement(self, product: Node, array: Value) -> Rearrangement | None:
        array, indices = self._origin(array)
        maker = self._makers.get(array)
        if not (isinstance(maker, Map) and self._may_move(maker, product)):
            return None
        levels = product_levels(maker)
        if not self._copies(levels, len(indices)):
            return None
        source = None if indices else self._transposed(levels)
        if source and (deeper := self.rearrangement(product, source)):
            return replace(deeper, is_turned=not deeper.is_turned)
        return Rearrangement(levels, array, indices)

    def _origin(self, value: Value) -> tuple[Value, tuple[Value, ...]]:
        """The whole array that `value` is part of, and its indices there."""
        indices: tuple[Value, ...] = ()
        while isinstance(maker := self._makers.get(value), Index):
            value, indices = maker.array, maker.indices + indices
        return value, indices

    def _transposed(self, levels: Sequence[Node]) -> Value | None:
        """The matrix that the nest is `transpose` of, if it is just that."""
        match levels, levels[-1].body.nodes:
            case (columns, rows), (Index() as row, Index() as load) if len(columns.body.nodes) == 1:
                is_plain = row.indices == rows.body.params and rows.body.results == load.results
                if is_plain and load.inputs == (row.result, *columns.body.params):
                    return row.array
        return None

    def _copies(self, levels: Sequence[Node], fixed: int) -> bool:
        """Whether the nest only copies: within one matrix at fixed strides, of which one is 1."""
        innermost, moving = levels[-1].body, levels[fixed:]
        reads = {node.result: node for node in innermost.nodes if isinstance(node, Index)}
        if not all(map(is_addressing, innermost.nodes)) or {*innermost.results} - reads.keys():
            return False
        inside = [node for level in moving for node in level.body.nodes if node not in levels]
        symbols, indices = self._bounds.symbols, self._bounds.indices
        axes = [symbols[level.body.params[0]] for level in moving]
        local = {symbols[node.result] for node in inside if node.result in symbols}
        spelt = [index for node in inside for index in indices.get(node, ())]
        if any(local.intersection(p.symbols) or self._strides(p, axes) is None for p in spelt):
            return False
        lasts = (indices[reads[value]][-1] for value in innermost.results if not value.is_array)
        return all(Poly.of(1) in (self._strides(last, axes) or ()) for last in lasts)

    def _strides(self, index: Poly, axes: Sequence[Symbol]) -> list[Poly] | None:
        """How far `index` moves with each axis, if that depends on sizes alone."""
        strides = [split[0] for axis in axes if (split := index.linear_in(axis))]
        are_sizes = all(self._bounds.values.keys().isdisjoint(stride.symbols) for stride in strides)
        return strides if are_sizes and len(strides) == len(axes) else None

    def epilogue(self, product: Node, work: WorkPlan) -> Epilogue | None:
        reads = dict(self._reads(product.result, ()))
        first = next(iter(reads), None)
        around = self._links.around(first, self._links.regions[product]) if first else ()
        consumer = around[0] if around else first
        if None in reads or not isinstance(consumer, Map) or self._effects.of(consumer):
            return None
        ours, theirs = product_levels(product), product_levels(consumer)
        position = tuple(level.body.params[0] for level in theirs)
        innermost = theirs[-1].body
        ending = work.of(*innermost.nodes)
        fits = (
            [level.extent for level in ours] == [level.extent for level in theirs]
            and all(indices == position[: len(indices)] for indices in reads.values())
            and not any(value.is_array for value in innermost.results)
            and not any(isinstance(node, MmaSum) for node in innermost.walk())
            and not ending.makes_arrays
            and ending.steps <= tuning.MMA_EPILOGUE_STEPS
            and self._may_move(product, consumer)
        )
        return Epilogue(ours, theirs, frozenset(filter(None, reads))) if fits else None

    def _reads(
        self, array: Value, indices: tuple[Value, ...]
    ) -> Iterator[tuple[Node | None, tuple[Value, ...]]]:
        """The reads of an array and of its rows, with all their indices. None is any other use."""
        for user in self._links.users[array]:
            if not isinstance(user, Index):
                yield None, indices
                continue
            yield user, indices + user.indices
            if is_view(user):
                yield from self._reads(user.result, indices + user.indices)
