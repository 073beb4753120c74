"""Whole programs: their sizes, the steps at their top, and which values they give back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from hypothesis import strategies as st

from mapal.fuzz.case import SIZES, Case, K, L, M, N, Setting, Step, words
from mapal.fuzz.generate.aims import Aim
from mapal.fuzz.generate.cells import cell_loops
from mapal.fuzz.generate.choices import Choices
from mapal.fuzz.generate.columns import columns
from mapal.fuzz.generate.convolutions import convolution
from mapal.fuzz.generate.gathers import gather
from mapal.fuzz.generate.general import chain, collective, construct, imperative, nest, tree
from mapal.fuzz.generate.grids import repeated_stencil
from mapal.fuzz.generate.invariants import invariant
from mapal.fuzz.generate.iterations import iteration, self_scaled_scatter, siblings
from mapal.fuzz.generate.layouts import layouts
from mapal.fuzz.generate.products import product
from mapal.fuzz.generate.pulls import pulls
from mapal.fuzz.generate.rows import rows
from mapal.fuzz.generate.scope import Draft, Scope
from mapal.fuzz.generate.spellings import DEFINITIONS
from mapal.fuzz.generate.statements import Statements
from mapal.fuzz.generate.stencils import stencil
from mapal.fuzz.generate.tensors import tensor_product
from mapal.fuzz.generate.values import Values
from mapal.fuzz.types import Variable
from mapal.ir.poly import Symbol
from mapal.ir.types import Scalar

# Around the lengths of runs, warps, blocks, and the tiles of trees and of products.
_SIDES = (3, 16, 17, 20, 31, 33, 63, 64, 65, 68, 127, 128, 129, 132)
_LENGTHS = (31, 32, 33, 255, 257, 1023, 1024, 1025, 2051, 4097, 8191, 8192, 8193, 24_581, 33_001)
_LARGE = {L: _LENGTHS, M: _SIDES, N: _SIDES, K: (5, 15, 16, 17, 24, 31, 32, 33, 41)}
_PRINTABLE = {L: (5, 31, 33, 70, 257), M: (2, 5, 16, 17), N: (3, 4, 16, 18), K: (1, 4, 16, 19)}
_TINY = ((3, 1), (3, 2), (3, 3), (3, 4), (2, 5), (2, 7), (1, 8), (1, 9))
_PALETTE = (
    *((5, scalar) for scalar in (Scalar.I32, Scalar.F32)),
    *((2, scalar) for scalar in (Scalar.F64, Scalar.U8, Scalar.I64)),
    *((0.8, scalar) for scalar in Scalar),
)
_MOST_RESULTS = 5


@st.composite
def cases(draw: st.DrawFn) -> Case:
    choose = Choices(draw)
    has_main, may_slip = choose.chance(0.15), choose.chance(0.2)
    pinned = SIZES if choose.chance(0.15) else tuple(s for s in SIZES if choose.chance(0.12))
    first = {s: choose.one((_PRINTABLE if has_main else _LARGE)[s]) for s in SIZES}
    small = (*_TINY, (3 if may_slip else 0.3, 0))
    tiny = [{size: choose.weighted(small) for size in SIZES} for _ in range(2)]
    if choose.chance(0.3 if has_main else 0.1):
        first = tiny[0]
    others = [] if has_main else [sizes | {s: first[s] for s in pinned} for sizes in tiny]
    draft = Draft(
        choose,
        _settings(choose, [first, *others]),
        palette=[choose.weighted(_PALETTE) for _ in range(2)],
        most_cells=1500 if has_main else 150_000,
        may_slip=may_slip,
        is_elementary=choose.chance(0.15),
        definitions=dict(DEFINITIONS),
    )
    scope = Scope(draft)
    steps = [_step(scope) for _ in range(choose.weighted([(2, 1), (4, 2), (3, 3), (1, 4)]))]
    return _case(scope, steps, pinned, has_main)


@st.composite
def large_cases(draw: st.DrawFn, aim: Aim) -> Case:
    """One step, at the aim's sizes. If they are not pinned, a call with tiny ones follows."""
    choose = Choices(draw)
    pinned = SIZES if choose.chance(aim.pinned) else ()
    first = {size: choose.one(aim.sizes.get(size, _LARGE[size])) for size in SIZES}
    others = [] if pinned else [{size: choose.weighted(_TINY) for size in SIZES}]
    draft = Draft(
        choose,
        _settings(choose, [first, *others]),
        palette=[choose.weighted(_PALETTE)],
        most_cells=5_000_000,
        may_slip=False,
        is_elementary=False,
        definitions=dict(DEFINITIONS),
        is_large=True,
    )
    aim.theme(scope := Scope(draft))
    step = Step(tuple(scope.lines), tuple(scope.variables))
    return _case(scope, [step], pinned, has_main=False)


def _settings(choose: Choices, calls: Sequence[Mapping[Symbol, int]]) -> list[Setting]:
    first_seed = 3 * choose.one(range(256))
    return [Setting(sizes, seed) for seed, sizes in enumerate(calls, first_seed)]


def _case(scope: Scope, steps: Sequence[Step], pinned: tuple[Symbol, ...], has_main: bool) -> Case:
    draft = scope.draft
    return Case(
        draft.definitions,
        tuple(draft.inputs),
        tuple(steps),
        _results(scope),
        tuple(draft.settings),
        pinned,
        has_main,
    )


def _step(scope: Scope) -> Step:
    lines, variables = len(scope.lines), len(scope.variables)
    scope.draft.constructs = scope.choose.weighted([(3, 0), (4, 1), (3, 2), (1, 4)])
    themes: list[tuple[float, Callable[[Scope], object]]] = [
        (5, chain),
        (3, nest),
        (14 if scope.draft.may_slip else 1.5, gather),
        (3, tree),
        (10, collective),
        (2, product),
        (2.5, stencil),
        (2, convolution),
        (4, rows),
        (1.5, columns),
        (0.6, pulls),
        (1, tensor_product),
        (4, construct),
        (4, imperative),
        (3.5, cell_loops),
        (5 if scope.draft.may_slip else 2, siblings),
        (1.5, iteration),
        (2, invariant),
        (2, layouts),
        (1, repeated_stencil),
        (0.7, self_scaled_scatter),
    ]
    scope.choose.weighted(themes)(scope)
    if scope.choose.chance(0.08):
        Statements(scope, Values).print()
    return Step(tuple(scope.lines[lines:]), tuple(scope.variables[variables:]))


def _results(scope: Scope) -> tuple[Variable, ...]:
    """Most values that nothing reads, and a few that something does, which must then be stored."""
    *earlier, last = scope.variables

    def is_kept(variable: Variable) -> bool:
        is_read = sum(variable.name in words(line) for line in scope.lines) > 1
        return scope.choose.chance(0.2 if is_read and not variable.is_mutable else 0.9)

    return (*filter(is_kept, earlier), last)[-_MOST_RESULTS:]
