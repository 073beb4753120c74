"""The shape of a nest of maps: where it starts, its levels, and what stands between them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from types import UnionType

from mapal.ir import tuning
from mapal.ir.analysis.slices import values_read
from mapal.ir.analysis.work import estimate, is_view
from mapal.ir.nodes import Fold, Index, Map, Node, Prim, Reduce, Region, Size, Table, Value, walk
from mapal.ir.poly import Poly

# Single operations without effects, which each stage or level of a nest can afford to do again.
REPEATABLE = Prim | Index | Size | Table


def outermost_maps(region: Region) -> Iterator[Node]:
    """The maps that no parallel operator encloses, which are those that the host launches."""
    return (node for node in region.outside_maps() if isinstance(node, Map))


def closing_map(region: Region, *, in_order: bool = True) -> Map | None:
    """The last node, if it is a map and the region gives just its arrays."""
    last = region.nodes[-1] if region.nodes else None
    if not isinstance(last, Map):
        return None
    same = last.results == region.results if in_order else set(last.results) == set(region.results)
    return last if same else None


def levels_of(
    outer: Node, between: type[Node] | UnionType = Node, *, in_order: bool = True
) -> tuple[Node, ...]:
    """`outer` and each map that closes the one before, while all else is of the kinds `between`."""
    levels = [outer]
    while isinstance(level := levels[-1], Map):
        inner = closing_map(level.body, in_order=in_order)
        if not (inner and all(isinstance(node, between) for node in level.body.nodes[:-1])):
            break
        levels.append(inner)
    return tuple(levels)


def is_worth_storing(node: Node, around: Sequence[Node]) -> bool:
    """Whether it maps long loops, whose few results are worth a launch for all the maps `around`.

    Either its reductions read no element twice, or its sizes are known to suit.
    """
    levels = (*around, node)
    if not all(isinstance(level, Map) for level in levels):
        return False
    cells = Poly.product(level.extent for level in levels)
    is_few = 0 < (cells.constant or 0) <= tuning.STAGE_MOST_ELEMENTS
    return any(
        (is_few and loop.extent.constant is not None)
        or (isinstance(loop, Reduce) and covers(levels[0], cells * loop.extent))
        for loop in node.body.nodes
        if isinstance(loop, Fold | Reduce) and estimate(loop.extent) >= tuning.STAGE_LEAST_STEPS
    )


def fills_tiles(*sides: int, steps: int) -> bool:
    """Whether a product of these sizes is worth tiling."""
    (few, many), least = sorted(sides), tuning.TILE_LEAST_EXTENT
    if few >= least:
        return steps >= least and (many >= 2 * least or steps > tuning.UNROLLED_STEPS)
    is_large = steps >= tuning.TILE_THIN_STEPS and many * steps >= tuning.TILE_THIN_OPERAND
    return is_large and few >= tuning.TILE_THIN_EXTENT and many >= least


def is_like_a_product(rows: Node, columns: Node) -> bool:
    """Whether an element of `columns` loops over what its row shares and what its column does.

    `columns` is a map or a reduction in the map `rows`.
    """
    loops = [node for node in columns.regions[0].walk() if node.sizes and node.regions]
    steps = max((estimate(loop.sizes[0]) for loop in loops), default=0)
    height, width = estimate(rows.extent), estimate(columns.extent)
    if not fills_tiles(height, width, steps=steps) or width * steps < tuning.TILE_LEAST_ROW_STEPS:
        return False
    reads = {n.result for n in walk(loops) if isinstance(n, Index) and not is_view(n)}
    by_row, by_column = (reads & _moving_with(node.regions[0]) for node in (rows, columns))
    return bool(by_row - by_column and by_column - by_row) and not columns.is_over_stream


def _moving_with(element: Region) -> set[Value]:
    moving = set(element.params)
    for node in element.walk():
        if not moving.isdisjoint(values_read([node])):
            moving.update(node.results)
    return moving


def covers(outer: Node, count: Poly) -> bool:
    """Whether the node reads or gives an array of at least `count` elements."""
    nodes = list(walk([outer]))
    made = {value for node in nodes for value in node.results}
    given = {value for node in nodes for value in node.inputs} - made
    return count == Poly() or any(
        existing.divided_by(count) is not None or ((existing - count).constant or -1) >= 0
        for existing in {value.type.count for value in (*given, *outer.results)}
    )
