"""Writes the figures of `python -m benchmarks --json FILE` into `docs/performance.md`."""

from __future__ import annotations

import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

from benchmarks.speed import chart, page
from benchmarks.speed.results import Results
from mapal.files import replacing

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
START, END = "<!-- figures -->\n", "<!-- end of the figures -->\n"


def read(path: Path) -> Results:
    try:
        return Results.read(path)
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"error: {path} does not hold a run's results: {error}")


def by_scale(paths: Sequence[Path]) -> dict[float, Results]:
    runs = [read(path) for path in paths]
    if len(gpus := {run.machine.gpu for run in runs}) > 1:
        sys.exit(f"error: the runs are on different GPUs: {', '.join(sorted(gpus))}")
    merged: dict[float, Results] = {}
    for run in runs:
        merged[run.scale] = merged.get(run.scale, run).updated(run)
    return merged


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks.publish", description=__doc__)
    parser.add_argument(
        "results", type=Path, nargs="+", help="of runs at any scale; later rows win"
    )
    runs = by_scale(parser.parse_args().results)
    full, scaled = runs.pop(1, None), list(runs.values())
    if full is None or not any(row.ratio for row in full.rows):
        sys.exit("error: one of the runs must have the peers, and no --scale")
    picture = PAGE.with_suffix(".svg")
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(START)
    figures = page.sections(full, scaled, picture.name)
    text = f"{before}{START}\n{figures}\n\n{END}{rest.partition(END)[2]}"
    for path, content in [(picture, chart.draw(full)), (PAGE, text.encode())]:
        with replacing(path) as file:
            file.write(content)


if __name__ == "__main__":
    main()
