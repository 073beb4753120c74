"""Core's built-ins, and the library functions that the compiler defines itself."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from mapal.check import operators, terms, typed, types
from mapal.check.context import Context
from mapal.check.terms import Term, describe
from mapal.diagnostics import SourceError
from mapal.ir.nodes import Span
from mapal.ir.poly import Poly
from mapal.ir.scalar_ops import FLOATS, HALVES, INTS, NUMBERS, lookup
from mapal.ir.types import Scalar

# What is meant by giving one array to a function of two values.
_FOR_ONE_ARRAY = {
    "min": "the least element of an array is `minimum(xs)`",
    "max": "the greatest element of an array is `maximum(xs)`",
    "fold": "write `(seed, xs) -> fold { acc, x -> ... }`",
    "reduce": "write `(init, xs) -> reduce { a, b -> ... }`",
}


@dataclass(frozen=True, slots=True)
class Application:
    """A function's name, applied to a wire."""

    context: Context
    span: Span
    name: str
    wire: Term | None
    takes_stream: bool = False

    @property
    def user(self) -> str:
        return f"`{self.name}`"

    @property
    def argument(self) -> Term:
        term = terms.require_wire(self.wire, self.span, self.user)
        if isinstance(term.type, types.Stream) and not self.takes_stream:
            raise SourceError(self.span, f"{self.user} cannot take a stream", terms.STREAM_HINT)
        return term

    def arguments(self, *names: str) -> list[Term]:
        """One term for each name: the wire itself, or the slots of the tuple on it."""
        if not names:
            found = [self.wire] if self.wire else []
        else:
            found = [self.argument] if len(names) == 1 else self.argument.slots()
        if len(found) == len(names):
            return found
        given = describe(self.argument.type)
        if not names:
            hint = f"write `{self.name}()` or `() -> {self.name}`"
            raise SourceError(self.span, f"{self.user} takes no value, but gets {given}", hint)
        message = f"{self.user} takes {len(names)} values, ({', '.join(names)}), but gets {given}"
        is_array = isinstance(self.argument.type, types.Array | types.Stream)
        raise SourceError(self.span, message, _FOR_ONE_ARRAY.get(self.name, "") * is_array)

    def array(self, term: Term) -> types.Array:
        return terms.require_array(term.type, self.span, self.user)


def _print(ending: str, it: Application) -> None:
    it.context.emit(typed.Print(span=it.span, operands=(it.argument.operand,), ending=ending))


def _time(it: Application) -> Term:
    it.arguments()
    return it.context.compute(typed.Time, it.span, Scalar.F64)


def _widen(target: Scalar, sources: tuple[Scalar, ...], it: Application) -> Term:
    def require_source() -> None:
        if types.scalar_of(it.argument.type) not in sources:
            wanted = " or ".join(f"`{source}`" for source in sources)
            message = f"{it.user} takes {wanted}, not `{types.settled(it.argument.type)}`"
            raise SourceError(it.span, message, f"`x as {target}` converts any number")

    if not isinstance(it.argument.type, types.Width):
        require_source()
    it.context.final_checks.append(require_source)
    return it.context.compute(typed.Prim, it.span, target, it.argument, op="cast")


def _iota(it: Application) -> Term:
    length = it.context.count(it.argument, "the length for `iota`")
    return it.context.compute(typed.Range, it.span, types.Array(Scalar.I32, length))


def _fill(it: Application) -> Term:
    value, count = it.arguments("value", "count")
    length = it.context.count(count, "the length for `fill`")
    return it.context.compute(typed.Repeat, it.span, types.Array(value.type, length), value)


def _zipped(it: Application, arrays: Term) -> Term:
    columns = [it.array(slot) for slot in arrays.slots()]
    if not columns:
        raise SourceError(it.span, f"`zip` takes two or more arrays, not {describe(arrays.type)}")
    length = columns[0].length
    if other := next((column for column in columns if column.length != length), None):
        message = f"`zip` needs arrays of one length, not {length} and {other.length}"
        raise SourceError(it.span, message)
    rows = types.Array(types.Tuple(tuple(column.element for column in columns)), length)
    return Term(typed.view(arrays.operand, rows), it.span)


def _zip(it: Application) -> Term:
    return _zipped(it, it.argument)


