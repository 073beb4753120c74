"""The state of checking one function, constant or type: its scopes and the statements so far."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from mapal.check import limits, typed, types
from mapal.check.scopes import Binding, Place, Scopes
from mapal.check.terms import Term, describe
from mapal.diagnostics import SourceError
from mapal.ir.nodes import Constant, Span
from mapal.ir.poly import Poly
from mapal.ir.types import MAX_DIMENSION, Scalar

if TYPE_CHECKING:
    from mapal.check.module import Module

SIZE_HINT = (
    "a size is made of integer literals, untyped constants, sizes and `len(xs)`; "
    "declare it as `const N = 8;` or as a parameter `n: size`"
)


@dataclass(slots=True)
class Flow:
    """A block under construction, and what holds on every path to its end."""

    recorded: frozenset[int] = frozenset()  # the slots of the result that `ret.k` has given
    jumped: bool = False
    statements: list[typed.Statement] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Site:
    """A statement, and the place where it stands."""

    statement: typed.Statement
    place: Place
    in_library: bool  # whose text is known to be total


class Hiding(NamedTuple):
    """An `x <- e` that hides a `mut x` of an outer scope."""

    new: Binding
    hidden: Binding
    in_loop: bool


class Context:
    def __init__(self, module: Module, function_name: str = "", fuses: bool = False) -> None:
        self.module = module
        self.function_name = function_name
        self.fuses = fuses
        self.call = Span()  # what library text has for a position: the program's call, or none
        self.type_parameters: dict[str, types.Type] = {}
        self.result: types.Type | None = None
        self.result_slots: dict[int, typed.Variable] = {}
        self.scopes = Scopes()
        self.place = Place()
        self.flow = Flow()
        self.sites: list[Site] = []  # every statement, reachable or not
        self.writes: dict[typed.Variable, list[int]] = {}  # the sites that set each `mut`
        self.dimensions: dict[Poly, Span] = {}
        self.counted_variables: list[tuple[typed.Variable, Span]] = []
        self.passing_names: list[Binding] = []  # declared by a bare stage in mid-chain
        self.hiding_names: list[Hiding] = []
        self.dependent_widths: list[Callable[[], None]] = []  # decided last, from other widths
        self.final_checks: list[Callable[[], None]] = []  # run once every width is known
        self._literals: dict[typed.Literal, Callable[[Scalar], Constant]] = {}

    def emit(self, statement: typed.Statement) -> None:
        if self.module.file:
            statement = statement.at(self.call)
        if statement.target and statement.target.mutable:
            self.writes.setdefault(statement.target, []).append(len(self.sites))
        self.sites.append(Site(statement, self.place, bool(self.module.file)))
        if not self.flow.jumped:
            self.flow.statements.append(statement)

    def compute(
        self,
        kind: type[typed.Statement],
        span: Span,
        result: types.Type,
        *inputs: Term,
        **details: Any,
    ) -> Term:
        """Emits a statement, and gives its value."""
        limits.require_modest_type(span, result)
        target = typed.Variable(result)
        operands = tuple(term.operand for term in inputs)
        self.emit(kind(span=span, operands=operands, target=target, **details))
        return Term(target, span)

    def assign(self, span: Span, target: typed.Variable, value: typed.Operand) -> None:
        self.emit(typed.Assign(span=span, operands=(value,), target=target))

    def hold(self, term: Term) -> Term:
        """`term` as it is now, whatever is assigned later."""
        match term.operand:
            case typed.Literal() | typed.SizeOf() | typed.Variable(mutable=False):
                return term
        return replace(self.compute(typed.Assign, term.span, term.type, term), known=term.known)

    def literal(self, type_: types.Type, value_at: Callable[[Scalar], Constant]) -> typed.Literal:
        literal = typed.Literal(type_)
        self._literals[literal] = value_at
        return literal

    @contextmanager
    def branch(self) -> Iterator[Flow]:
        """Collects the statements of a nested block."""
        outer, self.flow = self.flow, Flow(self.flow.recorded)
        yield self.flow
        self.flow = outer

    @contextmanager
    def inside(self, place: Place) -> Iterator[None]:
        outer, self.place = self.place, place
        yield
        self.place = outer

    @contextmanager
    def expanding(self, module: Module, fuses: bool, call: Span) -> Iterator[None]:
        """Around the text of a library function, which shares no name with its caller."""
        outer = self.module, self.fuses, self.call, self.scopes, self.type_parameters
        self.call = self.call if self.module.file else call
        self.module, self.fuses, self.scopes, self.type_parameters = module, fuses, Scopes(), {}
        yield
        self.module, self.fuses, self.call, self.scopes, self.type_parameters = outer

    def size(self, term: Term, role: str) -> Poly:
        """The value of a size expression."""
        if term.known.size is None or not types.unify(term.type, Scalar.I32):
            scalar = types.scalar_of(term.type)
            found = "" if scalar is Scalar.I32 else f", not {describe(term.type)}"
            raise SourceError(term.span, f"{role} must be a size expression{found}", SIZE_HINT)
        return term.known.size

    def count(self, term: Term, role: str) -> Poly:
        """The length that a count or a size expression gives."""
        if term.known.count is None:
            return self.dimension(term.span, self.size(term, role))
        self.counted_variables += ((holder, term.span) for holder in term.known.holders)
        return self.dimension(term.span, Poly.of(term.known.count))

    def dimension(self, span: Span, size: Poly) -> Poly:
        """Notes that `size` must lie in range: now if it is constant, else before a run."""
        if limits.is_out_of_range(size):
            raise SourceError(span, f"the size {size} is outside 0 to {MAX_DIMENSION}")
        if size.constant is None:
            if not limits.is_modest_size(size):
                raise SourceError(span, "this size is too complicated a polynomial")
            self.dimensions.setdefault(size, self.call if self.module.file else span)
        return size

    def finish(self) -> dict[typed.Literal, Constant]:
        """Takes the widths as final, and gives the value of each literal."""
        for decide in self.dependent_widths:
            decide()
        numbers = {
            literal: value_at(types.final_scalar(literal.type))
            for literal, value_at in self._literals.items()
        }
        for check in self.final_checks:
            check()
        return numbers
