"""Checks the benchmark programs' bits, and times them beside their peers on one GPU."""

from __future__ import annotations

import math
import shlex
import sys
import tempfile
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import closing
from fnmatch import fnmatch
from pathlib import Path

from benchmarks.speed.building import Workshop
from benchmarks.speed.case import Case
from benchmarks.speed.cases import CASES
from benchmarks.speed.device import Turns
from benchmarks.speed.results import PINNED, RUN_TIME, Results, Row, mean_ratio
from benchmarks.speed.run import Run, Settings
from benchmarks.speed.workers import WorkerError
from mapal.backends.toolchain import find_gpu_compiler
from mapal.errors import BackendError, UsageError
from mapal.files import replacing

QUICK_SCALE = 1 / 16
LIMIT = 5  # seconds for a call, or for all of its timing


def matching(patterns: str) -> list[Case]:
    cases = []
    for pattern in patterns.split(","):
        found = [c for c in CASES.values() if fnmatch(c.name, pattern) or c.group == pattern]
        if not found:
            raise ArgumentTypeError(f"no case is `{pattern}`; there are {', '.join(CASES)}")
        cases += found
    return list(dict.fromkeys(cases))


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ArgumentTypeError(f"{text} is not a positive number")
    return float(text)


def parse_options() -> Namespace:
    parser = ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add(
        "--only",
        type=matching,
        default="*",
        help="cases, patterns, or groups such as `suite`: a,b*",
    )
    add("--skip", type=matching, default=[], help="the same, to leave out")
    add("--no-peers", action="store_true", help="time only our programs")
    build = parser.add_mutually_exclusive_group().add_argument
    build("--pinned", dest="build", action="store_const", const=PINNED, help="only sizes by -D")
    build("--runtime", dest="build", action="store_const", const=RUN_TIME, help="only open sizes")
    add("--scale", type=positive, default=1, help="that many times the work, such as 0.1 or 10")
    add("--quick", action="store_true", help="ask the oracle for a sixteenth of the work at most")
    add("--nvcc", type=shlex.split, default=[], metavar="FLAGS", help="as --nvcc='-lineinfo -G'")
    add("--lock", type=Path, metavar="FILE", help="flock this while timing, and share it to check")
    add("--json", type=Path, metavar="FILE", help="keep the results here")
    return parser.parse_args()


def show(row: Row) -> None:
    words = [f"{build} {ms:8.4f}" for build, ms in row.ours_ms.items()]
    words.append(f"floor {row.floor_ms:7.4f} ms")
    if row.failure:
        words.append(f"FAILED: {row.failure}")
    else:
        words.append(f"{row.peak_bytes / 2**20:5.0f} of {row.needed_bytes / 2**20:4.0f} MiB")
        words.append(f"build {row.build_seconds:4.1f} s, oracle {row.oracle_seconds:4.1f} s")
    if row.ratio:
        words.append(f"ratio {row.ratio:.3f} ({'met' if row.meets_target else 'MISSED'})")
    print(f"{row.name:18}", "  ".join(words))
    if peers := row.ranked_peers:
        print(f"{'':18}", ", ".join(f"{peer} {ms:.4f}" for peer, ms in peers))
    for peer, failure in row.peer_failures.items():
        print(f"{'':18} {peer} FAILED: {failure}")
    sys.stdout.flush()


def show_summary(results: Results) -> None:
    machine = results.machine
    print(
        f"\n{machine.gpu}: {machine.bytes_per_ms / 1e9:.2f} TB/s, "
        f"{machine.operations_per_ms / 1e9:.1f} T operations/s"
    )
    for group, rows in results.groups.items():
        if mean := mean_ratio(rows):
            print(f"{group}: {mean:.3f} of the fastest peer's time, as a geometric mean")


def main() -> int:
    options = parse_options()
    cases = [case for case in options.only if case not in options.skip]
    for case in [c for c in cases if not c.fits_the_language(c.scaled(options.scale))]:
        print(f"{case.name:18} left out: a length would pass the language's limit")
        cases.remove(case)
    if not cases:
        sys.exit("error: no case is left to run")
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(
            Workshop(Path(folder), find_gpu_compiler().with_flags(*options.nvcc)),
            Turns(options.lock, math.ceil(LIMIT * max(1, options.scale))),
            builds=[options.build] if options.build else [PINNED, RUN_TIME],
            scale=options.scale,
            checked_scale=min(options.scale, QUICK_SCALE) if options.quick else options.scale,
            peers=not options.no_peers,
        )
        with closing(Run(cases, settings)) as run:
            for row, results in run.results():
                show(row)
                if options.json:
                    with replacing(options.json) as file:
                        file.write(results.to_json().encode())
    show_summary(results)
    return any(row.failure for row in results.rows)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BackendError, OSError, UsageError, WorkerError) as error:
        sys.exit(f"error: {error}")
