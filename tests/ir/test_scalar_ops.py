"""Every row of the scalar table, against Python's integers and fractions.

The oracle, constant folding and the emitter's tests all trust the table, so nothing here uses
NumPy's arithmetic or the table's own helpers to find an expected value.
"""

import itertools
import math
import operator
import struct
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mapal.ir.numerics import nearest_float
from mapal.ir.scalar_ops import SCALAR_OPS, find, lookup
from mapal.ir.types import Scalar
from tests.ir.ties import around_ties

INF, NAN = math.inf, math.nan
FORMATS = {  # bits, the least exponent, and the first that is too great
    Scalar.F16: (11, -24, 16),
    Scalar.BF16: (8, -133, 128),
    Scalar.F32: (24, -149, 128),
    Scalar.F64: (53, -1074, 1024),
}


def rounded(exact, scalar):
    """The nearest float to a rational, with ties to even."""
    bits, exponent, limit = FORMATS[scalar]
    units = abs(Fraction(exact)) * 2**-exponent
    dropped = max(0, int(units).bit_length() - bits)
    magnitude = round(units / 2**dropped) * Fraction(2) ** (exponent + dropped)
    return (INF if magnitude >= 2**limit else float(magnitude)) * (-1 if exact < 0 else 1)


def wrapped(number, scalar):
    least, greatest = scalar.limits
    return (number - least) % (greatest - least + 1) + least


def sign(number):
    return math.copysign(1, number)


def exactly(operation):
    """Python's own result for infinities, NaN and the sign of a zero; fractions for the rest."""

    def model(scalar, *operands):
        if all(map(math.isfinite, operands)) and (exact := operation(*map(Fraction, operands))):
            return rounded(exact, scalar)
        return operation(*operands)

    return model


def float_div(scalar, a, b):
    return exactly(operator.truediv)(scalar, a, b) if b else a * INF * sign(b)


def float_rem(scalar, a, b):
    if not math.isfinite(a) or math.isnan(b) or b == 0:
        return NAN
    return a if math.isinf(b) else sign(a) * float(abs(Fraction(a)) % abs(Fraction(b)))


def float_fma(scalar, a, b, c):
    if math.isfinite(a) and math.isfinite(b) and not math.isfinite(c):
        return c
    return exactly(lambda a, b, c: a * b + c)(scalar, a, b, c)


def float_sqrt(scalar, a):
    if not 0 < a < INF:
        return NAN if a < 0 else a
    scale = 2**700  # the root has far more bits than any float, and the half marks an inexact one
    root = math.isqrt(square := int(Fraction(a) * scale**2))
    return rounded((root + Fraction(root**2 != square, 2)) / scale, scalar)


def whole(operation):
    return lambda _, a: sign(a) * abs(float(operation(a))) if math.isfinite(a) else a


def to_bits(scalar, a):
    if math.isnan(a):
        return to_bits(scalar, INF) | 1 << FORMATS[scalar][0] - 2
    code = {Scalar.F16: ">e", Scalar.F64: ">d"}.get(scalar, ">f")
    return int.from_bytes(struct.pack(code, a)[: scalar.bytes], "big")


def from_bits(result, bits):
    return struct.unpack(
        "<f" if result.bytes == 4 else "<d", bits.to_bytes(result.bytes, "little")
    )[0]


def digits(scalar, number):
    return format(number % 256**scalar.bytes, f"0{8 * scalar.bytes}b")


def choice(pick):
    return lambda _, a, b: NAN if a != a or b != b else pick(a, b, key=lambda x: (x, sign(x)))


def cast(scalar, number):
    if scalar is Scalar.BOOL:
        return number != 0
    if scalar.is_float:
        return rounded(number, scalar) if number and math.isfinite(number) else float(number)
    if isinstance(number, float):
        least, greatest = scalar.limits
        return 0 if math.isnan(number) else int(max(least, min(greatest, number)))
    return wrapped(number, scalar)


def plain(operation):
    return lambda _, *operands: operation(*operands)


def wrapping(operation):
    return lambda scalar, *operands: wrapped(operation(*operands), scalar)


