"""An entry point that Python can call."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mapal.api.checks import Call, Checker
from mapal.api.kinds import NUMPY
from mapal.api.parameters import Parameters, documentation
from mapal.api.queueing import Queue
from mapal.api.recipe import Loaded
from mapal.api.views import HOST
from mapal.arguments.binding import Invocation, fitted
from mapal.backends.library import print_to_stdout
from mapal.backends.native import CudaModule
from mapal.backends.receipts import Stage
from mapal.ir.program import Entry
from mapal.oracle import Finished, Outcome, Trapped


class Function:
    """A `pub fn`. Its own docstring and signature come from the source."""

    def __init__(self, loaded: Loaded, entry: Entry) -> None:
        source = loaded.recipe.source
        self._loaded, self._entry = loaded, entry
        self._parameters = Parameters(entry)
        self._checker = Checker(source.path, entry)
        self._queue = Queue(loaded, entry)
        self.__name__ = self.__qualname__ = entry.name
        self.__doc__ = documentation(source, loaded.outline.declared_at[entry.name])
        self.__signature__ = self._parameters.signature()

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        values, outs = self._parameters.split(arguments, named)
        results = self._queue.repeat(values, outs)
        if results is None:
            call = self._checker.check(values, outs)
            if call.lead is None or call.lead.device == HOST:
                results = self._call_on_host(call)
            else:
                results = self._queue.call(call, call.lead, (*values, *outs))
        return self._parameters.joined(results)

    def __reduce__(self) -> tuple[object, ...]:
        return _named, (self._loaded, self._entry.name)

    def __repr__(self) -> str:
        return f"<mapal.Function {self._entry.name}{self.__signature__}>"

    def _call_on_host(self, call: Call) -> list[Any]:
        sizes, entry = call.sizes.values, self._entry
        arguments = tuple(
            np.frombuffer(argument, port.type.scalar.dtype).reshape(())
            if isinstance(argument, bytes)
            else fitted(port, argument.data, sizes)
            for port, argument in zip(entry.arguments, call.arguments, strict=True)
        )
        invocation = Invocation(entry, sizes, arguments, tuple(_buffers(entry, call)))
        targets = [out.data for out in call.outs] or invocation.buffers
        for out in call.outs:
            out.kind.note_written(out.value)
        for target, result in zip(targets, self._results(invocation), strict=True):
            if result is not target:
                np.copyto(target, result, casting="equiv")
        if call.outs:
            return [out.value for out in call.outs]
        kind, like = (call.lead.kind, call.lead.value) if call.lead else (NUMPY, None)
        return [kind.from_numpy(target, like) for target in targets]

    def _results(self, invocation: Invocation) -> Sequence[NDArray[Any]]:
        module, ledger, started = self._loaded.module, self._loaded.ledger, perf_counter()
        outcome: Outcome
        if isinstance(module, CudaModule):  # which has two stages, and writes their receipts
            outcome = module.call(invocation, print_to_stdout)
        else:
            with ledger.stage(Stage.LAUNCH):
                outcome = module.call(invocation, print_to_stdout)
            ledger.skip("not_needed", Stage.READ_BACK)
        if isinstance(outcome, Trapped):
            raise self._loaded.trapped(outcome, perf_counter() - started)
        assert isinstance(outcome, Finished), outcome
        return outcome.results


def _named(loaded: Loaded, name: str) -> Function:
    return Function(loaded, next(e for e in loaded.outline.entries if e.name == name))


def _buffers(entry: Entry, call: Call) -> Iterator[NDArray[Any]]:
    """Row-major memory for each result: that of `out=` where it can be."""
    for at, shape in enumerate(call.sizes.result_shapes):
        if call.outs and (out := call.outs[at].data).flags.carray and out.dtype.isnative:
            yield out
        else:
            yield np.empty(shape, entry.results[at].type.scalar.dtype)
