"""The `cuda` and `emu` backends, which build the same `.cu` text and run the executable."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from mapal.backends.executable import Executable
from mapal.backends.protocol import Module
from mapal.backends.toolchain import Compiler, host_optimisation
from mapal.files import scratch_folder
from mapal.ir.program import Program
from mapal.pipeline import to_cuda


@dataclass(frozen=True, slots=True)
class NativeBackend:
    find_compiler: Callable[[], Compiler]

    def check(self) -> None:
        self.find_compiler()

    @contextmanager
    def load(self, program: Program, optimised: bool) -> Iterator[Module]:
        text = to_cuda(program, optimised=optimised)
        with scratch_folder() as folder:
            built = self.find_compiler().build(text, folder, host_optimisation(text))
            yield Executable((str(built),))
