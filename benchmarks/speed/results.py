"""What a run finds, and its JSON form."""

from __future__ import annotations

import json
import statistics
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

PINNED, RUN_TIME = "pinned", "run-time"
# Targets are set against ordinary calls, so this peer is shown but is never the fastest.
REPLAYED = "torch.compile in a CUDA graph"
# Of the groups of cases.
TITLES = {"suite": "The suite", "related": "Related programs", "tensor": "Tensor cores"}


@dataclass
class Machine:
    gpu: str
    bytes_per_ms: float  # read plus written
    operations_per_ms: float
    versions: dict[str, str] = field(default_factory=dict)


@dataclass
class Row:
    name: str
    group: str
    sizes: dict[str, int]
    checked_sizes: dict[str, int]
    target: float
    floor_ms: float
    needed_bytes: int
    peak_bytes: int = 0
    build_seconds: float = 0
    oracle_seconds: float = 0
    ours_ms: dict[str, float] = field(default_factory=dict)  # for each build
    peers_ms: dict[str, float] = field(default_factory=dict)  # of those whose values agree
    failure: str = ""
    peer_failures: dict[str, str] = field(default_factory=dict)

    @property
    def ms(self) -> float | None:
        """Peers specialise on shapes, so a pinned build is the one to compare."""
        return self.ours_ms.get(PINNED, self.ours_ms.get(RUN_TIME))

    @property
    def ranked_peers(self) -> list[tuple[str, float]]:
        return sorted(self.peers_ms.items(), key=lambda peer: peer[1])

    @property
    def fastest_peer(self) -> str | None:
        return next((peer for peer, _ in self.ranked_peers if peer != REPLAYED), None)

    @property
    def ratio(self) -> float | None:
        return self.ms / self.peers_ms[self.fastest_peer] if self.ms and self.fastest_peer else None

    @property
    def meets_target(self) -> bool:
        return self.ratio is not None and self.ratio <= self.target


@dataclass
class Results:
    machine: Machine
    scale: float
    rows: list[Row] = field(default_factory=list)

    @property
    def groups(self) -> dict[str, list[Row]]:
        groups = {group: [row for row in self.rows if row.group == group] for group in TITLES}
        return {group: rows for group, rows in groups.items() if rows}

    def updated(self, later: Results) -> Results:
        """With the rows of a later run, each in the place of any for the same case."""
        versions = self.machine.versions | later.machine.versions
        rows = {row.name: row for row in (*self.rows, *later.rows)}
        return Results(replace(self.machine, versions=versions), self.scale, list(rows.values()))

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1) + "\n"

    @staticmethod
    def read(path: Path) -> Results:
        data = json.loads(path.read_text(encoding="utf-8"))
        return Results(Machine(**data["machine"]), data["scale"], [Row(**r) for r in data["rows"]])


def mean_ratio(rows: Iterable[Row]) -> float | None:
    ratios = [row.ratio for row in rows if row.ratio]
    return statistics.geometric_mean(ratios) if ratios else None
