"""What counts as a difference between two runs, and how it reads."""

import numpy as np

from mapal.backends.protocol import Run
from mapal.ir.nodes import Span
from mapal.ir.program import Entry
from mapal.oracle import Finished, Trapped
from mapal.verify.differences import array_difference, run_difference

MAIN, DONE = Entry("main", "main"), Finished(())


def test_all_nans_are_equal():
    assert array_difference("r", np.array([np.nan, 1.0]), np.array([-np.nan, 1.0])) is None
    assert array_difference("r", np.array(np.nan), np.array(1.0)).startswith("`r` is NaN")


def test_the_zeros_differ():
    assert array_difference("r", np.float32([[1, -0.0]]), np.float32([[1, 0]])) == (
        "`r[0][1]` is -0 (0x80000000), and should be 0 (0x00000000); 1 of 2 elements differ"
    )


def test_types_and_shapes_differ():
    assert "int32 of shape (1,)" in array_difference("r", np.int32([1]), np.uint32([1]))
    assert "(1, 1)" in array_difference("r", np.int32([1]), np.int32([[1]]))


def test_output_differs_at_its_first_wrong_line():
    difference = run_difference(MAIN, Run("1\n2\n4\n", DONE), Run("1\n3\n5\n", DONE))
    assert difference == r"line 2 of the output has '2\n', and should have '3\n'"
    assert "has ''" in run_difference(MAIN, Run("1\n", DONE), Run("1\n2\n", DONE))


def test_traps_differ_in_place_and_in_index():
    def trap(column, index):
        return Run("", Trapped("index_oob", Span(2, column), f"index {index} is outside 0..4"))

    assert run_difference(MAIN, trap(5, 7), trap(5, 7)) is None
    assert "2:6" in run_difference(MAIN, trap(6, 7), trap(5, 7))
    assert "index 8" in run_difference(MAIN, trap(5, 8), trap(5, 7))
    assert run_difference(MAIN, Run("", DONE), trap(5, 7)).startswith("it ends without a trap")
