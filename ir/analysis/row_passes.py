"""Which maps are passes over the rows of one matrix, where no row needs another row's results."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from mapal.ir import tuning
from mapal.ir.analysis.bounds import BoundsPlan
from mapal.ir.analysis.effects import EffectPlan
from mapal.ir.analysis.links import makers_of
from mapal.ir.analysis.nests import REPEATABLE
from mapal.ir.analysis.rows import is_spread
from mapal.ir.analysis.slices import values_read
from mapal.ir.analysis.work import WorkPlan, estimate, is_view
from mapal.ir.nodes import Call, Index, Map, Node, Prim, Reduce, Region, Scan, Switch, Value
from mapal.ir.poly import Poly
from mapal.ir.program import Program


@dataclass(frozen=True, slots=True)
class Pass:
    node: Node
    height: Poly
    width: Poly
    rows: frozenset[Value]  # its names for the number of the row
    columns: frozenset[Value]  # and for that of an element in it
    # In a map over the flattened matrix, the quotients and remainders of the index by the width.
    digits: Mapping[Node, str]


class RowPasses:
    def __init__(
        self, program: Program, effects: EffectPlan, work: WorkPlan, bounds: BoundsPlan
    ) -> None:
        self._program, self._effects, self._work, self._bounds = program, effects, work, bounds

    def chains(self, region: Region) -> Iterator[Sequence[Pass]]:
        """Runs of passes, between which stands only arithmetic that needs none of them."""
        chain: list[Pass] = []
        for node in region.nodes:
            found = self._pass(node)
            if found and chain and self._continues(chain, found):
                chain.append(found)
                continue
            made = {value for each in chain for value in each.node.results}
            if isinstance(node, REPEATABLE) and made.isdisjoint(node.inputs):
                continue
            yield from filter(_pays, [chain])
            chain = [found] if found and not found.digits else []
        yield from filter(_pays, [chain])

    def _pass(self, node: Node) -> Pass | None:
        if not isinstance(node, Map) or node.is_over_stream or self._effects.of(node):
            return None
        operators = [inner for inner in node.body.nodes if is_spread(inner, self._program)]
        others = [inner for inner in node.body.nodes if inner not in operators]
        if not (self._is_plain(others) and node.results) or _copies_rows(node.body, operators):
            return None
        if not operators:
            return self._flat_pass(node)
        elements = [inner for n in operators for region in n.regions for inner in region.nodes]
        width, *other_widths = {inner.sizes[0] for inner in operators}
        if other_widths or not self._is_plain(elements) or any(not n.regions for n in operators):
            return None
        is_long = estimate(width) >= tuning.TEAM_LEAST_EXTENT
        rows, columns = node.body.params, (inner.regions[0].params[0] for inner in operators)
        found = Pass(node, node.extent, width, frozenset(rows), frozenset(columns), {})
        return found if is_long and not self._reads_across(node, operators) else None

    def _reads_across(self, node: Node, operators: Sequence[Node]) -> bool:
        """Whether neighbouring cells read neighbours, as those of columns or of windows do."""
        cell = self._bounds.symbols[node.body.params[0]]
        for element in (operator.regions[0] for operator in operators):
            step, inside = self._bounds.symbols[element.params[0]], makers_of(element.walk())
            for read in (n for n in element.walk() if isinstance(n, Index) and not is_view(n)):
                indices = self._bounds.indices[read]
                moves = read.array in inside or any(step in index.symbols for index in indices)
                line = indices[-1].linear_in(cell)
                if moves and line and line[0] == Poly.of(1):
                    return True
        return False

    def _is_plain(self, nodes: Sequence[Node]) -> bool:
        """No loop, which would deserve a schedule of its own."""
        work = self._work.of(*nodes)
        is_straight = all(isinstance(node, REPEATABLE | Call | Switch) for node in nodes)
        return is_straight and not work.makes_arrays and work.steps <= tuning.LAUNCH_STEPS

    def _flat_pass(self, node: Node) -> Pass | None:
        reads = {inner.result for inner in node.body.nodes if isinstance(inner, Index)}
        if reads.issuperset(node.body.results):
            return None  # it only lays out what there is
        divisions = {
            inner: self._bounds.size_of(inner.inputs[1])
            for inner in node.body.walk()
            if isinstance(inner, Prim)
            and inner.op in ("div", "rem")
            and inner.inputs[:1] == node.body.params
        }
        width = next(iter(divisions.values()), None)
        if not width or not estimate(width) > 0 or not (height := node.extent.divided_by(width)):
            return None
        digits: dict[Node, str] = {n: n.op for n, divisor in divisions.items() if divisor == width}
        rows = frozenset(inner.result for inner, op in digits.items() if op == "div")
        columns = frozenset(inner.result for inner, op in digits.items() if op == "rem")
        return Pass(node, height, width, rows, columns, digits)

    def _continues(self, chain: Sequence[Pass], later: Pass) -> bool:
        last, made = chain[-1], {value for each in chain for value in each.node.results}
        if last.digits or (last.height, last.width) != (later.height, later.width):
            return False
        if not (_has_room([*chain, later]) and _reads_in_step(later, made)):
            return False
        inside = list(later.node.body.walk())
        own = [n for n in inside if isinstance(n, Index) and n.indices[0] in later.rows]
        stray = {v for node in inside if node not in own for v in node.inputs}
        stray.update(v for node in (later.node, *inside) for r in node.regions for v in r.results)
        earlier = made | values_read(each.node for each in chain)
        count = later.height * later.width
        shared = (v for v in earlier & values_read([later.node]) if v.type.count == count)
        return made.isdisjoint(stray) and any(shared)


def _copies_rows(row: Region, operators: Sequence[Node]) -> bool:
    """Whether it gives an array twice, or one that it did not make. No team does that."""
    arrays = [value for value in row.results if value.is_array]
    return sum(value in arrays for node in operators for value in node.results) < len(arrays)


def _has_room(chain: Sequence[Pass]) -> bool:
    """Whether one team can take them all."""
    joins = (n for each in chain for n in each.node.body.nodes if isinstance(n, Reduce | Scan))
    joined = sum(value.type.scalar.bytes for node in joins for value in node.results)
    return len(chain) <= tuning.ROW_MOST_PASSES and joined <= tuning.TEAM_JOINED_BYTES


def _reads_in_step(later: Pass, made: set[Value]) -> bool:
    """Whether each element reads the matrices among `made` only in its own column."""
    held = {value for value in made if len(value.type.shape) > 1}
    for node in later.node.body.walk():
        if held.isdisjoint(node.inputs):
            continue
        if is_view(node):
            held.add(node.result)
        elif not (isinstance(node, Index) and node.indices[-1] in later.columns):
            return False
    return True


def _pays(chain: Sequence[Pass]) -> bool:
    """Maps alone have quicker schedules than a team, and fusion has seen to them."""
    reduces = any(isinstance(node, Reduce) for each in chain for node in each.node.body.nodes)
    return len(chain) > 1 and reduces
