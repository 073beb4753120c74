"""The large sweep runs every schedule. That a kernel is emitted does not show that it runs."""

import re
from functools import partial

import pytest

from mapal import pipeline
from mapal.backends.batch import Unit, run_batch
from mapal.emit.options import Options
from mapal.fuzz.generate import AIMS
from mapal.fuzz.sweep import Sweep
from mapal.fuzz.workers import usable_cores, workers
from mapal.ir import tuning
from mapal.oracle import Finished
from mapal.verify.rig import find_rig

SEED, PROGRAMS = 0, 200  # as in the long tests of the sweep itself

# Each is found in the definition of one kind of kernel, or in the name of one of the runtime's.
KINDS = (
    *(f"each {tile.height} x {tile.width} tile" for tile in tuning.TILES),
    "reduce_in_tile",
    "joins the blocks' subtrees",
    "reduces a part of its rows",
    "join the subtrees of each row",
    "each_product_tile",
    r"each \d+ results, through shared",
    r"each \d+ x \d+ results, through shared",
    r"each \d+ x \d+ x \d+ results, through shared",
    r"\.advance\(\)",
    "passes at once",
    "Teams::rereads",
    "Teams::columns",
    "Teams::streams",
    "scan_in_team",
    "in_bundle<",
    "Shelf<",
    "CrewSort<",
    "reduce_in_crew",
    "filter_in_crew<",
    "scatter_in_crew",
    "in_convoy<",
    "in_rota<",
    r"every \d+ elements",
    "A thread for each element",
    "each tile of the tree",
    "scan_tile<",
    "filter_tile<",
    "scatter_atomically<",
    "Sorted by slot",
    "relay_fold<",
    "cub_radix_sort",
)


def launched(sweep, batch):
    """The text of the kernels of those large calls that give results to compare."""
    modules, kernels = {}, ""
    for number, case in zip(batch, sweep.draw(batch), strict=True):
        trial, name = case.trial(), f"trial{number}"
        module = pipeline.emit(trial.program, Options(name, main=False, perf=True))
        modules[Unit(name, pipeline.cuda_text(module), trial.calls[:1])] = module
    for attempt in run_batch(sweep.rig.compiler, list(modules), sweep.rig.launchers[:1]):
        assert isinstance(attempt.result.outcome, Finished)
        for name in set(re.findall(r"MAPAL_PERF launch=(\w+)", attempt.result.output)):
            definitions = modules[attempt.unit].kernels
            kernels += next((text for text in definitions if re.search(rf"\b{name}\(", text)), name)
    return kernels


def test_each_aim_gives_a_program_that_compiles():
    for case in Sweep(None, len(AIMS), SEED, is_large=True).draw(range(len(AIMS))):
        assert "__global__" in pipeline.to_cuda(case.trial().program, main=False)


@pytest.mark.long
@pytest.mark.parametrize("backend", ["emu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_large_sweep_launches_every_kind_of_kernel(backend):
    rig = find_rig(backend, sanitize=False, quick=True, is_large=True)
    sweep = Sweep(rig, PROGRAMS, SEED, is_large=True)
    with workers(usable_cores()) as pool:
        kernels = "".join(pool.map(partial(launched, sweep), sweep.batches()))
    assert [kind for kind in KINDS if not re.search(kind, kernels)] == []
