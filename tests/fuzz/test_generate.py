"""What the generated programs reach, and how they shrink."""

from itertools import islice, tee

import pytest
from hypothesis import HealthCheck, given, settings

from mapal import pipeline
from mapal.fuzz.case import words
from mapal.fuzz.drawing import draw_cases
from mapal.fuzz.generate import cases
from mapal.fuzz.shrink import shrink
from mapal.fuzz.sweep import FUEL
from mapal.oracle import OutOfFuel
from mapal.verify.judge import judge

# Calls that the emitter writes, one for each of its ways to run something.
PATHS = (
    "load_run<",
    "at_least_one(",
    "cells_per_thread(",
    "Tile<128, 128,",
    "strided_panel<",
    "computed_panel<",
    "reduce_in_tile(",
    "parts.count",
    "finish_tree<",
    "make_fields(",
    "subtrees_to_join(",
    "swap_buffers(",
    "write_back(",
    "read_back(",
    "table_address(",
    "settle_traps(",
    "scan_tile<",
    "filter_tile<",
    "scatter_atomically<",
    "SlotTrees<",
    "ReplayedLoop",
    "Burst<",
    "crew_threads(",
    "Loan<",
    "RadixSort<",
    "relay_fold<",
    "Window<",
    ".clamped(",
    ".advance()",
    "Teams::rereads",
    "in_order<",
    "in_convoy<",
    "in_rota<",
    "in_bundle<",
    "RowTrees<",
    "store_abreast(",
    "store_values(",
    "launch_product(",
    "MmaSum<",
)
# What the language has beyond its operators, maps, folds and trees.
FEATURES = (
    *("f16", "bf16", "sqrt", "round", "copysign", "is_nan", "to_bits", "popcount", "philox"),
    *("scan", "filter", "scatter", "sort", "argsort", "uniform", "exp", "sin", "pow"),
    *("reverse", "concat", "flatten", "transpose", "sum", "dot", "maximum", "argmin", "any"),
    "mma",
)


# Drawing is slow, so the tests that search for something share their programs.
for_paths, for_features = tee(draw_cases("paths"))
searches = pytest.mark.xdist_group("searches of generated programs")


def texts(seed, count):
    return [case.text() for case in islice(draw_cases(seed), count)]


@settings(max_examples=20, suppress_health_check=list(HealthCheck))
@given(cases())
def test_programs_are_well_typed_and_end(case):
    (verdict,) = judge([case.trial()], None, FUEL)
    assert verdict.finding is None
    assert not any(isinstance(run.outcome, OutOfFuel) for run in verdict.expected)


def test_a_seed_names_its_programs_and_they_all_differ():
    first = texts("a", 16)
    assert texts("a", 16) == first
    assert len({*first, *texts("b", 16)}) == 32


@searches
def test_programs_reach_every_path_of_the_emitter():
    missing = set(PATHS)
    for case in islice(for_paths, 1000):
        _, own_code = pipeline.to_cuda(case.trial().program).split("// ---- Runtime ----")
        own_code = own_code.partition("\n// ---- ")[2]
        missing -= {path for path in PATHS if path in own_code}
        if not missing:
            break
    assert missing == set()


@searches
def test_programs_use_the_whole_language():
    missing = set(FEATURES)
    for case in islice(for_features, 2000):
        missing -= words(case.text())
        if not missing:
            break
    assert missing == set()


def test_shrinking_keeps_what_fails_and_little_else():
    def has_fold(case):
        return "-> fold" in case.text()

    large = next(c for c in draw_cases("a") if has_fold(c) and len(c.steps) > 2)
    small = shrink(large, has_fold, seconds=60)
    assert has_fold(small)
    assert (len(small.steps), len(small.results), len(small.settings)) == (1, 1, 1)
    assert set(small.settings[0].sizes.values()) <= {0, 1}
    assert shrink(large, has_fold, seconds=0) is large
