"""Themes with the sizes at which a large GPU takes each of its schedules."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import isqrt

from mapal.fuzz.case import K, L, M, N
from mapal.fuzz.generate.columns import columns
from mapal.fuzz.generate.convolutions import convolution
from mapal.fuzz.generate.expressions import some_number
from mapal.fuzz.generate.general import chain, tree
from mapal.fuzz.generate.grids import repeated_stencil
from mapal.fuzz.generate.operators import Operators
from mapal.fuzz.generate.products import shaped_product
from mapal.fuzz.generate.pulls import pulls
from mapal.fuzz.generate.rows import rows
from mapal.fuzz.generate.scope import COLUMNS, DEPTH, LONG, ROWS, Scope
from mapal.fuzz.generate.stencils import stencil
from mapal.fuzz.generate.tensors import tensor_product
from mapal.fuzz.generate.values import Values
from mapal.fuzz.types import Array
from mapal.ir import tuning
from mapal.ir.poly import Poly, Symbol
from mapal.ir.types import Scalar

_Theme = Callable[[Scope], object]


@dataclass(frozen=True, slots=True)
class Aim:
    theme: _Theme
    sizes: Mapping[Symbol, Sequence[int]]  # to choose from, in place of the usual ones
    pinned: float = 0.5  # the chance that they are constants


def _around(*sizes: int) -> list[int]:
    """Each whole, or with a ragged end that does or does not keep rows aligned."""
    return [max(size - short, 8) for size in sizes for short in (0, 1, 4)]


def _product(*, is_tree: bool = False, reduced: float = 0) -> _Theme:
    return partial(shaped_product, extents=(ROWS, COLUMNS, DEPTH), is_tree=is_tree, reduced=reduced)


def _tiles(height: int, width: int) -> Aim:
    """A tile is the quickest if each multiprocessor gets one, and an oblong if they form a line."""
    count = tuning.MULTIPROCESSORS
    down = isqrt(count) if height == width else 1 if height < width else count
    sizes = {M: _around(down * height), N: _around(count // down * width), K: (9, 16, 19)}
    return Aim(_product(), sizes, pinned=0.5 if height == width else 1)


def _rows(*kinds: str, width: Poly = COLUMNS, scalar: Scalar | None = None) -> _Theme:
    return partial(
        rows, shapes=[(1, (ROWS, width))], kinds=[(1, kind) for kind in kinds], scalar=scalar
    )


def _line(operator: Callable[[Operators, Array], object], extent: Poly = LONG) -> _Theme:
    return lambda scope: operator(Operators(scope, Values), Array(some_number(scope), extent))


def _sort(scope: Scope) -> None:
    keys = Array(some_number(scope), LONG)
    scope.declare(keys, f"sort({Values(scope).operand(keys)})")


def _float_scatter(scope: Scope) -> None:
    """Few operators on floats are exact, so it most often needs a sort by slot."""
    Operators(scope, Values).scattered(Array(Scalar.F32, COLUMNS))


def _fold(scope: Scope) -> None:
    Operators(scope, Values).folded(Scalar.F32)  # on integers it often runs as a tree


def _stencil(*extents: Poly) -> _Theme:
    return partial(stencil, shapes=[(1, list(extents))])


def _convolution(*extents: list[Poly]) -> _Theme:
    return partial(convolution, shapes=[(1, extents)])


_THREE = Poly.of(3)
_MILLION = {L: _around(1 << 20, 1_300_000)}
_IMAGE = {M: _around(260, 384), N: _around(512, 600)}
_PASSES = _rows("reduce", "reduce", "map", "scan")
_COLUMNS = partial(columns, shapes=[(1, (ROWS, COLUMNS))])

AIMS = (
    *(_tiles(*sides) for sides in dict.fromkeys(tile[:2] for tile in reversed(tuning.TILES))),
    Aim(_product(is_tree=True), {M: _around(352), N: _around(384), K: (33, 64, 70)}),
    Aim(_product(is_tree=True), {M: _around(20), N: _around(36), K: _around(1600, 4096)}),
    Aim(_product(reduced=1), {M: _around(9000), N: _around(64, 132), K: (9, 16)}),
    Aim(_product(reduced=1), {M: _around(64), N: _around(9000), K: (9, 16)}),
    Aim(tensor_product, {M: _around(264), N: _around(272), K: (16, 24, 72)}),
    # Patches, with one filling of their windows and in stages
    Aim(_stencil(LONG), {L: _around(300_000)}),
    Aim(_stencil(ROWS, COLUMNS), _IMAGE),
    Aim(_stencil(DEPTH, ROWS, COLUMNS), {K: (20, 33), M: _around(40), N: _around(132)}),
    Aim(_convolution([LONG], [DEPTH], []), {L: _around(70_000), K: (33, 64, 260)}, pinned=0),
    Aim(_convolution([ROWS, COLUMNS], [DEPTH, DEPTH], []), {**_IMAGE, K: (3, 9)}, pinned=0),
    Aim(
        _convolution([ROWS, COLUMNS], [_THREE, _THREE], [DEPTH]),
        {M: (260,), N: _around(260), K: (2, 5)},
    ),
    Aim(repeated_stencil, _IMAGE),
    # Teams of a few lanes, of warps, of a block and of several blocks; then down columns
    Aim(_PASSES, {M: _around(140_000), N: (8, 9, 12)}),
    Aim(_PASSES, {M: _around(4200), N: _around(256)}),
    Aim(_PASSES, {M: _around(140), N: _around(4096, 9000)}),
    Aim(_PASSES, {M: (1, 3, 8), N: _around(1 << 17)}),
    Aim(_rows("stream"), {M: _around(4200), N: _around(64, 256)}),
    Aim(_COLUMNS, {M: _around(512), N: _around(2048)}),
    Aim(_COLUMNS, {M: _around(70_000), N: (3, 8, 17)}),
    # Bundles, shelves, crews, convoys and rotas
    Aim(_rows("map", width=_THREE), {M: _around(300_000)}),
    Aim(_PASSES, {M: _around(20_000), N: (13, 17, 33)}, pinned=1),
    Aim(_rows("sort"), {M: _around(300), N: _around(64, 1024)}),
    Aim(_rows("filter", "scatter"), {M: _around(300), N: _around(64, 1024)}),
    Aim(_rows("sort", "filter", "scatter"), {M: (3, 20), N: _around(20_000)}),
    Aim(_rows("guard", "repeat"), {M: _around(300), N: _around(256, 5000)}),
    Aim(_rows("fold", scalar=Scalar.F32), {M: _around(64, 1000), N: _around(512, 1000)}),
    Aim(pulls, {M: (300, 2000, 5000)}),
    # More tiles of one long array than the GPU holds at once
    Aim(chain, _MILLION),
    Aim(tree, {L: _around(1 << 22)}),
    Aim(_line(Operators.scanned), {L: _around(1 << 22)}),
    Aim(_line(Operators.filtered), {L: _around(1 << 22)}),
    Aim(_line(Operators.scattered, COLUMNS), {**_MILLION, N: (5, 256, 9000)}),
    Aim(_line(Operators.scattered, COLUMNS), {**_MILLION, N: (40_000, 300_000)}),
    Aim(_float_scatter, {L: _around(300_000), N: (5, 1000)}),
    Aim(_sort, _MILLION),
    Aim(_fold, {L: _around(2048, 8192)}),
)
