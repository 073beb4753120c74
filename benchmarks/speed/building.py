"""The work that needs no GPU: shared libraries, and the oracle's results."""

from __future__ import annotations

import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.speed.case import CoreProduct
from benchmarks.speed.cases import CASES
from benchmarks.speed.inputs import Sizes
from mapal import pipeline
from mapal.backends.interpreted import Interpreter
from mapal.backends.protocol import Run
from mapal.backends.toolchain import Artefact, Compiler

HERE = Path(__file__).parent
MODULE = "timed"


@dataclass(frozen=True)
class Workshop:
    folder: Path
    nvcc: Compiler

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def nvcc_version(self) -> str:
        said = subprocess.check_output([self.nvcc.command[0], "--version"], text=True)
        return said.partition("release ")[2].partition(",")[0]

    def library(self, text: str, *flags: str) -> Path:
        return self.nvcc.build(text, self.new_folder(), *flags, artefact=Artefact.LIBRARY)


@dataclass(frozen=True)
class Built:
    path: Path
    seconds: float


@dataclass(frozen=True)
class Expected:
    paths: Sequence[Path]  # a `.npy` file for each result
    seconds: float


def build_program(workshop: Workshop, name: str, sizes: Sizes, pinned: bool) -> Built:
    start = time.perf_counter()
    text = pipeline.to_cuda(CASES[name].translated(sizes, pinned), module=MODULE, main=False)
    text += (HERE / "meter.cuh").read_text(encoding="utf-8")
    path = workshop.library(text, "-Xlinker=--wrap=cudaMalloc")
    return Built(path, time.perf_counter() - start)


def build_peers(workshop: Workshop) -> Path:
    return workshop.library((HERE / "peers.cu").read_text(encoding="utf-8"), "-O3")


def ask_oracle(workshop: Workshop, name: str, sizes: Sizes) -> Expected:
    start, case = time.perf_counter(), CASES[name]
    run = Run.of(Interpreter(case.translated(sizes)), case.invocation(sizes))
    prints = isinstance(case, CoreProduct)
    results = [np.array(run.output.split()[0], "f4")] if prints else list(run.results)
    folder, slots = workshop.new_folder(), case.result_slots(sizes)
    paths = [folder / f"{slot.name}.npy" for slot in slots]
    for path, slot, result in zip(paths, slots, results, strict=True):
        np.save(path, np.asarray(result, order="C").view(slot.dtype))
    return Expected(paths, time.perf_counter() - start)
