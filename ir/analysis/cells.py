"""Which nests of folds work on each cell of their arrays apart from all the others.

Some folds of the nest are *digits*: together their indices spell the position of every read and
update of the arrays. Those folds carry nothing else, so no value passes from one cell to another.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from mapal.ir import tuning
from mapal.ir.analysis.congruence import Congruences, is_natural, is_of_sizes
from mapal.ir.analysis.effects import Effect, EffectPlan
from mapal.ir.analysis.loops import carried
from mapal.ir.analysis.work import WorkPlan, estimate
from mapal.ir.nodes import Fold, Index, Loop, Node, Region, Switch, Update, Value
from mapal.ir.poly import Poly
from mapal.ir.types import MAX_DIMENSION


@dataclass(frozen=True, slots=True)
class Digit:
    stride: Poly
    extent: Poly
    is_falling: bool  # its fold's first pass has the greatest position


@dataclass(frozen=True, slots=True)
class Layout:
    """The positions `first + sum(digit * stride)`, which all differ. The largest stride leads."""

    first: Poly
    digits: tuple[Digit, ...]

    @property
    def count(self) -> Poly:
        return Poly.product(digit.extent for digit in self.digits)


@dataclass(frozen=True, slots=True)
class CellPlan:
    arrays: Set[Value]  # every value that the carried arrays pass through
    layout: Layout
    digits: Mapping[Node, int]  # which one each of those folds is


def plan_cells(
    nest: Fold, polys: Congruences, effects: EffectPlan, work: WorkPlan
) -> CellPlan | None:
    lengths = {value.type.shape[:1] for value in nest.inputs}
    if len(lengths) != 1 or () in lengths or effects.of(nest) & Effect.HOST:
        return None
    ((length,),) = lengths
    flow = _Flow(nest)
    if not flow.is_closed:
        return None
    indices = {polys.of(fold.body.params[0]): fold for fold in flow.folds}
    layouts, digits = set(), dict[Node, int]()
    for access in flow.accesses:
        layout, folds = _spelling(polys.of(access.indices[0]), indices)
        layouts.add(layout)
        if any(digits.setdefault(fold, k) != k for k, fold in enumerate(folds)):
            return None
    layout = layouts.pop() if len(layouts) == 1 else None
    if layout is None or not _fills_enough_of(layout, length):
        return None
    # An access under two folds of one digit would link the cell of one to the cell of the other.
    if any(digits.get(inner) == k for fold, k in digits.items() for inner in fold.body.walk()):
        return None
    plan = CellPlan(flow.origins.keys(), layout, digits)
    is_cheap = _repeated_steps(nest, plan, work, len(layout.digits)) <= tuning.LIGHT_STEPS
    return plan if is_cheap and _keeps_order(nest, plan, effects) else None


class _Flow:
    """Follows the arrays through the nest. It is closed if they are only indexed and updated.

    Each pass must give back the array that it took, updated. To give another, or an older copy,
    would change every cell at once.
    """

    def __init__(self, nest: Fold) -> None:
        self.origins: dict[Value, Value] = {}  # the parameter that each array is an update of
        self.accesses: list[Index | Update] = []
        self.folds: list[Fold] = []  # those that carry nothing else
        self.is_closed = self._carry(nest, nest.inputs)

    def _origins(self, values: Sequence[Value]) -> tuple[Value | None, ...]:
        return tuple(map(self.origins.get, values))

    def _follow(self, values: Sequence[Value], origins: Sequence[Value | None]) -> None:
        self.origins |= {v: origin for v, origin in zip(values, origins, strict=True) if origin}

    def _carry(self, node: Fold | Loop, origins: Sequence[Value | None]) -> bool:
        state = zip(carried(node), origins, strict=True)
        own = tuple(param if origin else None for (_, param, _), origin in state)
        self.origins |= {param: param for param in own if param}
        self._follow(node.results, origins)
        if isinstance(node, Fold) and all(origins):
            self.folds.append(node)
        return self._region(node.body) and self._origins([s[2] for s in carried(node)]) == own

    def _region(self, region: Region) -> bool:
        return all(map(self._node, region.nodes))

    def _node(self, node: Node) -> bool:
        origins = self._origins(node.inputs)
        if isinstance(node, Index | Update) and origins[0]:
            self.accesses.append(node)
            self._follow(node.results, [origins[0] if isinstance(node, Update) else None])
            return not any(origins[1:])
        if isinstance(node, Fold | Loop):
            return self._carry(node, origins)
        if any(origins) or not all(map(self._region, node.regions)):
            return False
        given = {self._origins(region.results) for region in node.regions}
        if not isinstance(node, Switch):
            return not any(map(any, given))
        self._follow(node.results, given.pop())
        return not given


def _spelling(position: Poly, indices: Mapping[Poly, Fold]) -> tuple[Layout | None, list[Fold]]:
    """The position as a layout, and the fold of each digit."""
    found = []
    for symbol in position.symbols:
        fold, line = indices.get(Poly.of(symbol)), position.linear_in(symbol)
        if fold and line and line[0].terms:
            stride, position = line
            if is_falling := not is_natural(stride):
                stride, position = -stride, position + stride * (fold.extent - 1)
            found.append((Digit(stride, fold.extent, is_falling), fold))
    if not (found and all(digit.extent.terms for digit, _ in found)):
        return None, []
    if not (is_of_sizes(position) and all(is_natural(d.stride) for d, _ in found)):
        return None, []
    found.sort(key=lambda pair: (-estimate(pair[0].stride), -estimate(pair[0].extent)))
    return Layout(position, tuple(digit for digit, _ in found)), [fold for _, fold in found]


def _fills_enough_of(layout: Layout, length: Poly) -> bool:
    """Whether the positions all differ, are in range, and are not much fewer than the cells."""
    last, reach = layout.first, Poly.of(1)
    for digit in reversed(layout.digits):
        if not (_is_valid_stride(digit.stride, length) and is_natural(digit.stride - reach)):
            return False
        last, reach = last + digit.stride * (digit.extent - 1), digit.stride * digit.extent
    return (
        is_natural(layout.first)
        and is_natural(length - 1 - last)
        and estimate(length) <= tuning.CELLS_PER_UPDATE * estimate(layout.count)
    )


def _is_valid_stride(stride: Poly, length: Poly) -> bool:
    """Whether it is a positive `i32` whenever there is a cell."""
    if stride.constant is not None:
        return 0 < stride.constant <= MAX_DIMENSION
    if (rows := length.divided_by(stride)) is not None:
        return is_natural(rows)
    return is_natural(stride - 1) and is_natural(length - stride)


def _repeated_steps(node: Node, plan: CellPlan, work: WorkPlan, digits_left: int) -> int:
    """The work that each cell would do for itself, and that the nest does once for many."""
    digits_left -= node in plan.digits
    if not digits_left:
        return 0
    if plan.arrays.isdisjoint(node.results):
        return work.of(node).steps
    inside = (inner for region in node.regions for inner in region.nodes)
    return sum(_repeated_steps(inner, plan, work, digits_left) for inner in inside)


def _keeps_order(nest: Fold, plan: CellPlan, effects: EffectPlan) -> bool:
    """Whether all that can trap or hang is met cell by cell, by rising position."""
    nodes: list[Node] = [nest]
    for k, digit in enumerate(plan.layout.digits):
        nodes = [node for node in nodes if effects.of(node)]
        if not nodes:
            break
        if digit.is_falling or [plan.digits.get(node) for node in nodes] != [k]:
            return False
        nodes = list(nodes[0].body.nodes)
    return True
