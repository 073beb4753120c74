"""The elementary functions' bounds, true values and sample arguments."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

mp: Any = importlib.import_module("mpmath").mp.clone()
mp.prec = 96

Floats: TypeAlias = NDArray[Any]

DTYPES: dict[str, np.dtype[Any]] = {"f32": np.dtype(np.float32), "f64": np.dtype(np.float64)}
TRUTHS: dict[str, Callable[..., Any]] = {
    "exp": mp.exp,
    "exp2": lambda x: mp.exp(x * mp.ln2),
    "log": mp.log,
    "log2": lambda x: mp.log(x) / mp.ln2,
    "sin": mp.sin,
    "cos": mp.cos,
    "tanh": mp.tanh,
    "erf": mp.erf,
    "rsqrt": lambda x: 1 / mp.sqrt(x),
    "tan": mp.tan,
    "atan2": mp.atan2,
    "pow": lambda x, y: mp.exp(y * mp.log(abs(x))) * (mp.expjpi(y) if x < 0 else 1),
}


@dataclass(frozen=True)
class Case:
    """One function at one type."""

    function: str
    type: str

    @property
    def entry(self) -> str:
        return f"{self.function}_{self.type}"

    @property
    def dtype(self) -> np.dtype[Any]:
        return DTYPES[self.type]

    @property
    def arity(self) -> int:
        return 2 if self.function in ("atan2", "pow") else 1

    @property
    def bound(self) -> int:
        return 4 if self.function in ("tan", "atan2", "pow") else 2

    @property
    def source(self) -> str:
        """An entry point that maps the function over arrays."""
        array = f"[{self.type}; N]"
        parameters, body = {
            1: (f"xs: {array}", f"xs -> map {{ x -> {self.function}(x) }}"),
            2: (f"xs: {array}, ys: {array}", f"zip(xs, ys) -> map {{ p -> {self.function}(p) }}"),
        }[self.arity]
        return f"pub fn {self.entry}<N>({parameters}) -> {array} {{ {body} }}\n"


CASES = tuple(Case(function, type_) for function in TRUTHS for type_ in DTYPES)


@dataclass(frozen=True, order=True)
class Worst:
    error: float  # in units in the last place of the true value
    arguments: tuple[float, ...]


def worst_error(case: Case, arguments: Sequence[Floats], results: Floats) -> Worst:
    """The arguments are finite and not zero."""
    info, truth = np.finfo(case.dtype), TRUTHS[case.function]
    rows = zip(results.tolist(), *(column.tolist() for column in arguments), strict=True)
    return max(Worst(_ulps(got, truth(*map(mp.mpf, at)), info), tuple(at)) for got, *at in rows)


def _ulps(got: float, truth: Any, info: np.finfo[Any]) -> float:
    """Infinity counts as the power of two after the greatest float, as does all beyond it."""
    if truth.imag or math.isnan(got):
        return 0.0 if truth.imag and math.isnan(got) else math.inf
    if (truth.real < 0) != (math.copysign(1, got) < 0):
        return math.inf
    ceiling = mp.ldexp(1, info.maxexp)
    actual, expected = (min(abs(value), ceiling) for value in (mp.mpf(got), truth.real))
    exponent = mp.frexp(expected)[1] - 1 if expected else info.minexp
    unit = min(max(exponent, info.minexp), info.maxexp - 1) - info.nmant
    return float(mp.ldexp(abs(actual - expected), -unit))


def samples(case: Case, count: int) -> list[Floats]:
    """A column for each parameter: about `count` random rows, and the edge cases."""
    draw = _Draw(case.dtype, count // 4)
    with np.errstate(all="ignore"):
        if case.arity == 1:
            columns = [np.concatenate([*_singles(case.function, draw), _edges(case)])]
        else:
            columns = list(np.hstack([*_pairs(case.function, draw), _edge_pairs(case)]))
        table = np.array(columns).astype(case.dtype)
    return list(table[:, (np.isfinite(table) & (table != 0)).all(axis=0)])


class _Draw:
    """Arrays of random `f64` values, for a type that they are then rounded to."""

    def __init__(self, dtype: np.dtype[Any], count: int) -> None:
        self.info, self._count = np.finfo(dtype), count
        self.least_exponent = self.info.minexp - self.info.nmant
        self._random = np.random.default_rng(0)

    def between(self, low: float, high: float) -> Floats:
        return self._random.uniform(low, high, self._count)

    def binades(self, low: int, high: int) -> Floats:
        """Of either sign, with as many in each binade from 2^low to 2^high."""
        signs = self._random.choice([-1, 1], self._count)
        exponents = self._random.integers(low, high, self._count)
        return np.asarray(np.ldexp(signs * self.between(1, 2), exponents))

    def anywhere(self) -> Floats:
        return self.binades(self.least_exponent, self.info.maxexp)

    def logarithms(self) -> Floats:
        """To base 2, from just below the least float to just above the greatest."""
        return self.between(self.least_exponent - 2, self.info.maxexp + 1)


def _singles(function: str, draw: _Draw) -> list[Floats]:
    match function:
        case "exp" | "exp2":
            scale = math.log(2) if function == "exp" else 1
            dense = [draw.between(-2, 2), draw.logarithms() * scale, draw.binades(-60, 8)]
        case "log" | "log2" | "rsqrt":
            dense = [draw.between(0.5, 4), 1 + draw.binades(-53, -1), abs(draw.anywhere())]
        case "tanh" | "erf":
            dense = [draw.between(-1.5, 1.5), draw.between(0.5, 1.25), draw.binades(-8, 5)]
        case _:
            near_axes = np.rint(draw.binades(0, 40)) * (math.pi / 2)
            dense = [draw.between(-7, 7), draw.binades(-8, 40), near_axes]
    return [*dense, draw.anywhere()]


def _pairs(function: str, draw: _Draw) -> Iterator[Floats]:
    yield np.array([draw.anywhere(), draw.anywhere()])
    if function == "atan2":
        xs = draw.anywhere()
        yield np.array([xs * draw.binades(-4, 4), xs])
        yield np.array([draw.between(-1, 1), draw.between(-1, 1)])
        yield np.array([draw.binades(-30, 30), draw.binades(-30, 30)])
    else:
        yield np.array([draw.between(-10, 10), np.rint(draw.between(-40, 40))])
        near_one = np.concatenate([draw.between(0.5, 2)[::2], 1 + draw.binades(-53, -1)[1::2]])
        for bases in (abs(draw.anywhere()), near_one.astype(draw.info.dtype)):
            yield np.array([bases, draw.logarithms() / np.log2(bases)])


def _edges(case: Case) -> Floats:
    """The floats around the type's limits and the places where a function changes its method."""
    info = np.finfo(case.dtype)
    limits = [info.minexp - info.nmant - 1, info.minexp - info.nmant, info.minexp, info.maxexp]
    points = [
        *(info.smallest_subnormal, info.smallest_normal, info.max, 1e-37, 1e-307),
        *(0.5, 0.625, 1, 2, 4, 6, 20, 160, 1100, 2**17, 2**32, 0.5**0.5, 2**0.5, math.pi / 4),
        *(exponent * scale for exponent in limits for scale in (1, math.log(2))),
        *(_near_right_angles(info) if case.function in ("sin", "cos", "tan") else ()),
    ]
    centres = np.array(points, np.float64).astype(case.dtype)
    around = np.concatenate([np.nextafter(centres, 0), centres, np.nextafter(centres, np.inf)])
    return np.concatenate([around, -around])


def _edge_pairs(case: Case) -> Floats:
    edges = np.unique(_edges(case))[::3]
    return np.array(np.meshgrid(edges, edges)).reshape(2, -1)


def _near_right_angles(info: np.finfo[Any]) -> Iterator[float]:
    """For each exponent, the float nearest to a multiple of pi / 2, by continued fractions."""
    scale = 2 ** (info.maxexp + 256)
    with mp.workprec(scale.bit_length()):
        two_over_pi = Fraction(int(2 / mp.pi * scale), scale)
    for exponent in range(-info.nmant, info.maxexp - info.nmant):
        turns = two_over_pi * Fraction(2) ** exponent
        yield math.ldexp(turns.limit_denominator(2 ** (info.nmant + 1)).denominator, exponent)
