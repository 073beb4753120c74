"""The benchmark's inputs, sizes and arithmetic, as far as they need no GPU."""

import numpy as np
import pytest

from benchmarks.speed import page
from benchmarks.speed.cases import CASES
from benchmarks.speed.results import PINNED, REPLAYED, RUN_TIME, Machine, Results, Row


def row(name, pinned, run_time, peers, **more):
    sizes, ours = {"N": 2**20}, {PINNED: pinned, RUN_TIME: run_time}
    return Row(name, "suite", sizes, sizes, 1.1, 0.5, 2**20, ours_ms=ours, peers_ms=peers, **more)


def results(*rows):
    return Results(Machine("GPU", 4e9, 3e10), 1, list(rows))


@pytest.mark.parametrize("factor", [0.1, 10])
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_scale_multiplies_the_work(case, factor):
    before, after = (
        case.operations(**sizes) or case.least_traffic(sizes)
        for sizes in (case.sizes, case.scaled(factor))
    )
    assert after / before == pytest.approx(factor, rel=0.3)


def test_inputs_are_spread_evenly_and_independent():
    _, x, y = CASES["saxpy"].arguments(np, {"N": 200_000})
    assert np.histogram(x, 10, (0, 1))[0] == pytest.approx([20_000] * 10, rel=0.03)
    assert np.corrcoef([x[1:], x[:-1], y[1:]]) == pytest.approx(np.eye(3), abs=0.01)


def test_sparse_rows_fill_their_matrix():
    starts, columns, *_ = CASES["spmv"].arguments(np, {"M": 4000, "Z": 128_000, "N": 50})
    assert (starts[0], starts[-1], columns.min(), columns.max()) == (0, 128_000, 0, 49)
    assert 0 <= np.diff(starts).min() <= 2 < 61 <= np.diff(starts).max() <= 65


def test_the_page_shows_every_kind_of_loss():
    text = page.sections(
        results(
            row("ahead", 1, 1.5, {"JAX": 8, "torch": 9, REPLAYED: 0.5}),
            row("behind", 4, 4, {"CUB": 2}, peak_bytes=2**21, peer_failures={"JAX": "no memory"}),
        ),
        [],
        "chart.svg",
    )
    for expected in [
        "| The suite | 0.500 | 1 of 2 |",
        "| Missed the target | `behind` 2.000 |",
        "CUDA graph | `ahead` 2.000 |",
        "of the pinned time | `ahead` 1.500 |",
        "| More memory than is needed | `behind` 2.000 |",
        "| `behind` | CUB 2.00, JAX failed |",
    ]:
        assert expected in text


def test_saved_results_take_later_rows(tmp_path):
    first, second, again = row("a", 1, 1, {}), row("b", 2, 2, {}), row("a", 3, 3, {"CUB": 1})
    (tmp_path / "run.json").write_text(results(first, second).to_json())
    assert Results.read(tmp_path / "run.json").updated(results(again)) == results(again, second)
