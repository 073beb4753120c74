"""A program built as a shared library, and called in this process through `bridge.cuh`."""

from __future__ import annotations

import ctypes
import hashlib
import os
import struct
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import TypeAlias

from mapal.arguments.binding import Invocation
from mapal.backends import driver
from mapal.backends.executable import TRAP_STATUS, read_trap
from mapal.backends.job import Job
from mapal.backends.protocol import Output
from mapal.errors import BackendError
from mapal.files import scratch_folder
from mapal.ir.poly import Symbol
from mapal.ir.program import Entry
from mapal.oracle import Trapped

# Takes a stream, and a word for each argument and result: a scalar's bytes, or an address.
Launcher: TypeAlias = Callable[[int, Sequence[int | bytes]], Trapped | None]

_UNIT_MARK = "// The unit goes here.\n"
_WRITE_FAILED, _UNCAPTURABLE = -1, -2  # as the bridge has them
_Writer = ctypes.CFUNCTYPE(c_int, c_void_p, c_size_t)


def bridged_text(job: Job) -> str:
    """The program as a library, with the bridge around it."""

    def emit() -> bytes:
        from mapal.emit.names import exported_name, module_name

        module = module_name(Path(job.source.path).stem)
        symbols = [exported_name(module, entry.name) for entry in job.outline.entries]
        bridge = Path(__file__).with_name("bridge.cuh").read_text(encoding="utf-8")
        unit = (
            f"{job.to_cuda()}\n"
            f"#define BRIDGE_CONTEXT(suffix) {module}_context##suffix\n"
            f"#define BRIDGE_ENTRIES {', '.join(f'unpacking<::{s}>' for s in symbols)}\n"
        )
        return bridge.replace(_UNIT_MARK, unit).encode()

    return job.lowered(("bridged", job.optimised, job.debug), emit).decode()


def print_to_stdout(text: str) -> None:
    """To whatever `sys.stdout` is now, so that notebooks and redirections see it."""
    print(text, end="")


class _Printing(threading.local):
    """Where this thread's call prints. An exception cannot cross C++, so it waits here."""

    output: Output | None = None
    failure: BaseException | None = None


_printing = _Printing()


def _write(address: int, count: int) -> int:
    try:
        output = _printing.output or print_to_stdout
        output(ctypes.string_at(address, count).decode(errors="replace"))
    except BaseException as error:
        _printing.failure = error
        return 1
    return 0


_WRITER = _Writer(_write)
_opened: dict[bytes, ctypes.CDLL] = {}  # by digest. CUDA's runtime does not survive being unloaded.


def _open(binary: bytes) -> ctypes.CDLL:
    digest = hashlib.sha256(binary).digest()
    if digest not in _opened:
        with scratch_folder() as folder:
            (file := folder / "program.so").write_bytes(binary)
            try:
                opened = ctypes.CDLL(str(file))
            except OSError as error:
                mend = "; set TMPDIR to a folder where programs may run" * ("to map" in str(error))
                raise BackendError(f"cannot load {error}{mend}", "cannot_load") from None
        opened.bridgeOpen.argtypes, opened.bridgeOpen.restype = (_Writer,), c_void_p
        opened.bridgeClose.argtypes, opened.bridgeClose.restype = (c_void_p,), None
        opened.bridgeError.restype = c_char_p
        _opened.setdefault(digest, opened)
    return _opened[digest]


class Library:
    """Owns the scratch memory of its calls, which any number of threads and streams may make."""

    def __init__(self, binary: bytes, entries: Sequence[Entry]) -> None:
        self._opened = _open(binary)
        self._numbers = {entry.name: number for number, entry in enumerate(entries)}
        self._pool = self._opened.bridgeOpen(_WRITER)
        self._process = os.getpid()
        weakref.finalize(self, self._opened.bridgeClose, self._pool).atexit = False

    def launcher(self, entry: Entry, sizes: Mapping[Symbol, int], device: int) -> Launcher:
        """The calls that it queues print to `sys.stdout`."""
        # A `size` argument is among the sizes already, so it is packed as no bytes.
        values = ("Q" if p.type.shape else "0s" if p.is_size else "8s" for p in entry.arguments)
        fixed = self._pool, self._numbers[entry.name], device, *(sizes[s] for s in entry.sizes)
        layout = f"Q{len(fixed)}Q{''.join(values)}{len(entry.results)}Q"
        pack, call = struct.Struct(layout).pack, self._opened.bridgeCall

        def launch(stream: int, words: Sequence[int | bytes]) -> Trapped | None:
            status = call(pack(stream, *fixed, *words))
            return self._failure(status) if status else None

        return launch

    def invoke(
        self, call: Invocation, addresses: Sequence[int], device: int, stream: int, output: Output
    ) -> Trapped | None:
        """Queues a call, given the addresses of its arrays and then of its results."""
        remaining = iter(addresses)
        words = [next(remaining) if value.shape else value.tobytes() for value in call.arguments]
        outer, _printing.output = _printing.output, output
        try:
            return self.launcher(call.entry, call.sizes, device)(stream, [*words, *remaining])
        finally:
            _printing.output = outer

    def _failure(self, status: int) -> Trapped:
        if status == _WRITE_FAILED and _printing.failure:
            failure, _printing.failure = _printing.failure, None
            raise failure
        message = self._opened.bridgeError().decode(errors="replace")
        if status == TRAP_STATUS and (trap := read_trap(message)):
            return trap
        message = message.removeprefix("error: ")
        if status == _UNCAPTURABLE:
            cause = "a function that can trap, prints or branches on a device value waits for it"
            raise BackendError(f"cannot capture this call; {cause} ({message})", "not_capturable")
        if os.getpid() != self._process and "initialization" in message:
            raise BackendError(driver.FORKED, "forked")
        is_memory = "no room" in message or "out of" in message
        raise BackendError(message, "out_of_memory" if is_memory else "cuda_error")
