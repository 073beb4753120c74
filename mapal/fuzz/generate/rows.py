"""Maps over the rows or columns of a matrix, with a few operators on each."""

from __future__ import annotations

from mapal.fuzz.generate.choices import Weighted
from mapal.fuzz.generate.combining import combined
from mapal.fuzz.generate.expressions import accumulate, constant, expression, some_number
from mapal.fuzz.generate.indices import index
from mapal.fuzz.generate.scope import COLUMNS, LONG, ROWS, Scope
from mapal.fuzz.generate.searches import positive_input, searched
from mapal.fuzz.types import Array, Record, Type, Variable
from mapal.ir.poly import Poly
from mapal.ir.types import Scalar

_SHAPES = (
    (3, (ROWS, COLUMNS)),
    (3, (Poly.of(2), LONG)),
    (1, (LONG, Poly.of(8))),
    (1.5, (LONG, Poly.of(3))),
)
_PLAIN = ((4, "reduce"), (4, "map"), (1.5, "scan"))
_KINDS = (*_PLAIN, *((1, kind) for kind in ("stream", "fold", "guard", "repeat", "update")))


def rows(
    scope: Scope,
    shapes: Weighted[tuple[Poly, Poly]] = _SHAPES,
    kinds: Weighted[str] = _KINDS,
    scalar: Scalar | None = None,
) -> None:
    choose, scalar = scope.choose, scalar or some_number(scope)
    cells, extent = choose.weighted(shapes)
    cell = scope.counter(cells)
    inner = scope.block(cells, cell)
    is_column = choose.chance(0.35)
    arrays = [_row(inner, Array(scalar, extent), cell, is_column)]
    made: list[Variable] = []
    may_fold = inner.fits(extent, is_serial=True) or extent == COLUMNS
    kinds = [(weight, kind) for weight, kind in kinds if may_fold or kind != "fold"]
    for _ in range(choose.one((1, 2, 2, 3, 4))):
        _operator(inner, scalar, extent, arrays, cell, kinds)
        made.append(inner.variables[-1])
        arrays += [made[-1].name] * isinstance(made[-1].type, Array)
    results = made[-choose.weighted([(3, 1), (1, 2)]) :]
    type_: Type = results[0].type
    tail = results[0].name
    if len(results) > 1 and results[1].type == type_ and choose.chance(0.5):
        type_, tail = Array(type_, Poly.of(2)), f"[{tail}, {results[1].name}]"
    elif len(results) > 1:
        type_ = Record(tuple(result.type for result in results))
        tail = type_.construct([result.name for result in results])
    name = scope.declare(Array(type_, cells), *inner.over(cell, tail))
    if is_column and type_ == Array(scalar, extent) and choose.chance(0.7):
        scope.variables.pop()
        scope.declare(Array(Array(scalar, cells), extent), f"transpose({name})")


def _row(scope: Scope, type_: Array, cell: Variable, is_column: bool) -> str:
    """The cell's part of a new input, or of one of two, or what a loop makes of each number."""
    choose, scalar, k = scope.choose, type_.element, scope.counter(type_.extent)
    assert isinstance(scalar, Scalar)
    whole = Array(Array(scalar, cell.extent), k.extent) if is_column else Array(type_, cell.extent)

    def part(matrix: Variable) -> str:
        if not is_column:
            return f"{matrix.name}[{cell.name}]"
        if not scope.draft.is_large and choose.chance(0.5):  # at -O0 each cell transposes it all
            return f"transpose({matrix.name})[{cell.name}]"
        return f"[0..{k.extent}] -> map {{ {k.name} -> {matrix.name}[{k.name}][{cell.name}] }}"

    odd = 2 * scope.draft.straying
    match choose.weighted([(6, "plain"), (odd, "chosen"), (odd, "searched")]):
        case "chosen":
            test = choose.one((f"{cell.name} % 3 == 1", expression(scope, Scalar.BOOL, 1)))
            one, other = part(scope.add_input(whole)), part(scope.add_input(whole))
            return scope.declare(type_, f"{test} -> {{ -true-> {one}; -false-> {other}; }}")
        case "searched":
            x, row = Variable(scope.draft.fresh("x"), scalar), part(positive_input(scope, whole))
            body = scope.block(k.extent, x)
            tail = searched(body, x.name, scalar)
            return scope.declare(type_, *body.braced(f"{row} -> map {{ {x.name} ->", tail))
    return scope.declare(type_, part(scope.add_input(whole)))


