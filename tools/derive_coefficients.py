"""Derives the elementary functions' polynomials, constants and tables.

They make the last part of each `mapal/library/elementary_*.mapal`, which this script rewrites.
"""

from __future__ import annotations

import argparse
import bisect
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from remez import Curve, Real, fit, mp, rounded

LIBRARY = Path(__file__).parent.parent / "mapal" / "library"
MARKER = "// The rest of this file is written by tools/derive_coefficients.py.\n"
LINE_WIDTH = 100


@dataclass(frozen=True)
class Format:
    width: int
    precision: int
    scalar: Callable[[float], Any]

    def literal(self, value: Real) -> str:
        """The fewest digits that read back as the float nearest to `value`."""
        return str(self.scalar(float(rounded(value, self.precision))))

    def constant(self, name: str, value: Real) -> str:
        return f"const {name}_{self.width}: f{self.width} = {self.literal(value)};\n"

    def bits(self, name: str, value: int) -> str:
        return f"const {name}_{self.width}: u{self.width} = {value:#_x};\n"


F32, F64 = FORMATS = Format(32, 24, np.float32), Format(64, 53, np.float64)


def untyped(name: str, value: Real) -> str:
    return f"const {name} = {mp.nstr(value, 25)};\n"


def rests(name: str, value: Real) -> str:
    """What rounding `value` loses in each format."""
    return "".join(f.constant(f"{name}_REST", value - rounded(value, f.precision)) for f in FORMATS)


def polynomial(
    name: str,
    target: Curve,
    weight: Curve,
    interval: tuple[Real, Real],
    degrees: dict[Format, int],
) -> str:
    """`name` for each format. `weight` turns its error into the result's relative error."""
    text = ""
    for form, degree in degrees.items():
        coefficients, error = fit(target, weight, interval, degree, form.precision)
        highest, *lower = reversed(coefficients)
        lines = [f"    {form.literal(highest)}"]
        for coefficient in lower:
            step = f" -> * x {'-' if coefficient < 0 else '+'} {form.literal(abs(coefficient))}"
            if len(lines[-1] + step) > LINE_WIDTH:
                lines.append("   ")
            lines[-1] += step
        low, high, power = (float(x) for x in (*interval, mp.log(error, 2)))
        type_, body = f"f{form.width}", "\n".join(lines)
        text += (
            f"\n// From {low:.3g} to {high:.3g}, with a relative error of 2^{power:.1f}"
            f" in the result.\n@fma\nfn {name}_{type_}(x: {type_}) -> {type_} {{\n{body}\n}}\n"
        )
    return text


def odd_tail(name: str, function: Curve, limit: Real, degrees: dict[Format, int]) -> str:
    """The `p` of `function(x) = x + x^3 p(x^2)`, for `x` up to `limit`."""

    def ratio(z: Real) -> Real:
        return function(mp.sqrt(z)) / mp.sqrt(z)

    return polynomial(
        name, lambda z: (ratio(z) - 1) / z, lambda z: z / ratio(z), (0, limit**2), degrees
    )


def exponentials() -> Iterator[str]:
    yield untyped("LN2", mp.ln2) + rests("LN2", mp.ln2) + untyped("LOG2_E", 1 / mp.ln2)
    reach = mp.ln2 / 2 * 1.0001  # the quotient that is rounded is not exact
    yield polynomial(
        "exp_tail",
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / mp.exp(r),
        (-reach, reach),
        {F32: 4, F64: 9},
    )
    yield polynomial(
        "exp2_tail", lambda r: (2**r - 1) / r, lambda r: r / 2**r, (-0.5, 0.5), {F32: 5, F64: 10}
    )


def logarithms() -> Iterator[str]:
    yield untyped("LN2", mp.ln2) + F64.constant("LN2_REST", mp.ln2 - rounded(mp.ln2, 53))
    yield untyped("LOG2_E", 1 / mp.ln2) + rests("LOG2_E", 1 / mp.ln2)
    for form in FORMATS:
        root = form.scalar(float(mp.sqrt(0.5)))
        yield form.bits("ROOT_HALF_BITS", int(root.view(f"u{root.itemsize}")))
    yield polynomial(
        "log_tail",
        lambda f: (mp.log1p(f) - f) / f**2,
        lambda f: f**2 / mp.log1p(f),
        (mp.sqrt(0.5) - 1, mp.sqrt(2) - 1),
        {F32: 7, F64: 20},
    )


def powers() -> Iterator[str]:
    def ratio(z: Real) -> Real:
        return 2 * mp.atanh(mp.sqrt(z) / 2) / mp.sqrt(z)

    yield untyped("LN2", mp.ln2) + rests("LN2", mp.ln2)
    reach = 2 * (mp.sqrt(2) - 1) / (mp.sqrt(2) + 1)
    for form, degree in {F32: 3, F64: 8}.items():
        twelfth = rounded(mp.one / 12, form.precision)

        def rest(z: Real, twelfth: Real = twelfth) -> Real:
            return (ratio(z) - 1) / z - twelfth

        yield polynomial("atanh_tail", rest, lambda z: z / ratio(z), (0, reach**2), {form: degree})


