"""Calls on arrays that are on a GPU already.

A call takes a few microseconds, and checking its arguments would take as long again. So a checked
call leaves a plan, which serves every later one whose arguments have the same traits.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from mapal.api import scalars
from mapal.api.checks import Call
from mapal.api.kinds import TRAITS
from mapal.api.recipe import Loaded
from mapal.api.views import Allocator, Kind, Misfit, View
from mapal.backends import driver
from mapal.backends.library import Launcher
from mapal.backends.native import CudaModule
from mapal.backends.receipts import Stage
from mapal.errors import BackendError
from mapal.ir.program import Entry

_MOST_PLANS = 1024


@dataclass(frozen=True, slots=True)
class _Plan:
    kind: Kind
    device: int
    launch: Launcher
    allocators: Sequence[Allocator]  # one for each result, unless `out=` is given
    waits: bool  # for its results, as the caller has no one stream to order them on
    readers: Sequence[Callable[[Any], Any]]  # each makes a word of an argument or an `out`
    apart: Sequence[tuple[int, int, int, int]]  # two words that may not overlap, and their bytes


class Queue:
    """Queues the calls of one entry point."""

    def __init__(self, loaded: Loaded, entry: Entry) -> None:
        self._loaded, self._entry = loaded, entry
        self._size_ports = [at for at, port in enumerate(entry.arguments) if port.is_size]
        self._plans: dict[Hashable, _Plan] = {}

    def repeat(self, values: Sequence[Any], outs: Sequence[Any]) -> Sequence[Any] | None:
        """The results, if the call is like an earlier one. If in any doubt, it does nothing."""
        if not self._plans:
            return None
        given = (*values, *outs) if outs else values
        try:
            plan = self._plans[self._traits(given)]
            words = [read(value) for read, value in zip(plan.readers, given)]  # noqa: B905
        except (KeyError, Misfit, OverflowError, RuntimeError, TypeError):
            return None
        for first, first_bytes, second, second_bytes in plan.apart:
            if -first_bytes < words[first] - words[second] < second_bytes:
                return None
        for out in outs:
            plan.kind.note_written(out)
        return self._run(plan, words, outs)

    def call(self, call: Call, lead: View, given: Sequence[Any]) -> Sequence[Any]:
        """`given` is the values and then the buffers of `out=`, from which `call` was made."""
        others = {view.kind for _, view in call.arrays} - {lead.kind}
        plan = self._plan(call, lead, waits=bool(others) or not lead.kind.has_current_stream)
        if not plan.waits and all(type(value) in TRAITS for value in given):
            self._remember(plan, call, given)
        for kind in others:  # two libraries know nothing of each other's streams
            driver.synchronize(lead.device, kind.stream(lead.device))
        for out in call.outs:
            out.kind.note_written(out.value)
        words = [a if isinstance(a, bytes) else a.address for a in (*call.arguments, *call.outs)]
        return self._run(plan, words, [out.value for out in call.outs])

    def _run(self, plan: _Plan, words: list[Any], outs: Sequence[Any]) -> Sequence[Any]:
        ledger, results = self._loaded.ledger, [*outs]
        for allocate in plan.allocators:
            result, address = allocate()
            results.append(result)
            words.append(address)
        stream, started = plan.kind.stream(plan.device), perf_counter()
        try:
            try:
                trap = plan.launch(stream, words)
            finally:  # even after Ctrl-C, or the arrays' owner could reuse them under a kernel
                if plan.waits:
                    driver.synchronize(plan.device, stream)
        except BackendError as error:
            ledger.fail(Stage.LAUNCH, error.reason, perf_counter() - started, str(error))
            raise
        if trap:
            raise self._loaded.trapped(trap, perf_counter() - started)
        ledger.queued(perf_counter() - started)
        return results

    def _traits(self, given: Sequence[Any]) -> Hashable:
        traits = [TRAITS[type(value)](value) for value in given]
        for at in self._size_ports:
            traits.append(given[at])
        return tuple(traits)

    def _remember(self, plan: _Plan, call: Call, given: Sequence[Any]) -> None:
        """Unless a scalar came as an array, whose value is not among its traits."""
        arguments = zip(call.arguments, given, strict=False)
        if all(isinstance(seen, View) or type(v) in scalars.NUMBERS for seen, v in arguments):
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            self._plans[self._traits(given)] = plan

    def _plan(self, call: Call, lead: View, waits: bool) -> _Plan:
        entry, module, kind = self._entry, self._loaded.module, lead.kind
        if not isinstance(module, CudaModule):
            name = f"argument `{call.arrays[0][0].name}`" if call.arrays else "a scalar argument"
            backend = self._loaded.ledger.backend
            raise TypeError(f"{name} is on a GPU, and `{backend}` takes only host arrays")
        launch = module.library(lead.device).launcher(entry, call.sizes.values, lead.device)
        results = () if call.outs else zip(entry.results, call.sizes.result_shapes, strict=True)
        allocators = [kind.allocator(shape, port.type.scalar, lead) for port, shape in results]
        given = [*zip(entry.arguments, call.arguments, strict=True)]
        given += zip(entry.results, call.outs, strict=False)
        readers = [kind.address if isinstance(a, View) else scalars.reader(p) for p, a in given]
        spans = [
            (at, math.prod(view.shape) * port.type.scalar.bytes)
            for at, (port, view) in enumerate(given)
            if isinstance(view, View) and 0 not in view.shape
        ]
        outs = [span for span in spans if span[0] >= len(entry.arguments)]
        apart = [(*out, *other) for out in outs for other in spans if other < out]
        return _Plan(kind, lead.device, launch, allocators, waits, readers, apart)
