"""The differential sweep, through `mapalc fuzz`."""

import re

import pytest

from mapal.cli import main
from mapal.fuzz.sweep import BATCH_PROGRAMS


@pytest.fixture
def sweep(capsys, tmp_path):
    """Runs a sweep that must find nothing, and gives the share of its calls that trap."""

    def run(count, options):
        status = main(["fuzz", "--count", str(count), "-o", str(tmp_path), *options.split()])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        summary = rf"{count} programs and (\d+) calls, of which (\d+) trap, in \d+ s: no difference"
        calls, traps = map(int, re.search(summary, printed.out).groups())
        return traps / calls

    return run


def test_the_rewrites_keep_every_bit_and_some_calls_trap(sweep):
    assert 0.05 < sweep(64, "--backend oracle --seed 1 --jobs 1") < 0.25


def test_the_emulator_under_sanitizers(sweep):
    assert sweep(BATCH_PROGRAMS, "--backend emu --sanitize --seed 2 --jobs 1") < 0.5


@pytest.mark.long
def test_the_emulator_under_sanitizers_at_length(sweep):
    assert 0.05 < sweep(1000, "--backend emu --sanitize --seed 4") < 0.2


def test_the_first_large_programs(sweep):
    assert sweep(3, "--backend emu --large --seed 1 --jobs 1") == 0


@pytest.mark.long
@pytest.mark.parametrize("backend", ["emu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_every_schedule_at_large_sizes(sweep, backend):
    assert sweep(200, f"--backend {backend} --large --seed 0") < 0.05


@pytest.mark.gpu
def test_the_gpu(sweep):
    assert 0.05 < sweep(128, "--backend cuda --seed 5") < 0.25


@pytest.mark.gpu
@pytest.mark.long
@pytest.mark.parametrize(("count", "options"), [(2000, "--seed 6"), (256, "--seed 7 --sanitize")])
def test_the_gpu_at_length(sweep, count, options):
    assert 0.05 < sweep(count, f"--backend cuda {options}") < 0.25
