"""A checked value, and what is known of it as a size or a count."""

from __future__ import annotations

from dataclasses import dataclass

from mapal.check import limits, typed, types
from mapal.diagnostics import SourceError
from mapal.ir.nodes import Span
from mapal.ir.poly import Poly

HALF_HINT = "half floats are for storage: convert with `as`, and compute in `f32`"

STREAM_HINT = (
    "a range whose bounds are not sizes is a stream, which can only be named, mapped, folded and "
    "reduced; for an array, make its bounds sizes: `const N = 8;` or a parameter `n: size`"
)


@dataclass(frozen=True, slots=True)
class Known:
    """What the language lets a value stand for where a length is needed."""

    size: Poly | None = None  # its exact value, if it is a size expression
    anchored: bool = False  # whether that mentions a size or `len`, so that a name can hold it
    count: int | None = None  # its value, if it is a positive literal passed on unchanged
    holders: tuple[typed.Variable, ...] = ()  # the `mut` variables that the count went through
    slots: tuple[Known, ...] = ()

    def held_by(self, variable: typed.Variable, whole: bool = True) -> Known:
        """What stays known in a variable. Only counts survive in a `mut` or in a named tuple."""
        if self is NOTHING or (whole and self.anchored and not variable.mutable):
            return self
        slots = tuple(slot.held_by(variable, whole=False) for slot in self.slots)
        holders = (*self.holders, variable) if self.count and variable.mutable else self.holders
        return Known(count=self.count, holders=holders, slots=slots)

    def captured(self) -> Known:
        return self if self.anchored else NOTHING

    def negated(self) -> Known:
        return NOTHING if self.size is None else Known(-self.size, self.anchored)

    def combined(self, operator: str, right: Known) -> Known:
        if self.size is None or right.size is None:
            return NOTHING
        divisor = 0 if right.anchored else right.size.constant or 0
        match operator:
            case "+":
                size = self.size + right.size
            case "-":
                size = self.size - right.size
            case "*":
                size = self.size * right.size
            case "/" if divisor > 0:
                size = self.size.quotient(divisor)
            case "%" if divisor > 0:
                size = self.size.remainder(divisor)
            case _:
                return NOTHING
        anchored = self.anchored or right.anchored
        return Known(size, anchored) if limits.is_modest_size(size) else NOTHING


NOTHING = Known()


@dataclass(frozen=True, slots=True)
class Term:
    """The value of an expression, or on a wire."""

    operand: typed.Operand
    span: Span
    known: Known = NOTHING

    @property
    def type(self) -> types.Type:
        return self.operand.type

    def slots(self) -> list[Term]:
        """The slots of a tuple; of anything else, none."""
        if not isinstance(self.type, types.Tuple):
            return []
        known = self.known.slots or (NOTHING,) * len(self.type.slots)
        return [Term(typed.slot(self.operand, k), self.span, it) for k, it in enumerate(known)]


def size_term(span: Span, size: Poly) -> Term:
    return Term(typed.size_of(size), span, Known(size, anchored=True))


def tuple_term(span: Span, slots: list[Term]) -> Term:
    return grouped(span, [storable(slot) for slot in slots])


def grouped(span: Span, slots: list[Term]) -> Term:
    """`tuple_term`, for slots that are known to be allowed."""
    type_ = types.Tuple(tuple(slot.type for slot in slots))
    limits.require_modest_type(span, type_)
    operand = typed.Group(type_, tuple(slot.operand for slot in slots))
    return Term(operand, span, Known(slots=tuple(slot.known for slot in slots)))


def storable(term: Term) -> Term:
    """Refuses a string or a stream."""
    if isinstance(term.type, types.Text):
        hint = "print each part with a `print` of its own"
        raise SourceError(term.span, "a string can only be named and printed", hint)
    if isinstance(term.type, types.Stream):
        raise SourceError(term.span, "a stream cannot be stored or passed on", STREAM_HINT)
    return term


def is_storable(term: Term) -> bool:
    return not isinstance(term.type, types.Text | types.Stream)


def describe(type_: types.Type) -> str:
    found = types.resolved(type_)
    if isinstance(found, types.Width):
        return "a float" if found.default.is_float else "an integer"
    return f"a {found}" if isinstance(found, types.Text | types.Stream) else f"`{found}`"


def require_type(term: Term, wanted: types.Type, role: str) -> None:
    """`role` names what the term is, such as "the result of `f`"."""
    if not types.unify(term.type, wanted):
        message = f"{role} must be {describe(wanted)}, but it is {describe(term.type)}"
        raise SourceError(term.span, message, conversion_hint(term, wanted))


def conversion_hint(term: Term, wanted: types.Type) -> str:
    have, want = types.scalar_of(term.type), types.scalar_of(wanted)
    if have is None or want is None or not (want.is_integer or want.is_float):
        return ""
    if have.is_half or (want.is_half and have.is_float):
        return HALF_HINT
    if isinstance(term.operand, typed.Literal) and have.is_integer and want.is_float:
        return "a float literal has a point, as in `1.0`"
    is_any_float = want.is_float and isinstance(types.resolved(wanted), types.Width)
    casts = "`as f32` or `as f64`" if is_any_float else f"`as {want}`"
    if want.is_float and have.is_integer and isinstance(types.resolved(term.type), types.Width):
        casts += ", or give the literal a point, as in `1.0`"
    return f"nothing converts implicitly; write {casts}"


def require_array(type_: types.Type, span: Span, user: str) -> types.Array:
    if not isinstance(type_, types.Array):
        hint = STREAM_HINT * isinstance(type_, types.Stream)
        if isinstance(type_, types.Tuple) and all(isinstance(s, types.Array) for s in type_.slots):
            hint = "`zip` makes one array of tuples from a tuple of arrays"
        raise SourceError(span, f"{user} needs an array, not {describe(type_)}", hint)
    return type_


def require_wire(wire: Term | None, span: Span, user: str) -> Term:
    if wire is None:
        hint = "nothing comes from `()`, from `print` or from a function without a result"
        raise SourceError(span, f"{user} needs a value, and none arrives here", hint)
    return wire
