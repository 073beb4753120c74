"""Entry points: their ports, the dimensions that a call must check, and `-D`."""

import pytest

from mapal.diagnostics import BadDefine
from mapal.ir.poly import Symbol
from tests.frontend.programs import error, main, output, program

STENCIL = """
fn inner<K>(xs: [f32; K]) -> [f32; K - 2] { [0..K - 2] -> map { i -> xs[i + 1] } }
pub fn twice<N>(xs: [f32; N], m: size) -> [f32; N - 4] {
    false -> { -true-> [0; m * N] -> unused; -false-> {} }
    inner(inner(xs))
}
"""
CONSTANTS = "const N = 2; const EPS: f32 = 0.5; const FAST = false; const BYTE = 1u8;" + main(
    "([0..N], EPS, FAST, BYTE) -> println;"
)


def test_ports_are_the_split_leaves():
    (entry,) = program("""
        type Body { at: (f32, f32), mass: f64 }
        pub fn f<N>(bodies: [Body; N], n: size, p: (u8, bool)) -> ([f64; n], Body) {
            ([0.0; n], bodies[0])
        }""").entries
    assert [(port.name, str(port.type), port.is_size) for port in entry.arguments] == [
        ("bodies.at.0", "[f32; N]", False),
        ("bodies.at.1", "[f32; N]", False),
        ("bodies.mass", "[f64; N]", False),
        ("n", "i32", True),
        ("p.0", "u8", False),
        ("p.1", "bool", False),
    ]
    names = ["result.0", "result.1.at.0", "result.1.at.1", "result.1.mass"]
    assert [port.name for port in entry.results] == names
    assert entry.sizes == (Symbol("N"), Symbol("n"))


def test_dimensions_cover_callees_and_arms_not_taken():
    (entry,) = program(STENCIL).entries
    assert set(map(str, entry.dimensions)) == {"N", "m", "N - 2", "N - 4", "N * m"}


def test_a_pinned_size_specialises_the_entry():
    ir = program(STENCIL, N="0x10")
    (entry,) = ir.entries
    assert entry.pinned == {Symbol("N"): 16}
    assert ir.functions[entry.function].sizes == (Symbol("m"),)
    assert set(map(str, entry.dimensions)) == {"m", "16 * m"}


def test_a_pinned_size_that_puts_a_dimension_out_of_range_is_a_compile_error():
    assert "the size -1 is outside" in str(error(STENCIL, N="3"))


def test_constants_are_overridden_at_their_own_types():
    assert output(CONSTANTS) == ["([0, 1], 0.5, false, 1)"]
    defines = {"N": "3", "EPS": "-2", "FAST": "true", "BYTE": "255"}
    assert output(CONSTANTS, **defines) == ["([0, 1, 2], -2, true, 255)"]


@pytest.mark.parametrize(
    ("text", "name", "value", "cause"),
    [
        (CONSTANTS, "EPSS", "1", "did you mean `EPS`"),
        (CONSTANTS, "N", "1.5", "must be an integer"),
        ("const N = 1;" + main("println(N);"), "N", "5000000000", "does not fit `i32`"),
        (CONSTANTS, "EPS", "", "must be a number"),
        (CONSTANTS, "FAST", "1", "`true` or `false`"),
        (CONSTANTS, "BYTE", "256", "does not fit `u8`"),
        (STENCIL, "N", "-1", "a size is an integer from 0"),
        (STENCIL, "K", "8", "no entry point has a size"),
    ],
)
def test_a_bad_define_names_its_cause(text, name, value, cause):
    with pytest.raises(BadDefine, match=f"^-D {name}={value}: .*{cause}"):
        program(text, **{name: value})
