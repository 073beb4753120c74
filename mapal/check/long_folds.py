"""Warns of a long `fold` of floats with nothing parallel around it, which one thread must run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from mapal.check import typed, types
from mapal.check.functions import Checked
from mapal.diagnostics import Diagnostic
from mapal.ir.poly import Poly, Symbol

LONG_FOLD = 65_536

_MESSAGE = "this `fold` of floats may be long, and runs on one thread to keep its order"
_HINT = "`reduce` and `sum` run in parallel, in a fixed order of their own"


def long_float_folds(
    functions: Mapping[typed.Instance, Checked], entries: Iterable[typed.Instance]
) -> Iterator[Diagnostic]:
    """Follows the sizes down through every call that stands outside the blocks of operators."""
    pending = [(entry, tuple(map(Poly.of, functions[entry].function.sizes))) for entry in entries]
    seen = set(pending)
    while pending:
        instance, sizes = pending.pop()
        checked = functions[instance]
        given = dict(zip(checked.function.sizes, sizes, strict=True))
        for site in checked.sites:
            if site.place.in_block or site.in_library:
                continue
            match site.statement:
                case typed.Call() as call:
                    callee = checked.calls[call], tuple(s.substitute(given) for s in call.sizes)
                    if callee not in seen:
                        seen.add(callee)
                        pending.append(callee)
                case typed.Fold(operands=[seed, elements], span=span):
                    if _is_float_state(seed.type) and _may_be_long(elements.type, given):
                        yield Diagnostic(span, _MESSAGE, _HINT, severity="warning")


def _is_float_state(state: types.Type) -> bool:
    return types.rank(state) == 0 and any(leaf.scalar.is_float for _, leaf in types.leaves(state))


def _may_be_long(elements: types.Type, sizes: Mapping[Symbol, Poly]) -> bool:
    if not isinstance(elements, types.Array):
        return True
    length = elements.length.substitute(sizes).constant
    return length is None or length >= LONG_FOLD
