"""The peers of a run, spread over worker processes that compile side by side."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.speed import peer_worker
from benchmarks.speed.case import Case
from benchmarks.speed.device import Turns
from benchmarks.speed.inputs import Sizes
from benchmarks.speed.peers import CUPY, JAX, NATIVE, TORCH
from benchmarks.speed.results import Machine, Row
from benchmarks.speed.workers import Worker, described

# The share of the cores that each library's workers get, by how long it takes to compile.
_SHARES = {TORCH: 0.4, JAX: 0.25, CUPY: 0.1, NATIVE: 0}


class PeerPool:
    def __init__(self, cases: Mapping[Case, Sizes], native: Future[Path] | None) -> None:
        self._cases, self._native = cases, native
        self._workers: dict[tuple[Case, str], Worker] = {}  # the one that has compiled for a case

    def prepare(self, scale: float) -> None:
        """Larger cases get fewer workers, since each holds a case's arrays."""
        cores = len(os.sched_getaffinity(0)) / max(1, scale / 2)
        with ThreadPoolExecutor(len(_SHARES) + int(cores)) as threads:
            served = []
            for library, share in _SHARES.items():
                waiting = deque(
                    c for c in self._cases if any(p.library == library for p in c.peers)
                )
                for _ in range(min(len(waiting), max(1, round(share * cores)))):
                    served.append(threads.submit(self._serve, library, waiting))
            for each in served:
                each.result()

    def measure(
        self, turns: Turns, case: Case, ours: Sequence[NDArray[np.float64]], row: Row, on: Machine
    ) -> None:
        """Adds the peers to `row`, and their versions to `on`. `ours` samples our results."""
        for peer in case.peers:
            try:
                worker = self._workers[case, peer.library]
                timed = worker.call(
                    peer_worker.measure, turns, self._job(case, peer.name, peer.library)
                )
            except Exception as error:
                row.peer_failures[peer.name] = described(error)
                continue
            on.versions.update(timed.versions)
            distance = max(map(_distance, ours, timed.samples), default=0)
            if distance <= case.tolerance:
                row.peers_ms[peer.name] = timed.milliseconds
            else:
                took = f"{timed.milliseconds:.4f} ms"
                row.peer_failures[peer.name] = f"its values differ by {distance:.2g}, in {took}"

    def close(self) -> None:
        for worker in set(self._workers.values()):
            worker.close()

    def _serve(self, library: str, waiting: deque[Case]) -> None:
        worker = Worker()
        while case := _take(waiting):
            self._workers[case, library] = worker
            for peer in case.peers:
                if peer.library == library:
                    with suppress(Exception):  # it is reported when it fails again
                        worker.call(peer_worker.prepare, self._job(case, peer.name, library))

    def _job(self, case: Case, peer: str, library: str) -> peer_worker.Job:
        native = self._native.result() if self._native and library == NATIVE else None
        return peer_worker.Job(case.name, peer, self._cases[case], native)


def _take(waiting: deque[Case]) -> Case | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def _distance(ours: NDArray[np.float64], theirs: NDArray[np.float64]) -> float:
    distance = np.linalg.norm(ours - theirs) / (np.linalg.norm(ours) or 1)
    return float(np.nan_to_num(distance, nan=np.inf))
