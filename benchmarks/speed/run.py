"""One run: everything is built and compiled side by side, and then timed one thing at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any

from benchmarks.speed import building, ceilings, ours
from benchmarks.speed.building import Built, Expected, Workshop
from benchmarks.speed.case import Case, CoreProduct
from benchmarks.speed.cases import CASES
from benchmarks.speed.device import Turns
from benchmarks.speed.inputs import Sizes
from benchmarks.speed.peer_pool import PeerPool
from benchmarks.speed.peers import NATIVE
from benchmarks.speed.results import PINNED, Results, Row
from benchmarks.speed.workers import Worker, described, process_pool


@dataclass(frozen=True)
class Settings:
    workshop: Workshop
    turns: Turns
    builds: Sequence[str]
    scale: float
    checked_scale: float
    peers: bool


@dataclass(frozen=True)
class _Order:
    """What one case waits for."""

    case: Case
    sizes: Sizes
    checked_sizes: Sizes
    expected: Future[Expected]
    builds: Mapping[str, Future[Built]]
    checked_build: Future[Built] | None

    @property
    def futures(self) -> list[Future[Any]]:
        return [self.expected, *self.builds.values(), *filter(None, [self.checked_build])]


class Run:
    def __init__(self, cases: Sequence[Case], settings: Settings) -> None:
        self._settings, self._pool, self._gpu = settings, process_pool(), Worker()
        self._builds: dict[object, Future[Built]] = {}
        self._gpu.start(ours.warm_up, [case.name for case in cases])
        with_peers = {case: case.scaled(settings.scale) for case in cases if settings.peers}
        native = None
        if any(peer.library == NATIVE for case in with_peers for peer in case.peers):
            native = self._pool.submit(building.build_peers, settings.workshop)
        self._peers = PeerPool(with_peers, native)
        self._orders = [self._order(case) for case in cases]

    def results(self) -> Iterator[tuple[Row, Results]]:
        """Gives each row when it is measured, with the results so far."""
        settings, waiting = self._settings, list(self._orders)
        if settings.peers:
            self._peers.prepare(settings.scale)
            wait([future for order in waiting for future in order.futures])
        results = Results(self._gpu.call(ceilings.measure_machine, settings.turns), settings.scale)
        results.machine.versions["nvcc"] = settings.workshop.nvcc_version()
        while waiting:
            order = _first_ready(waiting)
            waiting.remove(order)
            results.rows.append(row := self._measure(order, results))
            results.rows.sort(key=lambda each: list(CASES).index(each.name))
            yield row, results

    def close(self) -> None:
        self._gpu.close()
        self._peers.close()
        self._pool.shutdown(cancel_futures=True)

    def _order(self, case: Case) -> _Order:
        settings = self._settings
        sizes, checked = case.scaled(settings.scale), case.checked_sizes(settings.checked_scale)
        names = [PINNED] if isinstance(case, CoreProduct) else settings.builds
        builds = {name: self._build(case, sizes, name == PINNED) for name in names}
        checked_build = None if checked == sizes else self._build(case, checked, pinned=False)
        expected = self._pool.submit(building.ask_oracle, settings.workshop, case.name, checked)
        return _Order(case, sizes, checked, expected, builds, checked_build)

    def _build(self, case: Case, sizes: Sizes, pinned: bool) -> Future[Built]:
        key = case.source(sizes), pinned and tuple(sizes.items())
        if key not in self._builds:
            arguments = self._settings.workshop, case.name, sizes, pinned
            self._builds[key] = self._pool.submit(building.build_program, *arguments)
        return self._builds[key]

    def _measure(self, order: _Order, results: Results) -> Row:
        case, sizes, machine, turns = order.case, order.sizes, results.machine, self._settings.turns
        floor_ms = case.floor_ms(sizes, machine)
        needed = case.least_traffic(sizes) + case.stored_bytes(**sizes)
        row = Row(
            case.name, case.group, {**sizes}, {**order.checked_sizes}, case.target, floor_ms, needed
        )
        measured = ours.Measured()
        try:
            builds = {name: future.result() for name, future in order.builds.items()}
            expected = order.expected.result()
            row.build_seconds = max(built.seconds for built in builds.values())
            row.oracle_seconds = expected.seconds
            library = order.checked_build.result().path if order.checked_build else None
            check = ours.Check(order.checked_sizes, expected.paths, library)
            libraries = {name: built.path for name, built in builds.items()}
            measured = self._gpu.call(ours.measure, turns, case.name, sizes, libraries, check)
        except Exception as error:
            row.failure = described(error)
        row.ours_ms, row.peak_bytes = measured.milliseconds, measured.peak_bytes
        if self._settings.peers:
            self._peers.measure(turns, case, measured.samples, row, machine)
        return row


def _first_ready(orders: Sequence[_Order]) -> _Order:
    while True:
        pending = [[future for future in order.futures if not future.done()] for order in orders]
        if [] in pending:
            return orders[pending.index([])]
        wait([future for futures in pending for future in futures], return_when="FIRST_COMPLETED")
