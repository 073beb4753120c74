"""Matrices that try the arithmetic of `mma`, and programs that multiply them in every layout."""

from itertools import product

import numpy as np

from mapal.ir.types import Scalar

KINDS = ("normal", "wide", "subnormal", "cancelling", "special")
# A type, and for each factor whether it is given transposed.
LAYOUTS = [
    *((Scalar.BF16, *turned) for turned in product((False, True), repeat=2)),
    *((Scalar.I8, *turned) for turned in product((False, True), repeat=2)),
    (Scalar.F16, False, False),
]


def entry_name(layout):
    scalar, *turned = layout
    return f"{scalar}_{''.join('nt'[each] for each in turned)}"


def _entry(layout):
    scalar, a_turned, b_turned = layout
    a, a_shape = ("transpose(a)", "M]; K") if a_turned else ("a", "K]; M")
    b, b_shape = ("transpose(b)", "K]; N") if b_turned else ("b", "N]; K")
    return f"""
pub fn {entry_name(layout)}<B, M, K, N>(
    left: [[[{scalar}; {a_shape}]; B], right: [[[{scalar}; {b_shape}]; B],
) -> [[[{scalar.mma_total}; N]; M]; B] {{ zip(left, right) -> map {{ (a, b) -> mma({a}, {b}) }} }}
"""


EVERY_LAYOUT = "".join(map(_entry, LAYOUTS))


def as_given(layout, a, b):
    pairs = zip((a, b), layout[1:], strict=True)
    return [np.ascontiguousarray(x.swapaxes(1, 2) if turned else x) for x, turned in pairs]


def factor(scalar, kind, *shape):
    random = np.random.default_rng([*shape, KINDS.index(kind)])
    if scalar is Scalar.I8:
        return random.integers(-128, 128, shape, np.int8)
    least, most = (-24, 15) if scalar is Scalar.F16 else (-133, 127)
    exponents = {
        "wide": random.integers(least, most, shape) // random.choice([1, 2, 8], (*shape[:-1], 1)),
        # Products of `bf16` then lie around the least `f32`.
        "subnormal": random.integers(0, 14, shape) + (least if scalar is Scalar.F16 else -80),
    }.get(kind, 0)
    numbers = np.ldexp(random.standard_normal(shape), exponents)
    if kind == "cancelling":
        numbers = np.where(random.random(shape) < 0.8, np.sign(numbers) * 4096, numbers)
    if kind == "special":
        odd = random.choice([np.inf, -np.inf, np.nan, 0.0, -0.0, 2.0**most, 2.0**least], shape)
        numbers = np.where(random.random(shape) < 0.02, odd, numbers)
    with np.errstate(over="ignore"):
        return numbers.astype(np.float32).astype(scalar.dtype)


def factors(scalar, kind, batch, m, k, n):
    return factor(scalar, kind, batch, m, k), factor(scalar, kind, batch, k, n)
