"""The harness notices what it is there to notice."""

import numpy as np
import pytest

from mapal.backends.executable import Executable
from mapal.errors import BackendError
from tests.harness.batches import build_batch
from tests.harness.compilers import strict_compiler
from tests.harness.running import assert_same_bits


def test_all_nans_are_equal_and_the_zeros_are_not():
    assert_same_bits(np.array([np.nan, 1.0]), np.array([-np.nan, 1.0]))
    with pytest.raises(AssertionError, match=r"1 of 2 elements differ; the first, at \(1,\)"):
        assert_same_bits(np.array([1.0, -0.0]), np.array([1.0, 0.0]))
    with pytest.raises(AssertionError, match="1 of 1"):
        assert_same_bits(np.array(np.nan), np.array(1.0))


def unit(name, extra=""):
    return f"""
struct {name}_context {{}};
int {name}_context_create({name}_context**) {{ return 0; }}
void {name}_context_destroy({name}_context*) {{}}
const char* {name}_context_error({name}_context*) {{ return ""; }}
int {name}_main({name}_context*, void*) {{ return 0; }}
{extra}"""


def test_a_failed_batch_names_the_guilty_unit(tmp_path):
    units = {"a": unit("a"), "b": unit("b", "static int unused;"), "c": unit("c")}
    built = build_batch(strict_compiler("emu"), units, tmp_path)
    assert list(map(type, built.values())) == [Executable, BackendError, Executable]
    assert "unused" in str(built["b"])


def test_units_that_clash_fail_though_each_builds_alone(tmp_path):
    units = {name: unit(name, "int shared;") for name in "ab"}
    built = build_batch(strict_compiler("emu"), units, tmp_path)
    assert all("redefinition" in str(error) for error in built.values())
