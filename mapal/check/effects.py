"""Keeps effects out of blocks and fanouts, and whatever can trap or spin out of total blocks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from mapal.check import numbers, typed, types
from mapal.check.functions import Checked
from mapal.diagnostics import Note, SourceError
from mapal.ir.nodes import Constant

_TOTAL_HINT = (
    "it may index only by a constant below a constant length, "
    "divide integers only by a non-zero constant, and have no `loop` or `scatter`"
)


def check_effects(callees_first: Iterable[Checked]) -> None:
    """A note's message is what its statement does, as a verb."""
    effects: dict[typed.Instance, Note] = {}
    hazards: dict[typed.Instance, Note] = {}
    for checked in callees_first:
        statements = (site.statement for site in checked.sites)
        constants = numbers.fold(statements, checked.function.numbers)
        for site in checked.sites:
            statement, place = site.statement, site.place
            if isinstance(statement, typed.Call):
                callee = checked.calls[statement]
                effect, hazard = effects.get(callee), hazards.get(callee)
            else:
                effect, hazard = _effect(statement), _hazard(statement, constants)
            if site.in_library:
                continue
            if effect and place.confined_by:
                raise _forbidden(statement, place.confined_by, effect, "move it outside")
            if hazard and place.total_for:
                raise _forbidden(statement, place.total_for[-1], hazard, _TOTAL_HINT)
            if effect:
                effects.setdefault(checked.function.instance, effect)
            if hazard:
                hazards.setdefault(checked.function.instance, hazard)


def _forbidden(statement: typed.Statement, owner: str, deed: Note, hint: str) -> SourceError:
    if isinstance(statement, typed.Call):
        message = f"{owner} cannot {deed.message}, and `{statement.callee.name}` does"
        return SourceError(statement.span, message, hint, Note(deed.span, "it does so here"))
    return SourceError(deed.span, f"{owner} cannot {deed.message}", hint)


def _effect(statement: typed.Statement) -> Note | None:
    match statement:
        case typed.Print():
            return Note(statement.span, "print")
        case typed.Time():
            return Note(statement.span, "read the clock")
    return None


def _hazard(statement: typed.Statement, constants: Mapping[typed.Operand, Constant]) -> Note | None:
    match statement:
        case typed.Loop():
            return Note(statement.span, "loop")
        case typed.Scatter() | typed.Overwrite():
            return Note(statement.span, "scatter")
        case typed.Prim(operands=[_, divisor]) if numbers.is_integer_division(statement):
            if divisor not in constants or constants[divisor].number == 0:
                return Note(statement.span, "divide by an integer that may be zero")
        case typed.Index(operands=[array, index]):
            assert isinstance(array.type, types.Array)
            if not _is_below(constants.get(index), array.type.length.constant):
                return Note(statement.span, "use an index that may be out of range")
        case typed.Update(operands=[whole, *indices, _]):
            shape = types.leaves(whole.type)[statement.start][1].shape
            for index, length, span in zip(indices, shape, statement.brackets, strict=False):
                if not _is_below(constants.get(index), length.constant):
                    return Note(span, "use an index that may be out of range")
    return None


def _is_below(index: Constant | None, length: int | None) -> bool:
    return index is not None and length is not None and 0 <= int(index.number) < length
