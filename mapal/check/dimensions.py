"""Follows sizes down through calls, to find every dimension that a function depends on."""

from __future__ import annotations

from collections.abc import Mapping

from mapal.check import limits, typed
from mapal.check.functions import Checked
from mapal.diagnostics import Note, SourceError
from mapal.ir.nodes import Span
from mapal.ir.poly import Poly
from mapal.ir.types import MAX_DIMENSION


class Dimensions:
    def __init__(self, functions: Mapping[typed.Instance, Checked]) -> None:
        self._functions = functions
        # A call with constant sizes has only constant dimensions, so one visit serves every root.
        self._constant_calls: set[tuple[typed.Instance, tuple[Poly, ...]]] = set()

    def of(self, root: typed.Instance) -> dict[Poly, Span]:
        """Those that are not constant, in `root`'s sizes. A constant one must be in range."""
        function = self._functions[root].function
        found: dict[Poly, Span] = {}
        seen: set[tuple[typed.Instance, tuple[Poly, ...]]] = set()
        pending = [(root, tuple(map(Poly.of, function.sizes)), function.span)]
        while pending:
            instance, sizes, blamed = pending.pop()
            visited = self._constant_calls if _are_constant(sizes) else seen
            if (instance, sizes) in visited:
                continue
            visited.add((instance, sizes))
            if len(visited) > limits.MAX_SHAPES:
                message = f"functions are called with over {limits.MAX_SHAPES} different sizes"
                raise SourceError(function.span, message)
            checked = self._functions[instance]
            given = dict(zip(checked.function.sizes, sizes, strict=True))
            for written, span in checked.dimensions.items():
                dimension = written.substitute(given)
                _require_valid(dimension, blamed, Note(span, f"`{written}` is a size here"))
                if dimension.constant is None:
                    found.setdefault(dimension, span)
            for call, callee in reversed(list(checked.calls.items())):
                passed = tuple(size.substitute(given) for size in call.sizes)
                decides = instance == root or _are_constant(call.sizes)
                pending.append((callee, passed, call.span if decides else blamed))
        return found


def _are_constant(sizes: tuple[Poly, ...]) -> bool:
    return all(size.constant is not None for size in sizes)


def _require_valid(dimension: Poly, call: Span, origin: Note) -> None:
    if limits.is_out_of_range(dimension):
        message = f"this call makes a size {dimension}, which is outside 0 to {MAX_DIMENSION}"
        raise SourceError(call, message, "", origin)
    if not limits.is_modest_size(dimension):
        raise SourceError(call, "this call makes a size too complicated a polynomial", "", origin)
