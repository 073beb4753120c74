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
from mapal.api.recipe import Loaded
from mapal.api.views import HOST, View
from mapal.arguments.binding import Invocation, fitted
from mapal.backends import driver
from mapal.backends.library import packer, print_to_stdout
from mapal.backends.native import CudaModule
from mapal.backends.receipts import Stage, Status
from mapal.errors import BackendError, Trap
from mapal.ir.program import Entry
from mapal.oracle import Finished, Outcome, Trapped


class Function:
    """A `pub fn`. Its own docstring and signature come from the source."""

    def __init__(self, loaded: Loaded, entry: Entry) -> None:
        source = loaded.recipe.source
        self._loaded, self._entry = loaded, entry
        self._parameters = Parameters(entry)
        self._checker = Checker(source.path, entry)
        self._pack = packer(entry).pack
        self.__name__ = self.__qualname__ = entry.name
        self.__doc__ = documentation(source, loaded.outline.declared_at[entry.name])
        self.__signature__ = self._parameters.signature()

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        call = self._checker.check(*self._parameters.split(arguments, named))
        if call.lead is None or call.lead.device == HOST:
            results = self._call_on_host(call)
        else:
            results = self._call_on_gpu(call, call.lead)
        return self._parameters.joined(results)

    def __reduce__(self) -> tuple[object, ...]:
        return _named, (self._loaded, self._entry.name)

    def __repr__(self) -> str:
        return f"<mapal.Function {self._entry.name}{self.__signature__}>"

    def _call_on_gpu(self, call: Call, lead: View) -> list[Any]:
        module, ledger, entry = self._loaded.module, self._loaded.ledger, self._entry
        if not isinstance(module, CudaModule):
            name = f"argument `{call.arrays[0][0].name}`" if call.arrays else "a scalar argument"
            raise TypeError(f"{name} is on a GPU, and `{ledger.backend}` takes only host arrays")
        kind, device, started = lead.kind, lead.device, perf_counter()
        stream, must_wait = kind.stream(device), not kind.has_current_stream
        words: list[int | bytes] = [*call.sizes.in_order]
        for port, argument in zip(entry.arguments, call.arguments, strict=False):
            if not port.is_size:
                words.append(argument if isinstance(argument, bytes) else argument.address)
        results = []
        for out in call.outs:
            out.kind.note_written(out.value)
            results.append(out.value)
            words.append(out.address)
        if not call.outs:
            for port, shape in zip(entry.results, call.sizes.result_shapes, strict=False):
                result, address = kind.empty(shape, port.type.scalar, lead)
                results.append(result)
                words.append(address)
        try:
            for _, view in call.arrays:
                if view.kind is not kind:  # two libraries know nothing of each other's streams
                    driver.synchronize(device, view.kind.stream(device))
                    must_wait = True
            trap = module.library(device).launch(entry.name, self._pack(*words), device, stream)
            if must_wait:
                driver.synchronize(device, stream)
        except BackendError as error:
            ledger.fail(Stage.LAUNCH, error.reason, perf_counter() - started, str(error))
            raise
        if trap:
            raise self._trap(trap, started)
        ledger.write(Stage.LAUNCH, Status.SUCCEEDED, "ok", perf_counter() - started)
        ledger.write(Stage.READ_BACK, Status.SKIPPED, "on_device")
        return results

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
            raise self._trap(outcome, started)
        assert isinstance(outcome, Finished), outcome
        return outcome.results

    def _trap(self, trap: Trapped, started: float) -> Trap:
        report = trap.report(self._loaded.recipe.source.path)
        self._loaded.ledger.fail(Stage.LAUNCH, "trap", perf_counter() - started, report)
        return Trap(report, trap.kind, trap.span.line, trap.span.column)


def _named(loaded: Loaded, name: str) -> Function:
    return Function(loaded, next(e for e in loaded.outline.entries if e.name == name))


def _buffers(entry: Entry, call: Call) -> Iterator[NDArray[Any]]:
    """Row-major memory for each result: that of `out=` where it can be."""
    for at, shape in enumerate(call.sizes.result_shapes):
        if call.outs and (out := call.outs[at].data).flags.carray and out.dtype.isnative:
            yield out
        else:
            yield np.empty(shape, entry.results[at].type.scalar.dtype)
