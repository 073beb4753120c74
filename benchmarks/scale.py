"""Measures `mapalc compile` on huge programs, each at a tenth of its length and in full.

python benchmarks/scale.py [-O0] [NAME...]
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scale_programs import KINDS

ROOT = Path(__file__).resolve().parents[1]
MOST_SECONDS, MOST_MEGABYTES, MOST_SHORT_SECONDS = 30, 1000, 1
SHORT_RUNS = 5


@dataclass(frozen=True, slots=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float  # the peak resident memory
    kilobytes_emitted: float


def measure(text: str, flags: Sequence[str]) -> Cost:
    """Compiles `text` in a fresh process."""
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "huge.mapal"), Path(folder, "huge.cu")
        source.write_text(text, encoding="utf-8")
        command = [sys.executable, "-m", "mapal", "compile", str(source), "-o", str(output), *flags]
        started = time.perf_counter()
        with subprocess.Popen(command, cwd=ROOT) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            sys.exit(f"mapalc failed with status {os.waitstatus_to_exitcode(status)}")
        cpu_seconds = usage.ru_utime + usage.ru_stime
        return Cost(seconds, cpu_seconds, usage.ru_maxrss * 1024e-6, output.stat().st_size / 1000)


def report_short(flags: Sequence[str]) -> bool:
    text = (ROOT / "benchmarks" / "short.mapal").read_text(encoding="utf-8")
    costs = sorted((measure(text, flags) for _ in range(SHORT_RUNS)), key=lambda c: c.seconds)
    median = costs[SHORT_RUNS // 2]
    times = f"{median.seconds:.2f} s, {median.cpu_seconds:.2f} s of CPU"
    print(f"{len(text.splitlines())} lines: {times}, {median.megabytes:.0f} MB\n")
    return median.seconds < MOST_SHORT_SECONDS


def report_huge(name: str, tenth: Cost, full: Cost) -> bool:
    def growth(before: float, after: float, digits: int) -> str:
        return f"{before:.{digits}f} → {after:.{digits}f} ({after / before:.1f}x)"

    cells = (
        f"{full.seconds:.1f}",
        growth(tenth.cpu_seconds, full.cpu_seconds, 1),
        growth(tenth.megabytes, full.megabytes, 0),
        growth(tenth.kilobytes_emitted, full.kilobytes_emitted, 0),
    )
    print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return full.seconds < MOST_SECONDS and full.megabytes < MOST_MEGABYTES


def main() -> int:
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help="only the rows that contain it")
    parser.add_argument("-O0", dest="flags", action="append_const", const="-O0", default=[])
    options = parser.parse_args()
    verdicts = [report_short(options.flags)]
    print("| Program | Seconds | CPU seconds | Peak MB | Emitted kB |\n|---|---|---|---|---|")
    for title, kind in KINDS.items():
        for spelling, source in kind.spellings.items():
            name = f"{kind.length:,} {title}: {spelling}"
            if not options.names or any(wanted in name for wanted in options.names):
                tenth, full = (measure(source(kind.length // d), options.flags) for d in (10, 1))
                verdicts.append(report_huge(name, tenth, full))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