def reciprocal_roots() -> Iterator[str]:
    bits = np.arange(0x3F80_0000, 0x4080_0001, 1 << 8, dtype=np.uint32)  # from 1 to 4

    def residuals(seed: int) -> tuple[float, float]:
        guesses = (np.uint32(seed) - (bits >> 1)).view(np.float32).astype(np.float64)
        values = 1 - bits.view(np.float32) * guesses * guesses
        return float(values.min()), float(values.max())

    # The seed that centres the residuals on zero. Their corners lie on the grid of `bits`.
    seeds = range(0x5F00_0000, 0x5F80_0000, 1 << 7)
    seed = seeds[bisect.bisect(seeds, False, key=lambda seed: sum(residuals(seed)) < 0)]
    yield F32.bits("SEED", seed)
    yield F64.bits("SEED", (seed << 29) + ((1023 - 127) * 3 << 51))
    yield polynomial(
        "rsqrt_tail",
        lambda e: (1 / mp.sqrt(1 - e) - 1) / e,
        lambda e: e * mp.sqrt(1 - e),
        residuals(seed),
        {F32: 3, F64: 3},
    )


def half_pi_parts(form: Format) -> Iterator[str]:
    """Three floats that add up to pi / 2. Each is rounded down, so that all are positive."""
    rest = mp.pi / 2
    for name in ("HIGH", "MIDDLE", "LOW"):
        part = mp.mpf(rest, prec=form.precision, rounding="d")
        yield form.constant(f"HALF_PI_{name}", part)
        rest -= part


def two_over_pi(form: Format, exponents: range, length: int) -> str:
    """A row of `length` words for every 64 `exponents`: the bits of 2^e * 2 / pi, modulo 4."""
    arms = []
    for row, exponent in enumerate(exponents[::64]):
        with mp.workprec(2000):
            bits = int(mp.ldexp(2 / mp.pi, exponent + 64 * length - 2))
        words = (f"{(bits >> 64 * at) % 2**64:#018x}" for at in reversed(range(length)))
        label = row if exponent + 64 in exponents else "_"
        arms.append(f"        -{label}-> ({', '.join(words)});\n")
    return (
        f"\n// The leading bits of 2^(64 row - {-exponents[0]}) * 2 / pi modulo 4.\n"
        f"fn two_over_pi_{form.width}(row: u{form.width}) -> ({', '.join(['u64'] * length)}) {{\n"
        f"    row -> {{\n{''.join(arms)}    }}\n}}\n"
    )


def circular() -> Iterator[str]:
    yield untyped("TWO_OVER_PI", 2 / mp.pi) + F64.constant(
        "HALF_PI_REST", mp.pi / 2 - rounded(mp.pi / 2, 53)
    )
    for form in FORMATS:
        yield from half_pi_parts(form)
    reach = {F32: mp.pi / 4 * 1.007, F64: mp.pi / 4 * 1.000001}  # as the quotient is not exact
    for form, degree in {F32: 2, F64: 5}.items():
        yield odd_tail("sin_tail", mp.sin, reach[form], {form: degree})
    for form, degree in {F32: 3, F64: 6}.items():
        yield polynomial(
            "cos_tail",
            lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
            lambda z: z / mp.cos(mp.sqrt(z)),
            (0, reach[form] ** 2),
            {form: degree},
        )
    for form, degree in {F32: 5, F64: 13}.items():
        yield odd_tail("tan_tail", mp.tan, reach[form], {form: degree})
    yield two_over_pi(F32, range(17 - 23, 128 - 23), 3)
    yield two_over_pi(F64, range(32 - 52, 1024 - 52), 4)


def arctangents() -> Iterator[str]:
    yield rests("HALF_PI", mp.pi / 2)
    yield odd_tail("atan_tail", mp.atan, mp.one, {F32: 7, F64: 19})


def sigmoids() -> Iterator[str]:
    def erf_ratio(z: Real) -> Real:
        return mp.erf(mp.sqrt(z)) / mp.sqrt(z)

    border = mp.mpf(0.625)
    yield odd_tail("tanh_tail", mp.tanh, border, {F32: 4, F64: 10})
    yield polynomial(
        "tanh_gap",
        lambda u: 2 / (1 + u),
        lambda u: u * (1 + u) / (1 - u),
        (0, mp.exp(-2 * border)),
        {F32: 5, F64: 13},
    )
    yield polynomial(
        "erf_tail",
        lambda z: erf_ratio(z) - 1,
        lambda z: 1 / erf_ratio(z),
        (0, 1),
        {F32: 6, F64: 11},
    )
    for form, (limit, degree) in {F32: (4, 6), F64: (6, 17)}.items():
        yield polynomial(
            "log_erfc",
            lambda t: mp.log(mp.erfc(1 + t)),
            lambda t: mp.erfc(1 + t) / mp.erf(1 + t),
            (0, limit - 1),
            {form: degree},
        )


FILES = {
    "elementary_exp": exponentials,
    "elementary_log": logarithms,
    "elementary_pow": powers,
    "elementary_rsqrt": reciprocal_roots,
    "elementary_circular": circular,
    "elementary_atan2": arctangents,
    "elementary_sigmoid": sigmoids,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail on a difference; write nothing")
    check = parser.parse_args().check
    stale = False
    for name, derive in FILES.items():
        path = LIBRARY / f"{name}.mapal"
        text = path.read_text(encoding="utf-8")
        derived = f"{text.partition(MARKER)[0]}{MARKER}\n{''.join(derive())}"
        if derived != text:
            stale = True
            print(f"{path.name} {'differs' if check else 'is rewritten'}")
            if not check:
                path.write_text(derived, encoding="utf-8")
    return 1 if check and stale else 0


if __name__ == "__main__":
    sys.exit(main())
