"""Times the suite's tuned programs beside torch on one GPU, after checking their bits.

Each program goes through `mapalc compile` and nvcc with no flag but those for a shared library.
Both sides then run back to back on the same resident tensors, in turns, timed by CUDA events.
"""

from __future__ import annotations

import argparse
import ctypes
import importlib
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mapal import oracle, pipeline
from mapal.backends.toolchain import find_gpu_compiler
from mapal.ir.program import Port
from mapal.source import read_source

torch: Any = importlib.import_module("torch")

HERE = Path(__file__).parent
ROUNDS, CALLS = 9, 20
FOLD_ELEMENTS, FOLD_TARGET_MS = 2**28, 1000


@dataclass(frozen=True)
class Case:
    name: str
    sizes: Mapping[str, int]
    checked_sizes: Mapping[str, int]  # as large as the oracle does in seconds
    peer: Callable[..., object]  # takes the arguments, then the result's buffer
    target: float


CASES = (
    Case(
        "saxpy",
        {"N": 2**26},
        {"N": 2**26},
        lambda a, x, y, z: torch.add(y, x, alpha=a, out=z),
        1.05,
    ),
    Case("sum", {"N": 2**28}, {"N": 2**28}, lambda xs, total: torch.sum(xs, 0, out=total), 1.05),
    Case(
        "matmul_f32",
        {"M": 4096, "K": 4096, "N": 4096},
        {"M": 388, "K": 1028, "N": 516},
        lambda a, b, c: torch.mm(a, b, out=c),
        1.25,
    ),
)


class Built:
    """A program as a shared library, called through its C interface."""

    def __init__(self, source: Path, folder: Path, flags: Sequence[str]) -> None:
        unit, library = folder / f"{source.stem}.cu", folder / f"{source.stem}.so"
        mapalc = [sys.executable, "-m", "mapal"]
        subprocess.run([*mapalc, "compile", source, "--no-main", "-o", unit], check=True)
        nvcc = find_gpu_compiler().command[0]
        subprocess.run(
            [nvcc, *flags, "-shared", "-Xcompiler=-fPIC", unit, "-o", library], check=True
        )
        self.program = pipeline.translate(read_source(source), {}).program
        (self.entry,) = self.program.entries
        loaded, self._context = ctypes.CDLL(str(library)), ctypes.c_void_p()
        loaded[f"{source.stem}_context_create"](ctypes.byref(self._context))
        self._function = loaded[f"{source.stem}_{self.entry.name}"]

    def operands(self, sizes: Mapping[str, int]) -> list[Any]:
        """Uniform random arguments, then a buffer for the result."""

        def random(port: Port) -> Any:
            given = {size: sizes[size.name] for size in self.entry.sizes}
            return torch.rand([extent.evaluate(given) for extent in port.type.shape], device="cuda")

        arguments = [random(p) if p.type.shape else random(p).item() for p in self.entry.arguments]
        return [*arguments, *map(random, self.entry.results)]

    def bound(self, sizes: Mapping[str, int], operands: Sequence[Any]) -> Callable[[], None]:
        arguments = [
            self._context,
            ctypes.c_void_p(torch.cuda.current_stream().cuda_stream),
            *(ctypes.c_int64(sizes[size.name]) for size in self.entry.sizes),
            *(
                ctypes.c_float(x) if isinstance(x, float) else ctypes.c_void_p(x.data_ptr())
                for x in operands
            ),
        ]

        def call() -> None:
            if status := self._function(*arguments):
                sys.exit(f"`{self.entry.name}` failed with status {status}")

        return call

    def check_bits(self, sizes: Mapping[str, int]) -> None:
        *arguments, result = operands = self.operands(sizes)
        self.bound(sizes, operands)()
        on_host = [np.float32(x) if isinstance(x, float) else x.cpu().numpy() for x in arguments]
        given = {size: sizes[size.name] for size in self.entry.sizes}
        expected = oracle.run(self.program, self.entry, given, on_host, print)
        assert isinstance(expected, oracle.Finished)
        if result.cpu().numpy().tobytes() != expected.results[0].tobytes():
            sys.exit(f"`{self.entry.name}` differs from the oracle")


def milliseconds(
    *rivals: Callable[[], object], rounds: int = ROUNDS, calls: int = CALLS
) -> list[float]:
    """The median time of one call of each. They take turns, so a drifting clock is fair to all."""
    samples: list[list[float]] = [[] for _ in rivals]
    for _ in range(rounds):
        for run, times in zip(rivals, samples, strict=True):
            start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            run()
            start.record()
            for _ in range(calls):
                run()
            stop.record()
            stop.synchronize()
            times.append(start.elapsed_time(stop) / calls)
    return [statistics.median(times) for times in samples]


def measure(case: Case, built: Built) -> bool:
    built.check_bits(case.checked_sizes)
    operands = built.operands(case.sizes)
    ours, peer = milliseconds(built.bound(case.sizes, operands), lambda: case.peer(*operands))
    print(
        f"| {case.name} | {ours:.4f} | {peer:.4f} | {ours / peer:.3f} | {case.target} |", flush=True
    )
    return ours / peer <= case.target


def measure_fold(built: Built) -> bool:
    """A float `fold` has no peer, since nothing else keeps its order."""
    built.check_bits({"N": 100003})
    sizes = {"N": FOLD_ELEMENTS}
    operands = built.operands(sizes)
    (ours,) = milliseconds(built.bound(sizes, operands), rounds=3, calls=1)
    print(f"\nA serial fold of {FOLD_ELEMENTS} floats: {ours:.0f} ms (target {FOLD_TARGET_MS} ms)")
    return ours <= FOLD_TARGET_MS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", help="pass -arch to nvcc, such as sm_90")
    arch = parser.parse_args().arch
    torch.backends.cuda.matmul.allow_tf32 = False
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n")
    print("| Program | mapalc, ms | torch, ms | Ratio | Target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        flags = [f"-arch={arch}"] if arch else []
        sources = [HERE / "serial_sum.mapal", *(HERE / "suite" / f"{c.name}.mapal" for c in CASES)]
        fold, *builds = pool.map(lambda source: Built(source, Path(folder), flags), sources)
        met = [measure(case, built) for case, built in zip(CASES, builds, strict=True)]
        met.append(measure_fold(fold))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