def _enumerate(it: Application) -> Term:
    if it.context.module.file and it.wire and isinstance(source := it.wire.type, types.Stream):
        pair = types.Tuple((Scalar.I32, source.element))
        stream = types.Stream(pair, source.slots, source, enumerates=True)
        return Term(typed.view(it.wire.operand, stream), it.span)
    length = it.array(it.argument).length
    positions = it.context.compute(typed.Range, it.span, types.Array(Scalar.I32, length))
    return _zipped(it, terms.tuple_term(it.span, [positions, it.argument]))


def _unzip(it: Application) -> Term:
    rows = it.array(it.argument)
    if not isinstance(rows.element, types.Tuple):
        raise SourceError(it.span, f"`unzip` needs an array of tuples, not `{rows}`")
    columns = types.Tuple(tuple(types.Array(slot, rows.length) for slot in rows.element.slots))
    return Term(typed.view(it.argument.operand, columns), it.span)


def scatter_inputs(it: Application) -> tuple[types.Array, list[Term]]:
    """The type of a `scatter`'s result, and its three inputs."""
    inputs = it.arguments("dest", "indices", "values")
    dest, indices, values = map(it.array, inputs)
    if types.scalar_of(indices.element) not in INTS:
        message = f"the indices of `scatter` must be integers, not {describe(indices.element)}"
        raise SourceError(it.span, message)
    if indices.length != values.length:
        message = f"`scatter` needs as many indices as values, not {indices.length} and "
        raise SourceError(it.span, f"{message}{values.length}")
    sent = Term(typed.Operand(values.element), it.span)
    terms.require_type(sent, dest.element, "each value of `scatter`, like its destination's,")
    return dest, inputs


def _scatter(it: Application) -> Term:
    array, inputs = scatter_inputs(it)
    return it.context.compute(typed.Overwrite, it.span, array, *inputs)


def _sort(gives_positions: bool, it: Application) -> Term:
    array = it.array(it.argument)
    operators.require_elements(it.span, it.name, NUMBERS, array.element)
    result = types.Array(Scalar.I32, array.length) if gives_positions else array
    return it.context.compute(
        typed.Sort, it.span, result, it.argument, gives_positions=gives_positions
    )


def _matrix(it: Application, term: Term) -> tuple[Poly, types.Array]:
    """The number of rows, and their type."""
    match term.type:
        case types.Array(types.Array(element) as row, rows) if types.scalar_of(element):
            return rows, row
    raise SourceError(it.span, f"`mma` needs two matrices of numbers, not {describe(term.type)}")


def _mma(it: Application) -> Term:
    a, b = it.arguments("a", "b")
    (rows, a_row), (depth, b_row) = _matrix(it, a), _matrix(it, b)
    if a_row.length != depth:
        message = "`mma` needs as many columns on the left as rows on the right"
        raise SourceError(it.span, f"{message}, not {a_row.length} and {depth}")
    if not types.unify(a_row.element, b_row.element):
        found = f"`{a_row.element}` and `{b_row.element}`"
        raise SourceError(it.span, f"`mma` needs elements of one type, not {found}")

    def require_factor() -> None:
        if (scalar := types.final_scalar(a_row.element)).mma_total is None:
            hint = f"convert the elements, as in `x as {'bf16' if scalar.is_float else 'i8'}`"
            raise SourceError(it.span, f"`mma` takes `i8`, `f16` or `bf16`, not `{scalar}`", hint)

    if not isinstance(types.resolved(a_row.element), types.Width):
        require_factor()
    it.context.final_checks.append(require_factor)
    total = Scalar.F32 if types.final_scalar(a_row.element).is_float else Scalar.I32
    result = types.Array(types.Array(total, b_row.length), rows)
    return it.context.compute(typed.Mma, it.span, result, a, b)


def _len(it: Application) -> Term:
    return terms.size_term(it.span, it.array(it.argument).length)


def _scalar(family: frozenset[Scalar], names: str, it: Application) -> Term:
    operands = it.arguments(*names)
    type_ = operators.require_alike(it.span, it.name, family, *operands)
    return it.context.compute(typed.Prim, it.span, type_, *operands, op=it.name)


def _property(family: frozenset[Scalar], result: Scalar, it: Application) -> Term:
    operators.require_family(it.span, it.name, family, it.argument)
    return it.context.compute(typed.Prim, it.span, result, it.argument, op=it.name)