def _operator(
    scope: Scope,
    scalar: Scalar,
    extent: Poly,
    arrays: list[str],
    cell: Variable,
    kinds: Weighted[str],
) -> None:
    choose, fresh = scope.choose, scope.draft.fresh
    source, first = choose.recent(arrays), constant(scope, scalar)
    match choose.weighted(kinds):
        case "reduce":
            head = f"({first}, {source}) -> reduce"
            scope.declare(scalar, *combined(scope, head, scalar, extent, exact=0.3))
        case "scan":
            lines = combined(scope, f"{source} -> scan", scalar, extent, exact=0.3)
            scope.declare(Array(scalar, extent), *lines)
        case "stream":
            k, stream = fresh("i"), fresh("v")
            bounds = f"{cell.name} % 5..{extent} - {cell.name} % 3 + {int(scope.draft.slips())}"
            scope.lines.append(f"[{bounds}] -> map {{ {k} -> {arrays[0]}[{k}] }} -> {stream};")
            head = f"({first}, {stream}) -> reduce"
            scope.declare(scalar, *combined(scope, head, scalar, extent, exact=0.3))
        case "fold":
            state, x = fresh("s"), Variable(fresh("x"), scalar)
            body = scope.block(extent, x, is_serial=True)
            tail = accumulate(body, scalar, state, x.name)
            head = f"({first}, {source}) -> fold {{ {state}, {x.name} ->"
            scope.declare(scalar, *body.braced(head, tail))
        case "guard":
            arm, inside = scope.block(Poly.of(1)), [*arrays]
            for _ in range(choose.one((1, 2))):
                _operator(arm, scalar, extent, inside, cell, _PLAIN)
                inside += [arm.variables[-1].name] * isinstance(arm.variables[-1].type, Array)
            made = arm.variables[-1]
            taken = arm.braced(f"{cell.name} % 3 != 1 -> {{ -true-> {{", made.name)
            otherwise = source if isinstance(made.type, Array) else first
            scope.declare(made.type, *taken, f"-false-> {otherwise}; }}")
        case "repeat":
            held = Variable(fresh("s"), scalar)
            body = scope.block(Poly.of(2), held, is_serial=True)
            _operator(body, scalar, extent, arrays, cell, [(1, "map")])
            _operator(body, scalar, extent, [body.variables[-1].name], cell, [(1, "reduce")])
            head = f"({first}, [0..2]) -> fold {{ {held.name}, {fresh('n')} ->"
            scope.declare(scalar, *body.braced(head, body.variables[-1].name))
        case "update":
            at, value = index(scope, extent, lambda: cell.name), expression(scope, scalar, 1)
            row = scope.declare(Array(scalar, extent), source, is_mutable=True)
            scope.lines.append(f"{row}[{at}] <- {value};")
        case "sort":
            scope.declare(Array(scalar, extent), f"sort({source})")
        case "filter":
            x = Variable(fresh("x"), scalar)
            body = scope.block(extent, x)
            lines = body.braced(f"{source} -> filter {{ {x.name} ->", expression(body, Scalar.BOOL))
            kept = scope.declare(Record((Array(scalar, extent), Scalar.I32)), *lines)
            scope.declare(Array(scalar, extent), f"{kept}.0")
        case "scatter":
            slots = scope.add_input(Array(Array(Scalar.I32, extent), cell.extent), extent).name
            head = f"({choose.one(arrays)}, {slots}[{cell.name}], {source}) -> scatter"
            scope.declare(Array(scalar, extent), *combined(scope, head, scalar, extent, exact=0.8))
        case _:
            x, y = (Variable(fresh("x"), scalar) for _ in range(2))
            body = scope.block(extent, x, y)
            last = scope.variables[-1]
            is_scaled = last.type is scalar and choose.chance(0.6)  # as a softmax is, by a total
            other = last.name if is_scaled else expression(body, scalar, 1)
            tail = accumulate(body, scalar, x.name, other)
            head = f"zip({source}, {choose.one(arrays)}) -> map {{ ({x.name}, {y.name}) ->"
            scope.declare(Array(scalar, extent), *body.braced(head, tail))
