"""`f16` and `bf16` are stored, converted and printed alike, from a literal to a file."""

import subprocess
import sys

import numpy as np
import pytest

from mapal.arguments.literals import parse_literal
from mapal.ir.poly import Poly
from mapal.ir.types import Scalar, Type
from mapal.verify.differences import array_difference
from tests.harness.running import assert_same_bits
from tests.runtime import building

F16, BF16 = Scalar.F16.dtype, Scalar.BF16.dtype
EVERY_PATTERN = np.arange(2**16).astype(np.uint16)

PROGRAM = """
const TENTH = 0.1;
const LOW: bf16 = -TENTH;
type Weight { w: bf16, h: f16 }

pub fn patterns<N>(a: [f16; N], b: [bf16; N]) -> [(u16, u16, bf16, f16, i16); N] {
    zip(a, b) -> map { (x, y) -> (to_bits(x), to_bits(y), x as bf16, y as f16, y as i16) }
}
pub fn largest<N>(first: bf16, xs: [bf16; N]) -> bf16 {
    (first, xs) -> reduce { a, b -> select(b as f32 > a as f32, b, a) }
}
pub fn tables(i: i32) -> [Weight; 2] {
    ws: [bf16; 3] <- [PI, -INF, NAN];
    [0..2] -> map { k -> Weight { w: ws[i + k], h: [0.1f16, -0.0, 1e9][i + k] } }
}
pub fn same<N>(a: [f16; N], b: [bf16; N]) -> ([f16; N], [bf16; N]) { (a, b) }
fn main() {
    // Each lies just above a tie, on which rounding to `f64` first would land.
    (2049.00000000000000001f16, 257.00000000000000001bf16) -> println;
    (65519.9f16, 65520.0f16, 3e-8f16, 2.9e-8f16, LOW) -> println;
    (0x1010_0000_0000_0001u64 as bf16 as u64, (1.0 + 1.0 / 2048.0 + 1e-12) as f16) -> println;
    mut row <- [0.5f16; 3];
    mut i <- 0;
    loop {
        row[i] <- i as f16;
        row -> println;
        i + 1 -> i;
        i < 2 -> { -true-> -> loop; -false-> {} }
    }
}
"""


def test_literals_and_casts_round_once(build):
    assert build(PROGRAM).check().output.splitlines() == [
        "(2050, 258)",
        "(65504, inf, 0.000000059604645, 0, -0.100097656)",
        f"({0x1020_0000_0000_0000}, 1.0009766)",
        "[0, 0.5, 0.5]",
        "[0, 1, 0.5]",
    ]


def test_every_pattern_crosses_and_converts(build):
    run = build(PROGRAM).check("patterns", EVERY_PATTERN.view(F16), EVERY_PATTERN.view(BF16))
    magnitude = EVERY_PATTERN & 0x7FFF
    assert_same_bits(run.results[0], np.where(magnitude > 0x7C00, 0x7E00, EVERY_PATTERN))
    assert_same_bits(run.results[1], np.where(magnitude > 0x7F80, 0x7FC0, EVERY_PATTERN))


@pytest.mark.parametrize("length", [0, 1, 33, 9001])
def test_a_tree_moves_them(build, length):
    xs = np.random.default_rng(0).normal(size=length).astype(BF16)
    (largest,) = build(PROGRAM).check("largest", BF16.type(-9), xs).results
    assert float(largest) == max([-9, *xs.tolist()])


def test_tables_hold_them(build):
    w, h = build(PROGRAM).check("tables", 0).results
    assert (w.tolist(), h.view("u2").tolist()) == ([3.140625, -np.inf], [0x2E66, 0x8000])
    assert build(PROGRAM).check("tables", 1).results[1][1] == np.inf


@pytest.fixture(scope="module")
def executable(tmp_path_factory):
    folder = tmp_path_factory.mktemp("halves")
    return building.build(folder, building.emitted(PROGRAM, "prog"), *building.SANITIZERS)


def test_literal_arguments_round_once(executable):
    a, b = "[2049.00000000000000001, 2049, -1e-9, 65520]", "[257.00000000000000001, 257, -inf, 1]"
    done = building.run(executable, "--entry", "same", a, b)
    assert done.stdout == "([2050, 2048, -0, inf], [258, 256, -inf, 1])\n"
    assert parse_literal(a, Type(Scalar.F16, (Poly.of(4),))).tolist() == [2050, 2048, 0, np.inf]
    assert parse_literal(b, Type(Scalar.BF16, (Poly.of(4),))).tolist() == [258, 256, -np.inf, 1]


@pytest.mark.parametrize("is_standalone", [True, False])
def test_files_are_those_of_numpy(executable, tmp_path, is_standalone):
    (tmp_path / "prog.mapal").write_text(PROGRAM)
    command = [sys.executable, "-m", "mapal", "run", tmp_path / "prog.mapal", "--backend", "oracle"]
    a, b, out = (tmp_path / name for name in ("a.npy", "b.npy", "out.npz"))
    np.save(a, np.array([1.5, -2], F16))
    np.save(b, np.array([3, 1e30], BF16))

    def same(*arguments):
        words = [*([executable] if is_standalone else command), "--entry", "same", *arguments]
        return subprocess.run(words, capture_output=True, text=True)

    assert same(a, b, "-o", out).returncode == 0
    with np.load(out) as saved:
        assert [saved.zip.read(f"result.{k}.npy") for k in "01"] == [a.read_bytes(), b.read_bytes()]
    for refused in (same(a, a), same(b, b)):
        assert refused.returncode == 2
        assert "bf" in refused.stderr


def test_the_c_interface_takes_bit_patterns():
    text = " ".join(building.emitted(PROGRAM, "prog", main=False).split())
    assert "int64_t N, uint16_t first, const uint16_t* xs, uint16_t* result)" in text


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
def test_nvcc_takes_them(tmp_path, architecture):
    source, flags = building.emitted(PROGRAM, "prog", main=False), ("-c", f"-arch={architecture}")
    assert building.build(tmp_path, source, *flags, compiler="nvcc").exists()


def test_a_difference_shows_the_value_and_its_bits():
    actual, expected = np.array([[np.nan, 0.1], [-np.nan, -0.0]], BF16)
    assert array_difference("r", actual, expected) == (
        "`r[1]` is 0.100097656 (0x3dcd), and should be -0 (0x8000); 1 of 2 elements differ"
    )


def test_only_bf16_imports_its_package():
    script = (
        "import sys; from mapal import pipeline; from mapal.source import Source\n"
        "source = Source('a.mapal', 'fn main() { 1.5f16 as f32 as f16 -> println; }')\n"
        "pipeline.to_cuda(pipeline.translate(source, {}).program)\n"
        "sys.exit('ml_dtypes' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