def _to_bits(it: Application) -> Term:
    """The result's width follows the operand's, which may not be known yet, and never leads it."""
    operators.require_family(it.span, it.name, FLOATS | HALVES, it.argument)
    result = types.Width(Scalar.U64)

    def follow_operand() -> None:
        source = types.final_scalar(it.argument.type)
        bits = lookup("to_bits", [source]).result_of([source])
        if not types.unify(result, bits):
            message = f"`to_bits` of `{source}` gives `{bits}`, but it is used as `{result}`"
            raise SourceError(it.span, message, "a suffix gives a literal its type: `1.5f32`")

    if isinstance(types.resolved(it.argument.type), types.Width):
        it.context.dependent_widths.append(follow_operand)
    else:
        follow_operand()
    return it.context.compute(typed.Prim, it.span, types.resolved(result), it.argument, op=it.name)


def _attains(it: Application) -> Term:
    operands = it.arguments("x", "best")
    operators.require_alike(it.span, it.name, NUMBERS, *operands)
    return it.context.compute(typed.Prim, it.span, Scalar.BOOL, *operands, op=it.name)


def _from_bits(source: Scalar, result: Scalar, it: Application) -> Term:
    terms.require_type(it.argument, source, f"the argument of {it.user}")
    return it.context.compute(typed.Prim, it.span, result, it.argument, op="from_bits")


def _clamp(it: Application) -> Term:
    x, low, high = it.arguments("x", "lo", "hi")
    type_ = operators.require_alike(it.span, it.name, NUMBERS, x, low, high)
    raised = it.context.compute(typed.Prim, it.span, type_, x, low, op="max")
    return it.context.compute(typed.Prim, it.span, type_, raised, high, op="min")


def _select(it: Application) -> Term:
    condition, chosen, other = it.arguments("condition", "a", "b")
    terms.require_type(condition, Scalar.BOOL, "the condition of `select`")
    terms.require_type(other, chosen.type, "the second choice of `select`, like the first,")
    return it.context.compute(typed.Select, it.span, chosen.type, condition, chosen, other)


# A bare stage always applies these, and no function may take their names.
CORE: dict[str, Callable[[Application], Term | None]] = {
    "print": partial(_print, ""),
    "println": partial(_print, "\n"),
    "time": _time,
    "widen_i64": partial(_widen, Scalar.I64, (Scalar.I32,)),
    "widen_f32": partial(_widen, Scalar.F32, (Scalar.I32,)),
    "widen_f64": partial(_widen, Scalar.F64, (Scalar.I32, Scalar.F32)),
    "iota": _iota,
    "fill": _fill,
    "zip": _zip,
    "enumerate": _enumerate,
}

# A bare stage applies these only if its value is used, and a program's own function hides them.
LIBRARY: dict[str, Callable[[Application], Term]] = {
    "len": _len,
    "unzip": _unzip,
    "scatter": _scatter,
    "sort": partial(_sort, False),
    "argsort": partial(_sort, True),
    "mma": _mma,
    "sqrt": partial(_scalar, FLOATS, "x"),
    "floor": partial(_scalar, FLOATS, "x"),
    "ceil": partial(_scalar, FLOATS, "x"),
    "trunc": partial(_scalar, FLOATS, "x"),
    "round": partial(_scalar, FLOATS, "x"),
    "abs": partial(_scalar, NUMBERS, "x"),
    "copysign": partial(_scalar, FLOATS, "ab"),
    "is_nan": partial(_property, FLOATS, Scalar.BOOL),
    "popcount": partial(_property, INTS, Scalar.I32),
    "leading_zeros": partial(_property, INTS, Scalar.I32),
    "to_bits": _to_bits,
    "f32_from_bits": partial(_from_bits, Scalar.U32, Scalar.F32),
    "f64_from_bits": partial(_from_bits, Scalar.U64, Scalar.F64),
    "fma": partial(_scalar, FLOATS, "abc"),
    "min": partial(_scalar, NUMBERS, "ab"),
    "max": partial(_scalar, NUMBERS, "ab"),
    "clamp": _clamp,
    "select": _select,
}

# Only the library's own files see these.
PRIVATE: dict[str, Callable[[Application], Term]] = {"raw_bits": _to_bits, "attains": _attains}