ANY_MODELS = {
    "equal": plain(operator.eq),
    "not_equal": plain(operator.ne),
    "less": plain(operator.lt),
    "less_equal": plain(operator.le),
    "greater": plain(operator.gt),
    "greater_equal": plain(operator.ge),
    "min": choice(min),
    "max": choice(max),
    "attains": plain(lambda a, best: a != a or bits_of(a) == bits_of(best)),
    "select": plain(lambda condition, a, b: a if condition else b),
    "cast": cast,
}
FLOAT_MODELS = {
    "add": exactly(operator.add),
    "sub": exactly(operator.sub),
    "mul": exactly(operator.mul),
    "div": float_div,
    "inverse": lambda scalar, a: float_div(scalar, 1.0, a),
    "rem": float_rem,
    "neg": plain(operator.neg),
    "fma": float_fma,
    "sqrt": float_sqrt,
    "floor": whole(math.floor),
    "ceil": whole(math.ceil),
    "trunc": whole(math.trunc),
    "round": whole(round),
    "abs": plain(abs),
    "limit": lambda scalar, a, b: choice(min)(scalar, choice(max)(scalar, a, -abs(b)), abs(b)),
    "copysign": plain(lambda a, b: abs(a) if math.isnan(b) else math.copysign(a, b)),
    "is_nan": plain(math.isnan),
}
INTEGER_MODELS = {  # a `bool` wraps like an integer of one bit
    "add": wrapping(operator.add),
    "sub": wrapping(operator.sub),
    "mul": wrapping(operator.mul),
    "div": wrapping(lambda a, b: int(Fraction(a, b))),
    "rem": wrapping(lambda a, b: a - b * int(Fraction(a, b))),
    "neg": wrapping(operator.neg),
    "abs": wrapping(abs),
    "from_bits": from_bits,
    "and": wrapping(operator.and_),
    "or": wrapping(operator.or_),
    "xor": wrapping(operator.xor),
    "not": wrapping(lambda a: -1 - a),
    "shift_left": lambda scalar, a, n: wrapped(a * 2 ** (n % (8 * scalar.bytes)), scalar),
    "shift_right": lambda scalar, a, n: a // 2 ** (n % (8 * scalar.bytes)),
}
BIT_MODELS = {  # these get the operand's type, where the others get the result's
    "to_bits": to_bits,
    "raw_bits": to_bits,
    "popcount": lambda scalar, a: digits(scalar, a).count("1"),
    "leading_zeros": lambda scalar, a: len(digits(scalar, a).partition("1")[0]),
}


def typings(op):
    """Every `(operand types, result type)` that the row covers."""
    for scalar in (scalar for scalar in Scalar if scalar in op.over):
        choices = {"T": [scalar], "b": [Scalar.BOOL], "*": list(Scalar)}
        choices["i"] = [Scalar.I32]
        choices["u"] = [s for s in Scalar if s.value[0] == "u" and s.bytes == scalar.bytes]
        choices["f"] = [s for s in Scalar if s.value[0] == "f" and s.bytes == scalar.bytes]
        choices["n"] = [count for count in Scalar if count.is_integer]
        for *operands, result in itertools.product(
            *map(choices.get, op.signature.replace("->", ""))
        ):
            yield operands, result


def edges(scalar):
    if scalar.is_float:
        bits, least, limit = FORMATS[scalar]
        ulp, tiny = 2.0 ** (1 - bits), 2.0**least
        positive = [0.0, 0.5, 1.0, 1 + ulp, 3.0, tiny, tiny / ulp, (2 - ulp) * 2.0 ** (limit - 1)]
        positive += [2.5, 255.5, 0.5 - ulp / 4, 1 / ulp - 0.5, 2.0**31, 2.0**63, 2.0**64, INF]
        positive = [cast(scalar, number) for number in positive]
        return [*positive, *(-number for number in positive), NAN, -NAN]
    least, greatest = scalar.limits
    # The last two round differently if they go through a narrower float first.
    near = [least, least + 1, -7, -1, 0, 1, 2, 33, greatest, 2**24 + 1, 2**60 + 2**36 + 1]
    return sorted({number for number in near if least <= number <= greatest})


def numbers(scalar):
    if scalar.is_half:
        return st.floats(width=32).map(lambda number: cast(scalar, number))
    if scalar.is_float:
        return st.floats(width=8 * scalar.bytes) | st.floats(-4, 4, width=8 * scalar.bytes)
    return st.integers(*scalar.limits)


def bits_of(number):
    return (
        "NaN" if number != number else struct.pack("d", number) if type(number) is float else number
    )


