"""The `mapalc` command: how it starts, and how each kind of failure ends it."""

from __future__ import annotations

import atexit
import gc
import os
import signal
import sys
import traceback
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from mapal.cli.console import Status, complain, report
from mapal.cli.options import parse
from mapal.errors import BackendError, UsageError


class _Terminated(BaseException):
    """Unwinds as Ctrl-C does, which stops the program or compiler that is running."""


def main(argv: Sequence[str] | None = None) -> int:
    _spare_needless_work()
    try:
        with _catching_termination():
            return _dispatch(parse(argv))
    except _Terminated:
        return _end_by(signal.SIGTERM)
    except KeyboardInterrupt:
        return _end_by(signal.SIGINT)
    except BrokenPipeError:
        return _end_by(signal.SIGPIPE)


@contextmanager
def _catching_termination() -> Iterator[None]:
    def unwind(*_: object) -> None:
        raise _Terminated

    with ExitStack() as restoring:
        with suppress(ValueError):  # only the main thread hears of signals
            restoring.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, unwind))
        yield


def _spare_needless_work() -> None:
    """Together these save a third of the time that a short program takes to compile."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing here calls NumPy's BLAS
    gc.set_threshold(500_000)  # imports and trees make many objects, and hardly any garbage
    atexit.register(gc.freeze)  # nor is there any point in collecting on the way out


def _dispatch(options: Namespace) -> Status:
    # Imported only now, so that `--help` and a usage error do not wait for NumPy.
    from mapal.cli.commands import COMMANDS
    from mapal.diagnostics import BadDefine, CompileError

    try:
        return COMMANDS[options.command](options)
    except CompileError as error:
        report(str(error))
        return Status.WRONG_PROGRAM
    except (UsageError, BadDefine) as error:
        complain(str(error))
        return Status.USAGE
    except BrokenPipeError:
        raise
    except (BackendError, OSError) as error:
        complain(str(error))
        return Status.BACKEND
    except MemoryError as error:
        complain(f"out of memory. {error}".rstrip(". "))
        return Status.BACKEND
    except Exception:  # Python's own status would be 1, which blames the user's program
        report(traceback.format_exc(limit=-20).rstrip())
        complain("this is a fault in mapalc; please report it with the program that caused it")
        return Status.INTERNAL


def _end_by(number: signal.Signals) -> int:
    """Ends as a C program would, silently and so that a shell sees the signal."""
    signal.signal(number, signal.SIG_DFL)
    with suppress(OSError):
        sys.stdout.flush()
    os.kill(os.getpid(), number)
    return 128 + number
