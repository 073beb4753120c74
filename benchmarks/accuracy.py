"""Measures the worst error of each elementary function, and fails if one is past its bound.

One-argument `f32` functions are compared with double precision on all 2^32 arguments, and the
others with mpmath on random samples and edge cases.
"""

from __future__ import annotations

import argparse
import multiprocessing
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from accuracy_cases import CASES, TRUTHS, Case, Worst, samples, worst_error

from mapal import pipeline
from mapal.arguments.binding import bind, find_entry
from mapal.backends.executable import Executable
from mapal.backends.protocol import Run
from mapal.backends.toolchain import Compiler, find_emulator, find_gpu_compiler
from mapal.ir.program import Program
from mapal.source import Source

SWEEP = Path(__file__).with_name("accuracy_sweep.cu")
SWEPT = [case for case in CASES if case.type == "f32" and case.arity == 1]
SAMPLED = [case for case in CASES if case not in SWEPT]
PIECES = 64  # of each function's samples, for the processes to share

Row = tuple[Case, int, Worst]  # with the number of arguments tried


def translated(cases: Sequence[Case]) -> Program:
    text = "".join(case.source for case in cases)
    return pipeline.translate(Source("elementary.mapal", text), {}).program


def sweep(cases: Sequence[Case], compiler: Compiler, stride: int) -> Iterator[Row]:
    text = pipeline.to_cuda(translated(SWEPT), main=False) + SWEEP.read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder:
        executable = compiler.build(text, Path(folder))
        for case in cases:
            error, bits = subprocess.check_output([executable, case.function, str(stride)]).split()
            argument = float(np.uint32(int(bits)).view(np.float32))
            yield case, len(range(0, 2**32, stride)), Worst(float(error), (argument,))


def sample(cases: Sequence[Case], compiler: Compiler, count: int) -> Iterator[Row]:
    program, spawning = translated(SAMPLED), multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(None, spawning) as pool:
        module = Executable((str(compiler.build(pipeline.to_cuda(program), Path(folder))),))
        for case in cases:
            columns = samples(case, count)
            invocation = bind(program, find_entry(program, case.entry), columns)
            (results,) = Run.of(module, invocation).results
            arguments = [[column[at::PIECES] for column in columns] for at in range(PIECES)]
            pieces = [results[at::PIECES] for at in range(PIECES)]
            yield case, len(results), max(pool.map(partial(worst_error, case), arguments, pieces))


def report(case: Case, count: int, worst: Worst) -> bool:
    at = ", ".join(str(case.dtype.type(argument)) for argument in worst.arguments)
    cells = f"`{case.function}`", f"`{case.type}`", case.bound, f"{worst.error:.3f}", at
    print("|", " | ".join(map(str, cells)), f"| {count:,} |", flush=True)
    return worst.error <= case.bound


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TRUTHS, default=TRUTHS, metavar="FUNCTION")
    parser.add_argument("--backend", choices=("cuda", "emu"), default="cuda")
    parser.add_argument("--stride", type=int, default=1, help="between the bit patterns swept")
    parser.add_argument("--samples", type=int, default=400_000, help="for each other function")
    options = parser.parse_args()
    if options.stride < 1:
        parser.error("the stride must be positive")
    if options.backend == "cuda":
        compiler = find_gpu_compiler()
    else:
        compiler = Compiler((*find_emulator().command, "-O2", "-march=native"))
    swept, sampled = (
        [c for c in cases if c.function in options.only] for cases in (SWEPT, SAMPLED)
    )
    print("| Function | Type | Bound | Worst, ulp | At | Arguments |\n|---|---|---|---|---|---|")
    within = [report(*row) for row in sweep(swept, compiler, options.stride)]
    within += [report(*row) for row in sample(sampled, compiler, options.samples)]
    return 0 if all(within) else 1


if __name__ == "__main__":
    sys.exit(main())