def check(op, scalars, result, cases):
    """Compares with the model: as vectors, as scalars, and with just the first operand a scalar."""
    is_float = scalars[-1].is_float
    model = (ANY_MODELS | BIT_MODELS | (FLOAT_MODELS if is_float else INTEGER_MODELS))[op.name]
    typed = scalars[0] if op.name in BIT_MODELS else result
    if op.name in ("div", "rem") and not is_float:
        cases = [(a, b or 1) for a, b in cases]
    columns = [np.array(c, s.dtype) for c, s in zip(zip(*cases, strict=True), scalars, strict=True)]
    together = op.evaluate(columns, result)
    assert together.dtype == result.dtype
    for case, number in zip(cases, together.tolist(), strict=True):
        assert bits_of(number) == bits_of(model(typed, *case)), (scalars, result, case, number)
    for at in range(0, len(cases), 1 + len(cases) // 1000):
        alone = op.evaluate([column[at] for column in columns], result)
        mixed = op.evaluate([columns[0][at], *(c[at : at + 1] for c in columns[1:])], result)
        assert type(alone) is result.dtype.type
        assert bits_of(alone.item()) == bits_of(mixed.item()) == bits_of(together[at].item())


every_row = pytest.mark.parametrize(
    "op", SCALAR_OPS, ids=lambda op: f"{op.name}-{min(map(str, op.over))}"
)


@every_row
def test_edge_values(op):
    for scalars, result in typings(op):
        assert lookup(op.name, scalars) is op
        assert op.name == "cast" or op.result_of(scalars) is result
        check(op, scalars, result, list(itertools.product(*map(edges, scalars))))


@every_row
@settings(max_examples=40)
@given(data=st.data())
def test_any_values(op, data):
    scalars, result = data.draw(st.sampled_from(list(typings(op))))
    cases = st.lists(st.tuples(*map(numbers, scalars)), min_size=1, max_size=5)
    check(op, scalars, result, data.draw(cases))


@pytest.mark.parametrize("half", [Scalar.F16, Scalar.BF16])
@pytest.mark.parametrize("source", [Scalar.I32, Scalar.I64, Scalar.U64, Scalar.F32, Scalar.F64])
def test_a_cast_to_a_half_float_rounds_once(source, half):
    cases = [(number,) for number in around_ties(source, half).tolist()]
    check(lookup("cast", [source]), [source], half, cases)


@pytest.mark.parametrize("scalar", [Scalar.F32, Scalar.F64])
def test_fma_near_ties_cancellation_underflow_and_overflow(scalar):
    bits, least, limit = FORMATS[scalar]
    random = np.random.default_rng(0)

    def draw(exponent):
        """Few bits are set or few are clear, which puts sums on or next to ties."""
        mantissa = 2**bits + sum(
            int(random.integers(-1, 2)) << int(random.integers(bits)) for _ in "ab"
        )
        magnitude = rounded(mantissa * Fraction(2) ** int(exponent - bits), scalar)
        return magnitude * int(random.choice([-1, 1]))

    cases = []
    for scale in [0, least, least + bits, least + 2 * bits, least + 170, limit - 1] * 500:
        split = random.integers(-limit // 2, limit // 2)
        a, b = draw(scale // 2 + split), draw(scale - scale // 2 - split)
        offset = random.choice([-2 * bits, -bits, -1, 0, bits, bits + 1]) + random.integers(-1, 2)
        cases += (a, b, draw(scale + offset)), (a, b, -FLOAT_MODELS["mul"](scalar, a, b))
    check(lookup("fma", [scalar] * 3), [scalar] * 3, scalar, cases)


@pytest.mark.parametrize(
    ("name", "scalar", "operands", "expected"),
    [
        ("neg", Scalar.U8, [5], 251),
        ("div", Scalar.I32, [-7, 2], -3),
        ("rem", Scalar.I32, [-7, 2], -1),
        ("div", Scalar.I64, [-(2**63), -1], -(2**63)),
        ("rem", Scalar.I64, [-(2**63), -1], 0),
        ("shift_right", Scalar.I8, [-128, 9], -64),
        ("rem", Scalar.F64, [-5.5, 2.0], -1.5),
        ("min", Scalar.F32, [0.0, -0.0], -0.0),
        ("fma", Scalar.F64, [0.1, 10.0, -1.0], 2.0**-54),
        ("fma", Scalar.F32, [1 + 2.0**-12, 1 + 2.0**-12, 2.0**-80], 1 + 2.0**-11 + 2.0**-23),
    ],
)
def test_worked_examples(name, scalar, operands, expected):
    op = lookup(name, [scalar] * len(operands))
    result = op.evaluate([scalar.dtype.type(operand) for operand in operands], scalar)
    assert bits_of(result.item()) == bits_of(expected)


@given(st.sampled_from(list(FORMATS)), st.fractions(-2, 2), st.integers(-1100, 1030))
def test_nearest_float(scalar, mantissa, exponent):
    exact = mantissa * Fraction(2) ** (exponent * (FORMATS[scalar][2] + 16) // 1040)
    assert bits_of(nearest_float(exact, scalar.dtype).item()) == bits_of(rounded(exact, scalar))


@pytest.mark.parametrize(
    ("name", "scalars"),
    [
        ("add", [Scalar.I32, Scalar.I64]),
        ("add", [Scalar.BOOL, Scalar.BOOL]),
        ("add", [Scalar.I32]),
        ("add", [Scalar.F16, Scalar.F16]),
        ("equal", [Scalar.BF16, Scalar.BF16]),
        ("less", [Scalar.BOOL, Scalar.BOOL]),
        ("shift_left", [Scalar.I32, Scalar.F32]),
        ("select", [Scalar.I32, Scalar.F32, Scalar.F32]),
        ("unheard_of", [Scalar.I32]),
    ],
)
def test_other_types_have_no_row(name, scalars):
    assert find(name, scalars) is None
    with pytest.raises(TypeError, match=f"`{name}` does not take"):
        lookup(name, scalars)
