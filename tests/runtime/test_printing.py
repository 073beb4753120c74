"""`print.cuh` and the statements of `emit.printing` give the language's text."""

from __future__ import annotations

from decimal import ROUND_DOWN, ROUND_UP, Context, Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from mapal.emit.code import Definition, Writer, print_definition
from mapal.emit.names import Names
from mapal.emit.printing import write_form
from mapal.ir.forms import Group, Leaf, Rows
from mapal.ir.numerics import nearest_float
from tests.runtime.building import SANITIZERS, build, run, with_runtime

PRINTER = r"""
using namespace unit;
template <class T> void print_file(const char* path) {
  FILE* file = fopen(path, "rb");
  for (T value; fread(&value, sizeof value, 1, file) == 1; print_text("\n")) print_scalar(value);
  fclose(file);
}
int main(int argc, char** argv) {
  if (argc > 1) return (*argv[1] == '4' ? print_file<float> : print_file<double>)(argv[2]), 0;
  print_scalar(true), print_scalar(false), print_text("%s\000|"), print_scalar(int8_t(-128));
  print_text(" "), print_scalar(uint8_t(65)), print_text(" "), print_scalar(INT64_MIN);
  print_text(" "), print_scalar(UINT64_MAX);
}
"""


@pytest.fixture(scope="module")
def printer(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return build(tmp_path_factory.mktemp("printer"), with_runtime(PRINTER), *SANITIZERS)


def printed(printer: Path, values: Any) -> list[str]:
    values.tofile(printer.with_name("values"))
    return run(printer, str(values.itemsize), "values").stdout.split()


def by_the_rule(value: Any) -> str:
    """The fewest digits that read back; of those the nearest, and of two such the larger."""
    exact = Decimal(float(value))
    for digits in range(1, 18):
        around = [Context(digits, way).plus(exact) for way in (ROUND_UP, ROUND_DOWN)]
        if fitting := [x for x in around if nearest_float(Fraction(x), value.dtype) == value]:
            nearest = min(fitting, key=lambda x: abs(Fraction(x) - Fraction(exact)))
            return f"{nearest.normalize():f}"
    raise AssertionError("17 digits always read back")


def test_integers_booleans_and_text(printer: Path) -> None:
    expected = "truefalse%s\0|-128 65 -9223372036854775808 18446744073709551615"
    assert run(printer).stdout == expected


def test_the_examples_of_the_language(printer: Path) -> None:
    doubles = np.array([np.nan, -np.nan, np.inf, -np.inf, 0, -0.0, 3, 1e-5, 1125899906842624.25])
    expected = ["NaN", "NaN", "inf", "-inf", "0", "-0", "3", "0.00001", "1125899906842624.3"]
    assert printed(printer, doubles) == expected
    assert printed(printer, np.float32([2**30, 0.1])) == ["1073741800", "0.1"]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_follow_the_rule(printer: Path, dtype: Any) -> None:
    info, random = np.finfo(dtype), np.random.default_rng(1)
    anything = np.frombuffer(random.bytes(400 * info.dtype.itemsize), dtype)
    powers = 2.0 ** np.arange(-149, 128)
    ties = random.integers(2**info.nmant, 2 ** (info.nmant + 1), (6, 60)) / 2 ** np.c_[1:7]
    edges = [info.max, info.tiny, info.smallest_subnormal, 2 * info.smallest_subnormal, 1e23, 100]
    values = np.concatenate([anything[np.isfinite(anything)], powers, *ties, edges], dtype=dtype)
    assert printed(printer, values) == [by_the_rule(value) for value in values]


def test_a_form_prints_in_the_shape_of_the_source(tmp_path: Path) -> None:
    cell = Group(("Cell { id: ", Leaf(), ", grid: ", Rows(Rows(Leaf())), " }"))
    form = Group(("(", Rows(Leaf()), ", ", Rows(cell), ", ", Leaf(), ")"))
    leaves = [["0"], ["2"], ["2", "1 + 1", "(2 - 1)"], []]
    writer = Writer()
    write_form(writer, Names(), form, leaves, lambda leaf, at: f"{10 * leaf} + {at or 9}")
    main = print_definition(Definition("int", "main", (), writer.statements))
    assert run(build(tmp_path, with_runtime(f"using namespace unit;\n{main}"))).stdout == (
        "([], [Cell { id: 10, grid: [[20], [21]] }, Cell { id: 11, grid: [[22], [23]] }], 39)"
    )
